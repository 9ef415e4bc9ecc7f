//===- RowStages.cpp - Stages that run row by row -------------------------===//

#include "ingle/Backend/Common/RowStages.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static std::string describeExtent(const Size &extent) {
  return extent.isStatic() ? std::to_string(extent.getStatic()) : "?";
}

std::string te::findRowMisfit(ArrayRef<ComputeOp> stages, int64_t axes) {
  Sizes batch = getExtents(stages.front());
  double scratchBytes = 0;
  for (size_t number : llvm::seq(stages.size())) {
    ComputeOp stage = stages[number];
    Sizes shape = getExtents(stage);
    if (axes < 0 || axes > std::ssize(shape))
      return llvm::formatv("batch_axes is {0}, but must be from 0 to {1}, the "
                           "rank of stage {2}",
                           axes, shape.size(), number);
    for (int64_t axis : llvm::seq(axes))
      if (shape[axis] != batch[axis])
        return llvm::formatv("batch axis {0} has the extent {1} in stage {2}, "
                             "but {3} in stage 0",
                             axis, describeExtent(shape[axis]), number,
                             describeExtent(batch[axis]));
    if (stage != stages.back())
      for (Value result : stage.getResults())
        if (!mayOutgrowStack(result, axes))
          scratchBytes += getSliceBytes(result, axes);

    IndexExprs leading = getIndexExprs(stage.getIndices().take_front(axes));
    for (LoadOp load : getLoads(stage)) {
      const ComputeOp *source =
          llvm::find(stages, load.getTensor().getDefiningOp<ComputeOp>());
      if (source != stages.end() &&
          !llvm::equal(ArrayRef(getSubscripts(load)).take_front(axes), leading))
        return llvm::formatv("stage {0} reads stage {1} at another index of "
                             "the batch than its own",
                             number, source - stages.begin());
    }
  }
  if (scratchBytes > kMaxScratchBytes)
    return llvm::formatv("the stages pass on {0:F0} bytes for each index of "
                         "the batch, but at most {1} fit",
                         scratchBytes, kMaxScratchBytes);
  return "";
}

bool te::choosesWithinRows(ComputeOp compute) {
  ChooseOp choice = getChoice(compute);
  ValueRange indices = compute.getIndices();
  if (!choice || indices.size() < 2 ||
      choice.getPosition() != indices.drop_back().back() ||
      !llvm::equal(compute.getYielded(), choice->getResults()))
    return false;
  // Winograd's input transform has that form too, but reads several rows.
  SmallVector<LoadOp> loads = getLoads(compute);
  if (loads.empty())
    return false;
  auto getStart = [&](LoadOp load) {
    return getOffset(load).substitute(indices, IndexExprs(indices.size()));
  };
  LoadOp last = *llvm::find_if(llvm::reverse(loads), [&](LoadOp load) {
    return load.getTensor() == loads.front().getTensor();
  });
  return (getStart(last) - getStart(loads.front()))
      .isWithin(getProduct(getExtents(indices.take_back(2))));
}

int64_t te::countAxesOfRows(ComputeOp first) {
  return choosesWithinRows(first) ? std::ssize(first.getShape()) - 2
                                  : countRowAxes(first);
}

double te::getSliceBytes(Value tensor, int64_t axes) {
  double bytes = getElementBytes(tensor.getType());
  Sizes shape = getSizes(tensor);
  for (const Size &size : llvm::drop_begin(shape, axes))
    bytes *= size.getBounds().max;
  return bytes;
}

bool te::mayOutgrowStack(Value tensor, int64_t axes) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return ShapedType::isDynamicShape(shape.drop_front(axes)) &&
         4 * getSliceBytes(tensor, axes) > kMaxScratchBytes;
}

bool te::returnsWhatMayOutgrowStack(ComputeOp stage, int64_t axes) {
  return llvm::all_of(stage.getResults(), [&](Value result) {
    return !mayOutgrowStack(result, axes) ||
           llvm::any_of(result.getUsers(), [](Operation *user) {
             return user->hasTrait<OpTrait::ReturnLike>();
           });
  });
}
