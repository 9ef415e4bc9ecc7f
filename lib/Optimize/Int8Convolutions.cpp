//===- Int8Convolutions.cpp - Convolutions that multiply bytes ------------===//
//
// Each pixel of the input gets a scale of its own, which its channels share. A
// sum over the channels is then one of integers, and a float adds up the taps:
//
//   y[p, n] = sum over t, c of x[p + t, c] * w[n, t, c]
//
//   y[p, n] = peak[n] * sum over t of
//               scale[p + t] * float(sum over c of a[p + t, c] * b[n, t, c])
//
// One scale for the whole image would spare each tap its conversion. But no
// layer could start before the last had finished, and each result would depend
// on pixels outside its window: on padding that is masked out later, on the
// future of a causal signal, or on one huge value.
//
//===----------------------------------------------------------------------===//

#include "Int8Convolutions.h"

#include "ConvolutionCosts.h"
#include "IntegerProducts.h"
#include "Signs.h"
#include "Words.h"
#include "ingle/Backend/Common/Costs.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;

constexpr int64_t kLargestInt8 = 127, kLargestUInt8 = 255;

namespace {
/// An axis of the quantized input. That has just the pixels that are read, and
/// its padding, so that the product needs no guard.
struct PixelAxis {
  static std::optional<PixelAxis> find(ComputeOp compute,
                                       const IndexExpr &subscript);

  Size extent;
  /// Position `p` holds the input's `first + p * step`.
  Size first, step;
  /// The position that the product reads.
  IndexExpr read;
};

/// A sum over the channels of some pixels, times a weight.
struct PixelSum {
  /// The weight is the product's `rhs`.
  static std::optional<PixelSum> match(const Contraction &product);

  /// Other products have this form too, such as that of two matrices.
  bool isConvolution() const;
  Samples estimateCost(bool inIntegers, const Target &target) const;

  Contraction product;
  /// The reduction's indices. Taps of extent 1 are left out.
  Value channel;
  SmallVector<Value> taps;
  /// The result's indices that pick a filter of the weight.
  SmallVector<Value> filters;
  /// The input's axis of channels, and its other axes.
  int64_t channelAxis = 0;
  SmallVector<PixelAxis, 4> axes;
};
} // namespace

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

std::optional<PixelAxis> PixelAxis::find(ComputeOp compute,
                                         const IndexExpr &subscript) {
  std::optional<IndexRange> range = subscript.getRange();
  if (!range)
    return std::nullopt;
  // A stride with no taps skips pixels.
  for (Value index : compute.getIndices()) {
    std::optional<Size> step = subscript.getStride(index);
    IndexExpr own = getIndexExpr(index);
    if (step && step != 0 && subscript == own * *step + range->min)
      return PixelAxis{getExtent(index), range->min, *step, own};
  }
  // A range of no points may end well before it starts.
  Size extent = range->max - range->min + 1;
  int64_t least = std::min<int64_t>(extent.getBounds().min, 0);
  if (least < -kMaxElements)
    return std::nullopt;
  return PixelAxis{extent - least, range->min, 1, subscript - range->min};
}

std::optional<PixelSum> PixelSum::match(const Contraction &product) {
  LoadOp input = product.lhs.load, weight = product.rhs.load;
  ComputeOp compute = product.compute;
  ReduceOp reduce = product.reduce;
  if (!product.isPlainFloat32() || !reduce.getDynamicExtents().empty() ||
      (input.getPad() && !matchPattern(input.getPad(), m_AnyZeroFloat())))
    return std::nullopt;
  // The filters are rounded ahead of time, so no size may pick them.
  if (!llvm::all_of(getSubscripts(weight), std::mem_fn(&IndexExpr::isStatic)))
    return std::nullopt;

  PixelSum sum{product, {}, {}, {}, 0, {}};
  IndexExprs subscripts = getSubscripts(input);
  Sizes shape = getSizes(input.getTensor());
  for (Value index : reduce.getIndices()) {
    int64_t axis =
        llvm::find(subscripts, getIndexExpr(index)) - subscripts.begin();
    auto usesIndex = [&](const IndexExpr &at) { return at.uses(index); };
    if (axis < std::ssize(subscripts) && shape[axis] == getExtent(index) &&
        llvm::count_if(subscripts, usesIndex) <= 1 &&
        (!sum.channel || !shape[axis].isAtMost(getExtent(sum.channel))))
      std::tie(sum.channel, sum.channelAxis) = std::pair(index, axis);
  }
  constexpr int64_t kMostChannels = INT32_MAX / (kLargestInt8 * kLargestUInt8);
  if (!sum.channel || !getExtent(sum.channel).isAtMost(kMostChannels))
    return std::nullopt;

  for (Value index : reduce.getIndices())
    if (index != sum.channel && getExtent(index) != 1)
      sum.taps.push_back(index);
  for (Value index : compute.getIndices()) {
    if (!dependsOn(weight, index))
      continue;
    if (!getExtent(index).isStatic())
      return std::nullopt;
    sum.filters.push_back(index);
  }
  for (auto [number, subscript] : llvm::enumerate(subscripts)) {
    if (int64_t(number) == sum.channelAxis)
      continue;
    std::optional<PixelAxis> axis = PixelAxis::find(compute, subscript);
    if (!axis)
      return std::nullopt;
    sum.axes.push_back(*axis);
  }
  return sum;
}

