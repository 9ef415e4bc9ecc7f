//===- Rearranging.cpp - NumPy's ways to stack, split and turn ------------===//

#include "Call.h"
#include "Families.h"
#include "Windows.h"

#include <numeric>

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Stacking and splitting
//===----------------------------------------------------------------------===//

static Tensor raiseRank(Lowering &te, Tensor x, int64_t rank) {
  while (x.rank() < rank)
    x = te.unsqueeze(x, x.rank() < 2 ? 0 : 2);
  return x;
}

static auto atLeast(int64_t rank) {
  return [=](Lowering &te, Tensor self) { return raiseRank(te, self, rank); };
}

static auto eachAtLeast(int64_t rank) {
  return [=](Lowering &te, Tensors tensors) {
    for (Tensor &x : tensors)
      x = raiseRank(te, x, rank);
    return tensors;
  };
}

/// Joins along an axis, but vectors along their only one.
static auto stackAlong(int64_t axis, int64_t rank) {
  return [=](Lowering &te, const Tensors &given) {
    Tensors parts = eachAtLeast(rank)(te, given);
    return call(te, "aten.cat",
                {parts, !parts.empty() && parts[0].rank() == 1 ? 0 : axis});
  };
}

static FailureOr<Tensor> stackColumns(Lowering &te, Tensors parts) {
  for (Tensor &part : parts)
    if (part.rank() < 2)
      part = te.unsqueeze(raiseRank(te, part, 1), 1);
  return call(te, "aten.cat", {parts, 1});
}

static FailureOr<Tensors> splitAtIndices(Lowering &te, Tensor self,
                                         const SmallVector<Integer> &indices,
                                         int64_t dim) {
  Tensors parts;
  for (size_t k = 0; k <= indices.size(); ++k) {
    FailureOr<Tensor> part =
        call(te, "aten.slice.Tensor",
             {self, dim, k == 0 ? Given(0) : indices[k - 1],
              k == indices.size() ? Given(kNone) : indices[k], 1});
    if (failed(part))
      return failure();
    parts.push_back(*part);
  }
  return parts;
}

static FailureOr<Tensors> splitIntoSections(Lowering &te, Tensor self,
                                            int64_t count, Axis dim) {
  constexpr int64_t kMaxSections = 1 << 16;
  if (count < 1 || count > kMaxSections)
    return te.refuse() << "the number of sections must be from 1 to "
                       << kMaxSections << ", not " << count;
  // The first sections take what is left over.
  Sizes sizes;
  for (int64_t k = 0; k < count; ++k)
    sizes.push_back(te.floorDiv(self.extent(dim) + (count - 1 - k), count));
  return callForAll(te, "aten.split_with_sizes", {self, sizes, dim});
}

/// hsplit, vsplit or dsplit, by a number of equal sections or at indices.
static auto splitAlong(int64_t axis, int64_t rank) {
  return [=](Lowering &te, Tensor self,
             const TorchValue &how) -> FailureOr<Tensors> {
    if (failed(requireRank(te, self, rank)))
      return failure();
    int64_t dim = self.rank() == 1 ? 0 : axis;
    if (how.getList())
      return callForAll(te, "aten.tensor_split.indices", {self, how, dim});
    FailureOr<Tensors> parts =
        callForAll(te, "aten.tensor_split.sections", {self, how, dim});
    if (succeeded(parts) &&
        !te.unify(parts->front().extent(dim), parts->back().extent(dim)))
      return te.refuse() << "size " << show(self.extent(dim)) << " has no "
                         << parts->size() << " equal sections";
    return parts;
  };
}

//===----------------------------------------------------------------------===//
// Broadcasting
//===----------------------------------------------------------------------===//

static FailureOr<Tensors> broadcastAll(Lowering &te, Tensors tensors) {
  te.stretch(llvm::to_vector(llvm::make_pointer_range(tensors)));
  FailureOr<Sizes> shape =
      te.broadcast(llvm::map_to_vector(tensors, std::mem_fn(&Tensor::extents)));
  if (failed(shape))
    return failure();
  for (Tensor &x : tensors)
    x = te.compute(*shape, [&](const Indices &i) { return x.broadcast(i); });
  return tensors;
}

static FailureOr<Tensors> meshgrid(Lowering &te, Tensors vectors,
                                   StringRef indexing) {
  if (indexing != "ij" && indexing != "xy")
    return te.refuse() << "unknown indexing '" << indexing << "'";
  for (auto [axis, vector] : llvm::enumerate(vectors)) {
    if (failed(requireRank(te, vector, 0, 1)))
      return failure();
    Sizes shape(vectors.size(), 1);
    bool isSwapped = indexing == "xy" && axis < 2 && vectors.size() > 1;
    shape[isSwapped ? 1 - axis : axis] = getProduct(vector.extents());
    vector = te.reshape(vector, shape);
  }
  return broadcastAll(te, vectors);
}

