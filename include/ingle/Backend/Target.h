//===- Target.h - What passes know about a machine --------------*- C++ -*-===//

#ifndef INGLE_BACKEND_TARGET_H
#define INGLE_BACKEND_TARGET_H

#include "ingle/Runtime/Targets.h"

#include "mlir/IR/Operation.h"

#include <cstdint>
#include <optional>

namespace ingle {

class Backend;
struct MatrixInstruction;

/// A family of machines that one library runs on, as data. What takes an
/// algorithm to answer is a question for its `backend`.
struct Target {
  bool has(Feature feature) const { return features.contains(feature); }
  bool operator==(const Target &other) const { return name == other.name; }

  /// The CPU that runs a method and launches its kernels. For a CPU that is
  /// the target itself.
  const Target &getHost() const;
  bool needsHost() const { return getHost() != *this; }

  /// The value of `ingle.target`.
  llvm::StringRef name;
  Architecture architecture;
  FeatureSet features;

  /// A GPU's vector is what a warp reads at once.
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// The data caches of one core, as most CPUs of the family have them. They
  /// are not the host's, so that a target gives the same code everywhere.
  int64_t l1Bytes;
  int64_t l2Bytes;

  /// The rows of its back end's table whose features it has, the best first.
  llvm::ArrayRef<MatrixInstruction> instructions;

  /// How LLVM names it.
  struct {
    llvm::StringRef triple, cpu;
    /// Those beyond `cpu`, as in "+a,+b".
    llvm::StringRef features;
    /// The CPU whose instruction costs LLVM assumes.
    llvm::StringRef tuneCpu;
  } codegen;

  const Backend *backend;
};

/// Finds a target by name. "host" and LLVM's names of CPUs give the best target
/// that the CPU runs.
std::optional<Target> lookupTarget(llvm::StringRef name);

/// As above, but reports an unknown name at `loc`, with the known ones.
mlir::FailureOr<Target> lookupTarget(llvm::StringRef name, mlir::Location loc);

/// Reads a function's `ingle.target`, and reports a missing or unknown one.
mlir::FailureOr<Target> getTarget(mlir::Operation *function);
/// For passes whose output is right on any target: a missing one is "host".
mlir::FailureOr<Target> getTargetOrHost(mlir::Operation *function);

/// The back end of a function's target, or that of "host" if it has no known
/// target. It reports nothing, so it serves passes that only need to choose.
const Backend &getBackend(mlir::Operation *function);

/// Whether the host of `machine` runs what was compiled for the host of `code`.
bool runsOn(const Target &code, const Target &machine);

} // namespace ingle

#endif // INGLE_BACKEND_TARGET_H
