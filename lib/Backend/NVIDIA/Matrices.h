//===- Matrices.h - Which products a GPU runs in tiles ----------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_NVIDIA_MATRICES_H
#define INGLE_LIB_BACKEND_NVIDIA_MATRICES_H

#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Dialect/TE/Analysis/Attention.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

namespace ingle::te {

/// The contraction of `compute`, if tiles in shared memory can run it.
std::optional<Contraction> matchTiledProduct(ComputeOp compute);

/// The instruction of tensor cores that may multiply the operands, or null.
const MatrixInstruction *findMma(const Contraction &product);
const MatrixInstruction *findMma(const Attention &attention);

/// The elements of tiles in shared memory. With no `mma`, threads multiply
/// them.
mlir::Type getTileElement(const MatrixInstruction *mma,
                          mlir::MLIRContext *context);

/// The most neighbours along `index`, up to `lanes`, that `load` finds side by
/// side at a multiple of their number, and all in bounds or all out.
int64_t countAlignedLanes(LoadOp load, mlir::Value index, int64_t lanes);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_NVIDIA_MATRICES_H
