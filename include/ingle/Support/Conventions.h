//===- Conventions.h - Attributes and locations of all stages ---*- C++ -*-===//
//
// The `ingle.*` attributes are builtin ones, so that they outlive each dialect
// and stock tools read them.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_SUPPORT_CONVENTIONS_H
#define INGLE_SUPPORT_CONVENTIONS_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <string>

namespace ingle {

/// On an argument or result: its name in PyTorch, of any bytes.
inline constexpr llvm::StringLiteral kNameAttr = "ingle.name";
/// On an argument or result: its signless integers stand for unsigned ones.
inline constexpr llvm::StringLiteral kUnsignedAttr = "ingle.unsigned";
/// On an argument or result: it is the old or the new value of the state that
/// its `ingle.name` names. A state argument counts as an input.
inline constexpr llvm::StringLiteral kStateAttr = "ingle.state";
/// On a result: the index of the input whose new contents it is.
inline constexpr llvm::StringLiteral kWritesBackAttr = "ingle.writes_back";
/// On a function: it returns the first value of every state.
inline constexpr llvm::StringLiteral kInitializerAttr = "ingle.initializer";
/// On a function: how many leading arguments are inputs. The rest are weights.
inline constexpr llvm::StringLiteral kNumInputsAttr = "ingle.num_inputs";
/// On a function: the machine that it runs on.
inline constexpr llvm::StringLiteral kTargetAttr = "ingle.target";
/// On a function for a GPU: its float32 products may be rounded to TF32.
inline constexpr llvm::StringLiteral kTF32Attr = "ingle.tf32";
/// On a memref.alloc in a function for a GPU: it is the host's memory, and
/// takes the runtime's buffer of this number.
inline constexpr llvm::StringLiteral kHostSlotAttr = "ingle.host_slot";
/// On a function: a frontend's text, which the library's description repeats.
inline constexpr llvm::StringLiteral kMetadataAttr = "ingle.metadata";
/// On a function: it turns the original weights into those that methods read.
inline constexpr llvm::StringLiteral kPrepareAttr = "ingle.prepare";
/// On a private function: it is one kernel, and returns fresh tensors.
inline constexpr llvm::StringLiteral kTaskAttr = "ingle.task";
/// On the module: each public function's signature and sizes.
inline constexpr llvm::StringLiteral kFunctionInfoAttr = "ingle.function_info";
/// On the module: the weights whose data came with the IR, by name.
inline constexpr llvm::StringLiteral kWeightDataAttr = "ingle.weight_data";
/// On the module: for a weight or a state, the names that a checkpoint may give
/// it. An empty list marks a constant, which no checkpoint replaces.
inline constexpr llvm::StringLiteral kCheckpointNamesAttr =
    "ingle.checkpoint_names";
/// On the module: which checkpoints the module would load. It has the keys of
/// `state_dict` in the library's description (docs/formats.md).
inline constexpr llvm::StringLiteral kStateDictAttr = "ingle.state_dict";

/// Reads `ingle.num_inputs`, or gives `ifAbsent`. Reports a count that is not
/// an integer from 0 to the number of arguments.
mlir::FailureOr<unsigned> getNumInputs(mlir::FunctionOpInterface function,
                                       unsigned ifAbsent);

/// The path of the module that an op came from, or "" for the root. A frontend
/// gives it as a name around the source line: `loc("a.fc"("model.py":4:0))`.
llvm::StringRef getModulePath(mlir::Location loc);
/// For a fused location: the paths of all its parts, as in "a.fc + a.norm".
std::string joinModulePaths(mlir::Location loc);

/// Starts an error about the user's model, with a note that names the module.
/// Unlike Operation::emitError, it shows no IR.
mlir::InFlightDiagnostic emitModelError(mlir::Location loc);

/// Starts the remark that work leaves the GPU, for the cause to follow.
mlir::InFlightDiagnostic remarkOnMoveToCPU(mlir::Location loc);

/// Says where an op came from, for errors at run time: "module 'a.fc'
/// (model.py:4)". Empty if the location says neither.
std::string describePlace(mlir::Location loc);

/// Turns any bytes into a short name of ASCII letters, digits, '_' and '.'.
/// Different names may give the same result, and "" gives "".
std::string sanitizeSymbol(llvm::StringRef name);

} // namespace ingle

#endif // INGLE_SUPPORT_CONVENTIONS_H
