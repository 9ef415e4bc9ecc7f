//===- Winograd.cpp - Convolutions with fewer multiplications -------------===//
//
// Along one axis, a tile of m results with three taps is the transpose of a
// product of two polynomials, which takes m + 2 multiplications: one for each
// point that they are evaluated at. Two axes take each step twice.
//
//===----------------------------------------------------------------------===//

#include "ConvolutionCosts.h"
#include "Int8Convolutions.h"
#include "KeptLayers.h"
#include "Weights.h"
#include "WinogradGuards.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Samples.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/Costs.h"
#include "ingle/Dialect/TE/Builder/Builder.h"
#include "ingle/Optimize/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <map>

namespace ingle::te {
#define GEN_PASS_DEF_USEWINOGRAD
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// One of the two axes that a weight slides along.
struct SlidingAxis {
  /// The result's index, and the reduction's.
  Value position, tap;
  /// The input's subscript there is `position + tap + shift`.
  unsigned inputAxis;
  int64_t shift;
};

struct Convolution {
  static std::optional<Convolution> match(LoadOp weight);
  /// Roughly the vector instructions with tiles of this size, or 1 for none.
  Samples estimateCost(int64_t tile, const Target &target) const;

  ComputeOp compute;
  LoadOp input, weight;
  SmallVector<Value> batch;
  SmallVector<SlidingAxis, 2> axes;
  Value inChannel, outChannel;
};
} // namespace

static std::optional<SlidingAxis> findSlidingAxis(ComputeOp compute,
                                                  LoadOp input, Value tap) {
  for (auto [axis, subscript] : llvm::enumerate(getSubscripts(input)))
    for (Value position : compute.getIndices())
      if (subscript.uses(position))
        if (std::optional<int64_t> shift =
                (subscript - getIndexExpr(position) - getIndexExpr(tap))
                    .getConstant())
          return SlidingAxis{position, tap, unsigned(axis), *shift};
  return std::nullopt;
}

std::optional<Convolution> Convolution::match(LoadOp weight) {
  auto reduce = dyn_cast<ReduceOp>(weight->getParentOp());
  std::optional<Contraction> product = Contraction::match(reduce);
  if (!product || !product->isPlain())
    return std::nullopt;
  const ContractionOperand *input = product->getOperandOpposite(weight);
  Convolution conv;
  conv.compute = product->compute;
  if (!input || !llvm::equal(conv.compute.getYielded(), reduce.getResults()) ||
      reduce.getIndices().size() != 3 || countTerms(conv.compute) == 0 ||
      !hasFixedExtents(conv.compute))
    return std::nullopt;
  conv.weight = weight;
  conv.input = input->load;
  if (!reduce.getType(0).isF32() || !weight.getType().isF32() ||
      !conv.input.getType().isF32() || weight.getPad() ||
      (conv.input.getPad() &&
       !matchPattern(conv.input.getPad(), m_AnyZeroFloat())))
    return std::nullopt;

  for (Value index : reduce.getIndices()) {
    std::optional<SlidingAxis> axis =
        findSlidingAxis(conv.compute, conv.input, index);
    if (axis && getExtent(index) == 3 && !dependsOn(weight, axis->position))
      conv.axes.push_back(*axis);
    else
      conv.inChannel = index;
  }
  if (conv.axes.size() != 2 || conv.axes[0].position == conv.axes[1].position)
    return std::nullopt;
  for (Value index : conv.compute.getIndices()) {
    if (index == conv.axes[0].position || index == conv.axes[1].position)
      continue;
    if (!dependsOn(weight, index))
      conv.batch.push_back(index);
    else if (std::exchange(conv.outChannel, index) ||
             dependsOn(conv.input, index))
      return std::nullopt;
  }
  if (!conv.outChannel || !getExtent(conv.outChannel).isStatic() ||
      !getExtent(conv.inChannel).isStatic())
    return std::nullopt;

  // The input's other axes neither slide nor need the guard.
  Sizes shape = getSizes(conv.input.getTensor());
  for (auto [axis, subscript] : llvm::enumerate(getSubscripts(conv.input))) {
    if (axis == conv.axes[0].inputAxis || axis == conv.axes[1].inputAxis)
      continue;
    if (!subscript.isWithin(shape[axis]) ||
        llvm::any_of(conv.axes, [&](const SlidingAxis &sliding) {
          return subscript.uses(sliding.position) ||
                 subscript.uses(sliding.tap);
        }))
      return std::nullopt;
  }
  return conv;
}

