//===- Detection.cpp - The ops of torchvision -----------------------------===//

#include "Call.h"
#include "Families.h"
#include "Indexing.h"
#include "Resizing.h"
#include "Sampling.h"
#include "Segments.h"
#include "Windows.h"

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Non-maximum suppression
//
// A box is kept unless a kept box with a higher score overlaps it. One loop
// takes the boxes in that order, a block at a time. Vectors test a block
// against the boxes that were kept before it, and masks of bits then settle the
// block among itself. So the memory is linear in the number of boxes.
//===----------------------------------------------------------------------===//

/// The bits of an int32.
constexpr int64_t kBoxesPerBlock = 32;

namespace {

/// Boxes in the order of their turns, padded to whole blocks.
struct BoxQueue {
  /// Whether the box `earlier`, if it is kept, removes the box `later`.
  Scalar suppresses(const Index &earlier, const Index &later) const;

  Lowering &te;
  /// Left, top, right, bottom and area.
  Tensors measures;
  /// For boxes that are grouped by label: where each one's group starts.
  optional<Tensor> groupStarts;
  Scalar threshold;
};

} // namespace

Scalar BoxQueue::suppresses(const Index &earlier, const Index &later) const {
  auto read = [&](size_t measure) {
    return std::pair(measures[measure].loadInBounds({earlier}),
                     measures[measure].loadInBounds({later}));
  };
  // A select is one instruction, where `maximum` takes several. A side that is
  // NaN still shows, in the area.
  auto getOverlap = [&](size_t axis) {
    auto [start, otherStart] = read(axis);
    auto [end, otherEnd] = read(axis + 2);
    Scalar length = select(otherEnd < end, otherEnd, end) -
                    select(start < otherStart, otherStart, start);
    return select(length > 0, length, 0);
  };
  Scalar width = getOverlap(0), shared = width * getOverlap(1);
  auto [area, otherArea] = read(4);
  Scalar ratio = shared / (area + otherArea - shared);
  // Eager compares in float64.
  Scalar limit = threshold.to(ratio.dtype);
  Scalar isOver = select(limit.to(DType::Float64) > threshold, ratio >= limit,
                         ratio > limit);
  if (!groupStarts)
    return isOver;
  return isOver & (groupStarts->loadInBounds({later}) <=
                   te.position(earlier).to(groupStarts->dtype));
}

/// For each box, a bit for each earlier one of its block that would remove it.
static Tensor findRivalsInBlocks(const BoxQueue &queue, const Size &blocks) {
  Lowering &te = queue.te;
  return te.compute({blocks, kBoxesPerBlock}, [&](const Indices &i) {
    Index first = i[0] * kBoxesPerBlock;
    return te.reduce(ReduceKind::Or, {kBoxesPerBlock}, [&](const Indices &k) {
      Scalar bit = te.position(k[0]).to(DType::Int32);
      Scalar isRival = (bit < te.position(i[1]).to(DType::Int32)) &
                       queue.suppresses(first + k[0], first + i[1]);
      return isRival.to(DType::Int32) << bit;
    });
  });
}

