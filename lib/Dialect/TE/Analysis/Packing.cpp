//===- Packing.cpp - The elements that a contraction loads ----------------===//

#include "ingle/Dialect/TE/Analysis/Packing.h"

#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static bool isUsedIn(ArrayRef<IndexExpr> subscripts, Value index) {
  return llvm::any_of(subscripts, [&](const IndexExpr &subscript) {
    return subscript.uses(index);
  });
}

/// Cuts `index` into digits where the subscripts divide it, and gives the
/// digits that they use, highest first. If they use all, the index stays whole.
static SmallVector<Packing::IndexAxis, 2> findUsedDigits(IndexExprs subscripts,
                                                         Value index) {
  Packing::IndexAxis whole{getIndexExpr(index), getExtent(index), index};
  if (!whole.extent.isStatic())
    return {whole};

  Block placeholders;
  SmallVector<Packing::IndexAxis, 2> digits;
  bool usesAll = true;
  // In the subscripts, `index` now stands for `rest`, which is below `extent`.
  IndexExpr rest = whole.subscript;
  for (int64_t extent = whole.extent.getStatic(); extent > 1;) {
    int64_t step = 1;
    for (const IndexExpr &subscript : subscripts)
      if (step < extent)
        step = std::lcm(step, subscript.getPeriod(index));
    if (step == 0 || step >= extent)
      step = 1;
    if (step == 1 && usesAll && isUsedIn(subscripts, index))
      return {whole};

    int64_t count = llvm::divideCeil(extent, step);
    Value digit = placeholders.addArgument(index.getType(), index.getLoc());
    IndexExpr split = IndexExpr::variable(digit, count) * step +
                      IndexExpr::variable(index, step);
    for (IndexExpr &subscript : subscripts)
      subscript = subscript.substitute(index, split);
    if (isUsedIn(subscripts, digit))
      digits.push_back({rest.floorDiv(step), count, index, step});
    else
      usesAll = false;
    rest = rest.mod(step);
    extent = step;
  }
  return digits;
}

/// For a subscript that uses `data`, which is no index.
static std::optional<Packing::DataAxis> findDataAxis(const IndexExpr &subscript,
                                                     const Size &extent,
                                                     unsigned axis,
                                                     Value data) {
  if (llvm::none_of(subscript.getVariables(), isIndex))
    return Packing::DataAxis{subscript, extent, axis, 1};
  // The matrices of all experts may be stacked: w[expert * N + n, k].
  int64_t step = subscript.getStride(data).value_or(0).getStatic();
  if (step <= 0 || !extent.isStatic())
    return std::nullopt;
  IndexExpr picked = subscript.floorDiv(step);
  if (llvm::any_of(picked.getVariables(), isIndex) ||
      !llvm::all_of((subscript - picked * step).getVariables(), isIndex))
    return std::nullopt;
  return Packing::DataAxis{
      picked, int64_t(llvm::divideCeil(extent.getStatic(), step)), axis, step};
}

std::optional<Packing> Packing::find(const Contraction &contraction,
                                     LoadOp load) {
  Packing packing{load, {}, {}, {}};
  IndexExprs subscripts = getSubscripts(load);
  if (!llvm::all_of(load.getDims(), isIndex))
    for (auto [axis, subscript, extent] :
         llvm::enumerate(subscripts, getSizes(load.getTensor()))) {
      SetVector<Value> variables = subscript.getVariables();
      const auto *data = llvm::find_if_not(variables, isIndex);
      if (data == variables.end())
        continue;
      std::optional<DataAxis> found =
          findDataAxis(subscript, extent, axis, *data);
      if (!found)
        return std::nullopt;
      packing.dataAxes.push_back(*found);
    }

  for (Value index : ComputeOp(contraction.compute).getIndices())
    if (isUsedIn(subscripts, index))
      packing.resultAxes.push_back(
          {getIndexExpr(index), getExtent(index), index});
  for (Value index : contraction.getReductionIndices())
    if (isUsedIn(subscripts, index))
      packing.reductionAxes.append(findUsedDigits(subscripts, index));
  return packing;
}

bool Packing::canBeColumn(Value index) const {
  return llvm::any_of(
             resultAxes,
             [&](const IndexAxis &axis) { return axis.index == index; }) &&
         !dependsThroughData(load, index);
}

double Packing::estimateElements() const {
  double count = 1;
  for (const DataAxis &axis : dataAxes)
    count *= axis.extent.estimate();
  for (const IndexAxis &axis :
       llvm::concat<const IndexAxis>(resultAxes, reductionAxes))
    count *= axis.extent.estimate();
  return count;
}

bool Packing::repeatsElements(bool mayPad) const {
  LoadOp source = load;
  Sizes shape = getSizes(source.getTensor());
  if (mayPad && source.getPad())
    for (auto [subscript, extent] : llvm::zip(getSubscripts(source), shape))
      if (std::optional<IndexRange> range = subscript.getRange())
        if (Size length = range->max - range->min + 1; extent.isAtMost(length))
          extent = length;
  return estimateElements() > estimateProduct(shape);
}
