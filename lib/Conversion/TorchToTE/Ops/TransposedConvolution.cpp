//===- TransposedConvolution.cpp - Without multiplying zeros --------------===//
//
// Along each axis, pixel q of the input and tap r of the kernel add their
// product to pixel `q * stride + r * dilation - padding` of the result. One
// contraction makes `parts[q, r]`, which belong to those pixels, and a second
// compute puts them in their places. An axis takes one of two forms. With 4
// taps and a stride of 2:
//
//   overlap-add   parts[q, r] = x[q] * w[r]                         r < 4
//                 y[2q + r]   = parts[q, r] + parts[q - 1, r + 2]   r < 2
//
//   by phases     parts[q, r] = x[q] * w[r] + x[q - 1] * w[r + 2]   r < 2
//                 y[2q + r]   = parts[q, r]
//
// The first suits any axis, but stores more than the result has. The second is
// an ordinary convolution for each phase r, and needs as many taps in each. It
// reads padding at both ends, which matters if the input is short. A long
// kernel with a few taps too many for that is split in two.
//
// Padding times a weight that is not finite would be NaN, where PyTorch has no
// such product at all. So with such weights, a fallback leaves the padding out.
//
// The contraction's columns are the output channels of several r side by side,
// so they fill vectors even if there is one channel.
//
//===----------------------------------------------------------------------===//

#include "TransposedConvolution.h"

namespace ingle::lowering {

namespace {

/// How the products along one axis are shared between the two computes.
class TransposedAxis {
public:
  /// In the form of overlap-add.
  TransposedAxis(const Window &window, size_t axis, const Size &inputs)
      : pixels(inputs), phases(window.size[axis]), stride(window.stride[axis]),
        dilation(window.dilation[axis]), padding(window.padding[axis]) {}

  /// Whether each phase of the result has as many taps.
  bool hasEvenPhases() const {
    return stride == 1 || (dilation == 1 && phases % stride == 0);
  }
  void goByPhases(Lowering &te, const Size &results) {
    isByPhases = true;
    taps = std::exchange(phases, stride) / stride;
    pixels = te.floorDiv(results + (padding % stride - 1), stride) + 1;
  }

  /// What term `k` of `parts[q, r]` reads. Terms go forward in the input, as
  /// those of an ordinary convolution do.
  Index getInput(const Index &q, const Index &k) const {
    return isByPhases ? q + (k - (taps - 1)) * dilation + padding / stride : q;
  }
  Index getTap(const Index &r, const Index &k) const {
    return (Index(taps - 1) - k) * phases + r;
  }

  /// The most parts that one pixel of the result adds up.
  int64_t countOverlaps() const {
    if (isByPhases)
      return 1;
    if (dilation != 1)
      return phases;
    int64_t most = llvm::divideCeil(phases, stride);
    return pixels.isStatic() ? std::min(most, pixels.getStatic()) : most;
  }
  struct Part {
    Index q, r;
    /// The part exists if this is 0, and `q` is in bounds.
    Index miss;
  };
  Part findPart(const Index &pixel, const Index &overlap) const;

  /// The result falls into blocks of this length, which each get so many parts.
  int64_t getBlockLength() const { return isByPhases ? 1 : stride; }
  int64_t countLandings() const { return isByPhases ? 1 : phases; }
  struct Landing {
    Index q, r;
    /// The pixel that gets the part, counted from the start of the block.
    Index place;
  };
  /// One of the parts of the block that `pixel` is in.
  Landing land(const Index &pixel, const Index &number) const;

  /// Where a part belongs, if the result began `getMargin()` earlier.
  Index place(const Index &q, const Index &r) const {
    return q * stride + r * dilation;
  }
  int64_t getMargin() const { return isByPhases ? padding % stride : padding; }
  /// All such places lie below this.
  Size getReach() const { return pixels * stride + (phases - 1) * dilation; }

  /// The extents of q and r, and the terms that the contraction adds up.
  Size pixels;
  int64_t phases, taps = 1;

private:
  int64_t stride, dilation, padding;
  bool isByPhases = false;
};

using TransposedAxes = SmallVector<TransposedAxis, 3>;

/// The channels of one group.
struct GroupChannels {
  int64_t groups, inputs, outputs;