/// The places in the queue of those of its first `count` boxes that are kept.
static Tensor findKeptBoxes(const BoxQueue &queue, const Size &count,
                            const Size &blocks) {
  Lowering &te = queue.te;
  Size padded = blocks * kBoxesPerBlock;
  DType dtype = getPositionDType(padded);
  Tensor rivals = findRivalsInBlocks(queue, blocks);

  // `kept` lists the kept boxes. `totals` has their number before each place.
  auto settle = [&](const Index &block, const Tensors &state) -> Tensors {
    Tensor kept = state[0], totals = state[1];
    Index first = block * kBoxesPerBlock;
    Tensor isRemoved = te.compute({kBoxesPerBlock}, [&](const Indices &i) {
      Scalar skipped = te.constant(0, dtype);
      if (queue.groupStarts)
        skipped = totals[{te.subscript((*queue.groupStarts)[{first}])}];
      Index start = te.subscript(skipped);
      return te.reduce(
          ReduceKind::Or, {getExtentFromData(totals[{first}] - skipped)},
          [&](const Indices &k) {
            Index earlier = te.subscript(kept.loadInBounds({start + k[0]}));
            return queue.suppresses(earlier, first + i[0]).to(DType::Int32);
          });
    });
    Tensor survivors = te.compute(Sizes(), [&](const Indices &) {
      Scalar bits = te.constant(0, DType::Int32);
      for (int64_t box = 0; box < kBoxesPerBlock; ++box)
        bits = select(((rivals[{block, box}] & bits) | isRemoved[{box}]) == 0,
                      bits | (int64_t(1) << box), bits);
      return bits;
    });
    auto survives = [&](const Index &box) {
      return ((survivors[{}] >> te.position(box).to(DType::Int32)) & 1)
          .to(dtype);
    };
    Tensor running = te.scan(
        {kBoxesPerBlock}, 0, te.constant(0, dtype),
        [&](const Indices &i) {
          return survives(i[0]) +
                 select(te.position(i[0]) == 0, totals[{first}], 0);
        },
        operator+, Order::Any);
    // A removed box takes the next free entry, until a later box replaces it.
    kept = te.scatter(kept, {kBoxesPerBlock}, [&](const Indices &i) {
      return Put{{te.subscript(running[i] - survives(i[0]))},
                 te.position(first + i[0])};
    });
    totals = te.scatter(totals, {kBoxesPerBlock}, [&](const Indices &i) {
      return Put{{first + i[0] + 1}, running[i]};
    });
    return {kept, totals};
  };
  Tensor noBoxes = te.fill({padded}, 0, dtype);
  Tensors last =
      te.loop(blocks, {noBoxes, te.fill({padded + 1}, 0, dtype)}, settle);
  Size total = te.extent(last[1][{count}].to(DType::Int64), count);
  return te.compute(
      {total}, [&](const Indices &i) { return last[0][i].to(DType::Int64); });
}

/// `x[places]`, for places that need no check.
static Tensor takePlaces(Lowering &te, Tensor x, Tensor places) {
  return te.compute(places.extents(), [&](const Indices &i) {
    return x[{te.subscript(places[i])}];
  });
}

/// With `labels`, only boxes of one label remove each other.
static FailureOr<Tensor> suppressBoxes(Lowering &te, Tensor boxes,
                                       Tensor scores, optional<Tensor> labels,
                                       Scalar threshold) {
  if (failed(requireRank(te, scores, 1, 1)))
    return failure();
  Size count = scores.extent(0);
  if (failed(te.requireType("boxes", boxes, {count, 4}, scores.dtype)) ||
      (labels &&
       failed(te.requireType("labels", labels, {count}, labels->dtype))))
    return failure();
  if (count == 0)
    return te.fill({0}, 0, DType::Int64);
  auto sort = [&](Tensor keys, bool descends) {
    return *callForAll(te, "aten.sort.stable", {keys, true, 0, descends});
  };
  Size blocks = te.floorDiv(count + kBoxesPerBlock - 1, kBoxesPerBlock);
  Size padded = blocks * kBoxesPerBlock;
  Tensor byScore = sort(scores, /*descends=*/true)[1], order = byScore;
  BoxQueue queue{te, {}, std::nullopt, threshold.to(DType::Float64)};
  Tensors byLabel;
  if (labels) {
    if (isFloat(labels->dtype))
      checkEach(
          te, *labels, [](Scalar label) { return ~isNaN(label); },
          "the label of a box is NaN");
    byLabel = sort(te.round(takePlaces(te, *labels, byScore)), false);
    order = takePlaces(te, byScore, byLabel[1]);
    DType dtype = getPositionDType(padded);
    queue.groupStarts = te.scan(
        {padded}, 0, te.constant(0, dtype),
        [&](const Indices &i) {
          return select(byLabel[0].loadOr(i, 0) !=
                            byLabel[0].loadOr({i[0] - 1}, 0),
                        te.position(i[0]).to(dtype), 0);
        },
        maximum, Order::Any);
  }
  queue.measures = te.compute({padded}, 5, [&](const Indices &i) {
    Index box = te.subscript(order.loadOr(i, 0));
    Scalars sides;
    for (int64_t side = 0; side < 4; ++side)
      sides.push_back(boxes[{box, side}].to(getWorkingDType(boxes.dtype)));
    sides.push_back((sides[2] - sides[0]) * (sides[3] - sides[1]));
    return sides;
  });
  Tensor ranks = findKeptBoxes(queue, count, blocks);
  if (labels)
    ranks = sort(takePlaces(te, byLabel[1], ranks), /*descends=*/false)[0];
  return takePlaces(te, byScore, ranks);
}

