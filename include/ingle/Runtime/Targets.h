//===- Targets.h - The machines that a library can be for -------*- C++ -*-===//
//
// The one list that the compiler and the runtime share. A target is a named set
// of features, and a CPU runs the targets whose features it has. It needs
// neither LLVM nor the runtime's library.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_TARGETS_H
#define INGLE_RUNTIME_TARGETS_H

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace ingle {

enum class Architecture { X86, AArch64, NVPTX };

enum class Feature {
  /// All that a level of the x86-64 psABI adds to the one below it.
  X86V1,
  X86V2,
  X86V3,
  X86V4,
  /// A multiplication and an addition with one rounding.
  FMA,
  AVX512BF16,
  /// Dot products of bytes and of 16-bit integers. A CPU may have either
  /// encoding without the other.
  AVX512VNNI,
  AVXVNNI,
  NEON,
  /// Arm's dot products of bytes, and its products of small matrices of them.
  DotProd,
  I8MM,
  /// What NVIDIA's chips have from compute capability 8.0 on.
  SM80,
};

class FeatureSet {
public:
  constexpr FeatureSet(std::initializer_list<Feature> features = {}) {
    for (Feature feature : features)
      *this = *this + feature;
  }

  constexpr FeatureSet operator+(Feature feature) const {
    FeatureSet sum = *this;
    sum.bits |= uint64_t{1} << static_cast<unsigned>(feature);
    return sum;
  }
  constexpr bool contains(FeatureSet other) const {
    return (bits & other.bits) == other.bits;
  }
  constexpr bool contains(Feature feature) const {
    return contains(FeatureSet{feature});
  }

private:
  uint64_t bits = 0;
};

struct TargetSpec {
  /// The value of `ingle.target`, and of `target` in a library's description.
  std::string_view name;
  Architecture architecture;
  FeatureSet features;
  /// For NVPTX: the oldest PTX that has all that kernels use, times 10.
  int ptxVersion = 0;
};

inline constexpr FeatureSet kX86V2 = {Feature::X86V1, Feature::X86V2};
inline constexpr FeatureSet kX86V3 = kX86V2 + Feature::X86V3 + Feature::FMA;
inline constexpr FeatureSet kX86V4 = kX86V3 + Feature::X86V4;
inline constexpr FeatureSet kX86V4VNNI = kX86V4 + Feature::AVX512VNNI;
inline constexpr FeatureSet kArm = {Feature::NEON, Feature::FMA};
inline constexpr FeatureSet kArmDotProd = kArm + Feature::DotProd;
inline constexpr FeatureSet kSM80 = {Feature::SM80, Feature::FMA};

/// Of the targets that a CPU runs, the last is the best.
inline constexpr TargetSpec kTargets[] = {
    {"x86-64", Architecture::X86, {Feature::X86V1}},
    {"x86-64-v2", Architecture::X86, kX86V2},
    {"x86-64-v3", Architecture::X86, kX86V3},
    {"x86-64-v3+vnni", Architecture::X86, kX86V3 + Feature::AVXVNNI},
    {"x86-64-v4", Architecture::X86, kX86V4},
    {"x86-64-v4+vnni", Architecture::X86, kX86V4VNNI},
    {"x86-64-v4+bf16", Architecture::X86, kX86V4VNNI + Feature::AVX512BF16},
    {"aarch64", Architecture::AArch64, kArm},
    {"aarch64+dotprod", Architecture::AArch64, kArmDotProd},
    {"aarch64+i8mm", Architecture::AArch64, kArmDotProd + Feature::I8MM},
    {"cuda:sm_80", Architecture::NVPTX, kSM80, 78},
    {"cuda:sm_86", Architecture::NVPTX, kSM80, 78},
    {"cuda:sm_87", Architecture::NVPTX, kSM80, 78},
    {"cuda:sm_89", Architecture::NVPTX, kSM80, 78},
    {"cuda:sm_90", Architecture::NVPTX, kSM80, 78},
    {"cuda:sm_90a", Architecture::NVPTX, kSM80, 80},
    {"cuda:sm_100", Architecture::NVPTX, kSM80, 86},
    {"cuda:sm_100a", Architecture::NVPTX, kSM80, 86},
    {"cuda:sm_103", Architecture::NVPTX, kSM80, 88},
    {"cuda:sm_103a", Architecture::NVPTX, kSM80, 88},
    {"cuda:sm_110", Architecture::NVPTX, kSM80, 90},
    {"cuda:sm_110a", Architecture::NVPTX, kSM80, 90},
    {"cuda:sm_120", Architecture::NVPTX, kSM80, 87},
    {"cuda:sm_120a", Architecture::NVPTX, kSM80, 87},
    {"cuda:sm_121", Architecture::NVPTX, kSM80, 88},
    {"cuda:sm_121a", Architecture::NVPTX, kSM80, 88},
};

/// Null if no target has this name.
constexpr const TargetSpec *findTargetSpec(std::string_view name) {
  for (const TargetSpec &spec : kTargets)
    if (spec.name == name)
      return &spec;
  return nullptr;
}

} // namespace ingle

#endif // INGLE_RUNTIME_TARGETS_H
