//===- WorkEstimate.cpp - The arithmetic and the traffic of a kernel ------===//

#include "WorkEstimate.h"

#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Runtime/ABI.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace ingle;

bool ingle::isKernelOp(Operation *op) {
  return isa<te::AttentionOp, te::ComputeOp, te::ScanOp, te::ExternalOp,
             te::ScatterOp, te::SortOp>(op);
}

/// How often the regions around `op` run it.
static te::Size countRuns(Operation *op) {
  te::Size runs = 1;
  for (; op != te::getTensorOp(op); op = op->getParentOp())
    runs = runs * te::getProduct(te::getExtents(op->getParentOp()));
  return runs;
}

static te::Size countOwnFlops(Operation *op) {
  if (op->getNumResults() != 1 || !isa<FloatType>(op->getResultTypes()[0]))
    return 0;
  if (isa<te::DotOp>(op))
    return 3;
  // A combiner's ops count for themselves.
  if (auto reduce = dyn_cast<te::ReduceOp>(op))
    return reduce.getKind() ? te::getProduct(te::getExtents(op)) : 0;
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<CastOpInterface, arith::ConstantOp, arith::SelectOp>(op))
    return 0;
  return isa<math::FmaOp>(op) ? 2 : 1;
}

/// Sizes that vary cannot always be ordered, so this goes by typical ones.
static te::Size chooseSmaller(const te::Size &first, const te::Size &second) {
  return second.estimate() < first.estimate() ? second : first;
}

/// The lesser of two bounds: the points of the loops that move the load, and
/// the box that its subscripts span.
static te::Size countElementsRead(te::LoadOp load) {
  te::Size points = 1, box = 1;
  for (Operation *op = load; op != te::getTensorOp(op); op = op->getParentOp())
    for (Value index : op->getBlock()->getArguments())
      if (te::isIndex(index) && te::dependsOn(load, index))
        points = points * te::getExtent(index);
  for (auto [subscript, extent] :
       llvm::zip(te::getSubscripts(load), te::getSizes(load.getTensor()))) {
    std::optional<te::IndexRange> range = subscript.getRange();
    box = box *
          (range ? chooseSmaller(range->max - range->min + 1, extent) : extent);
  }
  return chooseSmaller(points, box);
}

static te::Size countAllElements(Value tensor) {
  return te::getProduct(te::getSizes(tensor));
}

static te::Size countBytes(Operation *root, ValueRange results) {
  llvm::MapVector<Value, te::Size> read;
  root->walk([&](Operation *op) {
    if (auto load = dyn_cast<te::LoadOp>(op))
      read[load.getTensor()] = read[load.getTensor()] + countElementsRead(load);
    else if (auto sort = dyn_cast<te::SortOp>(op))
      read[sort.getKeys()] = countAllElements(sort.getKeys());
    else if (auto call = dyn_cast<te::ExternalOp>(op))
      for (Value argument : call.getArguments())
        if (isa<TensorType>(argument.getType()))
          read[argument] = countAllElements(argument);
  });
  te::Size bytes = 0;
  for (auto &[tensor, count] : read)
    if (Operation *maker = tensor.getDefiningOp();
        !maker || !isKernelOp(maker) || !root->isAncestor(maker))
      bytes = bytes + chooseSmaller(count, countAllElements(tensor)) *
                          te::getElementBytes(tensor.getType());
  for (Value result : results) {
    if (!isa<RankedTensorType>(result.getType()))
      continue;
    // A scatter touches only the elements that it puts.
    auto scatter = result.getDefiningOp<te::ScatterOp>();
    te::Size count = scatter ? te::getProduct(te::getExtents(scatter))
                             : countAllElements(result);
    bytes = bytes + count * te::getElementBytes(result.getType());
  }
  return bytes;
}

static std::string formatExtents(ArrayRef<te::Size> extents) {
  std::string text;
  for (const te::Size &extent : extents)
    if (extent != 1)
      text += (text.empty() ? "" : "x") +
              (extent.isStatic() ? std::to_string(extent.getStatic()) : "?");
  return text.empty() ? "1" : text;
}

static StringRef getKernelKind(Operation *op, te::ReduceOp anchor) {
  if (!isa<te::ComputeOp>(op))
    return op->getName().stripDialect();
  if (!anchor)
    return "map";
  return te::isContraction(anchor) ? "contraction" : "reduction";
}

/// Counts the two products, over the keys that the causal bound leaves.
static void countAttention(te::AttentionOp op, Work &work) {
  te::Size queries = te::getExtent(op.getQueryIndex());
  te::Size keys = te::getExtent(op.getKeyIndex()),
           twicePairs = queries * keys * 2;
  if (op.getCausal()) {
    te::Size side = chooseSmaller(queries, keys);
    twicePairs = side * (side + 1) + (queries - side) * keys * 2;
  }
  te::Sizes batch = te::getExtents(op.getRowIndices());
  batch[op.getQueryAxis()] = 1;
  work.flops = work.flops + te::getProduct(batch) * twicePairs *
                                (te::getExtent(op.getDepthIndex()) +
                                 te::getExtent(op.getColumnIndex()));
  // Only the call knows how many keys lie within bounds that come from data.
  if (op.getAttend().getFirst() || op.getAttend().getEnd())
    work.flops = work.bytes = abi::kUnknownWork;
  work.kind = "attention";
  work.shape = formatExtents(te::getSizes(op)) + " over " + formatExtents(keys);
}

Work ingle::countWork(Operation *root, ValueRange results) {
  Work work;
  work.bytes = countBytes(root, results);
  double most = -1;
  // How many elements share each op that makes the options of a choice.
  DenseMap<Operation *, te::Size> sharers;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto attention = dyn_cast<te::AttentionOp>(op))
      countAttention(attention, work);
    if (isa<te::AttentionOp>(te::getTensorOp(op)))
      return;
    if (op != te::getTensorOp(op) && !op->getParentOfType<te::FallbackOp>())
      work.flops = work.flops + (countOwnFlops(op) * countRuns(op))
                                    .divide(sharers.lookup_or(op, 1))
                                    .first;
    if (!isKernelOp(op))
      return;
    auto compute = dyn_cast<te::ComputeOp>(op);
    if (te::ChooseOp choice = compute ? te::getChoice(compute) : nullptr) {
      te::Size count = te::getProduct(te::toSizes(te::getBlockShape(compute)));
      for (Operation *shared : te::getOptionOps(choice))
        sharers[shared] = count;
    }
    te::ReduceOp anchor = compute ? te::getAnchor(compute) : nullptr;
    te::Sizes terms = anchor ? te::getExtents(anchor) : te::Sizes();
    if (std::optional<te::Contraction> product = te::Contraction::match(anchor))
      terms = te::getExtents(product->getReductionIndices());
    double steps =
        te::estimateProduct(te::getExtents(op)) * te::estimateProduct(terms);
    if (steps <= most)
      return;
    most = steps;
    work.kind = getKernelKind(op, anchor);
    work.shape = formatExtents(te::getExtents(op));
    if (anchor)
      work.shape += " over " + formatExtents(terms);
  });
  return work;
}
