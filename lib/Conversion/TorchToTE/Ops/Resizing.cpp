//===- Resizing.cpp - Nearest and linear interpolation --------------------===//

#include "Arguments.h"

namespace ingle::lowering {

namespace {

/// The change of one axis.
struct Resize {
  /// The distance between outputs, in inputs.
  double getStep() const { return factor ? 1 / *factor : double(from) / to; }

  int64_t axis, from, to;
  /// As the caller gave it, which need not be to / from.
  optional<double> factor;
};

using Factors = SmallVector<double>;

} // namespace

static FailureOr<SmallVector<Resize>>
getResizes(Lowering &te, Tensor x, size_t rank, const optional<Shape> &sizes,
           const optional<Factors> &factors) {
  if (x.shape().size() != rank + 2 ||
      sizes.has_value() == factors.has_value() ||
      (sizes ? sizes->size() : factors->size()) != rank)
    return te.refuse() << "it needs " << rank + 2 << " dimensions, and either "
                       << rank << " sizes or " << rank << " factors";
  SmallVector<Resize> resizes;
  for (size_t number = 0; number < rank; ++number) {
    int64_t axis = number + 2, from = x.size(axis);
    optional<double> factor;
    if (factors)
      factor = (*factors)[number];
    int64_t to = factor ? Number(from * *factor).toInt() : (*sizes)[number];
    if (from < 1 || to < 1)
      return te.refuse() << "size " << from << " cannot be resized to " << to;
    resizes.push_back({axis, from, to, factor});
  }
  return resizes;
}

/// Whether every input is repeated a number of times that floats hold exactly.
static bool isExactRepeat(const Resize &resize) {
  int64_t repeats = resize.to / resize.from;
  return resize.to % resize.from == 0 && llvm::isPowerOf2_64(repeats) &&
         resize.factor.value_or(repeats) == repeats;
}

static auto nearest(size_t rank) {
  return [=](Lowering &te, Tensor x, const optional<Shape> &sizes,
             const optional<Factors> &factors) -> FailureOr<Tensor> {
    FailureOr<SmallVector<Resize>> resizes =
        getResizes(te, x, rank, sizes, factors);
    if (failed(resizes))
      return failure();
    Shape shape = x.shape();
    for (const Resize &resize : *resizes) {
      shape[resize.axis] = resize.to;
      // PyTorch has two kernels, chosen by size and memory format. They pick
      // different pixels in these cases.
      if (!isExactRepeat(resize) &&
          (resize.to == resize.from || resize.to - resize.from == resize.from ||
           x.dtype == DType::Float64))
        return te.refuse(
                   "give size= in place of scale_factor=, and use float32")
               << "PyTorch's kernels disagree on resizing " << resize.from
               << " to " << resize.to << " in this way";
    }
    return te.compute(shape, [&](const Indices &i) {
      Indices from = i;
      for (const Resize &resize : *resizes) {
        Index &index = from[resize.axis];
        if (isExactRepeat(resize)) {
          index = index / (resize.to / resize.from);
          continue;
        }
        Scalar place = te.position(index).to(DType::Float32) * resize.getStep();
        index = te.subscript(
            minimum(maximum(place.to(DType::Int64), 0), resize.from - 1));
      }
      return x[from];
    });
  };
}

/// Where an output lies among the inputs.
static Scalar locate(const Resize &resize, Scalar output, bool alignsCorners) {
  if (resize.to == resize.from)
    return output;
  if (alignsCorners)
    return output * (double(resize.from - 1) / std::max(resize.to - 1.0, 1.0));
  return maximum((output + 0.5) * resize.getStep() - 0.5, 0);
}

static Tensor interpolate(Lowering &te, Tensor x, const Resize &resize,
                          bool alignsCorners) {
  int64_t axis = resize.axis, last = resize.from - 1;
  Shape shape = x.shape();
  shape[axis] = resize.to;
  return te.compute(shape, [&](const Indices &i) {
    Scalar place =
        locate(resize, te.position(i[axis]).to(x.dtype), alignsCorners);
    Scalar before = minimum(maximum(place.to(DType::Int64), 0), last);
    Scalar after =
        resize.to == resize.from ? before : minimum(before + 1, last);
    Scalar weight = minimum(place - before.to(x.dtype), 1);
    return x[i.with(axis, te.subscript(before))] * (1 - weight) +
           x[i.with(axis, te.subscript(after))] * weight;
  });
}

static auto linearly(size_t rank) {
  return [=](Lowering &te, FloatTensor input, const optional<Shape> &sizes,
             bool alignsCorners,
             const optional<Factors> &factors) -> FailureOr<Tensor> {
    FailureOr<SmallVector<Resize>> resizes =
        getResizes(te, input, rank, sizes, factors);
    if (failed(resizes))
      return failure();
    Tensor x = input;
    for (const Resize &resize : llvm::reverse(*resizes))
      x = interpolate(te, x, resize, alignsCorners);
    return x;
  };
}

void addResizing(Lowerings &table) {
  table.add("aten.upsample_nearest1d.vec", nearest(1));
  table.add("aten.upsample_nearest2d.vec", nearest(2));
  table.add("aten.upsample_nearest3d.vec", nearest(3));
  table.add("aten.upsample_linear1d.vec", linearly(1));
  table.add("aten.upsample_bilinear2d.vec", linearly(2));
  table.add("aten.upsample_trilinear3d.vec", linearly(3));
}

} // namespace ingle::lowering