//===----------------------------------------------------------------------===//
// Pooling of regions
//
// A region is a row of an image's number, left, top, right and bottom. It is
// cut into bins. All channels of a bin read the same pixels, so the channels go
// last, and each bin is a reduction whose extents come from its region. In 16
// bits each step toward a pixel is rounded, as in eager.
//===----------------------------------------------------------------------===//

static Tensor moveChannelsLast(Lowering &te, Tensor x) {
  return *call(te, "aten.permute", {x, Shape{0, 2, 3, 1}});
}

static Tensor moveChannelsFirst(Lowering &te, Tensor x) {
  return *call(te, "aten.permute", {te.round(x), Shape{0, 3, 1, 2}});
}

namespace {

struct ImageRegions {
  /// Also checks the images' numbers.
  static FailureOr<ImageRegions> get(Lowering &te, Tensor input, Tensor rois,
                                     Scalar scale, Shape bins);

  /// The shape of a result, with its channels last.
  Sizes getPooledShape() const {
    return {rois.extent(0), bins[0], bins[1], pixels.extent(3)};
  }
  /// A region's start or end, in pixels. Axis 0 is the height.
  Scalar getEdge(const Index &region, int64_t axis, bool isEnd) const {
    return (rois[{region, (isEnd ? 4 : 2) - axis}] * scale).rounded();
  }
  Scalar getImageSize(int64_t axis) const {
    return te.size(pixels.extent(axis + 1));
  }
  /// The checks may run later, so a region that fails them must read nothing.
  Scalar isReadable(const Index &region) const {
    Scalar image = images[{region}];
    return (image >= 0) & (image < te.size(pixels.extent(0))) &
           (getImageSize(0) > 0) & (getImageSize(1) > 0);
  }
  /// A pixel for the result's element `i`.
  Scalar read(const Indices &i, const Index &y, const Index &x) const {
    return pixels.loadInBounds({te.subscript(images[{i[0]}]), y, x, i[3]});
  }

  Lowering &te;
  Tensor pixels, rois, images;
  Scalar scale;
  Shape bins;
};

} // namespace

FailureOr<ImageRegions> ImageRegions::get(Lowering &te, Tensor input,
                                          Tensor rois, Scalar scale,
                                          Shape bins) {
  if (failed(requireRank(te, input, 4, 4)) ||
      failed(requireRank(te, rois, 2, 2)) ||
      failed(requireImage(te, input, 2)) ||
      failed(te.requireType("rois", rois, {rois.extent(0), 5}, input.dtype)) ||
      failed(resolveList(te, "the output size", bins, 2, 1)))
    return failure();
  Tensor images = te.compute({rois.extent(0)}, [&](const Indices &i) {
    return rois[{i[0], 0}].to(DType::Int64);
  });
  if (failed(checkIndices(te, images, input.extent(0), Negative::IsError)))
    return failure();
  return ImageRegions{te,     moveChannelsLast(te, input),     rois,
                      images, scale.to(input.dtype).rounded(), bins};
}

/// The two pixels around a place on an axis. Within a pixel of the image, a
/// place moves to its border.
static Taps getBorderedTaps(Scalar place, Scalar size) {
  Scalar last = size - 1, end = last.to(place.dtype);
  place = select(place > 0, select(place < end, place, end), 0);
  Scalar before = minimum(place.to(DType::Int64), last);
  Scalar fraction = place - before.to(place.dtype);
  return {{before, 1 - fraction}, {minimum(before + 1, last), fraction}};
}

