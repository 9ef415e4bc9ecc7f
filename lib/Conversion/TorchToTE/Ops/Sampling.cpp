//===- Sampling.cpp - Interpolation at places that a tensor gives ---------===//
//
// All channels read the same pixels with the same weights. So one compute finds
// those for each point of the grid, and another blends each channel.
//
//===----------------------------------------------------------------------===//

#include "Sampling.h"

#include "Families.h"
#include "Resizing.h"

namespace ingle::lowering {

namespace {

/// In the order of PyTorch's codes.
enum class Interpolation { Linear, Nearest, Cubic };
enum class Border { Zeros, Nearest, Reflected };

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

Taps getLinearTaps(Scalar place) {
  Scalar before = floor(place), fraction = place - before;
  return {{before, 1 - fraction}, {before + 1, fraction}};
}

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
  return getLinearTaps(place);
}

/// The offsets in an image of these sizes of each combination of the axes'
/// taps, in row-major order. It is -1 for a pixel that lies outside.
static Scalars locatePixels(Lowering &te, ArrayRef<Taps> axes,
                            const Sizes &sizes) {
  DType dtype = getPositionDType(getProduct(sizes));
  Scalars offsets = {te.constant(0, dtype)};
  for (auto [taps, extent] : llvm::zip_equal(axes, sizes)) {
    Scalar size = te.size(extent).to(dtype);
    Scalars outer = std::exchange(offsets, {});
    for (Scalar offset : outer)
      for (const Tap &tap : taps) {
        Scalar fits = (tap.pixel > -1) & (tap.pixel < 0x1p31);
        Scalar place = select(fits, tap.pixel, -1).to(dtype);
        offsets.push_back(select((offset >= 0) & (place >= 0) & (place < size),
                                 offset * size + place, -1));
      }
  }
  return offsets;
}

/// Sums each run of values with these weights.
static Scalars blendRuns(ArrayRef<Scalar> values, ArrayRef<Scalar> weights) {
  Scalars totals;
  for (auto [number, value] : llvm::enumerate(values)) {
    Scalar term = value * weights[number % weights.size()];
    if (number % weights.size() == 0)
      totals.push_back(term);
    else
      totals.back() = totals.back() + term;
  }
  return totals;
}

PixelTable::PixelTable(Lowering &te, const Sizes &points, const Sizes &plane,
                       size_t perAxis,
                       function_ref<SmallVector<Taps>(const Indices &)> getTaps)
    : te(te), plane(plane), perAxis(perAxis),
      pixels(countElements(Shape(plane.size(), perAxis))) {
  columns = te.compute(points, pixels + plane.size() * perAxis,
                       [&](const Indices &i) {
                         SmallVector<Taps> taps = getTaps(i);
                         Scalars entries = locatePixels(te, taps, plane);
                         for (const Taps &own : taps)
                           for (const Tap &tap : own)
                             entries.push_back(tap.weight);
                         return entries;
                       });
}

Scalar PixelTable::blend(const Indices &point, Body read) const {
  Scalars entries = llvm::map_to_vector<2>(
      columns, [&](Tensor column) { return column[point]; });
  Scalars values;
  for (Scalar offset : ArrayRef(entries).take_front(pixels)) {
    Indices at;
    at.append(delinearize(te.subscript(maximum(offset, 0)), plane));
    values.push_back(select(offset >= 0, read(at), 0));
  }
  for (size_t axis : llvm::reverse(llvm::seq(plane.size())))
    values = blendRuns(
        values, ArrayRef(entries).slice(pixels + axis * perAxis, perAxis));
  return values.front();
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
  PixelTable table(
      te, Axes::only(1).drop(sizes), Axes::from(2).take(image.extents()),
      std::array{2, 1, 4}[interpolation], [&](const Indices &i) {
        SmallVector<Taps> taps;
        // A grid's coordinates start with that of the last axis.
        for (int64_t axis = 0; axis < rank; ++axis)
          taps.push_back(axes[axis].getTaps(grid[i.then({rank - 1 - axis})],
                                            Interpolation(interpolation)));
        return taps;
      });
  return te.compute(sizes, [&](const Indices &i) {
    return table.blend(i.drop(1), [&](const Indices &at) {
      return image.loadInBounds(i.first(2).then(at));
    });
  });
}

void addSampling(Lowerings &table) {
  table.add(
      {"aten.grid_sampler", "aten.grid_sampler_2d", "aten.grid_sampler_3d"},
      sampleGrid);
}

} // namespace ingle::lowering