  /// Then vectors run along the groups, which a column would keep apart.
  bool isDepthwise() const { return groups > 1 && inputs == 1; }
};

} // namespace

TransposedAxis::Part TransposedAxis::findPart(const Index &pixel,
                                              const Index &overlap) const {
  if (isByPhases) {
    Index place = pixel + padding % stride;
    return {place / stride, place % stride, 0};
  }
  Index place = pixel + padding;
  if (dilation != 1) {
    Index start = place - overlap * dilation;
    return {start / stride, overlap, start % stride};
  }
  Index q = pixels == countOverlaps() ? overlap : place / stride - overlap;
  Index r = place - q * stride;
  return {q, r, r / phases};
}

TransposedAxis::Landing TransposedAxis::land(const Index &pixel,
                                             const Index &number) const {
  if (isByPhases) {
    Part part = findPart(pixel, 0);
    return {part.q, part.r, 0};
  }
  Index shift = number * dilation - padding;
  return {pixel / stride - shift / stride, number, shift % stride};
}

/// Roughly in multiply-adds of single numbers.
static double estimateCost(ArrayRef<TransposedAxis> axes,
                           const GroupChannels &channels) {
  // Storing a part and loading it again takes about as long as so many terms,
  // and longer if too few channels lie side by side.
  constexpr double kPassingCost = 24, kLanes = 16, kFewestInRun = 8;
  double pixels = 1, columns = channels.outputs, terms = channels.inputs;
  for (const TransposedAxis &axis : axes) {
    pixels *= axis.pixels.estimate();
    columns *= axis.phases;
    terms *= axis.taps;
  }
  if (channels.isDepthwise())
    return pixels * columns * (terms + kPassingCost);
  double passing =
      kPassingCost * std::max(kFewestInRun / channels.outputs, 1.0);
  return pixels *
         (std::ceil(columns / kLanes) * kLanes * terms + columns * passing);
}

/// Tries each form for each axis.
static TransposedAxes chooseForms(Lowering &te, const TransposedAxes &plain,
                                  ArrayRef<Size> results,
                                  const GroupChannels &channels) {
  SmallVector<TransposedAxes> choices = {plain};
  for (size_t axis = 0; axis < plain.size(); ++axis) {
    if (!plain[axis].hasEvenPhases())
      continue;
    for (size_t number : llvm::seq(choices.size())) {
      TransposedAxes choice = choices[number];
      choice[axis].goByPhases(te, results[axis]);
      choices.push_back(std::move(choice));
    }
  }
  return *llvm::min_element(choices, [&](const auto &a, const auto &b) {
    return estimateCost(a, channels) < estimateCost(b, channels);
  });
}

/// How many of the last axes have their r in the columns.
static size_t countColumnAxes(ArrayRef<TransposedAxis> axes,
                              const GroupChannels &channels) {
  if (channels.isDepthwise())
    return 0;
  // With the last axis alone, a row of the result is contiguous in the parts.
  constexpr int64_t kEnoughColumns = 32;
  bool areParts = llvm::any_of(axes, [](const TransposedAxis &axis) {
    return axis.countOverlaps() > 1;
  });
  return areParts || channels.outputs * axes.back().phases < kEnoughColumns
             ? axes.size()
             : 1;
}

namespace {

/// Makes the two computes.
class TransposedConvolution {
public:
  TransposedConvolution(Lowering &te, Tensor input, Tensor weight,
                        const Window &window, int64_t groups,
                        const Sizes &shape);
  Tensor build();

private:
  Tensor multiply();
  /// The part for the batch and the channel of the result's element `i`, or 0
  /// if `q` is out of bounds.
  Scalar readPart(const Indices &i, const Indices &q, const Indices &r) const;
  Scalar addOverlaps(const Indices &i);
  Scalar addInBlock(const Indices &i);
  bool arePartsSparse() const;
  Tensor scatterParts();

