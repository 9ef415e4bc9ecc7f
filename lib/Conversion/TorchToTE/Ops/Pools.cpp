//===- Pools.cpp - Maxima and averages over windows -----------------------===//

#include "Families.h"
#include "Resizing.h"
#include "Windows.h"

#include <numeric>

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

/// The maximum or the sum of some terms.
static Scalar combineTerms(Lowering &te, ReduceKind kind, const Extents &range,
                           Body term) {
  return kind == ReduceKind::Add ? te.accurateSum(range, term)
                                 : te.reduce(kind, range, term);
}

static Number getMissingTerm(ReduceKind kind, DType dtype) {
  return kind == ReduceKind::Add ? 0 : Number::lowest(dtype);
}

/// Large windows that overlap take less work one axis at a time.
static bool goesByAxes(const Window &window) {
  constexpr double kTermsPerPass = 2;
  double together = 1, apart = 0;
  for (auto [size, stride] : llvm::zip_equal(window.size, window.stride)) {
    together *= size;
    apart = apart * stride + size + kTermsPerPass;
  }
  return apart < together;
}

/// The maximum or the sum of each window.
static Tensor combineWindows(Lowering &te, ReduceKind kind, Tensor x,
                             const Window &window, const Sizes &shape) {
  Number missing = getMissingTerm(kind, x.dtype);
  if (!goesByAxes(window))
    return te.compute(shape, [&](const Indices &i) {
      return combineTerms(te, kind, window.size, [&](const Indices &k) {
        return x.loadOr(window.locate(i, k), missing);
      });
    });
  size_t rank = window.size.size();
  for (size_t number = 0, axis = x.rank() - rank; number < rank;
       ++number, ++axis) {
    Sizes sizes = x.extents();
    sizes[axis] = shape[axis];
    x = te.compute(sizes, [&](const Indices &i) {
      return combineTerms(
          te, kind, {window.size[number]}, [&](const Indices &k) {
            Index at = window.locate(i, Indices(rank, k[0]))[axis];
            return x.loadOr(i.with(axis, at), missing);
          });
    });
  }
  return x;
}

static FailureOr<Tensor> findPeaks(Lowering &te, Window &window, size_t rank,
                                   Tensor self, bool ceilMode) {
  FailureOr<Sizes> shape = resolvePool(te, window, rank, self, ceilMode);
  if (failed(shape))
    return failure();
  return combineWindows(te, ReduceKind::Max, self, window, *shape);
}

static auto maxPool(size_t rank) {
  return [=](Lowering &te, Tensor self, const Shape &size, const Shape &stride,
             const Shape &padding, const Shape &dilation, bool ceilMode) {
    Window window{size, stride, padding, dilation};
    return findPeaks(te, window, rank, self, ceilMode);
  };
}