static FailureOr<Tensor> alignRegions(Lowering &te, FloatTensor input,
                                      Tensor rois, Scalar scale, int64_t height,
                                      int64_t width, int64_t samplingRatio,
                                      bool isAligned) {
  FailureOr<ImageRegions> regions =
      ImageRegions::get(te, input, rois, scale, {height, width});
  if (failed(regions))
    return failure();
  // Where each region starts, its bins' size, and the samples across a bin.
  auto measure = [&](int64_t axis) {
    return te.compute({rois.extent(0)}, 3, [&](const Indices &i) -> Scalars {
      double shift = isAligned ? 0.5 : 0;
      Scalar start = (regions->getEdge(i[0], axis, false) - shift).rounded();
      Scalar end = (regions->getEdge(i[0], axis, true) - shift).rounded();
      Scalar length = (end - start).rounded();
      Scalar bin =
          ((isAligned ? length : maximum(length, 1)) / regions->bins[axis])
              .rounded();
      return {start, bin,
              samplingRatio > 0 ? te.constant(samplingRatio, DType::Int64)
                                : maximum(ceil(bin).to(DType::Int64), 0)};
    });
  };
  std::array axes = {measure(0), measure(1)};
  // Eager counts a region's samples in an int32.
  auto isCountable = [&](const Indices &i) {
    return axes[0][2][{i[0]}].to(DType::Float64) *
               axes[1][2][{i[0]}].to(DType::Float64) <=
           double(INT32_MAX) / double(height * width);
  };
  te.check(Reduction(regions->images, Axes::all())
               .apply(te, ReduceKind::And, isCountable)[{}],
           "a region has 2^31 samples or more; give a small sampling_ratio");

  Tensor pooled = te.compute(regions->getPooledShape(), [&](const Indices &i) {
    Indices region = {i[0]};
    Scalars samples = {axes[0][2][region], axes[1][2][region]};
    Scalar rows =
        select(regions->isReadable(i[0]) & isCountable(i) & (samples[1] > 0),
               samples[0], 0);
    auto sample = [&](const Indices &k) {
      SmallVector<Taps> taps;
      Scalar isInside = te.constant(true, DType::Bool);
      for (int64_t axis : {0, 1}) {
        Scalar start = axes[axis][0][region].rounded();
        Scalar bin = axes[axis][1][region].rounded();
        auto times = [&](Scalar number) { return (number * bin).rounded(); };
        Scalar corner = start + times(te.position(i[axis + 1]).to(bin.dtype));
        Scalar within = times(te.position(k[axis]).to(bin.dtype) + 0.5) /
                        samples[axis].to(bin.dtype);
        Scalar place = (corner.rounded() + within.rounded()).rounded();
        Scalar size = regions->getImageSize(axis);
        isInside = isInside & (place >= -1) & (place <= size.to(place.dtype));
        taps.push_back(getBorderedTaps(place, size));
      }
      // Like eager, a sample outside the image takes 0 times its first pixel.
      auto locate = [&](const Tap &tap) {
        return te.subscript(select(isInside, tap.pixel, 0));
      };
      optional<Scalar> total;
      for (const Tap &y : taps[0])
        for (const Tap &x : taps[1]) {
          Scalar term = select(isInside, y.weight * x.weight, 0) *
                        regions->read(i, locate(y), locate(x));
          total = total ? *total + term : term;
        }
      return Scalars{*total};
    };
    // A combiner keeps a sum of unknown length from widening to float64.
    Scalar total =
        te.reduce(te.constant(0, input.dtype),
                  {getExtentFromData(rows), getExtentFromData(samples[1])},
                  sample, [](ArrayRef<Scalar> a, ArrayRef<Scalar> b) {
                    return Scalars{a[0] + b[0]};
                  })[0];
    return total / maximum(rows * samples[1], 1).to(input.dtype);
  });
  return moveChannelsFirst(te, pooled);
}

