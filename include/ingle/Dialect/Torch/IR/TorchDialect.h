//===- TorchDialect.h - The torch dialect and its traits --------*- C++ -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHDIALECT_H
#define INGLE_DIALECT_TORCH_IR_TORCHDIALECT_H

#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"

#include "ingle/Dialect/Torch/IR/TorchDialect.h.inc"

namespace ingle::torch {

// NOLINTBEGIN(bugprone-crtp-constructor-accessibility)

/// The op changes no operand, and no result shares memory with one.
template <typename Op>
struct ValueSemantics : mlir::OpTrait::TraitBase<Op, ValueSemantics> {};

/// The op changes no operand, but a result may be a view of one, or hold it.
template <typename Op>
struct ReadOnly : mlir::OpTrait::TraitBase<Op, ReadOnly> {};

/// The op may change an operand.
template <typename Op>
struct Mutates : mlir::OpTrait::TraitBase<Op, Mutates> {};

/// The op is there for text and TorchScript. While the importer exports a
/// module, it decomposes the op by PyTorch's rule.
template <typename Op>
struct Composite : mlir::OpTrait::TraitBase<Op, Composite> {};

// NOLINTEND(bugprone-crtp-constructor-accessibility)

/// The syntax of the ops of PyTorch's registry: `%a, %b {attrs} : A, B -> R`.
mlir::ParseResult parseSchemaOp(mlir::OpAsmParser &parser,
                                mlir::OperationState &state);
void printSchemaOp(mlir::OpAsmPrinter &printer, mlir::Operation *op);

} // namespace ingle::torch

#endif // INGLE_DIALECT_TORCH_IR_TORCHDIALECT_H
