//===- Resizing.cpp - Interpolation to another size -----------------------===//
//
// Which inputs an output reads, and their weights, depend on one axis alone. So
// each axis gets a table of them, and the image's compute only looks them up.
//
//===----------------------------------------------------------------------===//

#include "Resizing.h"

#include "Call.h"
#include "Families.h"
#include "Segments.h"

#include <cmath>
#include <numbers>

namespace ingle::lowering {

namespace {

/// How outputs lie on the inputs, unless their corners align. PyTorch has only
/// the first, and ONNX has them all.
enum class PixelGrid {
  HalfPixel,
  Asymmetric,
  /// Like the first, but a lone output lies on the first input.
  LoneAtStart,
  /// Like the first, but what rounding the size leaves over is on both sides.
  Symmetric
};

/// The change of one axis.
struct Resize {
  bool isStatic() const { return from.isStatic() && to.isStatic(); }
  /// The distance between outputs, in inputs.
  Scalar getStep(Lowering &te, DType dtype, bool alignsCorners = false) const;
  /// Where an output lies among the inputs.
  Scalar locate(Lowering &te, const Index &output, DType dtype,
                bool alignsCorners) const;
  /// The input that is nearest to a whole place.
  Scalar clamp(Lowering &te, Scalar place) const {
    return minimum(maximum(place.to(DType::Int64), 0), te.size(from) - 1);
  }
  Scalar toEntry(Scalar input) const {
    return input.to(getPositionDType(from));
  }
  Sizes getResultSizes(Tensor x) const {
    Sizes sizes = x.extents();
    sizes[axis] = to;
    return sizes;
  }