bool PixelSum::isConvolution() const {
  auto slides = [&](const PixelAxis &axis) {
    return axis.read.getVariables().size() > 1 &&
           llvm::any_of(taps, [&](Value tap) { return axis.read.uses(tap); });
  };
  auto isLong = [](const PixelAxis &axis) { return axis.extent != 1; };
  // With a single tap, it differs from a linear layer by having pixels that
  // follow the channels.
  return llvm::any_of(axes, slides) ||
         (ReduceOp(product.reduce).getIndices().size() > 1 &&
          llvm::any_of(ArrayRef(axes).drop_front(channelAxis), isLong));
}

//===----------------------------------------------------------------------===//
// Costs
//===----------------------------------------------------------------------===//

namespace {
/// How a target multiplies an input by a weight of bytes.
struct ByteProducts {
  ByteProducts(const PixelSum &sum, const Target &target);

  /// The steps of a pixel's peak.
  int64_t largest = kLargestInt8;
  /// Whether the input's top bits are 0, and the target is faster for that.
  bool takesSevenBits = false;
  /// As a multiple of that of float32.
  double speed = 0;
};
} // namespace

ByteProducts::ByteProducts(const PixelSum &sum, const Target &target) {
  // With no dot product of bytes, additions take a part of the time.
  constexpr double kSpeedOfPairs = 1.5, kSpeedOfSevenBits = 1.9;
  bool isUnsigned = isNeverNegative(LoadOp(sum.product.lhs.load).getTensor());
  const MatrixInstruction *best =
      llvm::find_if(target.instructions, [](const MatrixInstruction &row) {
        return row.rhs == Element::I8;
      });
  bool hasDot = best != target.instructions.end() && best->termsPerWord == 4;
  // A short sum has the most to lose by the bit, and the least to gain.
  constexpr int64_t kFewestChannelsForSevenBits = 96;
  takesSevenBits =
      isUnsigned && !hasDot &&
      getExtent(sum.channel).getStatic() >= kFewestChannelsForSevenBits &&
      llvm::any_of(target.instructions, [](const MatrixInstruction &row) {
        return row.lhs == Element::U7;
      });
  if (isUnsigned && !takesSevenBits)
    largest = kLargestUInt8;
  speed = hasDot           ? best->termsPerWord
          : takesSevenBits ? kSpeedOfSevenBits
                           : kSpeedOfPairs;
}

Samples PixelSum::estimateCost(bool inIntegers, const Target &target) const {
  // To scale a vector of sums, and to quantize a vector of channels. A pixel
  // also folds the lanes of its peak and divides by it, and the layer has a
  // task more.
  constexpr double kTapCost = 5, kVectorCost = 10, kPixelCost = 40;
  constexpr double kLayerCost = 24000;
  ComputeOp compute = product.compute;
  double lanes = getFullLanes(compute, target);
  double channels = getExtent(channel).getStatic();
  double tapCount = estimateProduct(getExtents(taps));
  double columns = estimateProduct(getExtents(filters));
  double vectors = std::ceil(columns / lanes);
  double weights = tapCount * channels * vectors * lanes;
  double speed = ByteProducts(*this, target).speed;

  Samples costs = sampleProduct(getExtents(compute));
  Samples pixels = sampleProduct(llvm::map_to_vector(
      axes, [](const PixelAxis &axis) { return axis.extent; }));
  for (auto [cost, inputs] : llvm::zip(costs, pixels)) {
    double sums = cost / columns * vectors * tapCount;
    if (!inIntegers) {
      cost = overlapWithFetching(sums * channels, weights * sizeof(float));
      continue;
    }
    cost = overlapWithFetching(sums * (channels / speed + kTapCost), weights) +
           inputs * (std::ceil(channels / lanes) * kVectorCost + kPixelCost) +
           kLayerCost;
  }
  return costs;
}

std::optional<Samples> te::estimateInt8Convolution(LoadOp weight,
                                                   const Target &target) {
  std::optional<Contraction> product =
      Contraction::match(dyn_cast<ReduceOp>(weight->getParentOp()));
  if (!product || !gainsFromIntegers(target, weight.getContext()))
    return std::nullopt;
  if (product->rhs.load != weight)
    std::swap(product->lhs, product->rhs);
  std::optional<PixelSum> sum = PixelSum::match(*product);
  if (!sum || !sum->isConvolution())
    return std::nullopt;
  return sum->estimateCost(/*inIntegers=*/true, target);
}

