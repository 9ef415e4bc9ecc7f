//===- Phase.h - How far IR has been compiled -------------------*- C++ -*-===//
//
// A pipeline takes IR of any phase, so each pass asks for the phase and leaves
// alone what is not its business. The phase follows from the ops and types that
// are there. No attribute records it, so IR that was written by hand, or that
// another tool has changed, cannot claim a wrong one.
//
// Within a phase, passes may run in many orders. A pass that must run only once
// looks for its own result, such as `prepare` or `ingle.function_info`.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_INGLE_IR_PHASE_H
#define INGLE_DIALECT_INGLE_IR_PHASE_H

#include "mlir/IR/Operation.h"

namespace ingle {

/// In the order of the pipeline.
enum class Phase : uint8_t {
  /// Some op or type is of the `torch` dialect.
  Torch,
  /// Work on builtin tensors. They are plain values, so a read may move.
  Tensors,
  /// Work on tensors, some of which a `lazy.release` takes away. A read must
  /// stay where it is.
  Lazy,
  /// Work on memrefs, with tensors left only inside `te.kernel` ops.
  Buffers,
  /// No tensor is left: only scalars, vectors and memrefs.
  Loops,
  /// The module has the entry points and the symbol that the runtime loads.
  Library,
};

/// The phase of `root` with all that is in it, which takes one walk. Only a
/// module can be a Library.
Phase getPhase(mlir::Operation *root);

/// Whether `getPhase` would give Phase::Library, without the walk.
bool isLibrary(mlir::Operation *root);

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_PHASE_H