Samples Convolution::estimateCost(int64_t tile, const Target &target) const {
  // What a vector of a transform takes, with its way to the cache and back.
  constexpr double kTransformCost = 20;
  int64_t lanes = getFullLanes(compute, target);
  double inputs = getExtent(inChannel).getStatic();
  double inVectors = std::ceil(inputs / lanes);
  double outVectors =
      llvm::divideCeil(getExtent(outChannel).getStatic(), lanes);
  double points = (tile + 2) * (tile + 2);
  double weightBytes = points * inputs * outVectors * target.vectorBytes;
  Samples costs = sampleProduct(getExtents(batch));
  for (const SlidingAxis &axis : axes)
    for (auto [tiles, extent] :
         llvm::zip(costs, sample(getExtent(axis.position))))
      tiles *= std::ceil(extent / tile);
  for (double &cost : costs) {
    double tiles = cost, products = points * inputs * outVectors * tiles;
    double transforms =
        tile == 1 ? 0
                  : points * tiles * (inVectors + outVectors) * kTransformCost;
    cost = overlapWithFetching(products, weightBytes) + transforms;
  }
  return costs;
}

//===----------------------------------------------------------------------===//
// The transforms
//===----------------------------------------------------------------------===//

namespace {
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;
using Line = SmallVector<Scalar>;

/// The transforms for one size of tile. Points come in the order 0, a,
/// infinity, -a, and then b and -b, so that a tap can be found again from the
/// point with its number.
class Transforms {
public:
  Transforms(dsl::Builder &te, int64_t tile, bool hasFma)
      : te(te), tile(tile), hasFma(hasFma) {
    // These give half the rounding error of 1 and 2, and their powers are
    // exact.
    magnitudes = tile == 2 ? Numbers{1} : Numbers{0.6875, 1.5};
  }

  int64_t countPoints() const { return tile + 2; }
  Line ofWeight(const Line &taps);
  Line ofInput(const Line &pixels);
  Line toResults(const Line &points);

  /// Applies one of those to the columns and then the rows of a square, and
  /// gives the element at `position` in row-major order.
  Scalar pick(Line (Transforms::*transform)(const Line &), int64_t side,
              function_ref<Scalar(int64_t, int64_t)> getElement,
              const IndexExpr &position);

  /// The weight at a pair of taps, from the transformed one at pairs of points.
  /// A weight of 0 comes back exactly, and no other with the wrong sign.
  Scalar recoverTap(int64_t row, int64_t column,
                    function_ref<Scalar(int64_t, int64_t)> getPoint);
  /// `x * factor + sum`
  Scalar multiplyAdd(Scalar x, Scalar factor, Scalar sum);

private:
  using Numbers = SmallVector<double, 4>;

  static int64_t getPlus(size_t pair) { return pair == 0 ? 1 : 2 * pair + 2; }
  static int64_t getMinus(size_t pair) { return 2 * pair + 3; }
  /// The product of the distances from a point to the other finite ones.
  double getDivisor(double point) const;
  Scalar addMultiple(Scalar x, double factor, Scalar sum);
  /// Takes the product of (x^2 - a^2) over the magnitudes, but for `skipped`,
  /// with each power of x standing for a pixel, from `first` on.
  Scalar applyProduct(const Line &pixels, size_t first,
                      std::optional<size_t> skipped);

  dsl::Builder &te;
  int64_t tile;
  bool hasFma;
  Numbers magnitudes;
};
} // namespace

double Transforms::getDivisor(double point) const {
  double divisor = point == 0 ? 1 : point;
  for (double magnitude : magnitudes)
    for (double other : {magnitude, -magnitude})
      divisor *= other == point ? 1 : point - other;
  return divisor;
}

