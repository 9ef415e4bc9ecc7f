//===- Accesses.h - Which elements a load reads -----------------*- C++ -*-===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_ACCESSES_H
#define INGLE_DIALECT_TE_ANALYSIS_ACCESSES_H

#include "ingle/Dialect/TE/Analysis/IndexExpr.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

namespace ingle::te {

/// Whether `value` is an index of a compute, scan, scatter or reduction.
bool isIndex(mlir::Value value);
/// The extent of an index.
Size getExtent(mlir::Value index);
Sizes getExtents(mlir::ValueRange indices);
/// Those of the indices of a compute, scan, scatter or reduction.
Sizes getExtents(mlir::Operation *op);
/// What is no index may have any value.
IndexExpr getIndexExpr(mlir::Value value);
IndexExprs getIndexExprs(mlir::ValueRange values);

IndexExprs getSubscripts(LoadOp load);
/// The row-major offset of what a load reads.
IndexExpr getOffset(LoadOp load);

/// The loads in `op`, at any depth and in order.
llvm::SmallVector<LoadOp> getLoads(mlir::Operation *op);
/// The compute, scan or scatter that holds `op`, or else `op`.
mlir::Operation *getTensorOp(mlir::Operation *op);
/// The operands of `op`, and the outer values that its regions use.
llvm::SetVector<mlir::Value> getInputs(mlir::Operation *op);

/// Whether every shape and extent in `op` is a constant.
bool isStatic(mlir::Operation *op);
/// Whether each reduction in `op` has the same extents for every element.
bool hasFixedExtents(mlir::Operation *op);
/// The bytes of one element in memory, where a bool takes a whole one.
int64_t getElementBytes(mlir::Type type);
int64_t getBytes(mlir::Type staticTensor);
/// These are exact for static shapes.
double estimateProduct(llvm::ArrayRef<Size> sizes);
double estimateElements(mlir::Value tensor);
double estimateBytes(mlir::Value tensor);

/// Whether what `load` reads changes with `index`, be it through data.
bool dependsOn(LoadOp load, mlir::Value index);
/// Whether a data index of `load` is computed from `index`.
bool dependsThroughData(LoadOp load, mlir::Value index);

/// How many neighbouring values of `index` read the same element, or 0 if all
/// do. A group starts at a multiple of that.
int64_t getGroupSize(LoadOp load, mlir::Value index);

/// How far apart neighbouring lanes read when vectors run along `index`: 0 is a
/// broadcast and 1 a plain load. Nothing if the lanes are unevenly spaced.
std::optional<Size> getLaneStride(LoadOp load, mlir::Value index,
                                  int64_t lanes);

/// Whether no two iterations of the loops around `load` read the same element.
bool readsEachElementOnce(LoadOp load);

/// Whether `load` would see no difference if two nested indices were one.
bool isContiguousAcross(LoadOp load, mlir::Value outer, mlir::Value inner);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_ACCESSES_H