/// Where in its image each of `peaks` lies. `locate` gives the element `k` of a
/// result's window, and whether the window has it. That element is at most
/// `overhang` beyond the end of each axis.
static Tensor locatePeaks(
    Lowering &te, Tensor self, Tensor peaks, const Extents &range,
    int64_t overhang,
    function_ref<std::pair<Indices, Scalar>(const Indices &, const Indices &)>
        locate) {
  size_t firstAxis = self.rank() - range.size();
  Shape reach = {4};
  for (const Size &extent : Axes::from(firstAxis).take(self.extents()))
    reach.push_back(std::min(extent.getBounds().max, kMaxElements) + overhang);
  DType dtype = getPositionDType(countElements(reach));
  int64_t missed = int64_t(1) << (getBitWidth(dtype) - 3);
  return te.compute(peaks.extents(), [&](const Indices &i) {
    // PyTorch takes the last NaN, or else the first of the greatest, or else
    // where a window that misses the image starts. These rank in that order.
    Scalar best = te.reduce(ReduceKind::Max, range, [&](const Indices &k) {
      auto [at, isInside] = locate(i, k);
      Scalar place = te.constant(0, dtype), isCandidate = isInside;
      for (size_t axis = firstAxis; axis < i.size(); ++axis) {
        Scalar position = te.position(at[axis]),
               size = te.size(self.extent(axis));
        place = place * size.to(dtype) + position.to(dtype);
        if (overhang == 0)
          continue;
        isCandidate = isCandidate & (position >= 0);
        isInside = isInside & (position >= 0) & (position < size);
      }
      Scalar x = overhang == 0 ? self.loadInBounds(at) : self.loadOr(at, 0);
      Scalar rank =
          select(isInside & (x == peaks[i]), ~place, ~(place + missed));
      return select(isInside & isNaN(x), place,
                    select(isCandidate, rank, Number::lowest(dtype)));
    });
    return select(best < 0, ~best & (missed - 1), best).to(DType::Int64);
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
    int64_t overhang = 1;
    for (size_t axis = 0; axis < rank; ++axis)
      overhang =
          std::max(overhang, std::min(window.getSpan(axis), kMaxElements));
    return Tensors{
        *peaks, locatePeaks(te, self, *peaks, window.size, overhang, locate)};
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
    Tensor sums = combineWindows(te, ReduceKind::Add, self, window, *shape);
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

/// The windows that cover `input` positions with `count` of them. Each reads
/// `longest` positions, all in bounds, and uses those that are its own.
struct AdaptiveAxis {
  AdaptiveAxis(Lowering &te, const Size &input, int64_t count);

  bool isEven() const { return table.empty(); }
  /// The position that a window reads at `step`, and whether it uses it.
  std::pair<Index, Scalar> locate(Lowering &te, const Index &window,
                                  const Index &step) const;
  Scalar getLength(Lowering &te, const Index &window, DType dtype) const {
    return (isEven() ? te.size(longest)
                     : table[2][{window}] - table[1][{window}])
        .to(dtype);
  }

  Size longest;
  /// For each window: its first position, and the steps that its own start and
  /// end at.
  Tensors table;
};

/// Such windows along each last axis of a tensor.
struct AdaptiveWindows {
  static FailureOr<AdaptiveWindows> get(Lowering &te, Tensor self, size_t rank,
                                        Shape sizes);

  /// The element `k` of the window of the result's element `i`, and whether the
  /// window uses it.
  std::pair<Indices, Scalar> locate(Lowering &te, const Indices &i,
                                    const Indices &k) const;
  /// The maximum or the sum of each window.
  Tensor combine(Lowering &te, ReduceKind kind, Tensor x) const;

  Sizes resultShape, range = {};
  SmallVector<AdaptiveAxis> axes = {};
};

} // namespace

AdaptiveAxis::AdaptiveAxis(Lowering &te, const Size &input, int64_t count)
    : longest(te.floorDiv(input, std::max<int64_t>(count, 1))) {
  if (count == 0 || input.divideExactly(count))
    return;
  // A window starts at most `late / count` into its first position.
  int64_t late = count - std::gcd(input.getConstant().value_or(1), count);
  Size most = te.floorDiv(input + (late + count - 1), count);
  longest = te.extent(minimum(te.size(most), te.size(input)), input);
  DType narrow = getPositionDType(input);
  table = te.compute({count}, 3, [&](const Indices &i) -> Scalars {
    Scalar start = te.position(i[0] * input / count);
    Scalar end = te.position(((i[0] + 1) * input + (count - 1)) / count);
    Scalar first = minimum(start, te.size(input - longest));
    return {first.to(narrow), (start - first).to(narrow),
            (end - first).to(narrow)};
  });
}

std::pair<Index, Scalar> AdaptiveAxis::locate(Lowering &te, const Index &window,
                                              const Index &step) const {
  if (isEven())
    return {window * longest + step, te.constant(true, DType::Bool)};
  Scalar own = te.position(step).to(table[0].dtype);
  return {te.subscript(table[0][{window}]) + step,
          (own >= table[1][{window}]) & (own < table[2][{window}])};
}

Tensor AdaptiveWindows::combine(Lowering &te, ReduceKind kind, Tensor x) const {
  if (Extents(resultShape).isEmpty() ||
      llvm::all_of(axes, std::mem_fn(&AdaptiveAxis::isEven)))
    return te.compute(resultShape, [&](const Indices &i) {
      return combineTerms(te, kind, range, [&](const Indices &k) {
        return x[locate(te, i, k).first];
      });
    });
  // The last axis needs gathers, and so comes once the others have shrunk.
  int64_t axis = x.rank() - std::ssize(axes);
  for (const AdaptiveAxis &own : axes) {
    Sizes shape = x.extents();
    shape[axis] = resultShape[axis];
    x = te.compute(shape, [&](const Indices &i) {
      return combineTerms(te, kind, {own.longest}, [&](const Indices &k) {
        auto [at, isUsed] = own.locate(te, i[axis], k[0]);
        return select(isUsed, x.loadInBounds(i.with(axis, at)),
                      getMissingTerm(kind, x.dtype));
      });
    });
    ++axis;
  }
  return x;
}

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
    auto [position, isUsed] = axis.locate(te, window, step);
    at.push_back(position);
    inside = inside & isUsed;
  }
  return {at, inside};
}

static auto adaptiveAveragePool(size_t rank) {
  return [=](Lowering &te, FloatTensor self,
             const Shape &sizes) -> FailureOr<Tensor> {
    auto windows = AdaptiveWindows::get(te, self, rank, sizes);
    if (failed(windows))
      return failure();
    Tensor sums = windows->combine(te, ReduceKind::Add, self);
    return te.compute(windows->resultShape, [&](const Indices &i) {
      DType dtype = getPositionDType(getProduct(windows->range));
      Scalar count = te.constant(1, dtype);
      for (auto [axis, window] : llvm::zip_equal(windows->axes, i.last(rank)))
        count = count * axis.getLength(te, window, dtype);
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
    Tensor peaks = windows->combine(te, ReduceKind::Max, self);
    auto locate = [&](const Indices &i, const Indices &k) {
      return windows->locate(te, i, k);
    };
    return Tensors{peaks, locatePeaks(te, self, peaks, windows->range,
                                      /*overhang=*/0, locate)};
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