Scalar Transforms::multiplyAdd(Scalar x, Scalar factor, Scalar sum) {
  if (!hasFma)
    return x * factor + sum;
  return te.emit<math::FmaOp>(x.dtype, x.value, factor.value, sum.value);
}

Scalar Transforms::addMultiple(Scalar x, double factor, Scalar sum) {
  if (std::abs(factor) == 1)
    return factor > 0 ? sum + x : sum - x;
  return multiplyAdd(x, te.constant(factor, x.dtype), sum);
}

Line Transforms::ofWeight(const Line &taps) {
  auto evaluate = [&](double point) {
    return addMultiple(addMultiple(taps[2], point, taps[1]), point, taps[0]) *
           (1 / getDivisor(point));
  };
  Line points(countPoints(), taps[2]);
  points[0] = taps[0] * (1 / getDivisor(0));
  for (auto [pair, magnitude] : llvm::enumerate(magnitudes)) {
    points[getPlus(pair)] = evaluate(magnitude);
    points[getMinus(pair)] = evaluate(-magnitude);
  }
  return points;
}

Scalar Transforms::applyProduct(const Line &pixels, size_t first,
                                std::optional<size_t> skipped) {
  // From the highest power down.
  Numbers factors = {1};
  for (auto [pair, magnitude] : llvm::enumerate(magnitudes)) {
    if (pair == skipped)
      continue;
    factors.push_back(0);
    for (size_t i = factors.size() - 1; i > 0; --i)
      factors[i] -= factors[i - 1] * magnitude * magnitude;
  }
  size_t highest = first + 2 * (factors.size() - 1);
  Scalar sum = pixels[highest];
  for (size_t i = 1; i < factors.size(); ++i)
    sum = addMultiple(pixels[highest - 2 * i], factors[i], sum);
  return sum;
}

Line Transforms::ofInput(const Line &pixels) {
  Line points(countPoints(), applyProduct(pixels, 0, std::nullopt));
  points[2] = applyProduct(pixels, 1, std::nullopt);
  for (auto [pair, magnitude] : llvm::enumerate(magnitudes)) {
    Scalar odd = applyProduct(pixels, 1, pair);
    Scalar even = applyProduct(pixels, 2, pair);
    points[getPlus(pair)] = addMultiple(odd, magnitude, even);
    points[getMinus(pair)] = addMultiple(odd, -magnitude, even);
  }
  return points;
}

Line Transforms::toResults(const Line &points) {
  SmallVector<std::optional<Scalar>> sums(tile);
  sums.front() = points[0];
  sums.back() = points[2];
  for (auto [pair, magnitude] : llvm::enumerate(magnitudes)) {
    Scalar plus = points[getPlus(pair)], minus = points[getMinus(pair)];
    std::array byParity = {plus + minus, plus - minus};
    for (auto [power, sum] : llvm::enumerate(sums)) {
      double factor = std::pow(magnitude, power);
      Scalar term = byParity[power % 2];
      sum = sum ? addMultiple(term, factor, *sum) : term * factor;
    }
  }
  return llvm::map_to_vector(sums, [](auto sum) { return *sum; });
}

Scalar Transforms::pick(Line (Transforms::*transform)(const Line &),
                        int64_t side,
                        function_ref<Scalar(int64_t, int64_t)> getElement,
                        const IndexExpr &position) {
  SmallVector<Line> rows;
  for (int64_t column : llvm::seq(side)) {
    Line line = (this->*transform)(llvm::map_to_vector(
        llvm::seq(side), [&](int64_t row) { return getElement(row, column); }));
    rows.resize(line.size());
    for (auto [row, element] : llvm::zip(rows, line))
      row.push_back(element);
  }
  Line options;
  for (const Line &row : rows)
    for (Scalar element : (this->*transform)(row))
      options.push_back(element.to(DType::Float32));
  return te.choose(position, options);
}

