//===- LoopNests.cpp - Computes and scans as plain loops ------------------===//

#include "ingle/Backend/Common/LoopNests.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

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
                       emitter.store(op, after, at, outside);
                       return after;
                     });
      });
}