/// The nearest integer that an int32 holds. A tie goes away from 0.
static Scalar roundToPixel(Scalar place) {
  Scalar whole = trunc(place);
  return select(abs(place - whole) >= 0.5, whole + copySign(1, place), whole)
      .to(DType::Int32)
      .to(DType::Int64);
}

/// Each bin's greatest pixel, and the first place that has it, or -1.
static FailureOr<Tensors> poolRegions(Lowering &te, FloatTensor input,
                                      Tensor rois, Scalar scale, int64_t height,
                                      int64_t width) {
  FailureOr<ImageRegions> regions =
      ImageRegions::get(te, input, rois, scale, {height, width});
  if (failed(regions))
    return failure();
  // The first pixel of each bin, and their number.
  auto measure = [&](int64_t axis) {
    int64_t bins = regions->bins[axis];
    return te.compute({rois.extent(0), bins}, 2, [&](const Indices &i) {
      Scalar start = roundToPixel(regions->getEdge(i[0], axis, false));
      Scalar end = roundToPixel(regions->getEdge(i[0], axis, true));
      Scalar length = maximum(end - start + 1, 1).to(input.dtype).rounded();
      auto getBorder = [&](const Index &bin, Scalar (*round)(Scalar)) {
        Scalar place =
            te.position(bin).to(input.dtype) * (length / bins).rounded();
        return minimum(
            maximum(round(place.rounded()).to(DType::Int64) + start, 0),
            regions->getImageSize(axis));
      };
      Scalar first = getBorder(i[1], floor);
      Scalar count = maximum(getBorder(i[1] + 1, ceil) - first, 0);
      return Scalars{first, select(regions->isReadable(i[0]), count, 0)};
    });
  };
  Tensors rows = measure(0), columns = measure(1);
  auto reduceBin = [&](ReduceKind kind, const Indices &i,
                       function_ref<Scalar(Scalar, const Indices &)> term) {
    Index top = te.subscript(rows[0][{i[0], i[1]}]);
    Index left = te.subscript(columns[0][{i[0], i[2]}]);
    return te.reduce(kind,
                     {getExtentFromData(rows[1][{i[0], i[1]}]),
                      getExtentFromData(columns[1][{i[0], i[2]}])},
                     [&](const Indices &k) {
                       Indices at = {top + k[0], left + k[1]};
                       return term(regions->read(i, at[0], at[1]), at);
                     });
  };
  // Eager starts from this, whatever the dtype, and passes over NaN.
  auto getFloor = [&] {
    return te.constant(-std::numeric_limits<float>::max(), input.dtype)
        .rounded();
  };
  Tensor peaks = te.compute(regions->getPooledShape(), [&](const Indices &i) {
    Scalar least = getFloor();
    Scalar peak = reduceBin(ReduceKind::Max, i, [&](Scalar x, const Indices &) {
      return select(x > least, x, least);
    });
    return select((rows[1][{i[0], i[1]}] > 0) & (columns[1][{i[0], i[2]}] > 0),
                  peak, 0);
  });
  Tensor places = te.compute(peaks.extents(), [&](const Indices &i) {
    Scalar peak = peaks[i], least = getFloor();
    Scalar first =
        reduceBin(ReduceKind::Min, i, [&](Scalar x, const Indices &at) {
          Scalar place = te.position(at[0]) * regions->getImageSize(1) +
                         te.position(at[1]);
          return select((x == peak) & (x > least), place.to(DType::Int32),
                        INT32_MAX);
        });
    return select(first == INT32_MAX, -1, first);
  });
  return Tensors{moveChannelsFirst(te, peaks), moveChannelsFirst(te, places)};
}

//===----------------------------------------------------------------------===//
// Deformable convolution
//
// Each output's window is sampled at its shifted taps. The windows then lie
// side by side in an image, over which an ordinary convolution strides.
//===----------------------------------------------------------------------===//