Scalar Transforms::recoverTap(int64_t row, int64_t column,
                              function_ref<Scalar(int64_t, int64_t)> getPoint) {
  // The middle tap is the odd part: the difference between a and -a.
  std::array<double, 3> scales = {
      getDivisor(0), getDivisor(magnitudes[0]) / (2 * magnitudes[0]), 1};
  int64_t plus = getPlus(0), minus = getMinus(0);
  auto alongRow = [&](int64_t point) {
    Scalar own = getPoint(point, column);
    return column == 1 ? own - getPoint(point, minus) : own;
  };
  Scalar sum = row == 1 ? alongRow(plus) - alongRow(minus) : alongRow(row);
  if (row == 1 && column == 1) {
    // Two points that should cancel are equal, but four leave their rounding.
    Scalar size = abs(getPoint(plus, plus)) + abs(getPoint(plus, minus)) +
                  abs(getPoint(minus, plus)) + abs(getPoint(minus, minus));
    sum = select(abs(sum) < size * 0x1p-22, 0, sum);
  }
  return sum * (scales[row] * scales[column]);
}

//===----------------------------------------------------------------------===//
// The rewrite
//===----------------------------------------------------------------------===//

namespace {
/// Makes the computes that take the place of a convolution.
class TiledConvolution {
public:
  TiledConvolution(Convolution &conv, int64_t tile, const Target &target);

  /// Gives a tensor like the convolution's result.
  Value build();

private:
  Scalar getTap(const Indices &i);
  Scalar getPixel(const Indices &i);
  Scalar getWeight(const IndexExpr &point, const IndexExpr &in,
                   const IndexExpr &out) {
    return weight[{point, out / width, in, out % width}];
  }

  dsl::Tensor transformWeight();
  dsl::Tensor putChannelsLast();
  dsl::Tensor transformInput();
  dsl::Tensor multiply(dsl::Tensor tiles);
  Scalar transformBack(dsl::Tensor products, const Indices &i);
  Scalar sumPlainly(const Indices &i);
  Scalar sumStoredTaps(const Indices &i);

  Convolution &conv;
  dsl::Builder te;
  Transforms transforms;
  int64_t tile, side, inputs, outputs, width;
  /// The number of batch axes.
  size_t rank;
  /// The batch's extents, and the number of tiles along each axis.
  Sizes grid;
  std::optional<FilterKinds> filters;
  dsl::Tensor weight, input;
  std::optional<dsl::Tensor> ratings;
};
} // namespace

static int64_t getTileWidth(const Convolution &conv, const Target &target) {
  return target.backend->getPanelWidth(getExtent(conv.outChannel),
                                       getFullLanes(conv.compute, target));
}

TiledConvolution::TiledConvolution(Convolution &conv, int64_t tile,
                                   const Target &target)
    : conv(conv), te(conv.compute.getContext()),
      transforms(te, tile, target.has(Feature::FMA)), tile(tile),
      side(transforms.countPoints()),
      inputs(getExtent(conv.inChannel).getStatic()),
      outputs(getExtent(conv.outChannel).getStatic()),
      width(getTileWidth(conv, target)), rank(conv.batch.size()),
      grid(getExtents(conv.batch)) {
  te.insertBefore(conv.compute);
  for (const SlidingAxis &axis : conv.axes)
    grid.push_back(te.floorDiv(getExtent(axis.position) + (tile - 1), tile));
}

Scalar TiledConvolution::getTap(const Indices &i) {
  IndexExprs at = getSubscripts(
      conv.weight,
      {conv.outChannel, conv.inChannel, conv.axes[0].tap, conv.axes[1].tap}, i);
  return dsl::Tensor{&te, conv.weight.getTensor()}.loadOr(
      Indices(at.begin(), at.end()), 0);
}

Scalar TiledConvolution::getPixel(const Indices &i) {
  return input.loadOr(i.with(rank, i[rank] + conv.axes[0].shift)
                          .with(rank + 1, i[rank + 1] + conv.axes[1].shift),
                      0);
}

