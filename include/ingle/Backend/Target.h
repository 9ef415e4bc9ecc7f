//===- Target.h - What passes know about a machine --------------*- C++ -*-===//

#ifndef INGLE_BACKEND_TARGET_H
#define INGLE_BACKEND_TARGET_H

#include "mlir/IR/Operation.h"

#include <cstdint>
#include <optional>

namespace ingle {

/// A family of CPUs that one library runs on, or a GPU and the CPU that drives
/// it. A GPU's vector is what a warp reads at once.
struct Target {
  bool isGPU() const { return !chip.empty(); }
  /// The CPU itself, or the one that drives the GPU.
  Target getCPU() const;

  /// The value of `ingle.target`.
  llvm::StringRef name;
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// The data caches of one core, as most CPUs of the family have them. They
  /// are not the host's, so that a target gives the same code everywhere.
  int64_t l1Bytes;
  int64_t l2Bytes;
  bool hasFma;
  /// Whether it has AVX512-BF16, whose dot product adds two products of
  /// bfloat16 to each float32 lane.
  bool hasBF16Dot;
  llvm::StringRef triple;
  /// LLVM's name for the CPU, and the features beyond it, as in "+a,+b".
  llvm::StringRef cpu, features;
  /// The CPU whose instruction costs LLVM assumes.
  llvm::StringRef tuneCpu;
  /// For a GPU: LLVM's names for it, and for the version of PTX that it needs.
  llvm::StringRef chip = "", ptx = "";
};

/// Finds a target by name. "host" and LLVM's names of CPUs give the highest
/// target that the CPU runs.
std::optional<Target> lookupTarget(llvm::StringRef name);

/// As above, but reports an unknown name at `loc`, with the known ones.
mlir::FailureOr<Target> lookupTarget(llvm::StringRef name, mlir::Location loc);

/// Reads a function's `ingle.target`, and reports a missing or unknown one.
mlir::FailureOr<Target> getTarget(mlir::Operation *function);
/// For passes whose output is right on any target: a missing one is the host.
mlir::FailureOr<Target> getTargetOrHost(mlir::Operation *function);

/// Whether a function has the target of a GPU.
bool isForGPU(mlir::Operation *function);

/// Whether the CPU's code that was compiled for one target runs on another.
bool runsOn(const Target &code, const Target &machine);

} // namespace ingle

#endif // INGLE_BACKEND_TARGET_H
