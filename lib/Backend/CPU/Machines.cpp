//===- Machines.cpp - What a CPU's features stand for ---------------------===//

#include "Machines.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;
using namespace ingle;

namespace {
/// A feature that decides the registers and the caches.
struct Level {
  Feature feature;
  int64_t vectorBytes, vectorRegisters, l1KiB, l2KiB;
  StringLiteral cpu, tuneCpu;
};

/// A feature that LLVM has to be told of, beside the level's CPU.
struct Extension {
  Feature feature;
  StringLiteral llvmName;
};
} // namespace

/// A target takes the last that it has.
static constexpr Level kLevels[] = {
    {Feature::X86V1, 16, 16, 32, 256, "x86-64", "generic"},
    {Feature::X86V2, 16, 16, 32, 256, "x86-64-v2", "generic"},
    {Feature::X86V3, 32, 16, 32, 512, "x86-64-v3", "x86-64-v3"},
    {Feature::X86V4, 64, 32, 32, 1024, "x86-64-v4", "x86-64-v4"},
    {Feature::NEON, 16, 32, 64, 512, "generic", "generic"},
};

static constexpr Extension kExtensions[] = {
    // x86
    {Feature::AVX512BF16, "avx512bf16"},
    {Feature::AVX512VNNI, "avx512vnni"},
    {Feature::AVXVNNI, "avxvnni"},
    // Arm
    {Feature::NEON, "neon"},
    {Feature::DotProd, "dotprod"},
    {Feature::I8MM, "i8mm"},
};

static const Level &getLevel(FeatureSet features) {
  return *llvm::find_if(llvm::reverse(kLevels), [&](const Level &level) {
    return features.contains(level.feature);
  });
}

void ingle::describeCPU(Target &target, std::string &llvmFeatures) {
  SmallVector<std::string> extensions;
  for (const Extension &extension : kExtensions)
    if (target.has(extension.feature))
      extensions.push_back("+" + extension.llvmName.str());
  // LLVM would otherwise split most of these into a product and a sum.
  if (target.has(Feature::AVX512VNNI) || target.has(Feature::AVXVNNI))
    extensions.push_back("+fast-dpwssd");
  llvmFeatures = llvm::join(extensions, ",");

  const Level &level = getLevel(target.features);
  target.vectorBytes = level.vectorBytes;
  target.vectorRegisters = level.vectorRegisters;
  target.l1Bytes = level.l1KiB << 10;
  target.l2Bytes = level.l2KiB << 10;
  target.codegen = {target.architecture == Architecture::X86
                        ? "x86_64-unknown-linux-gnu"
                        : "aarch64-unknown-linux-gnu",
                    level.cpu, llvmFeatures, level.tuneCpu};
}

/// Features by LLVM's names for them.
using LLVMFeatures = llvm::StringMap<bool>;

static LLVMFeatures getX86Features(StringRef cpu) {
  SmallVector<StringRef> listed;
  llvm::X86::getFeaturesForCPU(cpu, listed);
  LLVMFeatures features;
  for (StringRef feature : listed) {
    features[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, features);
  }
  return features;
}

static LLVMFeatures getArmFeatures(const llvm::AArch64::CpuInfo &cpu) {
  std::vector<StringRef> listed;
  llvm::AArch64::getExtensionFeatures(cpu.getImpliedExtensions(), listed);
  LLVMFeatures features;
  for (StringRef feature : listed)
    features[feature.ltrim('+')] = true;
  return features;
}

static bool hasLevelOf(const LLVMFeatures &cpu, const TargetSpec &spec) {
  if (spec.architecture != Architecture::X86)
    return true;
  // What the lowest level needs is a given, and is not always listed.
  LLVMFeatures baseline = getX86Features(kLevels[0].cpu);
  return llvm::all_of(getX86Features(getLevel(spec.features).cpu),
                      [&](const auto &feature) {
                        return cpu.lookup(feature.first()) ||
                               baseline.contains(feature.first());
                      });
}

static const TargetSpec *findBest(Architecture architecture, LLVMFeatures cpu) {
  // Every 64-bit Arm that runs Linux has it.
  cpu["neon"] = architecture == Architecture::AArch64;
  for (const TargetSpec &spec : llvm::reverse(kTargets))
    if (spec.architecture == architecture && hasLevelOf(cpu, spec) &&
        llvm::all_of(kExtensions, [&](const Extension &extension) {
          return !spec.features.contains(extension.feature) ||
                 cpu.lookup(extension.llvmName);
        }))
      return &spec;
  return nullptr;
}

const TargetSpec *ingle::findBestTargetForCPU(StringRef cpu) {
  if (cpu == "host") {
    static const TargetSpec *host =
        findBest(llvm::Triple(llvm::sys::getProcessTriple()).isAArch64()
                     ? Architecture::AArch64
                     : Architecture::X86,
                 llvm::sys::getHostCPUFeatures());
    return host;
  }
  if (auto arm = llvm::AArch64::parseCpu(cpu); arm && cpu != "generic")
    return findBest(Architecture::AArch64, getArmFeatures(*arm));
  if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) != llvm::X86::CK_None)
    return findBest(Architecture::X86, getX86Features(cpu));
  return nullptr;
}