  Lowering &te;
  Tensor input, weight, parts;
  /// That of the result.
  const Sizes &shape;
  size_t rank, channelAxis;
  GroupChannels channels;
  TransposedAxes axes;
  /// The parts are [batch, group, q..., r..., output channel], but for some
  /// last axes, which are merged into one.
  Sizes outerShape, columnShape;
  Shape overlaps;
};

} // namespace

TransposedConvolution::TransposedConvolution(Lowering &te, Tensor input,
                                             Tensor weight,
                                             const Window &window,
                                             int64_t groups, const Sizes &shape)
    : te(te), input(input), weight(weight), shape(shape),
      rank(window.size.size()), channelAxis(shape.size() - rank - 1),
      channels{groups, weight.size(0) / groups, weight.size(1)} {
  for (size_t axis = 0; axis < rank; ++axis)
    axes.emplace_back(window, axis, input.extent(channelAxis + 1 + axis));
  axes = chooseForms(te, axes, ArrayRef(shape).take_back(rank), channels);

  outerShape.assign(shape.begin(), shape.begin() + channelAxis);
  outerShape.push_back(groups);
  for (const TransposedAxis &axis : axes) {
    outerShape.push_back(axis.pixels);
    overlaps.push_back(axis.countOverlaps());
  }
  size_t firstColumn = rank - countColumnAxes(axes, channels);
  for (auto [number, axis] : llvm::enumerate(axes))
    (number < firstColumn ? outerShape : columnShape).push_back(axis.phases);
  columnShape.push_back(channels.outputs);
}

Tensor TransposedConvolution::multiply() {
  Sizes extents = outerShape;
  extents.push_back(getProduct(columnShape));
  Shape terms = {channels.inputs};
  for (const TransposedAxis &axis : axes)
    terms.push_back(axis.taps);
  Tensor areFinite = Reduction(weight, Axes::all())
                         .apply(te, ReduceKind::And, [&](const Indices &i) {
                           return isFinite(weight[i]);
                         });
  return te.compute(extents, [&](const Indices &merged) {
    Indices i = merged.first(outerShape.size());
    i.append(delinearize(merged.back(), columnShape));
    Indices q = i.slice(channelAxis + 1, rank), r = i.last(rank + 1);
    bool readsPadding = false;
    auto addUp = [&](bool skipsPadding) {
      return te.sum(terms, [&](const Indices &k) {
        Index channel = i[channelAxis] * channels.inputs + k[0];
        Indices pixel = i.first(channelAxis).then({channel});
        Indices tap = {channel, i.back()};
        for (auto [number, axis] : llvm::enumerate(axes)) {
          pixel.push_back(axis.getInput(q[number], k[number + 1]));
          tap.push_back(axis.getTap(r[number], k[number + 1]));
        }
        Scalar term = input.loadOr(pixel, 0) * weight[tap];
        for (size_t axis : llvm::seq(channelAxis + 1, pixel.size())) {
          if (pixel[axis].isWithin(input.extent(axis)))
            continue;
          readsPadding = true;
          if (!skipsPadding)
            continue;
          Scalar place = te.position(pixel[axis]);
          term = select((place >= 0) & (place < te.size(input.extent(axis))),
                        term, 0);
        }
        return term;
      });
    };
    Scalar sum = addUp(/*skipsPadding=*/false);
    if (!readsPadding || !isFloat(weight.dtype))
      return sum;
    return te.fallback(areFinite[{}], sum,
                       [&] { return addUp(/*skipsPadding=*/true); });
  });
}

Scalar TransposedConvolution::readPart(const Indices &i, const Indices &q,
                                       const Indices &r) const {
  Indices at = i.first(channelAxis)
                   .then({i[channelAxis] / channels.outputs})
                   .then(q)
                   .then(r)
                   .then({i[channelAxis] % channels.outputs});
  Index column = linearize(at.last(columnShape.size()), columnShape);
  return parts.loadOr(at.first(outerShape.size()).then({column}), 0);
}

/// Each pixel looks for its parts.
Scalar TransposedConvolution::addOverlaps(const Indices &i) {
  auto findPart = [&](const Indices &overlap) {
    Indices q, r, misses;
    for (auto [axis, pixel, k] : llvm::zip_equal(axes, i.last(rank), overlap)) {
      TransposedAxis::Part part = axis.findPart(pixel, k);
      q.push_back(part.q);
      r.push_back(part.r);
      misses.push_back(part.miss);
    }
    Scalar part = readPart(i, q, r);
    for (const Index &miss : misses)
      if (miss != 0)
        part = select(te.position(miss) == 0, part, 0);
    return part;
  };
  return countElements(overlaps) == 1 ? findPart(Indices(rank, 0))
                                      : te.sum(overlaps, findPart);
}

/// In a block of one stride along each axis, each r goes to a pixel that is
/// known now. So the block's sums are written out, and nothing is looked for.
Scalar TransposedConvolution::addInBlock(const Indices &i) {
  Sizes block, landings;
  Indices within;
  for (auto [axis, pixel] : llvm::zip_equal(axes, i.last(rank))) {
    block.push_back(axis.getBlockLength());
    landings.push_back(axis.countLandings());
    within.push_back(pixel % block.back());
  }
  SmallVector<optional<Scalar>> sums(getProduct(block).getStatic());
  for (int64_t number : llvm::seq(getProduct(landings).getStatic())) {
    Indices q, r, place;
    for (auto [axis, pixel, own] :
         llvm::zip_equal(axes, i.last(rank), delinearize(number, landings))) {
      TransposedAxis::Landing landing = axis.land(pixel, own);
      q.push_back(landing.q);
      r.push_back(landing.r);
      place.push_back(landing.place);
    }
    optional<Scalar> &sum = sums[*linearize(place, block).getConstant()];
    Scalar part = readPart(i, q, r);
    sum = sum ? *sum + part : part;
  }
  Scalars options = llvm::map_to_vector<2>(sums, [&](optional<Scalar> sum) {
    return sum ? *sum : te.constant(0, parts.dtype);
  });
  return options.size() == 1 ? options.front()
                             : te.choose(linearize(within, block), options);
}

/// Whether a pixel that looks for its parts would seldom find one, as where a
/// dilated kernel is far longer than the input.
bool TransposedConvolution::arePartsSparse() const {
  constexpr double kScatterCost = 8, kFewestLooks = 1 << 16;
  double looks = 1, found = 1, places = 1;
  for (auto [axis, extent] : llvm::zip(axes, ArrayRef(shape).take_back(rank))) {
    looks *= double(extent.estimate()) * axis.countOverlaps();
    found *= double(axis.pixels.estimate()) * axis.phases;
    places *= axis.getReach().estimate();
  }
  return looks > std::max(kScatterCost * found + 2 * places, kFewestLooks);
}

/// Each part is added where it belongs.
Tensor TransposedConvolution::scatterParts() {
  Sizes reach(shape.begin(), shape.end() - rank), range = reach;
  for (const TransposedAxis &axis : axes) {
    reach.push_back(axis.getReach());
    range.insert(range.end(), {axis.phases, axis.pixels});
  }
  auto put = [&](const Indices &i) {
    Indices at = i.first(channelAxis + 1), q, r;
    for (auto [number, axis] : llvm::enumerate(axes)) {
      r.push_back(i[channelAxis + 1 + 2 * number]);
      q.push_back(i[channelAxis + 2 + 2 * number]);
      at.push_back(axis.place(q.back(), r.back()));
    }
    return Put{at, readPart(i, q, r)};
  };
  Tensor sums = te.scatter(te.fill(reach, 0, getWorkingDType(parts.dtype)),
                           range, put, operator+);
  return te.compute(shape, [&](Indices i) {
    for (auto [axis, pixel] :
         llvm::zip(axes, llvm::drop_begin(i, channelAxis + 1)))
      pixel = pixel + axis.getMargin();
    return sums.loadOr(i, 0).to(parts.dtype);
  });
}

Tensor TransposedConvolution::build() {
  parts = multiply();
  constexpr int64_t kMostWrittenOut = 64;
  Shape lengths;
  for (const TransposedAxis &axis : axes)
    lengths.push_back(std::max(axis.getBlockLength(), axis.countLandings()));
  if (countElements(overlaps) == 1 || shape[channelAxis] == 1 ||
      countElements(lengths) > kMostWrittenOut) {
    if (arePartsSparse())
      return scatterParts();
    return te.compute(shape, [&](const Indices &i) { return addOverlaps(i); });
  }

  // Vectors run across blocks, along the channels, so those come last.
  Sizes channelsLast = Axes::only(channelAxis).drop(shape);
  channelsLast.push_back(shape[channelAxis]);
  Tensor sums = te.compute(channelsLast, [&](const Indices &i) {
    return addInBlock(i.first(i.size() - 1).inserting(channelAxis, i.back()));
  });
  return te.compute(shape, [&](const Indices &i) {
    return sums[i.drop(channelAxis).then({i[channelAxis]})];
  });
}

/// If overlap-add would store many times the result, the axis that adds most to
/// that and whose kernel could mostly go by phases.
static optional<size_t> findAxisToSplit(const Window &window) {
  constexpr double kMostGrowth = 16;
  optional<size_t> found;
  double total = 1, most = 1;
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    if (TransposedAxis(window, axis, 1).hasEvenPhases())
      continue;
    double growth = double(window.size[axis]) / window.stride[axis];
    total *= growth;
    if (window.dilation[axis] == 1 && growth > most)
      std::tie(found, most) = std::pair(axis, growth);
  }
  return total > kMostGrowth ? found : std::nullopt;
}