/// The weight as [point, panel, input channel, output channel in panel]. No tap
/// of an extreme filter could be found again, so its first points are its taps.
dsl::Tensor TiledConvolution::transformWeight() {
  dsl::Shape shape = {side * side, int64_t(llvm::divideCeil(outputs, width)),
                      inputs, width};
  dsl::Tensor transformed = te.compute(shape, [&](const Indices &i) {
    IndexExpr out = i[1] * width + i[3];
    auto getWideTap = [&](int64_t row, int64_t column) {
      return getTap({out, i[2], row, column}).to(DType::Float64);
    };
    Scalar point = transforms.pick(&Transforms::ofWeight, 3, getWideTap, i[0]);
    return te.fallback(~filters->isExtreme(out), point, [&] {
      return getTap({out, i[2], i[0] / side % 3, i[0] % side % 3});
    });
  });
  transformed.value.getDefiningOp()->setAttr(kStoredAttr,
                                             te.getOpBuilder().getUnitAttr());
  return transformed;
}

/// The input as [batch..., row, column, channel].
dsl::Tensor TiledConvolution::putChannelsLast() {
  dsl::Tensor original{&te, conv.input.getTensor()};
  Sizes shape = getExtents(conv.batch);
  for (const SlidingAxis &axis : conv.axes)
    shape.push_back(original.extent(axis.inputAxis));
  shape.push_back(inputs);
  return te.compute(shape, [&](const Indices &i) {
    SmallVector<Value> from = conv.batch;
    from.push_back(conv.inChannel);
    IndexExprs at =
        getSubscripts(conv.input, from, i.first(rank).then(i.last(1)));
    for (auto [axis, index] : llvm::zip(conv.axes, i.last(3)))
      at[axis.inputAxis] = index;
    return original.loadInBounds(Indices(at.begin(), at.end()));
  });
}

/// The input as [batch..., tile's row, tile's column, point, channel].
dsl::Tensor TiledConvolution::transformInput() {
  Sizes shape = grid;
  shape.append({side * side, inputs});
  return te.compute(shape, [&](const Indices &i) {
    auto getElement = [&](int64_t row, int64_t column) {
      return getPixel(i.first(rank).then(
          {i[rank] * tile + row, i[rank + 1] * tile + column, i.back()}));
    };
    return transforms.pick(&Transforms::ofInput, side, getElement, i[rank + 2]);
  });
}

/// The products as [point, batch..., tile's row, tile's column, channel].
dsl::Tensor TiledConvolution::multiply(dsl::Tensor tiles) {
  Sizes shape = grid;
  shape.insert(shape.begin(), side * side);
  shape.push_back(outputs);
  return te.compute(shape, [&](const Indices &i) {
    return te.sum({inputs}, [&](const Indices &k) {
      return tiles[i.slice(1, rank + 2).then({i[0], k[0]})] *
             getWeight(i[0], k[0], i.back());
    });
  });
}

/// The result at [batch..., row, column, channel], from its own window alone.
Scalar TiledConvolution::sumPlainly(const Indices &i) {
  const IndexExpr &out = i.back();
  Scalar isWhole = filters->isWhole(out);
  return te.sum({inputs}, [&](const Indices &k) {
    auto points = llvm::map_to_vector(llvm::seq(16), [&](int64_t number) {
      return getWeight(number / 4 * side + number % 4, k[0], out);
    });
    auto getPoint = [&](int64_t row, int64_t column) {
      return points[row * 4 + column];
    };
    Scalar sum = te.constant(0, DType::Float32);
    for (int64_t row : llvm::seq(3))
      for (int64_t column : llvm::seq(3)) {
        Scalar tap = transforms.recoverTap(row, column, getPoint);
        tap = select(isWhole, roundEven(tap), tap);
        Scalar pixel = getPixel(
            i.first(rank).then({i[rank] + row, i[rank + 1] + column, k[0]}));
        sum = transforms.multiplyAdd(pixel, tap, sum);
      }
    return sum;
  });
}

