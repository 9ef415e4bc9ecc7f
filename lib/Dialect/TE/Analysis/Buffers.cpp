//===- Buffers.cpp - Where a buffer lies ----------------------------------===//

#include "ingle/Dialect/TE/Analysis/Buffers.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

bool ingle::te::liesOnHost(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  Operation *maker = buffer.getDefiningOp();
  return maker && (isa<memref::AllocaOp, memref::GetGlobalOp>(maker) ||
                   maker->hasAttr(kHostBufferAttr));
}