//===----------------------------------------------------------------------===//
// The weight
//===----------------------------------------------------------------------===//

static void markAsPacked(dsl::Tensor tensor) {
  tensor.value.getDefiningOp()->setAttr(
      kPackedAttr, UnitAttr::get(tensor.value.getContext()));
}

/// Rounds `exact[i]` so that the errors along `tapAxis` add up to half a step
/// at most. Neighbouring pixels are alike, so that sum is most of what reaches
/// the result. The taps that are nearest to a tie round the other way, which a
/// whole number such as 0 never does.
static Scalar roundAlongTaps(dsl::Builder &te, dsl::Tensor exact,
                             const Indices &i, int64_t tapAxis) {
  // The work is quadratic, and so many pixels are not alike.
  constexpr int64_t kMostTaps = 64;
  Scalar nearest = roundEven(exact[i]);
  int64_t taps = exact.size(tapAxis);
  if (taps > kMostTaps)
    return nearest;
  auto getError = [&](const Indices &tap) {
    Scalar x = exact[i.with(tapAxis, tap[0])];
    return x - roundEven(x);
  };
  Scalar own = getError({i[tapAxis]});
  Scalar missing = roundEven(te.sum({taps}, getError));
  Scalar rank = te.sum({taps}, [&](const Indices &tap) {
    Scalar other = getError(tap);
    Scalar isEarlier = te.position(tap[0]) < te.position(i[tapAxis]);
    return ((other > own) | ((other == own) & isEarlier)).to(DType::Float32);
  });
  return select(rank < missing, nearest + 1,
                select(rank >= missing + taps, nearest - 1, nearest));
}

/// Moves the ties of each filter so that its errors nearly cancel. The channels
/// of a ReLU have a mean above 0, by which their sum would be multiplied.
static dsl::Tensor roundAlongChannels(dsl::Builder &te, dsl::Tensor exact) {
  Sizes shape = exact.extents();
  int64_t channels = shape.pop_back_val().getStatic();
  dsl::Tensor shifts = te.compute(shape, [&](const Indices &i) {
    Scalar error = te.sum({channels}, [&](const Indices &k) {
      Scalar x = exact[i.then(k)];
      return x - roundEven(x);
    });
    // Whole numbers must stay as they are.
    return minimum(maximum(error / channels, -0.25), 0.25);
  });
  return te.compute(exact.extents(), [&](const Indices &i) {
    return roundEven(exact[i] + shifts[i.first(shape.size())]).to(DType::Int8);
  });
}

/// The weight as [filter..., tap, channel], with all taps along one axis, and
/// a peak for each filter.
static QuantizedRows quantizeFilters(dsl::Builder &te, const PixelSum &sum) {
  LoadOp load = sum.product.rhs.load;
  dsl::Tensor weight = wrapTensor(te, load.getTensor());
  SmallVector<Value> indices = sum.filters;
  indices.append(sum.taps);
  indices.push_back(sum.channel);
  auto read = [&](const Indices &i) {
    IndexExprs at = getSubscripts(load, indices, i);
    return weight.loadInBounds(Indices(at.begin(), at.end()))
        .to(DType::Float32);
  };

  size_t rank = sum.filters.size();
  Sizes shape = getExtents(sum.filters), taps = getExtents(sum.taps);
  dsl::Tensor peaks = te.compute(shape, [&](const Indices &i) {
    return findPeak(te, getExtents(ArrayRef(indices).drop_front(rank)),
                    [&](const Indices &k) { return read(i.then(k)); });
  });
  shape.append({getProduct(taps), getExtent(sum.channel)});
  dsl::Tensor exact = te.compute(shape, [&](const Indices &i) {
    Indices at = i.first(rank);
    at.append(delinearize(i[rank], taps));
    Scalar share = read(at.then(i.last(1))) / peaks[i.first(rank)];
    return select(isNaN(share), 0, share * kLargestInt8);
  });
  if (taps.empty())
    return {roundAlongChannels(te, exact), peaks, kLargestInt8};
  // Its channels stay last, so that vectors run along them.
  markAsPacked(exact);
  dsl::Tensor steps = te.compute(shape, [&](const Indices &i) {
    return roundAlongTaps(te, exact, i, rank).to(DType::Int8);
  });
  return {steps, peaks, kLargestInt8};
}

//===----------------------------------------------------------------------===//
// The input and the product
//===----------------------------------------------------------------------===//