/// The same for an extreme filter.
Scalar TiledConvolution::sumStoredTaps(const Indices &i) {
  return te.sum({3, 3, inputs}, [&](const Indices &k) {
    Indices at = i.first(rank).then({i[rank] + k[0], i[rank + 1] + k[1], k[2]});
    Scalar term = getPixel(at) * getWeight(k[0] * side + k[1], k[2], i.back());
    // Eager leaves the padding out, so an infinite tap makes no NaN of it.
    for (auto [axis, sliding] :
         llvm::zip(llvm::seq(rank, rank + 2), conv.axes)) {
      Scalar place = te.position(at[axis] + sliding.shift);
      term = select((place >= 0) & (place < te.size(input.extents()[axis])),
                    term, 0);
    }
    return term;
  });
}

/// The result from its tile, or one that is not finite if that will not do.
Scalar TiledConvolution::transformBack(dsl::Tensor products, const Indices &i) {
  const IndexExpr &y = i[rank], &x = i[rank + 1], &out = i.back();
  // LLVM sees through masks, but not through the remainders of a subscript.
  IndexExpr place = te.subscript((te.position(y) & (tile - 1)) * tile +
                                 (te.position(x) & (tile - 1)));
  auto getProduct = [&](const IndexExpr &row, int64_t column) {
    return products.loadInBounds(Indices{row * side + column}
                                     .then(i.first(rank))
                                     .then({y / tile, x / tile, out}));
  };
  Scalar quick =
      transforms.pick(&Transforms::toResults, side, getProduct, place);
  Scalar rating = te.constant(1, quick.dtype);
  if (ratings) {
    rating = ratings->loadInBounds(
        i.first(rank).then({y / tile, y % tile * tile + x % tile, x / tile}));
    // Adding 0 spares a blank window the sign of the tile's rounding error.
    quick = transforms.multiplyAdd(quick, rating, te.constant(0, quick.dtype));
  }
  return te.fallback(filters->isOrdinary(out), quick, [&] {
    Scalar size = te.sum({side}, [&](const Indices &row) {
      Scalar sum = abs(getProduct(row[0], 0));
      for (int64_t column : llvm::seq<int64_t>(1, side))
        sum = sum + abs(getProduct(row[0], column));
      return sum;
    });
    return vetResult(quick, size * rating, filters->isWhole(out), inputs);
  });
}

