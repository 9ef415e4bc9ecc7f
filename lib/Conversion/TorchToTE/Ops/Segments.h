//===- Segments.h - Reductions whose extents come from data -----*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_SEGMENTS_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_SEGMENTS_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingle::lowering {

/// Inside a body: an integer that is not negative, as a reduction's extent.
/// Such a compute keeps the layouts that its lowering gives it. Vectors run
/// along its last axis, on which the integer must then not depend.
inline Size getExtentFromData(Scalar count) {
  mlir::OpBuilder &ops = count.builder->getOpBuilder();
  return Size(te::Symbol{mlir::arith::IndexCastOp::create(
      ops, count.value.getLoc(), ops.getIndexType(),
      count.to(DType::Int64).value)});
}

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_SEGMENTS_H