static FailureOr<Tensor> cartesianProduct(Lowering &te,
                                          const Tensors &vectors) {
  FailureOr<Tensors> grids = meshgrid(te, vectors, "ij");
  if (failed(grids))
    return failure();
  for (Tensor &grid : *grids)
    grid = flattenAll(te, grid);
  return grids->size() == 1 ? grids->front()
                            : call(te, "aten.stack", {grids, 1});
}

static FailureOr<Tensor> sumToSize(Lowering &te, Tensor self,
                                   const Sizes &shape) {
  if (failed(te.requireBroadcast(shape, self.extents())))
    return failure();
  int64_t extra = self.rank() - std::ssize(shape);
  Shape axes;
  for (int64_t axis = 0; axis < self.rank(); ++axis)
    if (axis < extra || (shape[axis - extra] == 1 && self.extent(axis) != 1))
      axes.push_back(axis);
  if (axes.empty())
    return self;
  return call(
      te, "aten.view",
      {call(te, "aten.sum.dim_IntList", {self, axes, true, kNone}), shape});
}

//===----------------------------------------------------------------------===//
// Other orders
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> moveAxes(Lowering &te, Tensor self,
                                  const SmallVector<Axis> &from,
                                  const SmallVector<Axis> &to) {
  if (from.size() != to.size())
    return te.refuse() << "it has " << from.size() << " sources and "
                       << to.size() << " destinations";
  constexpr int64_t kOpen = -1;
  Shape order(self.rank(), kOpen);
  for (auto [source, place] : llvm::zip_equal(from, to))
    if (std::exchange(order[place], source) != kOpen)
      return te.refuse() << "dimension " << place.value << " is listed twice";
  for (int64_t axis = 0; axis < self.rank(); ++axis)
    if (auto *place = llvm::find(order, kOpen);
        place != order.end() && !llvm::is_contained(order, axis))
      *place = axis;
  return call(te, "aten.permute", {self, order});
}

static FailureOr<Tensor> reverseAxes(Lowering &te, Tensor self) {
  Shape order(self.rank());
  std::iota(order.rbegin(), order.rend(), 0);
  return call(te, "aten.permute", {self, order});
}

static FailureOr<Tensor> rotate(Lowering &te, Tensor self, int64_t turns,
                                const SmallVector<Axis> &dims) {
  if (dims.size() != 2 || dims[0].value == dims[1].value)
    return te.refuse() << "it needs two different dimensions";
  turns = llvm::mod(turns, 4);
  Shape flipped;
  if (turns >= 2)
    flipped.push_back(dims[0]);
  if (turns == 1 || turns == 2)
    flipped.push_back(dims[1]);
  FailureOr<Tensor> result = call(te, "aten.flip", {self, flipped});
  return turns % 2 == 0
             ? result
             : call(te, "aten.transpose.int", {result, dims[0], dims[1]});
}

static auto shiftSpectrum(bool isInverse) {
  return [=](Lowering &te, Tensor self, Axes dims) {
    Sizes shifts;
    for (const Size &size : self.extents())
      shifts.push_back(te.floorDiv(isInverse ? size : size + 1, 2));
    return te.compute(self.extents(), [&](const Indices &i) {
      Indices from = i;
      for (int64_t axis = 0; axis < self.rank(); ++axis)
        if (dims.contains(axis))
          from[axis] = (i[axis] + shifts[axis]) % self.extent(axis);
      return self[from];
    });
  };
}

static FailureOr<Tensor> shuffleChannels(Lowering &te, Tensor self,
                                         const Size &groups) {
  FailureOr<Tensor> split = call(te, "prims.split_dim", {self, 1, groups});
  return call(te, "aten.view",
              {call(te, "aten.transpose.int", {split, 1, 2}), self.extents()});
}

static FailureOr<Tensor> unshufflePixels(Lowering &te, Tensor self,
                                         int64_t factor) {
  if (failed(requireRank(te, self, 3)))
    return failure();
  int64_t channel = self.rank() - 3;
  Sizes shape = self.extents();
  for (Size &size : llvm::drop_begin(shape, channel + 1)) {
    if (factor < 1 || factor > INT16_MAX ||
        !te.unify(te.floorDiv(size, factor) * factor, size))
      return te.refuse() << "shape " << show(self.shape())
                         << " cannot be downscaled by " << factor;
    size = te.floorDiv(size, factor);
  }
  shape[channel] = shape[channel] * (factor * factor);
  return te.compute(shape, [&](const Indices &i) {
    const Index &c = i[channel], &y = i[channel + 1], &x = i[channel + 2];
    return self[i.first(channel).then({c / (factor * factor),
                                       y * factor + c / factor % factor,
                                       x * factor + c % factor})];
  });
}