Value TiledConvolution::build() {
  auto readTap = std::bind_front(&TiledConvolution::getTap, this);
  auto readPixel = std::bind_front(&TiledConvolution::getPixel, this);
  filters.emplace(te, outputs, inputs, readTap);
  weight = transformWeight();
  input = putChannelsLast();
  dsl::Tensor tiles = transformInput();
  // A result of the small tile reads no pixel beyond its own window.
  if (tile > 2)
    ratings = rateWindows(te, grid, tile, outputs, inputs, readTap, readPixel);
  dsl::Tensor products = multiply(tiles);

  SmallVector<Value> order = conv.batch;
  order.append({conv.axes[0].position, conv.axes[1].position, conv.outChannel});
  dsl::Tensor result = te.compute(getExtents(order), [&](const Indices &i) {
    Scalar quick = transformBack(products, i);
    Scalar sound =
        te.fallback(isFinite(quick), quick, [&] { return sumPlainly(i); });
    return te.fallback(~filters->isExtreme(i.back()), sound,
                       [&] { return sumStoredTaps(i); });
  });
  dsl::Tensor view =
      te.compute(getExtents(conv.compute), [&](const Indices &i) {
        Indices at;
        for (Value index : order)
          at.push_back(i[cast<BlockArgument>(index).getArgNumber()]);
        return result.loadInBounds(at);
      });
  return view.value;
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

namespace {
/// A weight that only convolutions read.
struct Candidate {
  double getCost(int64_t size) const {
    double cost = 0;
    for (const auto &[conv, target] : uses)
      cost += weighCosts(conv.estimateCost(size, target),
                         conv.estimateCost(1, target), kNegligibleLayerCost);
    return size == 1 ? std::min(cost, int8Cost) : cost;
  }
  double getBytes(int64_t size) const {
    return bytes * (size + 2) * (size + 2) / 9;
  }

  SmallVector<std::pair<Convolution, Target>, 1> uses;
  /// With the padding of its last panel.
  double bytes = 0;
  /// What it costs with no tile, if it may have integer products then.
  double int8Cost = HUGE_VAL;
  int64_t tile = 1;
};

struct UseWinogradPass : te::impl::UseWinogradBase<UseWinogradPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

static FailureOr<Candidate> findCandidate(ArrayRef<BlockArgument> arguments) {
  Candidate candidate;
  for (BlockArgument weight : arguments) {
    FailureOr<Target> target =
        getTargetOrHost(weight.getOwner()->getParentOp());
    if (failed(target))
      return failure();
    if (!target->backend->canGainFromWinograd())
      return Candidate();
    for (Operation *user : weight.getUsers()) {
      auto load = dyn_cast<LoadOp>(user);
      std::optional<Convolution> conv =
          load ? Convolution::match(load) : std::nullopt;
      if (!conv)
        return Candidate();
      Size outputs = getExtent(conv->outChannel);
      int64_t width = getTileWidth(*conv, *target);
      candidate.bytes = 9.0 * sizeof(float) *
                        getExtent(conv->inChannel).getStatic() *
                        llvm::alignTo(outputs.getStatic(), width);
      candidate.uses.emplace_back(*conv, *target);
    }
  }
  return candidate;
}

static double estimateInt8Cost(const Candidate &candidate) {
  double cost = 0;
  for (const auto &[conv, target] : candidate.uses) {
    std::optional<Samples> own = estimateInt8Convolution(conv.weight, target);
    if (!own)
      return HUGE_VAL;
    cost +=
        weighCosts(*own, conv.estimateCost(1, target), kNegligibleLayerCost);
  }
  return cost;
}

/// Takes the steps to larger tiles that save most for their bytes first.
static void chooseTiles(MutableArrayRef<Candidate> candidates, double spare) {
  std::multimap<double, std::pair<Candidate *, int64_t>, std::greater<>> steps;
  for (Candidate &candidate : candidates) {
    int64_t from = 1;
    double yield = HUGE_VAL;
    for (int64_t to : {2, 4}) {
      double before = candidate.getCost(from), after = candidate.getCost(to);
      if (after >= kWorthwhileShare * before)
        continue;
      yield = std::min(yield, (before - after) / (candidate.getBytes(to) -
                                                  candidate.getBytes(from)));
      steps.emplace(yield, std::pair(&candidate, to));
      from = to;
    }
  }
  for (auto [candidate, tile] : llvm::make_second_range(steps)) {
    double growth =
        candidate->getBytes(tile) - candidate->getBytes(candidate->tile);
    if (growth <= spare) {
      spare -= growth;
      candidate->tile = tile;
    }
  }
}

void UseWinogradPass::runOnOperation() {
  WeightArguments weights = findWeights(getOperation());
  // The padding of other weights' panels needs a little room too.
  constexpr double kMostGrowth = 0.9;
  double spare = 0;
  std::vector<Candidate> candidates;
  for (const auto &[key, arguments] : weights) {
    int64_t bytes = getBytes(key.second);
    spare += kMostGrowth * bytes;
    FailureOr<Candidate> candidate = findCandidate(arguments);
    if (failed(candidate))
      return signalPassFailure();
    if (candidate->uses.empty())
      continue;
    spare -= candidate->bytes - bytes;
    // Convolutions have 8 bits under int4 too.
    if ((precision == "int8" || precision == "int4") &&
        !keepsPrecision(arguments.front()))
      candidate->int8Cost = estimateInt8Cost(*candidate);
    candidates.push_back(std::move(*candidate));
  }

  chooseTiles(candidates, spare);
  for (Candidate &candidate : candidates) {
    if (candidate.tile == 1)
      continue;
    for (auto &[conv, target] : candidate.uses) {
      conv.compute.getResult(0).replaceAllUsesWith(
          TiledConvolution(conv, candidate.tile, target).build());
      conv.compute.erase();
    }
  }
}