static FailureOr<Tensor>
convolveDeformed(Lowering &te, FloatTensor input, Tensor weight, Tensor offset,
                 Tensor mask, Tensor bias, int64_t strideY, int64_t strideX,
                 int64_t paddingY, int64_t paddingX, int64_t dilationY,
                 int64_t dilationX, int64_t groups, int64_t offsetGroups,
                 bool usesMask) {
  if (failed(requireRank(te, input, 4, 4)) ||
      failed(requireRank(te, weight, 4, 4)) ||
      failed(te.requireStatic(input, 1)) ||
      failed(te.requireStatic(weight, 2)) ||
      failed(te.requireStatic(weight, 3)))
    return failure();
  int64_t channels = input.size(1);
  if (offsetGroups < 1 || offsetGroups > channels ||
      channels % offsetGroups != 0)
    return te.refuse() << channels << " channels do not make " << offsetGroups
                       << " groups of offsets";
  int64_t height = weight.size(2), width = weight.size(3);
  Window window{{height, width},
                {strideY, strideX},
                {paddingY, paddingX},
                {dilationY, dilationX}};
  if (failed(window.resolve(te, input, 2)))
    return failure();
  FailureOr<Sizes> shape = window.getResultShape(te, input);
  if (failed(shape))
    return failure();
  Size batch = input.extent(0), rows = (*shape)[2], columns = (*shape)[3];
  Size taps = countElements({offsetGroups, height, width});
  if (failed(te.requireType("offset", offset, {batch, taps * 2, rows, columns},
                            input.dtype)) ||
      (usesMask &&
       failed(te.requireType("mask", mask, {batch, taps, rows, columns},
                             input.dtype))))
    return failure();

  Sizes points = {batch, rows, height, columns, width, offsetGroups};
  auto getTap = [&](const Indices &i) {
    return (i[5] * height + i[2]) * width + i[4];
  };
  Sizes plane = Axes::from(2).take(input.extents());
  PixelTable table(te, points, plane, 2, [&](const Indices &i) {
    Indices regular = window.locate({i[1], i[3]}, {i[2], i[4]});
    Scalars places;
    Scalar isOutside = te.constant(false, DType::Bool);
    for (int64_t axis : {0, 1}) {
      Scalar place = (te.position(regular[axis]).to(input.dtype).rounded() +
                      offset[{i[0], getTap(i) * 2 + axis, i[1], i[3]}])
                         .rounded();
      isOutside = isOutside | (place <= -1) |
                  (place >= te.size(plane[axis]).to(input.dtype));
      places.push_back(place);
    }
    // At -2, both taps are zeros, and their weights are finite.
    return llvm::map_to_vector(places, [&](Scalar place) {
      return getLinearTaps(select(isOutside, -2, place));
    });
  });
  Tensor pixels = moveChannelsLast(te, input);
  int64_t perGroup = channels / offsetGroups;
  points.push_back(perGroup);
  Tensor samples = te.compute(points, [&](const Indices &i) {
    Scalar value = table.blend(i.first(6), [&](const Indices &at) {
      return pixels.loadInBounds({i[0], at[0], at[1], i[5] * perGroup + i[6]});
    });
    return usesMask ? value * mask[{i[0], getTap(i), i[1], i[3]}] : value;
  });
  Tensor windows = te.reshape(
      te.round(samples), {batch, rows * height, columns * width, channels});
  return call(te, "aten.conv2d",
              {moveChannelsFirst(te, windows), weight, bias, window.size,
               Shape{0}, Shape{1}, groups});
}

void addDetection(Lowerings &table) {
  table.add("torchvision.nms", [](Lowering &te, FloatTensor boxes,
                                  Tensor scores, Scalar threshold) {
    return suppressBoxes(te, boxes, scores, std::nullopt, threshold);
  });
  table.add("ingle.nms_by_label",
            [](Lowering &te, FloatTensor boxes, Tensor scores, Tensor labels,
               Scalar threshold) {
              return suppressBoxes(te, boxes, scores, labels, threshold);
            });
  table.add("torchvision.roi_align", alignRegions);
  table.add("torchvision.roi_pool", poolRegions);
  table.add("torchvision.deform_conv2d", convolveDeformed);
}

} // namespace ingle::lowering
