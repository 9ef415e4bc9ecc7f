//===- Conversion.h - The parts of the conversion to linalg -----*- C++ -*-===//
//
// Ops on tensors are converted first, from the last to the first, so that each
// still finds the extents of what it reads on a te op. Their bodies keep any
// scalar ops of te that linalg has no place for, and those are converted last.
//
// The tests use the result as an oracle for Ingle's kernels. So no subscript
// or extent is worked out by IndexExpr, Size or a back end: a fault in one of
// those would be on both sides.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_CONVERSION_TETOLINALG_CONVERSION_H
#define INGLE_LIB_CONVERSION_TETOLINALG_CONVERSION_H

#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinOps.h"

#include <optional>

namespace ingle::to_linalg {

using Ops = mlir::ImplicitLocOpBuilder;
using Values = llvm::SmallVector<mlir::Value>;
/// A value stands for a dynamic extent, even if it is a constant.
using Extents = llvm::SmallVector<mlir::OpFoldResult>;

/// The loops of one linalg.generic, and the indices that they stand for.
struct Nest {
  bool isEmpty() const;
  /// Whether `value` exists before `root`.
  bool isOutside(mlir::Value value) const;

  /// The te op that the indices are in.
  mlir::Operation *root;
  /// Null for a loop that has no index in `root`.
  Values indices;
  Extents extents;
};

//===----------------------------------------------------------------------===//
// Operands.cpp
//===----------------------------------------------------------------------===//

/// A sum of positive multiples of a nest's indices, and an offset.
struct LinearSubscript {
  struct Term {
    unsigned loop;
    int64_t coefficient;
  };

  /// The largest coefficient comes first.
  llvm::SmallVector<Term, 2> terms;
  mlir::OpFoldResult offset;
};

/// Nothing unless every subscript is linear. Emits the offsets.
std::optional<llvm::SmallVector<LinearSubscript>>
findLinearSubscripts(Ops &ops, mlir::AffineMap map, mlir::ValueRange operands,
                     const Nest &nest);

/// The elements that a subscript reaches: just those if it has at most one
/// term, and otherwise those between them too.
mlir::Range getReach(Ops &ops, const LinearSubscript &subscript,
                     const Nest &nest);

/// Whether upstream's verifier takes such a slice. It refuses one that is out
/// of bounds even where it is empty or never runs, and te does not.
bool isValidSlice(mlir::Value tensor, llvm::ArrayRef<mlir::Range> ranges);

struct Operand {
  mlir::Value tensor;
  mlir::AffineMap map;
};

/// Emits the operand of a linalg.generic that can stand for `load`, if any can.
std::optional<Operand> makeOperand(Ops &ops, te::LoadOp load, const Nest &nest);

Extents getTensorExtents(Ops &ops, mlir::Value tensor);

//===----------------------------------------------------------------------===//
// Computes.cpp
//===----------------------------------------------------------------------===//

/// Emits a tensor with the nest's extents for each of `elements`, which `body`
/// works out. It leaves `body` fit only to be erased.
Values emitTensors(Ops &ops, const Nest &nest, mlir::Block &body,
                   mlir::ValueRange elements);

Values emitCompute(Ops &ops, te::ComputeOp compute);

//===----------------------------------------------------------------------===//
// IrregularOps.cpp
//===----------------------------------------------------------------------===//

Values emitScan(Ops &ops, te::ScanOp scan);
Values emitScatter(Ops &ops, te::ScatterOp scatter);
Values emitSort(Ops &ops, te::SortOp sort);

//===----------------------------------------------------------------------===//
// Scalars.cpp
//===----------------------------------------------------------------------===//

mlir::Value toValue(Ops &ops, mlir::OpFoldResult index);

/// Emits the arithmetic of a subscript or a size.
mlir::Value emitExpr(Ops &ops, mlir::AffineExpr expr, unsigned numDims,
                     mlir::ValueRange operands);
Values emitSubscripts(Ops &ops, mlir::AffineMap map, mlir::ValueRange operands);

/// Emits a copy of `block`, and returns the operands of its terminator.
Values emitBlock(Ops &ops, mlir::Block &block, mlir::ValueRange arguments);

/// Emits scf.for loops. `body` gets their indices, and updates what they carry.
Values
emitLoops(Ops &ops, llvm::ArrayRef<mlir::OpFoldResult> extents,
          mlir::ValueRange initial,
          llvm::function_ref<Values(mlir::ValueRange, mlir::ValueRange)> body);

Values emitIdentities(Ops &ops, te::ReduceOp reduce);
Values emitCombination(Ops &ops, te::ReduceOp reduce, mlir::ValueRange totals,
                       mlir::ValueRange terms);

/// Replaces each op of te that makes no tensor of its own.
void convertScalarOps(mlir::Operation *root);

//===----------------------------------------------------------------------===//
// Weights.cpp
//===----------------------------------------------------------------------===//

/// Replaces each weight that has data in `ingle.weight_data` by a constant.
mlir::LogicalResult makeWeightsConstants(mlir::ModuleOp module);

} // namespace ingle::to_linalg

#endif // INGLE_LIB_CONVERSION_TETOLINALG_CONVERSION_H
