//===- Int8Linear.cpp - Linear layers that multiply integers --------------===//
//
// Both factors are rotated along the sum, and rounded with one scale for each
// row: an output channel of the weight, and a token of the input. The weight's
// part of that is constant, and so moves to `prepare`.
//
//===----------------------------------------------------------------------===//

#include "IntegerProducts.h"
#include "Words.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;

/// Whether some op that `matches` takes what follows from `value`, by ops and
/// computes that `passes` allows, and within a few computes.
static bool flowsInto(Value value, function_ref<bool(Operation *)> matches,
                      function_ref<bool(Operation *)> passes) {
  constexpr size_t kMaxValues = 96;
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < std::min(reached.size(), kMaxValues); ++i)
    for (OpOperand &use : reached[i].getUses()) {
      Operation *user = use.getOwner(), *parent = user->getParentOp();
      if (matches(user))
        return true;
      if (!isa<YieldOp>(user)) {
        if (passes(user))
          reached.insert_range(user->getResults());
      } else if (isa<ComputeOp, ReduceOp>(parent) && passes(parent)) {
        reached.insert(parent->getResult(use.getOperandNumber()));
      }
    }
  return false;
}

/// A rotation shares the error out evenly among a row's results. That spoils
/// the small ones, which a logarithm or a root then magnifies, as after a mel
/// filter bank. An angle needs all its digits too.
static bool feedsSteepFunction(const Contraction &product) {
  return flowsInto(
      product.reduce->getResult(0),
      llvm::IsaPred<math::LogOp, math::Log2Op, math::Log10Op, math::Log1pOp,
                    math::SqrtOp, math::RsqrtOp, math::PowFOp, math::SinOp,
                    math::CosOp>,
      [](Operation *op) { return !isa<ReduceOp, math::ExpOp>(op); });
}

/// A router's small error picks another expert.
static bool feedsSort(const Contraction &product) {
  return flowsInto(
      product.reduce->getResult(0), llvm::IsaPred<SortOp>,
      [](Operation *op) { return !isContraction(dyn_cast<ReduceOp>(op)); });
}

static bool suitsIntegers(const Contraction &product) {
  // With fewer columns or terms, rounding the input or scaling the sums takes
  // most of the time that integers save.
  constexpr int64_t kFewest = 64, kMostExperts = 512;
  double columns = 1;
  for (Value index : ComputeOp(product.compute).getIndices())
    if (dependsOn(product.rhs.load, index) &&
        !dependsOn(product.lhs.load, index) &&
        !dependsThroughData(product.rhs.load, index))
      columns *= getExtent(index).estimate();
  return columns >= kFewest && product.countTerms().estimate() >= kFewest &&
         !feedsSteepFunction(product) &&
         (columns > kMostExperts || !feedsSort(product));
}

std::optional<int64_t> te::findCommonAxis(ArrayRef<WeightReaders> methods) {
  std::optional<int64_t> common;
  for (const WeightReaders &readers : methods)
    for (const Contraction &product : readers.products) {
      std::optional<int64_t> axis = findLinearAxis(product);
      if (!axis || common.value_or(*axis) != axis || !suitsIntegers(product))
        return std::nullopt;
      common = axis;
    }
  return common;
}

static void rewriteLinearLayers(dsl::Builder &te, WeightReaders &readers,
                                int64_t axis) {
  constexpr double kLargest = INT8_MAX;
  dsl::Tensor original = wrapTensor(te, readers.weight);
  Rotation rotation(original.size(axis));
  startAt(te, readers.weight);
  QuantizedRows weight =
      quantizeRows(te, rotation.apply(te, original, axis), INT8_MAX);
  // The constants go here. An input's peak may be denormal, and lose them.
  dsl::Tensor scales =
      te.compute(weight.peaks.extents(), [&](const Indices &i) {
        return weight.peaks[i] * (rotation.getGain() / kLargest / kLargest);
      });

  for (const Contraction &product : readers.products) {
    LinearInput input = quantizeInput(te, product);
    Indices column = getLoadIndices(product.rhs.load).drop(axis);
    replaceSum(te, product, [&] {
      Scalar sum = sumIntegerProducts(
          te, {rotation.getLength()}, input.rows.largest * weight.largest,
          [&](const Indices &k) {
            return input.rows.steps.loadInBounds(input.row.then(k));
          },
          [&](const Indices &k) {
            return weight.steps.loadInBounds(column.then(k));
          });
      sum = sum * (kLargest / input.rows.largest);
      sum = sum * scales.loadInBounds(column);
      return sum * input.rows.peaks.loadInBounds(input.row);
    });
  }
  for (LoadOp load : readers.others) {
    // Such is a view whose readers now load the weight itself.
    if (getTensorOp(load)->use_empty())
      continue;
    readUnrotated(te, load, axis, [&](const Indices &i) {
      Scalar step = scales.loadInBounds(i.first(i.size() - 1)) *
                    (kLargest / rotation.getGain());
      return weight.steps.loadInBounds(i).to(DType::Float32) * step;
    });
  }
}

bool te::useInt8InLinearLayers(dsl::Builder &te,
                               MutableArrayRef<WeightReaders> methods,
                               const Target &target) {
  if (!gainsFromIntegers(target, methods.front().weight.getContext()))
    return false;
  std::optional<int64_t> axis = findCommonAxis(methods);
  if (!axis)
    return false;
  for (WeightReaders &readers : methods)
    rewriteLinearLayers(te, readers, *axis);
  return true;
}
