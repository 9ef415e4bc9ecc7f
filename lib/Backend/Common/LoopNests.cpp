//===- LoopNests.cpp - Computes and scans as plain loops ------------------===//

#include "ingle/Backend/Common/LoopNests.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

Values te::roundToResults(KernelBuilder &builder, ScanOp scan, Values running) {
  for (auto [value, result] : llvm::zip(running, scan.getResults())) {
    Type element = getElementTypeOrSelf(result);
    // As in PyTorch, a float64 becomes a 16-bit float by way of float32.
    for (Type step : {Type(builder.getF32Type()), element})
      if (getElementTypeOrSelf(value) != element &&
          getElementTypeOrSelf(value) != step)
        value = arith::TruncFOp::create(
            builder, withElement(value.getType(), step), value);
  }
  return running;
}

void te::emitPlainLoops(KernelBuilder &outer, Operation *op,
                        ForEachPoint forEachPoint) {
  Block *body = &op->getRegion(0).front();
  Sizes shape = getExtents(op);
  auto scan = dyn_cast<ScanOp>(op);
  Size length = scan ? std::exchange(shape[scan.getAxis()], 1) : 1;
  forEachPoint(
      outer, shape, [&](KernelBuilder &builder, ArrayRef<IndexExpr> indices) {
        BodyEmitter emitter(builder, builder.mapping);
        auto getElements = [&](ArrayRef<IndexExpr> at) {
          Point point;
          point.bind(body->getArguments(), at);
          return emitter.emitBody(body, point);
        };
        if (!scan)
          return emitter.store(op, getElements(indices), indices, Point());
        Point outside;
        builder.loop(length, emitter.getIdentities(op, outside),
                     [&](const IndexExpr &step, const Values &before) {
                       IndexExprs at(indices);
                       at[scan.getAxis()] = step;
                       Values after = emitter.combine(op, before,
                                                      getElements(at), outside);
                       emitter.store(op, roundToResults(builder, scan, after),
                                     at, outside);
                       return after;
                     });
      });
}

void te::loopOverPoints(KernelBuilder &builder, ArrayRef<Size> shape,
                        PointBody body) {
  builder.nest(shape, {}, [&](ArrayRef<IndexExpr> indices, const Values &) {
    body(builder, indices);
    return Values();
  });
}