  int64_t axis;
  Size from, to;
  /// As the caller gave it, which need not be to / from.
  optional<double> factor;
  PixelGrid grid = PixelGrid::HalfPixel;
};

/// Each output as a weighted sum of a run of inputs.
struct InputRuns {
  /// Where each output's run starts.
  Tensor firsts;
  /// For each output and each input of its run.
  Tensor weights;
};

using Factors = SmallVector<double>;
using AxisResizer = Tensor (*)(Lowering &, Tensor, const Resize &,
                               bool alignsCorners);

} // namespace

Scalar Resize::getStep(Lowering &te, DType dtype, bool alignsCorners) const {
  Scalar inputs = te.size(from).to(dtype), outputs = te.size(to).to(dtype);
  if (alignsCorners)
    return select(outputs > 1, (inputs - 1) / (outputs - 1), 0);
  return factor ? te.constant(1 / *factor, dtype) : inputs / outputs;
}

Scalar Resize::locate(Lowering &te, const Index &output, DType dtype,
                      bool alignsCorners) const {
  Scalar position = te.position(output).to(dtype);
  Scalar step = getStep(te, dtype, alignsCorners);
  if (alignsCorners || grid == PixelGrid::Asymmetric)
    return position * step;
  Scalar place = (position + 0.5) * step - 0.5;
  if (grid == PixelGrid::LoneAtStart)
    return select(te.size(to) == 1, 0, place);
  if (grid == PixelGrid::Symmetric)
    return place + (te.size(from).to(dtype) - te.size(to).to(dtype) * step) / 2;
  return place;
}

static FailureOr<SmallVector<Resize>>
getResizes(Lowering &te, Tensor x, size_t rank, const optional<Sizes> &sizes,
           const optional<Factors> &factors) {
  if (x.shape().size() != rank + 2 ||
      sizes.has_value() == factors.has_value() ||
      (sizes ? sizes->size() : factors->size()) != rank)
    return te.refuse() << "it needs " << rank + 2 << " dimensions, and either "
                       << rank << " sizes or " << rank << " factors";
  SmallVector<Resize> resizes;
  for (size_t number = 0; number < rank; ++number) {
    int64_t axis = number + 2;
    Size from = x.extent(axis), to;
    optional<double> factor;
    if (sizes) {
      to = (*sizes)[number];
    } else {
      factor = (*factors)[number];
      Scalar size = te.size(from);
      // A whole factor keeps the size a product, which later ops can compare.
      size = *factor == std::trunc(*factor) && *factor <= INT16_MAX
                 ? size * Number(*factor).toInt()
                 : (size.to(DType::Float64) * *factor).to(DType::Int64);
      to = te.extent(maximum(size, 0));
    }
    Scalar hasPixels = (te.size(from) > 0) & (te.size(to) > 0);
    if (hasPixels.getConstant().value_or(true).is(0))
      return te.refuse() << "size " << show(from) << " cannot be resized to "
                         << show(to);
    te.check(hasPixels, "size {} cannot be resized to {}",
             {te.size(from), te.size(to)});
    resizes.push_back({axis, from, to, factor});
  }
  return resizes;
}

//===----------------------------------------------------------------------===//
// The nearest input
//===----------------------------------------------------------------------===//

/// How often every input is repeated, if floats hold that number's inverse.
static optional<int64_t> countExactRepeats(const Resize &resize) {
  double repeats =
      resize.factor.value_or(resize.isStatic() ? double(resize.to.getStatic()) /
                                                     resize.from.getStatic()
                                               : 0);
  int64_t whole = Number(repeats).toInt();
  if (whole != repeats || whole < 1 || !llvm::isPowerOf2_64(whole))
    return std::nullopt;
  return whole;
}

/// The same for any whole number, if rounding moves no output to another input.
static optional<int64_t> countRepeats(const Resize &resize, bool centres) {
  constexpr int64_t kMaxCompared = 1 << 16;
  int64_t from = resize.from.getStatic(), to = resize.to.getStatic();
  if (optional<int64_t> exact = countExactRepeats(resize);
      exact || !resize.isStatic() || to % from != 0 || to > kMaxCompared)
    return exact;
  float step = resize.factor ? 1 / *resize.factor : double(from) / to;
  for (int64_t output = 0; output < to; ++output)
    if (int64_t((output + (centres ? 0.5F : 0)) * step) != output / (to / from))
      return std::nullopt;
  return to / from;
}

/// PyTorch has two kernels, chosen by size and memory format. One computes in
/// the tensor's precision. The other uses float32, and without `centres` it
/// ignores the factor if a size stays or doubles.
static LogicalResult requireKernelsToAgree(Lowering &te, const Resize &resize,
                                           DType dtype, bool centres) {
  constexpr int64_t kMaxCompared = 1 << 20;
  int64_t from = resize.from.getStatic(), to = resize.to.getStatic();
  bool isWide = dtype == DType::Float64;
  if (!resize.isStatic() || to > kMaxCompared) {
    if (isWide)
      return te.refuse("use float32")
             << "PyTorch's kernels may disagree on resizing float64";
    Scalar growth = te.size(resize.to) - te.size(resize.from);
    if (resize.factor && !centres)
      te.check((growth != 0) & (growth != te.size(resize.from)) |
                   (te.size(resize.from) == 1),
               "PyTorch's kernels disagree on resizing {} to {} by a factor",
               {te.size(resize.from), te.size(resize.to)});
    return success();
  }
  double step = resize.factor ? 1 / *resize.factor : double(from) / to;
  for (int64_t output = 0; output < to; ++output) {
    auto pick = [&](double distance) {
      float place = (output + (centres ? 0.5 : 0)) * distance;
      return std::min<int64_t>(place, from - 1);
    };
    bool takesShortcut = !centres && (to == from || to == 2 * from);
    int64_t own = pick(float(step));
    if ((isWide && own != pick(step)) ||
        (takesShortcut && own != output / (to / from)))
      return te.refuse("give size= in place of scale_factor=, and use float32")
             << "PyTorch's kernels disagree on resizing " << from << " to "
             << to << " in this way";
  }
  return success();
}

/// A small image always gets the kernel that may ignore a factor.
static void dropIgnoredFactors(SmallVector<Resize> &resizes) {
  constexpr int64_t kMaxHeightPlusWidth = 128;
  if (resizes.size() != 2 || !resizes[0].isStatic() || !resizes[1].isStatic() ||
      resizes[0].to.getStatic() + resizes[1].to.getStatic() >
          kMaxHeightPlusWidth)
    return;
  for (Resize &resize : resizes) {
    int64_t from = resize.from.getStatic(), to = resize.to.getStatic();
    if (to == from || to == 2 * from)
      resize.factor.reset();
  }
}

/// An output takes the input under its centre, or else under its start.
static auto nearest(size_t rank, bool centres) {
  return [=](Lowering &te, Tensor x, const optional<Sizes> &sizes,
             const optional<Factors> &factors) -> FailureOr<Tensor> {
    FailureOr<SmallVector<Resize>> resizes =
        getResizes(te, x, rank, sizes, factors);
    if (failed(resizes))
      return failure();
    if (!centres)
      dropIgnoredFactors(*resizes);
    Sizes resultSizes = x.extents();
    for (const Resize &resize : *resizes) {
      resultSizes[resize.axis] = resize.to;
      if (!countExactRepeats(resize) &&
          failed(requireKernelsToAgree(te, resize, x.dtype, centres)))
        return failure();
    }
    SmallVector<std::variant<int64_t, Tensor>> sources;
    for (const Resize &resize : *resizes) {
      if (optional<int64_t> repeats = countRepeats(resize, centres)) {
        sources.emplace_back(*repeats);
        continue;
      }
      sources.emplace_back(te.compute({resize.to}, [&](const Indices &i) {
        Scalar position = te.position(i[0]).to(DType::Float32);
        return resize.toEntry(
            resize.clamp(te, (centres ? position + 0.5 : position) *
                                 resize.getStep(te, DType::Float32)));
      }));
    }
    return te.compute(resultSizes, [&](const Indices &i) {
      Indices from = i;
      for (auto [resize, source] : llvm::zip_equal(*resizes, sources)) {
        Index &index = from[resize.axis];
        const auto *table = std::get_if<Tensor>(&source);
        index = table ? te.subscript((*table)[{index}], resize.from)
                      : index / std::get<int64_t>(source);
      }
      return x[from];
    });
  };
}

//===----------------------------------------------------------------------===//
// Weighted sums, one axis at a time
//===----------------------------------------------------------------------===//

/// The weighted sum of `count` inputs for each output. `getInputs` takes the
/// last input that is not past the output's place, which may be -1.
static Tensor blendInputs(Lowering &te, Tensor x, const Resize &resize,
                          bool alignsCorners, size_t count,
                          function_ref<Scalar(const Index &)> getPlace,
                          function_ref<Scalars(Scalar before)> getInputs,
                          function_ref<Scalars(Scalar place)> getWeights) {
  // Growing by a power of 2 rounds nothing, so the subscripts can be affine.
  constexpr int64_t kMaxExactOutputs = 1 << 20;
  int64_t repeats = countExactRepeats(resize).value_or(1);
  bool isAffine = repeats > 1 && !alignsCorners &&
                  resize.grid != PixelGrid::Asymmetric &&
                  resize.to.isAtMost(kMaxExactOutputs);
  Tensors table = te.compute(
      {resize.to}, isAffine ? count : 2 * count, [&](const Indices &i) {
        Scalar place = getPlace(i[0]);
        Scalars entries = getWeights(place);
        if (!isAffine)
          for (Scalar input : getInputs(floor(place).to(DType::Int64)))
            entries.push_back(resize.toEntry(input));
        return entries;
      });
  return te.compute(resize.getResultSizes(x), [&](const Indices &i) {
    Indices output = {i[resize.axis]};
    Scalars inputs;
    if (isAffine)
      inputs = getInputs(te.position((output[0] - repeats / 2) / repeats));
    for (Tensor column : llvm::drop_begin(table, count))
      inputs.push_back(column[output]);
    optional<Scalar> total;
    for (auto [input, weights] : llvm::zip(inputs, table)) {
      Scalar term = x[i.with(resize.axis, te.subscript(input, resize.from))] *
                    weights[output];
      total = total ? *total + term : term;
    }
    return *total;
  });
}

static Tensor resizeLinearly(Lowering &te, Tensor x, const Resize &resize,
                             bool alignsCorners) {
  // Here PyTorch ignores a factor, and ONNX does not.
  Scalar keepsSize = (te.size(resize.from) == te.size(resize.to)) &
                     (resize.grid == PixelGrid::HalfPixel);
  auto getPlace = [&](const Index &output) {
    return select(
        keepsSize, te.position(output).to(x.dtype),
        maximum(resize.locate(te, output, x.dtype, alignsCorners), 0));
  };
  auto getInputs = [&](Scalar before) -> Scalars {
    Scalar first = resize.clamp(te, before);
    return {first, resize.clamp(te, select(keepsSize, first, first + 1))};
  };
  auto getWeights = [&](Scalar place) -> Scalars {
    Scalar weight = minimum(place - resize.clamp(te, place).to(x.dtype), 1);
    return {1 - weight, weight};
  };
  return blendInputs(te, x, resize, alignsCorners, 2, getPlace, getInputs,
                     getWeights);
}

/// Keys's cubic, whose slope at a distance of 1 is `slope`, within 1 and
/// beyond.
static Scalar innerCubic(Scalar x, double slope) {
  return ((slope + 2) * x - (slope + 3)) * x * x + 1;
}
static Scalar outerCubic(Scalar x, double slope) {
  return ((slope * x - 5 * slope) * x + 8 * slope) * x - 4 * slope;
}

Scalar weighCubicNeighbour(Scalar fraction, int step) {
  constexpr double kSlope = -0.75;
  Scalar distance = step > 0 ? step - fraction : fraction - step;
  return step == 0 || step == 1 ? innerCubic(distance, kSlope)
                                : outerCubic(distance, kSlope);
}

static Tensor resizeCubically(Lowering &te, Tensor x, const Resize &resize,
                              bool alignsCorners) {
  constexpr std::array kSteps = {-1, 0, 1, 2};
  auto getPlace = [&](const Index &output) {
    return resize.locate(te, output, x.dtype, alignsCorners);
  };
  auto getInputs = [&](Scalar before) {
    return llvm::map_to_vector<2>(
        kSteps, [&](int step) { return resize.clamp(te, before + step); });
  };
  auto getWeights = [&](Scalar place) {
    return llvm::map_to_vector<2>(kSteps, [&](int step) {
      return weighCubicNeighbour(place - floor(place), step);
    });
  };
  return blendInputs(te, x, resize, alignsCorners, kSteps.size(), getPlace,
                     getInputs, getWeights);
}

/// The triangle, the cubic or Lanczos's filter, by where it ends.
static Scalar filter(int radius, Scalar distance) {
  constexpr double kSlope = -0.5;
  if (radius == 1)
    return maximum(1 - distance, 0);
  if (radius == 2)
    return select(distance < 1, innerCubic(distance, kSlope),
                  select(distance < 2, outerCubic(distance, kSlope), 0));
  Scalar angle = distance * std::numbers::pi;
  Scalar lobes = radius * sin(angle) * sin(angle / radius) / (angle * angle);
  return select(distance == 0, 1, select(distance < radius, lobes, 0));
}

/// Pillow's way: the filter widens with the step. Also gives whether the filter
/// reaches each input of a run.
static std::pair<InputRuns, Tensor> findSmoothRuns(Lowering &te,
                                                   const Resize &resize,
                                                   int radius, DType dtype,
                                                   bool alignsCorners) {
  Scalar size = te.size(resize.from), keepsSize = size == te.size(resize.to);
  Scalar step = select(keepsSize, 1, resize.getStep(te, dtype, alignsCorners));
  Scalar stretch = maximum(step, 1), reach = stretch * radius;
  Scalar most = ceil(reach).to(DType::Int64) * 2 + 1;
  Sizes taps = {te.extent(maximum(minimum(most, size), 0))};

  auto getCentre = [&](const Index &output) {
    return (te.position(output).to(dtype) + 0.5) * step;
  };
  auto getStart = [&](const Index &output) {
    return maximum((getCentre(output) - reach + 0.5).to(DType::Int64), 0);
  };
  // Near the end the taps move back, so that all are in bounds.
  Tensor firsts = te.compute(Sizes{resize.to}, [&](const Indices &i) {
    return resize.toEntry(minimum(getStart(i[0]), size - te.size(taps[0])));
  });
  // The weight of a tap, and whether the filter reaches it.
  auto getTap = [&](const Index &output, const Index &tap) -> Scalars {
    Scalar centre = getCentre(output);
    Scalar input = firsts[{output}].to(DType::Int64) + te.position(tap);
    Scalar isUsed = (input >= getStart(output)) &
                    (input < (centre + reach + 0.5).to(DType::Int64));
    Scalar weight =
        filter(radius, abs((input.to(dtype) - centre + 0.5) * (1 / stretch)));
    return {select(isUsed, weight, 0), isUsed};
  };
  Tensor totals = te.compute(Sizes{resize.to}, [&](const Indices &i) {
    return te.sum(taps,
                  [&](const Indices &k) { return getTap(i[0], k[0])[0]; });
  });
  Tensors table =
      te.compute(Sizes{resize.to, taps[0]}, 2, [&](const Indices &i) {
        Scalar total = totals[{i[0]}];
        Scalars tap = getTap(i[0], i[1]);
        return Scalars{tap[0] / select(total == 0, 1, total), tap[1]};
      });
  return {{firsts, table[0]}, table[1]};
}

template <int Radius>
static Tensor resizeSmoothly(Lowering &te, Tensor x, const Resize &resize,
                             bool alignsCorners) {
  if (resize.from == resize.to)
    return x;
  int64_t axis = resize.axis;
  auto [runs, isUsed] =
      findSmoothRuns(te, resize, Radius, x.dtype, alignsCorners);
  return te.compute(resize.getResultSizes(x), [&](const Indices &i) {
    Index first = te.subscript(runs.firsts[{i[axis]}]);
    return te.sum({isUsed.extent(1)}, [&](const Indices &k) {
      Indices tap = {i[axis], k[0]};
      Scalar pixel = x.loadInBounds(i.with(axis, first + k[0]));
      return select(isUsed[tap], pixel * runs.weights[tap], 0);
    });
  });
}

static auto byAxis(size_t rank, AxisResizer resizeAxis,
                   PixelGrid grid = PixelGrid::HalfPixel) {
  return [=](Lowering &te, FloatTensor input, const optional<Sizes> &sizes,
             bool alignsCorners,
             const optional<Factors> &factors) -> FailureOr<Tensor> {
    FailureOr<SmallVector<Resize>> resizes =
        getResizes(te, input, rank, sizes, factors);
    if (failed(resizes))
      return failure();
    for (Resize &resize : *resizes)
      resize.grid = grid;
    // The last axis costs most for each element, so it goes where those are
    // fewest: after the axes that shrink, and before those that grow.
    auto goesFirst = [&](const Resize &resize) {
      return resize.axis != input.rank() - 1 &&
             (resize.to + 1).isAtMost(resize.from);
    };
    Tensor x = input;
    for (bool isFirst : {true, false})
      for (const Resize &resize : llvm::reverse(*resizes))
        if (goesFirst(resize) == isFirst)
          x = resizeAxis(te, x, resize, alignsCorners);
    return x;
  };
}

//===----------------------------------------------------------------------===//
// Images of bytes
//
// Eager works in fixed point, and rounds to bytes after the width and again
// after the height. The same steps give the same integers.
//===----------------------------------------------------------------------===//

/// The runs of a linear or a cubic resize, in which an input at the border
/// takes the weights of those beyond it. Also gives the greatest value that
/// each weight has while those are added up.
static std::pair<InputRuns, Tensor> findPlainRuns(Lowering &te,
                                                  const Resize &resize,
                                                  int64_t radius,
                                                  bool alignsCorners) {
  Scalar size = te.size(resize.from);
  Size taps = te.extent(minimum(size, 2 * radius), 2 * radius);
  auto getPlace = [&](const Index &output) {
    return select(size == te.size(resize.to),
                  te.position(output).to(DType::Float64),
                  resize.locate(te, output, DType::Float64, alignsCorners));
  };
  Tensor firsts = te.compute({resize.to}, [&](const Indices &i) {
    Scalar first = floor(getPlace(i[0])).to(DType::Int64) + (1 - radius);
    return resize.toEntry(minimum(maximum(first, 0), size - te.size(taps)));
  });
  Tensors table = te.compute({resize.to, taps}, 2, [&](const Indices &i) {
    Scalar place = getPlace(i[0]), fraction = place - floor(place);
    Scalar input = firsts[{i[0]}].to(DType::Int64) + te.position(i[1]);
    Scalar total = te.constant(0, DType::Float64), peak = total;
    for (int step = 1 - radius; step <= radius; ++step) {
      Scalar weight = radius == 1 ? filter(1, abs(step - fraction))
                                  : weighCubicNeighbour(fraction, step);
      total = total +
              select(resize.clamp(te, floor(place) + step) == input, weight, 0);
      peak = maximum(peak, total);
    }
    return Scalars{total, peak};
  });
  return {{firsts, table[0]}, table[1]};
}

/// The most bits after the point, up to 22, with which all `peaks` fit an
/// int16.
static Tensor countFractionBits(Lowering &te, Tensor peaks) {
  constexpr int64_t kMaxBits = 22;
  Tensor peak = Reduction(peaks, Axes::all())
                    .apply(te, ReduceKind::Max,
                           [&](const Indices &i) { return peaks[i]; });
  return te.compute(Sizes(), [&](const Indices &) {
    return te.sum({kMaxBits}, [&](const Indices &k) {
      Scalar unit = (2 << te.position(k[0])).to(DType::Float64);
      return (peak[{}] * unit + 0.5 < INT16_MAX + 1).to(DType::Int32);
    });
  });
}

/// Resizes axis 2 of `x`. Vectors run along axis 3.
static Tensor blendRowsOfBytes(Lowering &te, Tensor x, const InputRuns &runs,
                               Tensor peaks) {
  Tensor bits = countFractionBits(te, peaks);
  Tensor weights = te.compute(peaks.extents(), [&](const Indices &i) {
    Scalar weight = runs.weights[i] * (1 << bits[{}]).to(DType::Float64);
    return (weight + copySign(0.5, weight)).to(DType::Int32);
  });
  Tensor lengths =
      Reduction(weights, Axes::only(1))
          .apply(te, ReduceKind::Max, [&](const Indices &i) {
            return select(weights[i] != 0, te.position(i[1]) + 1, 0);
          });
  Sizes shape = x.extents();
  shape[2] = weights.extent(0);
  return te.compute(shape, [&](const Indices &i) {
    Index first = te.subscript(runs.firsts[{i[2]}]);
    Size length = getExtentFromData(maximum(lengths[{i[2]}], 0));
    Scalar total = te.sum({length}, [&](const Indices &k) {
      return x.loadInBounds(i.with(2, first + k[0])).to(DType::Int32) *
             weights.loadInBounds({i[2], k[0]});
    });
    Scalar whole = (total + (1 << (bits[{}] - 1))) >> bits[{}];
    return minimum(maximum(whole, 0), UINT8_MAX).to(DType::UInt8);
  });
}

/// A resize in two dimensions. Floats go to `resizeAxis`.
static auto ofImage(AxisResizer resizeAxis, int radius, bool antialiases) {
  return [=](Lowering &te, Tensor x, const optional<Sizes> &sizes,
             bool alignsCorners,
             const optional<Factors> &factors) -> FailureOr<Tensor> {
    if (isFloat(x.dtype))
      return byAxis(2, resizeAxis)(te, {x}, sizes, alignsCorners, factors);
    if (x.dtype != DType::UInt8)
      return te.refuse() << "it resizes floats or uint8, not " << show(x.dtype);
    FailureOr<SmallVector<Resize>> resizes =
        getResizes(te, x, 2, sizes, factors);
    if (failed(resizes))
      return failure();
    for (const Resize &resize : llvm::reverse(*resizes)) {
      if (resize.from == resize.to)
        continue;
      auto [runs, other] =
          antialiases ? findSmoothRuns(te, resize, radius, DType::Float64,
                                       alignsCorners)
                      : findPlainRuns(te, resize, radius, alignsCorners);
      // Two transposes cost less than a gather for each tap.
      auto turn = [&](Tensor image) {
        return resize.axis == 2
                   ? image
                   : *call(te, "aten.transpose.int", {image, 2, 3});
      };
      x = turn(blendRowsOfBytes(te, turn(x), runs,
                                antialiases ? runs.weights : other));
    }
    return x;
  };
}

//===----------------------------------------------------------------------===//
// Other forms
//===----------------------------------------------------------------------===//

/// The form of the op `name` that takes sizes, a flag for the corners if it
/// `blends`, and then a factor for each axis.
static Lowerings::Function withSizes(StringRef name, bool blends) {
  return
      [=](Lowering &te, ArrayRef<TorchValue> values) -> FailureOr<TorchValue> {
        Arguments arguments(te, values);
        Tensor x;
        Sizes sizes;
        bool alignsCorners = false;
        if (failed(arguments.read(x)) || failed(arguments.read(sizes)) ||
            (blends && failed(arguments.read(alignsCorners))))
          return failure();
        std::vector<TorchValue> given = values.take_front(blends ? 3 : 2);
        ArrayRef<TorchValue> factors = values.drop_front(given.size());
        given.emplace_back();
        if (!alignsCorners &&
            !llvm::all_of(factors, std::mem_fn(&TorchValue::isNone))) {
          given[1] = TorchValue();
          given.back() = te.makeList(factors);
        }
        FailureOr<TorchValue> result = callWith(te, name, given);
        if (failed(result))
          return failure();
        Sizes made = Axes::from(2).take(std::get<Tensor>(*result).extents());
        if (!te.agree(made, sizes))
          return te.refuse("give either the sizes or the factors")
                 << "its factors give sizes " << show(made) << ", not "
                 << show(sizes);
        return result;
      };
}

/// ONNX's nearest input, for a way to round a place such as "ceil".
static FailureOr<Tensor> pickRounded(Lowering &te, Tensor x,
                                     ArrayRef<Resize> resizes, PixelGrid grid,
                                     StringRef rounding) {
  if (!llvm::is_contained(
          {"", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"},
          rounding))
    return te.refuse() << "unknown rounding '" << rounding << "'";
  double half = grid == PixelGrid::Asymmetric ? 0 : 0.5;
  double tie = rounding == "round_prefer_floor"  ? -0.5
               : rounding == "round_prefer_ceil" ? 0.5
                                                 : 0;
  bool roundsUp = rounding == "ceil" || tie < 0;
  for (const Resize &resize : resizes) {
    Tensor inputs = te.compute({resize.to}, [&](const Indices &i) {
      // Multiplying by the inverse would tip other ties.
      Scalar factor = resize.factor
                          ? te.constant(*resize.factor, DType::Float32)
                          : te.size(resize.to).to(DType::Float32) /
                                te.size(resize.from).to(DType::Float32);
      Scalar place =
          (te.position(i[0]).to(DType::Float32) + half) / factor - half + tie;
      return resize.toEntry(
          resize.clamp(te, roundsUp ? ceil(place) : floor(place)));
    });
    x = te.compute(resize.getResultSizes(x), [&](const Indices &i) {
      return x[i.with(resize.axis,
                      te.subscript(inputs[{i[resize.axis]}], resize.from))];
    });
  }
  return x;
}

/// torch-mlir adds ONNX's options to the mode: "nearest_half_pixel,ceil".
static FailureOr<Tensor>
interpolate(Lowering &te, Tensor x, const optional<Sizes> &sizes,
            const optional<Factors> &factors, StringRef mode,
            optional<bool> alignsCorners, optional<bool> recomputesFactors,
            bool antialiases) {
  auto [start, rounding] = mode.split(',');
  auto [kind, gridName] = start.split('_');
  bool isNearest = kind == "nearest",
       isCubic = kind == "cubic" || kind == "bicubic";
  auto grid =
      llvm::StringSwitch<optional<PixelGrid>>(gridName)
          .Case("", isNearest ? PixelGrid::Asymmetric : PixelGrid::HalfPixel)
          .Cases({"half_pixel", "align_corners"}, PixelGrid::HalfPixel)
          .Case("asymmetric", PixelGrid::Asymmetric)
          .Case("pytorch_half_pixel", PixelGrid::LoneAtStart)
          .Case("half_pixel_symmetric", PixelGrid::Symmetric)
          .Default(std::nullopt);
  bool aligns = alignsCorners.value_or(false) || gridName == "align_corners";
  bool isKnown =
      isNearest
          ? !aligns && grid <= PixelGrid::Asymmetric
          : isCubic ||
                llvm::is_contained({"linear", "bilinear", "trilinear"}, kind);
  if (!grid || !isKnown || antialiases || recomputesFactors.value_or(false))
    return te.refuse("use the ops aten.upsample_*")
           << "mode '" << mode << "' is not supported with these options";
  if (failed(requireRank(te, x, 3, 5)))
    return failure();
  size_t rank = x.rank() - 2;
  if (mode == "nearest")
    return nearest(rank, /*centres=*/false)(te, x, sizes, factors);
  if (!isNearest) {
    if (failed(te.requireDType(x, promoteToFloat(x.dtype))))
      return failure();
    return byAxis(rank, isCubic ? resizeCubically : resizeLinearly,
                  *grid)(te, {x}, sizes, aligns, factors);
  }
  FailureOr<SmallVector<Resize>> resizes =
      getResizes(te, x, rank, sizes, factors);
  if (failed(resizes))
    return failure();
  return pickRounded(te, x, *resizes, *grid, rounding);
}

static void addFormsWithSizes(Lowerings &table) {
  for (StringRef name :
       {"aten.upsample_nearest1d.vec", "aten.upsample_nearest2d.vec",
        "aten.upsample_nearest3d.vec", "aten._upsample_nearest_exact1d.vec",
        "aten._upsample_nearest_exact2d.vec",
        "aten._upsample_nearest_exact3d.vec", "aten.upsample_linear1d.vec",
        "aten.upsample_bilinear2d.vec", "aten.upsample_trilinear3d.vec",
        "aten.upsample_bicubic2d.vec", "aten._upsample_bilinear2d_aa.vec",
        "aten._upsample_bicubic2d_aa.vec", "aten._upsample_lanczos2d_aa.vec"})
    table.addVariadic(name.rsplit('.').first,
                      withSizes(name, !name.contains("nearest")));
}

void addResizing(Lowerings &table) {
  addFormsWithSizes(table);
  table.add("aten.__interpolate.size_list_scale_list", interpolate);
  table.add("aten.upsample_nearest1d.vec", nearest(1, false));
  table.add("aten.upsample_nearest2d.vec", nearest(2, false));
  table.add("aten.upsample_nearest3d.vec", nearest(3, false));
  table.add("aten._upsample_nearest_exact1d.vec", nearest(1, true));
  table.add("aten._upsample_nearest_exact2d.vec", nearest(2, true));
  table.add("aten._upsample_nearest_exact3d.vec", nearest(3, true));
  table.add("aten.upsample_linear1d.vec", byAxis(1, resizeLinearly));
  table.add("aten.upsample_bilinear2d.vec", ofImage(resizeLinearly, 1, false));
  table.add("aten.upsample_trilinear3d.vec", byAxis(3, resizeLinearly));
  table.add("aten.upsample_bicubic2d.vec", ofImage(resizeCubically, 2, false));
  table.add("aten._upsample_bilinear2d_aa.vec",
            ofImage(resizeSmoothly<1>, 1, true));
  table.add("aten._upsample_bicubic2d_aa.vec",
            ofImage(resizeSmoothly<2>, 2, true));
  table.add("aten._upsample_lanczos2d_aa.vec",
            ofImage(resizeSmoothly<3>, 3, true));
}

} // namespace ingle::lowering