/// The input as [pixel..., channel]. Each of its `peaks` is what the product of
/// two steps is worth, for a filter whose peak is 1. So the sum of the taps is
/// no larger than one of the input, and a huge input does not overflow.
static QuantizedRows quantizePixels(dsl::Builder &te, const PixelSum &sum,
                                    int64_t largest) {
  dsl::Tensor input = wrapTensor(te, LoadOp(sum.product.lhs.load).getTensor());
  auto read = [&](const Indices &i) {
    Indices at;
    for (auto [axis, position] : llvm::zip_first(sum.axes, i))
      at.push_back(position * axis.step + axis.first);
    return input.loadOr(at.inserting(sum.channelAxis, i.back()), 0)
        .to(DType::Float32);
  };
  Sizes shape;
  for (const PixelAxis &axis : sum.axes)
    shape.push_back(axis.extent);
  shape.push_back(getExtent(sum.channel));
  return quantizeRows(te, shape, read, largest, 1.0 / largest / kLargestInt8);
}

using Multiplication = function_ref<Scalar(Scalar, Scalar)>;

static Scalar sumTaps(dsl::Builder &te, const PixelSum &sum,
                      const QuantizedRows &pixels, const QuantizedRows &filters,
                      Multiplication multiply) {
  IndexExprs own = getIndexExprs(sum.filters);
  Indices filter(own.begin(), own.end());
  Sizes taps = getExtents(sum.taps);
  auto sumChannels = [&](const Indices &tap) {
    Indices pixel;
    for (const PixelAxis &axis : sum.axes)
      pixel.push_back(axis.read.substitute(sum.taps, tap));
    Indices row = filter.then({linearize(tap, taps)});
    Scalar total = te.sum({pixels.steps.extent(-1)}, [&](const Indices &k) {
      Scalar step = pixels.steps.loadInBounds(pixel.then(k));
      return multiply(step, filters.steps.loadInBounds(row.then(k)));
    });
    return total.to(DType::Float32) * pixels.peaks.loadInBounds(pixel);
  };
  Scalar total = taps.empty() ? sumChannels({}) : te.sum(taps, sumChannels);
  return total * filters.peaks.loadInBounds(filter);
}

static void multiplyBytes(dsl::Builder &te, const PixelSum &sum,
                          BlockArgument weight, const ByteProducts &bytes) {
  // No type says that a top bit is 0, so such words are made here, and not by
  // --te-use-dot-products.
  Type input = getElementType(Element::U7, weight.getContext());
  Type filter = getElementType(Element::I8, weight.getContext());
  auto pack = [&](dsl::Tensor &steps, Type element) {
    if (bytes.takesSevenBits)
      steps = Words::pack(steps, {steps.rank() - 1, steps.size(-1),
                                  /*terms=*/4, element})
                  .tensor;
  };
  auto multiply = [&](Scalar a, Scalar b) {
    if (bytes.takesSevenBits)
      return te.emit<DotOp>(DType::Int32, a.value.getType(), a.value, b.value,
                            input, filter);
    Scalar wide = a.to(DType::Int32);
    return wide * b.to(DType::Int32);
  };

  startAt(te, weight);
  QuantizedRows filters = quantizeFilters(te, sum);
  pack(filters.steps, filter);
  // With their padding, words would count as too large to store.
  if (bytes.takesSevenBits)
    markAsPacked(filters.steps);
  te.insertBefore(sum.product.compute);
  QuantizedRows pixels = quantizePixels(te, sum, bytes.largest);
  pack(pixels.steps, input);
  replaceSum(te, sum.product,
             [&] { return sumTaps(te, sum, pixels, filters, multiply); });
}

bool te::useInt8InConvolutions(dsl::Builder &te,
                               MutableArrayRef<WeightReaders> methods,
                               const Target &target) {
  if (!gainsFromIntegers(target, methods.front().weight.getContext()))
    return false;
  SmallVector<std::pair<PixelSum, BlockArgument>, 1> sums;
  for (const WeightReaders &readers : methods)
    for (const Contraction &product : readers.products) {
      std::optional<PixelSum> sum = PixelSum::match(product);
      if (!sum)
        return false;
      sums.emplace_back(*sum, readers.weight);
    }
  if (llvm::none_of(llvm::make_first_range(sums),
                    std::mem_fn(&PixelSum::isConvolution)))
    return false;

  double floats = 0, integers = 0;
  for (const PixelSum &sum : llvm::make_first_range(sums)) {
    Samples baseline = sum.estimateCost(/*inIntegers=*/false, target);
    floats += weighCosts(baseline, baseline, kNegligibleLayerCost);
    integers += weighCosts(sum.estimateCost(/*inIntegers=*/true, target),
                           baseline, kNegligibleLayerCost);
  }
  if (integers >= kWorthwhileShare * floats)
    return true;

  for (const auto &[sum, weight] : sums)
    multiplyBytes(te, sum, weight, ByteProducts(sum, target));
  return true;
}