Tensor convolveTransposed(Lowering &te, Tensor input, Tensor weight,
                          const Window &window, int64_t groups,
                          const Sizes &shape) {
  if (Extents(shape).isEmpty())
    return te.fill(shape, 0, input.dtype);
  optional<size_t> axis = findAxisToSplit(window);
  if (!axis)
    return TransposedConvolution(te, input, weight, window, groups, shape)
        .build();

  // Zeros could fill up the last phases, but would make NaN of an infinity.
  auto convolveWithTaps = [&](int64_t first, int64_t count) {
    size_t tapAxis = 2 + *axis;
    Sizes extents = weight.extents();
    extents[tapAxis] = count;
    Tensor taps = te.compute(extents, [&](const Indices &i) {
      return weight[i.with(tapAxis, i[tapAxis] + first)];
    });
    Window part = window;
    part.size[*axis] = count;
    part.padding[*axis] -= first;
    return convolveTransposed(te, input, taps, part, groups, shape);
  };
  int64_t spare = window.size[*axis] % window.stride[*axis];
  int64_t even = window.size[*axis] - spare;
  Tensor most = convolveWithTaps(0, even), rest = convolveWithTaps(even, spare);
  return te.compute(shape, [&](const Indices &i) { return most[i] + rest[i]; });
}

} // namespace ingle::lowering
