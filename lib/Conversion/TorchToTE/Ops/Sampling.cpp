//===- Sampling.cpp - Interpolation at places that a tensor gives ---------===//

#include "Families.h"
#include "Resizing.h"

namespace ingle::lowering {

namespace {

/// In the order of PyTorch's codes.
enum class Interpolation { Linear, Nearest, Cubic };
enum class Border { Zeros, Nearest, Reflected };

/// A pixel along one axis, and its share of a result.
struct Tap {
  Scalar pixel, weight;
};
using Taps = SmallVector<Tap, 4>;

/// One axis of the image. Places are in pixels. As in PyTorch, each step toward
/// one is rounded, which in 16 bits can decide the nearest pixel.
struct SampledAxis {
  /// The place of a grid's coordinate, which runs from -1 to 1.
  Scalar locate(Scalar coordinate) const {
    Scalar scale = ((alignsCorners ? size - 1 : size) / 2).rounded();
    Scalar place = ((coordinate + 1).rounded() * scale).rounded();
    return alignsCorners ? place : (place - 0.5).rounded();
  }
  /// Moves a place into the image, unless zeros surround that.
  Scalar confine(Scalar place) const;
  Taps getTaps(Scalar coordinate, Interpolation interpolation) const;

  Scalar size;
  Border border;
  bool alignsCorners;
  /// PyTorch's kernels for images and for volumes differ on NaN.
  bool isOfVolume;
};

} // namespace

Scalar SampledAxis::confine(Scalar place) const {
  if (border == Border::Zeros)
    return place;
  if (border == Border::Reflected) {
    double edge = alignsCorners ? 0 : -0.5;
    Scalar period = 2 * (alignsCorners ? size - 1 : size);
    Scalar distance = abs(place - edge).rounded();
    Scalar rest = distance - trunc((distance / period).rounded()) * period;
    place = (minimum(rest, period - rest).rounded() + edge).rounded();
  }
  Scalar inside = select(place > 0, minimum(place, size - 1), 0);
  return isOfVolume ? select(isNaN(place), size - 1, inside) : inside;
}

Taps SampledAxis::getTaps(Scalar coordinate,
                          Interpolation interpolation) const {
  Scalar place = locate(coordinate);
  if (interpolation == Interpolation::Cubic) {
    Scalar before = floor(place);
    Taps taps;
    for (int step : {-1, 0, 1, 2})
      taps.push_back(
          {confine(before + step), weighCubicNeighbour(place - before, step)});
    return taps;
  }
  place = confine(place);
  if (interpolation == Interpolation::Nearest)
    return {{roundEven(place), place.builder->constant(1, place.dtype)}};
  if (isOfVolume)
    place = select(abs(place) < size + 1, place, -2);
  Scalar before = floor(place), fraction = place - before;
  return {{before, 1 - fraction}, {before + 1, fraction}};
}

/// The weighted sum of the pixels whose first subscripts are `at`.
static Scalar blend(Lowering &te, Tensor image, const Indices &at,
                    ArrayRef<Taps> axes) {
  if (axes.empty())
    return image.loadOr(at, 0);
  optional<Scalar> total;
  for (auto [pixel, weight] : axes.front()) {
    // Far enough to be outside, and near enough for offsets not to overflow.
    Scalar place = minimum(maximum(pixel.to(DType::Int64), -1), INT32_MAX);
    Scalar term =
        blend(te, image, at.then({te.subscript(place)}), axes.drop_front()) *
        weight;
    total = total ? *total + term : term;
  }
  return *total;
}

static FailureOr<Tensor> sampleGrid(Lowering &te, FloatTensor image,
                                    FloatTensor grid, int64_t interpolation,
                                    int64_t border, bool alignsCorners) {
  int64_t rank = image.rank() - 2;
  optional<Size> batch;
  if ((rank == 2 || rank == 3) && grid.rank() == image.rank() &&
      grid.size(-1) == rank &&
      !llvm::is_contained(Axes::from(2).take(image.shape()), 0))
    batch = te.unify(image.extent(0), grid.extent(0));
  if (!batch)
    return te.refuse() << "a grid of shape " << show(grid.shape())
                       << " cannot sample shape " << show(image.shape());
  if (interpolation < 0 || interpolation > 2 || border < 0 || border > 2)
    return te.refuse() << "it has no mode " << interpolation
                       << " with padding mode " << border;
  if (failed(te.requireDType(grid, image.dtype)))
    return failure();

  Sizes sizes = {*batch, image.extent(1)};
  SmallVector<SampledAxis> axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    sizes.push_back(grid.extent(axis + 1));
    axes.push_back({te.size(image.extent(axis + 2)).to(image.dtype),
                    Border(border), alignsCorners, rank == 3});
  }
  return te.compute(sizes, [&](const Indices &i) {
    SmallVector<Taps> taps;
    // A grid's coordinates start with that of the last axis.
    for (int64_t axis = 0; axis < rank; ++axis)
      taps.push_back(axes[axis].getTaps(grid[i.drop(1).then({rank - 1 - axis})],
                                        Interpolation(interpolation)));
    return blend(te, image, i.first(2), taps);
  });
}

void addSampling(Lowerings &table) {
  table.add(
      {"aten.grid_sampler", "aten.grid_sampler_2d", "aten.grid_sampler_3d"},
      sampleGrid);
}

} // namespace ingle::lowering
