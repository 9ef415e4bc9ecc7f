//===- Emit.cpp - Kernels as launches on a GPU ----------------------------===//

#include "Kernels.h"
#include "NVIDIABackend.h"
#include "ingle/Backend/Common/LoopNests.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

void NVIDIABackend::emitTask(KernelBuilder &builder, func::FuncOp task) const {
  SmallVector<ComputeOp> stages = getStages(task.getBody());
  TypeSwitch<Attribute>(task->getAttr(kScheduleAttr))
      .Case([&](GPUMapAttr map) { launchMap(builder, stages[0], map, target); })
      .Case(
          [&](GPURowsAttr rows) { launchRows(builder, stages, rows, target); })
      .Case([&](GPUTilesAttr tiles) {
        launchProduct(builder, *matchTiledProduct(stages[0]), tiles);
      })
      .Case([&](GPUAttentionAttr pass) {
        launchAttention(builder, *Attention::match(stages), pass);
      });
}

static void launchThreadPerPoint(KernelBuilder &host, ArrayRef<Size> shape,
                                 PointBody body) {
  BlockBuilder::launchEach(host, getProduct(shape), kPlainThreads,
                           [&](BlockBuilder &kernel, const IndexExpr &number) {
                             body(kernel, delinearize(number, shape));
                           });
}

void NVIDIABackend::emitPlain(KernelBuilder &builder, Operation *op) const {
  emitPlainLoops(builder, op, launchThreadPerPoint);
}

void NVIDIABackend::emitScatter(KernelBuilder &builder,
                                ScatterOp scatter) const {
  emitParallelScatter(builder, scatter, launchThreadPerPoint);
}

/// The online softmax is found in the computes that the op expands to.
bool NVIDIABackend::hasKernelFor(AttentionOp) const { return false; }

void NVIDIABackend::emitAttention(KernelBuilder &, AttentionOp) const {
  llvm_unreachable("a GPU takes attention as computes");
}

LogicalResult NVIDIABackend::emitSort(KernelBuilder &, SortOp sort) const {
  return emitModelError(sort.getLoc())
         << "cannot sort on a GPU: put te.sort in a task for the CPU";
}

void NVIDIABackend::emitCopy(KernelBuilder &builder, Value from,
                             Value to) const {
  launchCopy(builder, from, to);
}