/// Each window of an image becomes a column.
static FailureOr<Tensor> windowsToColumns(Lowering &te, Tensor self,
                                          const Shape &size,
                                          const Shape &dilation,
                                          const Shape &padding,
                                          const Shape &stride) {
  Window window{size, stride, padding, dilation};
  if (failed(window.resolve(te, self, 2)))
    return failure();
  FailureOr<Sizes> shape = window.getResultShape(te, self);
  if (failed(shape))
    return failure();
  size_t first = self.rank() - 2;
  shape->insert(shape->begin() + first, window.size.begin(), window.size.end());
  Tensor windows = te.compute(*shape, [&](const Indices &i) {
    return self.loadOr(
        window.locate(i.first(first).then(i.last(2)), i.slice(first, 2)), 0);
  });
  FailureOr<Tensor> columns =
      call(te, "aten.flatten.using_ints", {te.round(windows), -2, -1});
  return call(te, "aten.flatten.using_ints", {columns, -4, -2});
}

static FailureOr<Tensor> diag(Lowering &te, Tensor self, int64_t offset) {
  if (failed(requireRank(te, self, 1, 2)))
    return failure();
  return call(te, self.rank() == 1 ? "aten.diag_embed" : "aten.diagonal",
              {self, offset, 0, 1});
}

void addRearranging(Lowerings &table) {
  table.add("aten.atleast_1d", atLeast(1));
  table.add("aten.atleast_2d", atLeast(2));
  table.add("aten.atleast_3d", atLeast(3));
  table.add("aten.atleast_1d.Sequence", eachAtLeast(1));
  table.add("aten.atleast_2d.Sequence", eachAtLeast(2));
  table.add("aten.atleast_3d.Sequence", eachAtLeast(3));
  table.add("aten.vstack", stackAlong(0, 2));
  table.add("aten.hstack", stackAlong(1, 1));
  table.add("aten.dstack", stackAlong(2, 3));
  table.add("aten.column_stack", stackColumns);
  table.add("aten.tensor_split.sections", splitIntoSections);
  table.add("aten.tensor_split.indices", splitAtIndices);
  table.add({"aten.vsplit.int", "aten.vsplit.array"}, splitAlong(0, 2));
  table.add({"aten.hsplit.int", "aten.hsplit.array"}, splitAlong(1, 1));
  table.add({"aten.dsplit.int", "aten.dsplit.array"}, splitAlong(2, 3));

  table.add("aten.broadcast_tensors", broadcastAll);
  table.add("aten.meshgrid.indexing", meshgrid);
  addVariant(table, "aten.meshgrid", "aten.meshgrid.indexing", 0,
             {StringRef("ij")});
  table.add("aten.cartesian_prod", cartesianProduct);
  table.add("aten.sum_to_size", sumToSize);
  table.add("aten.ravel", flattenAll);

  table.add("aten.movedim.intlist", moveAxes);
  table.add("aten.movedim.int",
            [](Lowering &te, Tensor self, Axis from, Axis to) {
              return moveAxes(te, self, {from}, {to});
            });
  table.add({"aten.numpy_T", "aten.numpy_T.a"}, reverseAxes);
  addVariant(table, "aten.matrix_H", "aten.t");
  for (StringRef name : {"aten.mT", "aten.mT.a", "aten.mH"})
    table.add(name, [](Lowering &te, Tensor self) {
      return self.rank() == 0 ? self
                              : call(te, "aten.transpose.int", {self, -2, -1});
    });
  addVariant(table, "aten.flipud", "aten.flip", 0, {Number(0)});
  addVariant(table, "aten.fliplr", "aten.flip", 0, {Number(1)});
  table.add("aten.rot90", rotate);
  table.add("aten.fft_fftshift", shiftSpectrum(/*isInverse=*/false));
  table.add("aten.fft_ifftshift", shiftSpectrum(/*isInverse=*/true));
  table.add("aten.channel_shuffle", shuffleChannels);
  table.add("aten.pixel_unshuffle", unshufflePixels);
  table.add("aten.im2col", windowsToColumns);
  table.add("aten.diag", diag);
  table.add("aten.diagflat", [](Lowering &te, Tensor self, int64_t offset) {
    return diag(te, flattenAll(te, self), offset);
  });
}

} // namespace ingle::lowering
