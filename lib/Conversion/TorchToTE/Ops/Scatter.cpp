//===- Scatter.cpp - Ops that replace a part of a tensor ------------------===//
//
// Like a read, a write clamps its index, and a separate check turns a bad index
// into an error.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Indexing.h"
#include "Views.h"

#include "llvm/ADT/StringSwitch.h"

namespace ingle::lowering {

/// What becomes of the value that an element has already.
enum class Mode { Replace, Add, Multiply, Max, Min };

using Combine = Scalar (*)(Term, Term);
using PutBody = function_ref<Put(const Indices &)>;

static Combine getCombiner(Mode mode) {
  constexpr Combine kCombiners[] = {nullptr, operator+, operator*, maximum,
                                    minimum};
  return kCombiners[llvm::to_underlying(mode)];
}

/// What leaves any element as it is, a negative zero too.
static Number getIdentity(Mode mode, DType dtype) {
  if (mode == Mode::Max || mode == Mode::Min)
    return mode == Mode::Max ? Number::lowest(dtype) : Number::highest(dtype);
  return mode == Mode::Multiply ? 1 : isFloat(dtype) ? Number(-0.0) : 0;
}

/// Points along `axis` may hit the same element, so one thread must do them
/// all. But if they far outnumber the elements, as in a histogram, parts of the
/// axis can each go into a copy of their own. This gives the number of copies.
static Size countCopies(Lowering &te, Tensor self, const Sizes &range,
                        int64_t axis, Mode mode) {
  constexpr int64_t kMinPoints = 1 << 17, kPointsPerElement = 8;
  constexpr int64_t kMostCopies = 32, kFewElements = 4096;
  Size points = getProduct(range), elements = getProduct(self.extents());
  // These round or overflow too soon for another order to give much the same.
  bool keepsOrder = mode == Mode::Replace ||
                    (mode == Mode::Multiply && isFloat(self.dtype)) ||
                    (mode == Mode::Add && isHalf(self.dtype));
  if (keepsOrder || axis >= std::ssize(range) ||
      points.isAtMost(kMinPoints - 1) ||
      getProduct(ArrayRef(range).take_front(axis)) != 1 ||
      !(points.isStatic() || elements.isAtMost(kFewElements)))
    return 1;
  Scalar worth = te.size(points) /
                 maximum(te.size(elements) * kPointsPerElement, kMinPoints / 4);
  // An even number keeps both of two threads busy to the end.
  Scalar copies = maximum(minimum(worth, kMostCopies) & -2, 1);
  optional<Number> known = copies.getConstant();
  return known ? known->toInt() : te.extent(copies, kMostCopies);
}

/// The builder cannot see that the parts of a static range stay within it,
/// where their length varies. So it guards the loads of this scatter for
/// nothing.
static void dropGuards(Tensor result, const Sizes &range) {
  auto scatter = result.value.getDefiningOp<te::ScatterOp>();
  if (scatter && getProduct(range).isStatic())
    for (te::LoadOp load : scatter.getBody()->getOps<te::LoadOp>())
      if (load.getTensor().getType().hasStaticShape())
        load.getPadMutable().clear();
}

/// The positions of `range` come from data along `axis`.
static Tensor put(Lowering &te, Tensor self, const Sizes &range, int64_t axis,
                  Mode mode, PutBody body) {
  Combine combine = getCombiner(mode);
  if (!combine)
    return te.scatter(self, range, body);
  Size copies = countCopies(te, self, range, axis, mode);
  if (copies == 1)
    return te.scatter(self, range, body, combine);

  Scalar total = te.size(range[axis]), each = total / te.size(copies);
  Sizes shape = self.extents(), parts = range, rest = range;
  parts[axis] = te.extent(each);
  rest[axis] = te.extent(total - each * te.size(copies));
  Size length = parts[axis];
  shape.insert(shape.begin(), copies);
  parts.insert(parts.begin(), copies);
  Number identity = getIdentity(mode, self.dtype);
  Tensor partial = te.scatter(
      te.round(te.fill(shape, identity, self.dtype)), parts,
      [&](const Indices &i) {
        Indices point = i.last(range.size());
        Put own = body(point.with(axis, i[0] * length + point[axis]));
        return Put{own.at.inserting(0, i[0]), own.value};
      },
      combine);
  dropGuards(partial, range);
  Tensor merged = te.compute(self.extents(), [&](const Indices &i) {
    Scalars all = te.reduce(
        te.constant(identity, self.dtype), {copies},
        [&](const Indices &k) { return Scalars{partial[k.then(i)]}; },
        [&](ArrayRef<Scalar> a, ArrayRef<Scalar> b) {
          return Scalars{combine(a[0], b[0])};
        });
    return combine(self[i], all[0]);
  });
  Tensor result = te.scatter(
      te.round(merged), rest,
      [&](const Indices &i) {
        return body(i.with(axis, i[axis] + copies * length));
      },
      combine);
  dropGuards(result, range);
  return result;
}

/// Like `put`, but sums and products of 16-bit floats are rounded only once.
static Tensor putAccurately(Lowering &te, Tensor self, const Sizes &range,
                            int64_t axis, Mode mode, PutBody body) {
  if (!isHalf(self.dtype) || (mode != Mode::Add && mode != Mode::Multiply))
    return put(te, self, range, axis, mode, body);
  Tensor wide = te.convert(self, DType::Float32);
  wide = put(te, wide, range, axis, mode, [&](const Indices &i) {
    Put narrow = body(i);
    return Put{narrow.at, narrow.value.to(DType::Float32)};
  });
  return te.convert(wide, self.dtype);
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> copy(Lowering &te, Tensor self, Tensor source,
                              NoEffect /*nonBlocking*/) {
  Sizes to = self.extents();
  source = te.stretchTo(source, to);
  if (failed(te.requireBroadcast(source.extents(), to)))
    return failure();
  if (source.extents() == to)
    return te.convert(source, self.dtype);
  return te.compute(
      to, [&](const Indices &i) { return source.broadcast(i).to(self.dtype); });
}

static FailureOr<Tensor> sliceScatter(Lowering &te, Tensor self, Tensor source,
                                      Axis dim, optional<Integer> start,
                                      optional<Integer> end, int64_t step) {
  FailureOr<Part> part = Part::get(te, self.extent(dim), start, end, step,
                                   /*mayBeCut=*/source.isDynamic());
  if (failed(part))
    return failure();
  Sizes shape = self.extents();
  shape[dim] = part->length;
  if (failed(te.requireType("source", source, shape, source.dtype)))
    return failure();
  if (source.extents() == self.extents() && shape == self.extents())
    return te.convert(source, self.dtype);
  return te.scatter(self, shape, [&](const Indices &i) {
    return Put{i.with(dim, part->locate(i[dim])), source[i]};
  });
}

static FailureOr<Tensor> selectScatter(Lowering &te, Tensor self, Tensor source,
                                       Axis dim, Integer index) {
  FailureOr<Part> part = Part::get(te, self.extent(dim), index);
  Sizes shape = Axes::only(dim).drop(self.extents());
  if (failed(part) ||
      failed(te.requireType("source", source, shape, source.dtype)))
    return failure();
  return te.scatter(self, shape, [&](const Indices &i) {
    return Put{i.inserting(dim, part->locate(0)), source[i]};
  });
}

//===----------------------------------------------------------------------===//
// Positions that a tensor gives
//===----------------------------------------------------------------------===//

/// Writes slice `k` of `source` along an axis to slice `indices[k]` of `self`.
static FailureOr<Tensor> putSlices(Lowering &te, Tensor self, int64_t dim,
                                   Tensor indices, Tensor source, Mode mode,
                                   Number scale) {
  Tensor x = atLeastVector(te, self), values = atLeastVector(te, source);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  if (indices.rank() > 1)
    return te.refuse() << "indices must have 0 or 1 dimensions, not "
                       << indices.rank();
  Tensor positions = atLeastVector(te, indices);
  Sizes shape = x.extents();
  Size size = std::exchange(shape[*axis], positions.extent(0));
  if (failed(te.requireType("source", values, shape, self.dtype)) ||
      failed(te.requireFit(scale, self.dtype)) ||
      failed(checkIndices(te, indices, size, Negative::IsError)))
    return failure();
  // Eager hands these to scatter_add, and otherwise rounds after each slice.
  bool isAccurate = x.rank() > 1 && (*axis == 0 || *axis == x.rank() - 1) &&
                    scale.is(1) && indices.dtype == DType::Int64;
  auto *write = isAccurate ? putAccurately : put;
  Tensor result = write(te, x, shape, *axis, mode, [&](const Indices &i) {
    Index at = clampIndex(te, positions[{i[*axis]}], size, Negative::IsError);
    return Put{i.with(*axis, at), scale.is(1) ? values[i] : values[i] * scale};
  });
  return te.reshape(result, self.extents());
}

static FailureOr<Tensor> indexFill(Lowering &te, Tensor self, int64_t dim,
                                   Tensor indices, const Operand &value) {
  Tensor x = atLeastVector(te, self), positions = atLeastVector(te, indices);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  if (indices.rank() > 1 || !value.shape().empty())
    return te.refuse()
           << "it takes one value, and indices of 0 or 1 dimensions";
  Sizes shape = x.extents();
  Size size = std::exchange(shape[*axis], positions.extent(0));
  if (failed(te.requireItemFit(value, self.dtype)) ||
      failed(checkIndices(te, indices, size, Negative::Wraps)))
    return failure();
  Tensor result = te.scatter(x, shape, [&](const Indices &i) {
    Index at = clampIndex(te, positions[{i[*axis]}], size, Negative::Wraps);
    return Put{i.with(*axis, at), value.read(te, i, self.dtype)};
  });
  return te.reshape(result, self.extents());
}

/// Writes each element of `source` to where `indices` says, along an axis.
static FailureOr<Tensor> putElements(Lowering &te, Tensor self, int64_t dim,
                                     Tensor indices, const Operand &source,
                                     Mode mode) {
  Tensor x = atLeastVector(te, self), positions = atLeastVector(te, indices);
  FailureOr<int64_t> axis = te.wrapAxis(dim, x.rank());
  if (failed(axis))
    return failure();
  if (indices.count() == 0)
    return self;
  Axes indexed = Axes::only(*axis);
  Sizes range = positions.extents();
  if (positions.rank() != x.rank() ||
      !te.areAtMost(indexed.drop(range), indexed.drop(x.extents())))
    return te.refuse() << "indices of shape " << show(indices.shape())
                       << " cannot scatter into " << show(self.shape());

  optional<Tensor> values;
  if (const auto *tensor = std::get_if<Tensor>(&source)) {
    values = atLeastVector(te, *tensor);
    if (!te.areAtMost(range, values->extents()))
      return te.refuse() << "indices of shape " << show(indices.shape())
                         << " do not fit a source of " << show(tensor->shape());
    if (failed(te.requireDType(*tensor, self.dtype)))
      return failure();
  } else if (failed(te.requireFit(source, self.dtype))) {
    return failure();
  }
  Size size = x.extent(*axis);
  if (failed(checkIndices(te, indices, size, Negative::IsError)))
    return failure();
  Tensor result =
      putAccurately(te, x, range, *axis, mode, [&](const Indices &i) {
        Index at = clampIndex(te, positions[i], size, Negative::IsError);
        return Put{i.with(*axis, at),
                   values ? (*values)[i] : source.read(te, i, self.dtype)};
      });
  return te.reshape(result, self.extents());
}

static FailureOr<Tensor> scatterReduce(Lowering &te, Tensor self, int64_t dim,
                                       Tensor indices, Tensor source,
                                       StringRef reduction, bool includesSelf) {
  Mode mode = llvm::StringSwitch<Mode>(reduction)
                  .Cases({"sum", "mean"}, Mode::Add)
                  .Case("prod", Mode::Multiply)
                  .Cases({"amax", "max"}, Mode::Max)
                  .Cases({"amin", "min"}, Mode::Min)
                  .Default(Mode::Replace);
  // Eager starts a sum from a positive zero.
  Number identity = mode == Mode::Add ? 0 : getIdentity(mode, self.dtype);
  if (mode == Mode::Replace)
    return te.refuse() << "unknown reduction '" << reduction << "'";
  FailureOr<Tensor> result = self;
  if (!includesSelf)
    result = putElements(te, self, dim, indices, identity, Mode::Replace);
  if (succeeded(result))
    result = putElements(te, *result, dim, indices, source, mode);
  if (failed(result) || reduction != "mean")
    return result;
  Tensor counts =
      *putElements(te, te.fill(self.extents(), includesSelf, DType::Int64), dim,
                   indices, Number(1), Mode::Add);
  return te.compute(self.extents(), [&](const Indices &i) {
    DType wide = isFloat(self.dtype) ? self.dtype : DType::Int64;
    Scalar total = (*result)[i].to(wide),
           count = maximum(counts[i], 1).to(wide);
    Scalar mean = total / count;
    // Integers round down.
    return (isFloat(wide) ? mean : select(total % count < 0, mean - 1, mean))
        .to(self.dtype);
  });
}

/// `self[..., mask] = values`, where the mask starts at `axis`, and all that it
/// picks get the same values.
static FailureOr<Tensor> putWhere(Lowering &te, Tensor self, int64_t axis,
                                  Tensor mask, Tensor values, Mode mode) {
  if (failed(requireMaskFits(te, mask, self, axis)))
    return failure();
  Sizes shape = self.extents();
  int64_t after = self.rank() - axis - mask.rank();
  // The elements that the mask picks share one axis of the values.
  shape.erase(shape.begin() + axis, shape.end() - after);
  shape.insert(shape.begin() + axis, 1);
  if (failed(te.requireBroadcast(values.extents(), shape)))
    return failure();
  return te.compute(self.extents(), [&](const Indices &i) {
    Indices from = i.first(axis).then(i.last(after)).inserting(axis, 0);
    Scalar old = self[i], value = values.broadcast(from).to(self.dtype);
    return select(mask[i.slice(axis, mask.rank())].to(DType::Bool),
                  mode == Mode::Add ? old + value : value, old);
  });
}

static FailureOr<Tensor> indexPut(Lowering &te, Tensor self,
                                  const SmallVector<optional<Tensor>> &indices,
                                  Tensor values, bool accumulate) {
  Mode mode = accumulate ? Mode::Add : Mode::Replace;
  auto isGiven = [](const optional<Tensor> &x) { return x.has_value(); };
  if (const auto *first = llvm::find_if(indices, isGiven);
      llvm::count_if(indices, isGiven) == 1 && isUnsigned((*first)->dtype)) {
    int64_t axis = first - indices.begin();
    int64_t after = self.rank() - axis - (*first)->rank();
    if (after < 0 || values.rank() <= after || values.size(-after - 1) == 1)
      return putWhere(te, self, axis, **first, values, mode);
  }

  FailureOr<Selection> part = Selection::get(te, self, indices);
  if (failed(part) ||
      failed(te.requireBroadcast(values.extents(), part->shape)))
    return failure();
  return put(te, self, part->shape, part->place, mode, [&](const Indices &i) {
    return Put{part->locate(te, i), values.broadcast(i)};
  });
}

void addScatter(Lowerings &table) {
  table.add("aten.copy", copy);
  table.add("aten.slice_scatter", sliceScatter);
  table.add("aten.select_scatter", selectScatter);
  table.add({"aten.index_fill.int_Scalar", "aten.index_fill.int_Tensor"},
            indexFill);
  table.add("aten.index_put", indexPut);
  table.add("aten.index_copy", [](Lowering &te, Tensor self, int64_t dim,
                                  Tensor indices, Tensor source) {
    return putSlices(te, self, dim, indices, source, Mode::Replace, 1);
  });
  table.add("aten.index_add", [](Lowering &te, Tensor self, int64_t dim,
                                 Tensor indices, Tensor source, Number alpha) {
    return putSlices(te, self, dim, indices, source, Mode::Add, alpha);
  });
  table.add({"aten.scatter.src", "aten.scatter.value"},
            [](Lowering &te, Tensor self, int64_t dim, Tensor indices,
               const Operand &source) {
              return putElements(te, self, dim, indices, source, Mode::Replace);
            });
  table.add("aten.scatter_reduce.two", scatterReduce);
  table.add("aten.scatter_add", [](Lowering &te, Tensor self, int64_t dim,
                                   Tensor indices, Tensor source) {
    return putElements(te, self, dim, indices, source, Mode::Add);
  });
}

} // namespace ingle::lowering
