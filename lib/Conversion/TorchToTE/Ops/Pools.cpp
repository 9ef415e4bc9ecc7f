//===- Pools.cpp - Maxima and averages over windows -----------------------===//

#include "Families.h"
#include "Windows.h"

namespace ingle::lowering {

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

void addPools(Lowerings &table) {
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
