//===- Windows.cpp - Convolution and pooling ------------------------------===//

#include "Families.h"

namespace ingle::lowering {

namespace {

/// A window that slides over the last axes of a tensor.
struct Window {
  /// Checks the arguments, and gives each one a value for each of `rank` axes.
  LogicalResult resolve(Lowering &te, Tensor input, size_t rank);

  int64_t getSpan(size_t axis) const {
    return (size[axis] - 1) * dilation[axis] + 1;
  }
  /// The input's shape, with the number of windows along each last axis.
  FailureOr<Sizes> getResultShape(Lowering &te, Tensor input,
                                  bool ceilMode = false) const;
  /// The input's element `k` in the window of the result's element `i`.
  Indices locate(const Indices &i, const Indices &k) const;

  Shape size, stride, padding, dilation;
  /// Padding at the end of each axis, if it differs from that at the start.
  Shape endPadding = {};
};

} // namespace

/// Repeats a single value for each axis, as PyTorch does.
static LogicalResult resolveList(Lowering &te, StringRef name, Shape &values,
                                 size_t rank, int64_t lowest) {
  if (values.size() == 1)
    values.resize(rank, int64_t(values.front()));
  if (values.size() != rank || llvm::any_of(values, [&](int64_t value) {
        return value < lowest || value > INT32_MAX;
      }))
    return te.refuse() << name << " must be " << rank << " numbers from "
                       << lowest << " to 2^31 - 1, not " << show(values);
  return success();
}

static LogicalResult requireImage(Lowering &te, Tensor input, int64_t rank) {
  if (input.rank() != rank + 1 && input.rank() != rank + 2)
    return te.refuse() << "the input must have " << rank + 1 << " or "
                       << rank + 2 << " dimensions, not " << input.rank();
  if (!te.areAtMost(Sizes(rank, 1),
                    Axes::from(input.rank() - rank).take(input.extents())))
    return te.refuse() << "shape " << show(input.shape()) << " has no pixels";
  return success();
}

LogicalResult Window::resolve(Lowering &te, Tensor input, size_t rank) {
  if (failed(requireImage(te, input, rank)) ||
      failed(resolveList(te, "the kernel size", size, rank, 1)) ||
      failed(resolveList(te, "the stride", stride, rank, 1)) ||
      failed(resolveList(te, "the padding", padding, rank, 0)) ||
      failed(resolveList(te, "the dilation", dilation, rank, 1)))
    return failure();
  endPadding = padding;
  return success();
}

FailureOr<Sizes> Window::getResultShape(Lowering &te, Tensor input,
                                        bool ceilMode) const {
  Sizes shape = input.extents();
  for (auto [axis, extent] :
       llvm::enumerate(llvm::MutableArrayRef(shape).take_back(size.size()))) {
    int64_t spare = padding[axis] + endPadding[axis] - getSpan(axis);
    // A partial last window is kept only if it starts before the input ends.
    if (ceilMode)
      spare = std::min(spare + stride[axis] - 1, padding[axis] - 1);
    if (!te.isAtMost(-spare, extent))
      return te.refuse() << "a kernel of size " << show(size)
                         << " does not fit in shape " << show(input.shape());
    extent = te.floorDiv(extent + spare, stride[axis]) + 1;
  }
  return shape;
}

Indices Window::locate(const Indices &i, const Indices &k) const {
  Indices at = i.first(i.size() - size.size());
  for (auto [axis, index] : llvm::enumerate(i.last(size.size())))
    at.push_back(index * stride[axis] + k[axis] * dilation[axis] -
                 padding[axis]);
  return at;
}

//===----------------------------------------------------------------------===//
// Convolution
//===----------------------------------------------------------------------===//

static FailureOr<Window> getKernelWindow(Lowering &te, size_t rank,
                                         Tensor input, Tensor weight,
                                         const Shape &stride,
                                         const Shape &padding,
                                         const Shape &dilation) {
  if (weight.shape().size() != rank + 2)
    return te.refuse() << "the weight must have " << rank + 2
                       << " dimensions, not " << weight.rank();
  for (int64_t axis = 0; axis < weight.rank(); ++axis)
    if (failed(te.requireStatic(weight, axis)))
      return failure();
  Window window{Axes::from(2).take(weight.shape()), stride, padding, dilation};
  if (failed(te.requireDType(weight, input.dtype)) ||
      failed(window.resolve(te, input, rank)))
    return failure();
  return window;
}

static LogicalResult requireGroups(Lowering &te, const Size &channels,
                                   Tensor weight, int64_t groups,
                                   bool transposed) {
  if (groups < 1 || weight.size(0) % groups != 0 || channels == 0 ||
      !te.unify(channels, transposed ? weight.size(0)
                                     : countElements({weight.size(1), groups})))
    return te.refuse() << "a weight of shape " << show(weight.shape())
                       << " does not fit " << show(channels) << " channels in "
                       << groups << " groups";
  return success();
}

/// Where the channels that a result's channel reads begin.
static Index getGroupStart(const Index &channel, int64_t groups,
                           int64_t outputs, int64_t inputs) {
  return groups == 1 ? 0 : channel / outputs * inputs;
}

static FailureOr<Tensor> addChannelBias(Lowering &te, Tensor x, int64_t axis,
                                        optional<Tensor> bias) {
  if (failed(te.requireType("bias", bias, {x.size(axis)}, x.dtype)))
    return failure();
  if (!bias)
    return x;
  return te.compute(
      x.extents(), [&](const Indices &i) { return x[i] + (*bias)[{i[axis]}]; });
}

static FailureOr<Tensor> convolve(Lowering &te, Tensor input, Tensor weight,
                                  optional<Tensor> bias, const Window &window,
                                  int64_t groups) {
  int64_t axis = input.rank() - window.size.size() - 1;
  if (failed(requireGroups(te, input.extent(axis), weight, groups, false)))
    return failure();
  FailureOr<Sizes> shape = window.getResultShape(te, input);
  if (failed(shape))
    return failure();
  (*shape)[axis] = weight.size(0);
  Tensor product = te.compute(*shape, [&](const Indices &i) {
    Index start =
        getGroupStart(i[axis], groups, weight.size(0) / groups, weight.size(1));
    return te.sum(Axes::from(1).take(weight.shape()), [&](const Indices &k) {
      Indices at = window.locate(i, k.drop(0)).with(axis, start + k[0]);
      return input.loadOr(at, 0) * weight[k.inserting(0, i[axis])];
    });
  });
  return addChannelBias(te, product, axis, bias);
}

static auto conv(size_t rank) {
  return [=](Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
             const Shape &stride, const Shape &padding, const Shape &dilation,
             int64_t groups) -> FailureOr<Tensor> {
    FailureOr<Window> window =
        getKernelWindow(te, rank, input, weight, stride, padding, dilation);
    if (failed(window))
      return failure();
    return convolve(te, input, weight, bias, *window, groups);
  };
}

static auto convWithNamedPadding(size_t rank) {
  return [=](Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
             const Shape &stride, StringRef padding, const Shape &dilation,
             int64_t groups) -> FailureOr<Tensor> {
    FailureOr<Window> window =
        getKernelWindow(te, rank, input, weight, stride, {0}, dilation);
    if (failed(window))
      return failure();
    if (padding == "same" && countElements(window->stride) == 1) {
      for (size_t axis = 0; axis < rank; ++axis) {
        window->padding[axis] = (window->getSpan(axis) - 1) / 2;
        window->endPadding[axis] = window->getSpan(axis) / 2;
      }
    } else if (padding != "valid") {
      return te.refuse() << "padding must be 'valid', or 'same' with a stride "
                            "of 1";
    }
    return convolve(te, input, weight, bias, *window, groups);
  };
}

/// Puts stride - 1 zeros between neighbours along each last axis.
static Tensor spread(Lowering &te, Tensor x, const Shape &stride) {
  if (countElements(stride) == 1)
    return x;
  size_t first = x.rank() - stride.size();
  Sizes shape = x.extents();
  for (auto [axis, step] : llvm::enumerate(stride))
    shape[first + axis] = (shape[first + axis] - 1) * step + 1;
  return te.compute(shape, [&](const Indices &i) {
    Indices from = i;
    Index offGrid = 0;
    for (auto [axis, step] : llvm::enumerate(stride)) {
      from[first + axis] = i[first + axis] / step;
      offGrid = offGrid + i[first + axis] % step;
    }
    return select(te.position(offGrid) == 0, x[from], 0).rounded();
  });
}

static auto convTranspose(size_t rank) {
  return [=](Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
             const Shape &stride, const Shape &padding, Shape outputPadding,
             int64_t groups, const Shape &dilation) -> FailureOr<Tensor> {
    FailureOr<Window> window =
        getKernelWindow(te, rank, input, weight, stride, padding, dilation);
    int64_t channelAxis = input.rank() - rank - 1;
    if (failed(window) ||
        failed(resolveList(te, "output_padding", outputPadding, rank, 0)) ||
        failed(
            requireGroups(te, input.extent(channelAxis), weight, groups, true)))
      return failure();
    Sizes shape = input.extents();
    shape[channelAxis] = weight.size(1) * groups;
    for (size_t axis = 0; axis < rank; ++axis) {
      Size &extent = shape[channelAxis + 1 + axis];
      if (countElements({extent.getBounds().min, window->stride[axis]}) >
          kMaxElements)
        return te.refuse() << "its result has more than 2^40 elements";
      extent = (extent - 1) * window->stride[axis] + window->getSpan(axis) -
               2 * window->padding[axis] + outputPadding[axis];
      if (!extent.isStatic() && !te.isAtMost(1, extent))
        return te.refuse() << "its padding leaves no pixels";
    }

    // It is a convolution of the spread input, with the kernel reversed.
    Tensor x = spread(te, input, window->stride);
    int64_t inputs = weight.size(0) / groups, outputs = weight.size(1);
    Shape range = window->size;
    range.insert(range.begin(), inputs);
    Tensor product = te.compute(shape, [&](const Indices &i) {
      Index output = i[channelAxis];
      return te.sum(range, [&](const Indices &k) {
        Index channel = getGroupStart(output, groups, outputs, inputs) + k[0];
        Indices at = i.first(channelAxis).then({channel});
        for (auto [axis, index] : llvm::enumerate(i.last(rank)))
          at.push_back(index + window->padding[axis] -
                       k[axis + 1] * window->dilation[axis]);
        Indices pair = {channel, groups == 1 ? output : output % outputs};
        return x.loadOr(at, 0) * weight[pair.then(k.drop(0))];
      });
    });
    return addChannelBias(te, product, channelAxis, bias);
  };
}

static FailureOr<Tensor>
convolution(Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
            const Shape &stride, const Shape &padding, const Shape &dilation,
            bool transposed, const Shape &outputPadding, int64_t groups) {
  size_t rank = std::clamp<int64_t>(weight.rank() - 2, 1, 3);
  if (transposed)
    return convTranspose(rank)(te, input, weight, bias, stride, padding,
                               outputPadding, groups, dilation);
  return conv(rank)(te, input, weight, bias, stride, padding, dilation, groups);
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

static FailureOr<Sizes> resolvePool(Lowering &te, Window &window, size_t rank,
                                    Tensor input, bool ceilMode) {
  if (window.stride.empty())
    window.stride = window.size;
  if (failed(window.resolve(te, input, rank)))
    return failure();
  for (size_t axis = 0; axis < rank; ++axis)
    if (window.padding[axis] > window.getSpan(axis) / 2)
      return te.refuse() << "the padding is more than half the kernel's size";
  return window.getResultShape(te, input, ceilMode);
}

static FailureOr<Tensor> findPeaks(Lowering &te, Window &window, size_t rank,
                                   Tensor self, bool ceilMode) {
  FailureOr<Sizes> shape = resolvePool(te, window, rank, self, ceilMode);
  if (failed(shape))
    return failure();
  return te.compute(*shape, [&](const Indices &i) {
    return te.reduce(ReduceKind::Max, window.size, [&](const Indices &k) {
      return self.loadOr(window.locate(i, k), Number::lowest(self.dtype));
    });
  });
}

static auto maxPool(size_t rank) {
  return [=](Lowering &te, Tensor self, const Shape &size, const Shape &stride,
             const Shape &padding, const Shape &dilation, bool ceilMode) {
    Window window{size, stride, padding, dilation};
    return findPeaks(te, window, rank, self, ceilMode);
  };
}

/// Where in its image each of `peaks` lies. `locate` gives the element `k` of a
/// result's window, and whether the window has it.
static Tensor locatePeaks(
    Lowering &te, Tensor self, Tensor peaks, const Extents &range,
    function_ref<std::pair<Indices, Scalar>(const Indices &, const Indices &)>
        locate) {
  return te.compute(peaks.extents(), [&](const Indices &i) {
    // PyTorch takes the last NaN, or else the first of the greatest, or else
    // where a window that misses the image starts. These rank in that order.
    constexpr int64_t kMissed = int64_t(1) << 60;
    Scalar best = te.reduce(ReduceKind::Max, range, [&](const Indices &k) {
      auto [at, isInside] = locate(i, k);
      Scalar place = te.size(0), isCandidate = isInside;
      for (size_t axis = i.size() - range.size(); axis < i.size(); ++axis) {
        Scalar position = te.position(at[axis]),
               size = te.size(self.extent(axis));
        place = place * size + position;
        isCandidate = isCandidate & (position >= 0);
        isInside = isInside & (position >= 0) & (position < size);
      }
      Scalar x = self.loadOr(at, 0);
      Scalar rank =
          select(isInside & (x == peaks[i]), ~place, ~(place + kMissed));
      return select(isInside & isNaN(x), place,
                    select(isCandidate, rank, INT64_MIN));
    });
    return select(best < 0, ~best & (kMissed - 1), best);
  });
}

static auto maxPoolWithIndices(size_t rank) {
  return [=](Lowering &te, Tensor self, const Shape &size, const Shape &stride,
             const Shape &padding, const Shape &dilation,
             bool ceilMode) -> FailureOr<Tensors> {
    Window window{size, stride, padding, dilation};
    FailureOr<Tensor> peaks = findPeaks(te, window, rank, self, ceilMode);
    if (failed(peaks))
      return failure();
    auto locate = [&](const Indices &i, const Indices &k) {
      return std::pair(window.locate(i, k), te.constant(true, DType::Bool));
    };
    return Tensors{*peaks, locatePeaks(te, self, *peaks, window.size, locate)};
  };
}

/// How many elements of the window at `index` count toward an average.
static Scalar countCovered(Lowering &te, const Window &window, size_t axis,
                           const Index &index, const Size &inputSize,
                           const Size &resultSize, bool countsPadding) {
  int64_t size = window.size[axis], padding = window.padding[axis];
  int64_t first = countsPadding ? -padding : 0;
  Size end = countsPadding ? inputSize + padding : inputSize;
  if (first == -padding &&
      ((resultSize - 1) * window.stride[axis] - padding + size).isAtMost(end))
    return te.constant(size, DType::Int64);
  Scalar start = te.position(index * window.stride[axis] - padding);
  return minimum(start + size, te.size(end)) - maximum(start, first);
}

static auto averagePool(size_t rank) {
  return [=](Lowering &te, FloatTensor self, const Shape &size,
             const Shape &stride, const Shape &padding, bool ceilMode,
             bool countsPadding,
             optional<int64_t> divisor) -> FailureOr<Tensor> {
    if (divisor == 0)
      return te.refuse() << "divisor_override must not be 0";
    Window window{size, stride, padding, {1}};
    FailureOr<Sizes> shape = resolvePool(te, window, rank, self, ceilMode);
    if (failed(shape))
      return failure();
    Tensor sums = te.compute(*shape, [&](const Indices &i) {
      return te.accurateSum(window.size, [&](const Indices &k) {
        return self.loadOr(window.locate(i, k), 0);
      });
    });
    return te.compute(*shape, [&](const Indices &i) {
      if (divisor)
        return sums[i] / *divisor;
      Scalar count = te.constant(1, DType::Int64);
      for (size_t axis = 0, own = i.size() - rank; axis < rank; ++axis, ++own)
        count = count * countCovered(te, window, axis, i[own], self.extent(own),
                                     sums.extent(own), countsPadding);
      return sums[i] / count.to(self.dtype);
    });
  };
}

static FailureOr<Tensor> averagePool1d(Lowering &te, FloatTensor self,
                                       const Shape &size, const Shape &stride,
                                       const Shape &padding, bool ceilMode,
                                       bool countsPadding) {
  return averagePool(1)(te, self, size, stride, padding, ceilMode,
                        countsPadding, std::nullopt);
}

namespace {

/// The windows that cover `input` positions with `count` of them.
struct AdaptiveAxis {
  AdaptiveAxis(Lowering &te, const Size &input, int64_t count)
      : input(input), count(count),
        isEven(count == 0 || input.divideExactly(count)),
        longest(te.floorDiv(input, std::max<int64_t>(count, 1)) +
                (isEven ? 0 : 2)) {}

  Index getStart(const Index &window) const {
    return isEven ? window * longest : window * input / count;
  }
  Index getLength(const Index &window) const {
    if (isEven)
      return longest;
    return ((window + 1) * input + (count - 1)) / count - getStart(window);
  }

  Size input;
  int64_t count;
  bool isEven;
  Size longest;
};

/// Such windows along each last axis of a tensor.
struct AdaptiveWindows {
  static FailureOr<AdaptiveWindows> get(Lowering &te, Tensor self, size_t rank,
                                        Shape sizes);

  /// The element `k` of the window of the result's element `i`, and whether the
  /// window is that long.
  std::pair<Indices, Scalar> locate(Lowering &te, const Indices &i,
                                    const Indices &k) const;
  Scalar read(Lowering &te, Tensor self, const Indices &i, const Indices &k,
              Number pad) const {
    auto [at, inside] = locate(te, i, k);
    return llvm::all_of(axes, std::mem_fn(&AdaptiveAxis::isEven))
               ? self[at]
               : select(inside, self.loadOr(at, pad), pad);
  }

  Sizes resultShape, range = {};
  SmallVector<AdaptiveAxis> axes = {};
};

} // namespace

FailureOr<AdaptiveWindows> AdaptiveWindows::get(Lowering &te, Tensor self,
                                                size_t rank, Shape sizes) {
  if (failed(requireImage(te, self, rank)) ||
      failed(resolveList(te, "the output size", sizes, rank, 0)))
    return failure();
  AdaptiveWindows windows{self.extents()};
  for (auto [extent, size] : llvm::zip_equal(
           llvm::MutableArrayRef(windows.resultShape).take_back(rank), sizes)) {
    if (countElements({extent.getBounds().min, size}) > kMaxElements)
      return te.refuse() << "the output size " << size << " is too large";
    windows.axes.emplace_back(te, std::exchange(extent, size), size);
    windows.range.push_back(windows.axes.back().longest);
  }
  return windows;
}

std::pair<Indices, Scalar> AdaptiveWindows::locate(Lowering &te,
                                                   const Indices &i,
                                                   const Indices &k) const {
  Indices at = i.first(i.size() - axes.size());
  Scalar inside = te.constant(true, DType::Bool);
  for (auto [axis, window, step] :
       llvm::zip_equal(axes, i.last(axes.size()), k)) {
    at.push_back(axis.getStart(window) + step);
    inside = inside & (te.position(axis.getLength(window) - step) > 0);
  }
  return {at, inside};
}

static auto adaptiveAveragePool(size_t rank) {
  return [=](Lowering &te, FloatTensor self,
             const Shape &sizes) -> FailureOr<Tensor> {
    auto windows = AdaptiveWindows::get(te, self, rank, sizes);
    if (failed(windows))
      return failure();
    Tensor sums = te.compute(windows->resultShape, [&](const Indices &i) {
      return te.accurateSum(windows->range, [&](const Indices &k) {
        return windows->read(te, self, i, k, 0);
      });
    });
    return te.compute(windows->resultShape, [&](const Indices &i) {
      Scalar count = te.constant(1, DType::Int64);
      for (auto [axis, window] : llvm::zip_equal(windows->axes, i.last(rank)))
        count = count * te.position(axis.getLength(window));
      return sums[i] / count.to(self.dtype);
    });
  };
}

static auto adaptiveMaxPool(size_t rank) {
  return [=](Lowering &te, FloatTensor self,
             const Shape &sizes) -> FailureOr<Tensors> {
    auto windows = AdaptiveWindows::get(te, self, rank, sizes);
    if (failed(windows))
      return failure();
    Tensor peaks = te.compute(windows->resultShape, [&](const Indices &i) {
      return te.reduce(ReduceKind::Max, windows->range, [&](const Indices &k) {
        return windows->read(te, self, i, k, Number::lowest(self.dtype));
      });
    });
    auto locate = [&](const Indices &i, const Indices &k) {
      return windows->locate(te, i, k);
    };
    return Tensors{peaks, locatePeaks(te, self, peaks, windows->range, locate)};
  };
}

void addWindows(Lowerings &table) {
  table.add("aten.conv1d", conv(1));
  table.add("aten.conv2d", conv(2));
  table.add("aten.conv3d", conv(3));
  table.add("aten.conv1d.padding", convWithNamedPadding(1));
  table.add("aten.conv2d.padding", convWithNamedPadding(2));
  table.add("aten.conv3d.padding", convWithNamedPadding(3));
  table.add("aten.conv_transpose1d", convTranspose(1));
  table.add("aten.conv_transpose2d.input", convTranspose(2));
  table.add("aten.conv_transpose3d.input", convTranspose(3));
  table.add("aten.convolution", convolution);
  // Traces have this form, whose last four flags are for GPUs.
  table.add("aten._convolution",
            [](Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
               const Shape &stride, const Shape &padding, const Shape &dilation,
               bool transposed, const Shape &outputPadding, int64_t groups,
               NoEffect, NoEffect, NoEffect, NoEffect) {
              return convolution(te, input, weight, bias, stride, padding,
                                 dilation, transposed, outputPadding, groups);
            });

  table.add("aten.max_pool1d", maxPool(1));
  table.add("aten.max_pool2d", maxPool(2));
  table.add("aten.max_pool2d_with_indices", maxPoolWithIndices(2));
  table.add("aten.max_pool3d_with_indices", maxPoolWithIndices(3));
  table.add("aten.max_pool3d", maxPool(3));
  table.add("aten.avg_pool1d", averagePool1d);
  table.add("aten.avg_pool2d", averagePool(2));
  table.add("aten.avg_pool3d", averagePool(3));
  table.add("aten.adaptive_avg_pool1d", adaptiveAveragePool(1));
  table.add("aten.adaptive_avg_pool2d", adaptiveAveragePool(2));
  table.add("aten.adaptive_avg_pool3d", adaptiveAveragePool(3));
  table.add("aten.adaptive_max_pool2d", adaptiveMaxPool(2));
  table.add("aten.adaptive_max_pool3d", adaptiveMaxPool(3));
}

} // namespace ingle::lowering
