//===- Segments.cpp - Reductions over runs that offsets mark --------------===//
//
// Each result reduces its own run of the data, so the extent of the reduction
// is worked out in the body. An embedding bag is such a reduction of a gather.
//
//===----------------------------------------------------------------------===//

#include "Segments.h"

#include "Call.h"
#include "Families.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringSwitch.h"

namespace ingle::lowering {

/// Moves the loads and the arithmetic that make the terms into the reduction,
/// so that a gather is never stored. --te-fuse cannot, as only this op knows
/// that its segments do not overlap. `start` is where a segment starts.
static void fuseTerms(te::ReduceOp reduce, mlir::Value start) {
  constexpr size_t kMaxOps = 64;
  auto canFuse = [&](te::LoadOp load) {
    auto producer = load.getTensor().getDefiningOp<te::ComputeOp>();
    auto isCheap = [](mlir::Operation &op) {
      return mlir::isa<te::LoadOp, te::YieldOp>(op) ||
             mlir::isa_and_present<mlir::arith::ArithDialect>(op.getDialect());
    };
    auto isInOrder = [&](mlir::Value index) {
      return index == start || te::isIndex(index);
    };
    return producer && !load.getPad() &&
           llvm::all_of(*producer.getBody(), isCheap) &&
           llvm::all_of(load.getDims(), isInOrder) &&
           te::staysSimple(producer, te::getSubscripts(load));
  };
  for (size_t fused = 0;
       fused + reduce.getBody()->getOperations().size() < kMaxOps; ++fused) {
    SmallVector<te::LoadOp> loads = te::getLoads(reduce);
    te::LoadOp *load = llvm::find_if(loads, canFuse);
    if (load == loads.end())
      return;
    auto tensor = mlir::cast<mlir::OpResult>(mlir::Value(load->getTensor()));
    mlir::OpBuilder builder(*load);
    load->replaceAllUsesWith(
        te::inlineBody(builder, tensor.getDefiningOp<te::ComputeOp>(),
                       te::getSubscripts(*load))[tensor.getResultNumber()]);
    load->erase();
  }
}

/// Where each segment starts, and where the last ends.
static Tensor findOffsets(Lowering &te, Tensor lengths) {
  Sizes shape = lengths.extents();
  int64_t axis = lengths.rank() - 1;
  shape[axis] = shape[axis] + 1;
  return te.scan(
      shape, axis, te.size(0),
      [&](const Indices &i) {
        return lengths.loadOr(i.with(axis, i[axis] - 1), 0).to(DType::Int64);
      },
      operator+, Order::Any);
}

/// Eager refuses offsets that fall, and reads outside the data for those that
/// leave it. With `areExact`, they come from lengths that must cover the data.
static void checkOffsets(Lowering &te, Tensor offsets, const Size &size,
                         bool areExact) {
  int64_t axis = offsets.rank() - 1;
  Tensor fit =
      Reduction(offsets, Axes::all())
          .apply(te, ReduceKind::And, [&](const Indices &i) {
            auto read = [&](const Index &at) {
              return offsets.loadOr(i.with(axis, at), 0).to(DType::Int64);
            };
            Scalar last = read(offsets.extent(axis) - 1);
            return (read(i[axis] - 1) <= read(i[axis])) &
                   (areExact ? last == te.size(size) : last <= te.size(size));
          });
  te.check(fit[{}],
           areExact ? "the lengths of the segments do not add up to the size"
                    : "the segments must follow one another within the {} "
                      "elements of the data",
           areExact ? Scalars() : Scalars{te.size(size)});
}

static FailureOr<Tensor>
segmentReduce(Lowering &te, FloatTensor data, StringRef reduction,
              optional<Tensor> lengths, optional<Tensor> indices,
              optional<Tensor> given, Axis axis, bool isUnsafe,
              optional<Number> initial) {
  using Rule = std::pair<Scalar (*)(Term, Term), Number>; // With its identity.
  auto [combine, identity] =
      llvm::StringSwitch<Rule>(reduction)
          .Cases({"sum", "mean"}, {operator+, 0})
          .Case("prod", {operator*, 1})
          .Cases({"amax", "max"}, {maximum, Number::lowest(data.dtype)})
          .Cases({"amin", "min"}, {minimum, Number::highest(data.dtype)})
          .Default({nullptr, 0});
  if (!combine)
    return te.refuse() << "unknown reduction '" << reduction << "'";
  optional<Tensor> marks = given ? given : lengths;
  Sizes shape = data.extents();
  Axes inner = Axes::from(axis);
  if (indices || !marks || isFloat(marks->dtype) || marks->rank() != axis + 1 ||
      !te.agree(inner.drop(marks->extents()), inner.drop(shape)) ||
      (given && !te.isAtMost(1, given->extent(axis))))
    return te.refuse() << "it needs integer lengths or offsets, with the "
                          "data's dimensions up to the axis";
  Size size = shape[axis];
  Tensor offsets = given ? *given : findOffsets(te, *lengths);
  checkOffsets(te, offsets, size, /*areExact=*/!given && !isUnsafe);
  shape[axis] = offsets.extent(axis) - 1;
  if (!Size(0).isAtMost(shape[axis]))
    shape[axis] = te.extent(maximum(te.size(offsets.extent(axis)) - 1, 0));

  te::ReduceOp reduce;
  mlir::Value start;
  Tensor result = te.compute(shape, [&](const Indices &i) {
    // The check may run after this.
    auto getOffset = [&](int64_t next, Term least) {
      Indices at = i.first(axis).then({i[axis] + next});
      return minimum(maximum(offsets[at].to(DType::Int64), least),
                     te.size(size));
    };
    Scalar begin = getOffset(0, 0), count = getOffset(1, begin) - begin;
    Scalar total = te.constant(identity, data.dtype);
    if (size != 0) {
      start = mlir::arith::IndexCastOp::create(
          te.getOpBuilder(), begin.value.getLoc(),
          te.getOpBuilder().getIndexType(), begin.value);
      // Like eager, a combiner adds the terms in order, and not in float64.
      total = te.reduce(
          total, {getExtentFromData(count)},
          [&](const Indices &k) {
            return Scalars{
                data.loadInBounds(i.with(axis, Index::unknown(start) + k[0]))};
          },
          [&](ArrayRef<Scalar> a, ArrayRef<Scalar> b) {
            return Scalars{combine(a[0], b[0])};
          })[0];
      reduce = total.value.getDefiningOp<te::ReduceOp>();
    }
    if (initial)
      total = combine(te.constant(*initial, data.dtype).rounded(), total);
    if (reduction == "mean")
      total = total / (initial ? maximum(count, 1) : count).to(data.dtype);
    return total;
  });
  if (reduce)
    fuseTerms(reduce, start);
  return result;
}

//===----------------------------------------------------------------------===//
// Embedding bags
//===----------------------------------------------------------------------===//

namespace {
/// PyTorch's numbers for `mode`.
enum class BagMode : int64_t { Sum, Mean, Max };

/// Runs of the indices of a table's rows.
struct Bags {
  /// Whether the index at this place is not the padding's.
  Scalar isKept(const Index &place) const {
    return padding ? indices[{place}].to(DType::Int64) != *padding
                   : te.constant(true, DType::Bool);
  }
  FailureOr<Tensor> lookUpRows(Tensor which) const {
    return call(te, "aten.embedding", {table, which, -1, false, false});
  }
  FailureOr<Tensor> reduce(Tensor terms, StringRef how, Tensor offsets) const {
    return call(te, "aten.segment_reduce",
                {terms, how, kNone, kNone, offsets, 0, false, kNone});
  }
  /// Adds the rows between the offsets, in float32 at least.
  FailureOr<Tensor> sum(Tensor rows, optional<Tensor> factors,
                        Tensor offsets) const;
  FailureOr<Tensor> divideByCounts(FailureOr<Tensor> totals) const;
  FailureOr<Tensor> findMaxima(Tensor rows) const;

  Lowering &te;
  Tensor table, indices;
  /// Where each bag starts, and then the number of indices.
  Tensor bounds;
  optional<int64_t> padding;
};
} // namespace

FailureOr<Tensor> Bags::sum(Tensor rows, optional<Tensor> factors,
                            Tensor offsets) const {
  DType dtype = getWorkingDType(rows.dtype);
  Tensor terms = te.compute(rows.extents(), [&](const Indices &i) {
    Scalar term = rows[i].to(dtype);
    if (factors)
      term = term * (*factors)[{i[0]}].to(dtype);
    return select(isKept(i[0]), term, 0);
  });
  return reduce(terms, "sum", offsets);
}

FailureOr<Tensor> Bags::divideByCounts(FailureOr<Tensor> totals) const {
  if (failed(totals))
    return failure();
  FailureOr<Tensor> counts =
      padding ? reduce(te.compute(indices.extents(),
                                  [&](const Indices &i) {
                                    return isKept(i[0]).to(DType::Float64);
                                  }),
                       "sum", bounds)
              : te.compute({totals->extent(0)}, [&](const Indices &i) {
                  return bounds[{i[0] + 1}] - bounds[i];
                });
  if (failed(counts))
    return failure();
  return te.compute(totals->extents(), [&](const Indices &i) {
    return (*totals)[i] / maximum((*counts)[{i[0]}], 1).to(totals->dtype);
  });
}

/// Eager starts from a bag's first row and takes what is greater, so only a NaN
/// in that row counts. An empty bag gives zeros.
FailureOr<Tensor> Bags::findMaxima(Tensor rows) const {
  FailureOr<Tensor> maxima =
      reduce(te.compute(rows.extents(),
                        [&](const Indices &i) {
                          return select(isKept(i[0]) & ~isNaN(rows[i]), rows[i],
                                        -HUGE_VAL);
                        }),
             "max", bounds);
  if (failed(maxima))
    return failure();
  Tensor firsts = bounds;
  if (padding) {
    FailureOr<Tensor> places =
        reduce(te.compute(indices.extents(),
                          [&](const Indices &i) {
                            return select(isKept(i[0]),
                                          te.position(i[0]).to(DType::Float64),
                                          HUGE_VAL);
                          }),
               "min", bounds);
    if (failed(places))
      return failure();
    firsts = te.map(*places, [&](Scalar place) {
      return minimum(place, te.size(indices.extent(0)).to(DType::Float64))
          .to(DType::Int64);
    });
  }
  FailureOr<Tensor> fronts =
      lookUpRows(te.compute({maxima->extent(0)}, [&](const Indices &i) {
        return indices.loadOr({te.subscript(firsts[i])}, 0);
      }));
  if (failed(fronts))
    return failure();
  return te.compute(maxima->extents(), [&](const Indices &i) {
    Scalar front = (*fronts)[i];
    return select(firsts[{i[0]}] < bounds[{i[0] + 1}],
                  select(isNaN(front), front, (*maxima)[i]), 0);
  });
}

/// The last bag takes all the indices that are left.
static FailureOr<Tensor> findBagBounds(Lowering &te, Tensor offsets,
                                       const Size &count, bool includesEnd) {
  if (offsets.rank() != 1 || isFloat(offsets.dtype) ||
      !te.isAtMost(includesEnd ? 1 : 0, offsets.extent(0)))
    return te.refuse() << "offsets of " << show(offsets.dtype)
                       << show(offsets.shape()) << " do not mark bags";
  auto read = [&](const Index &place) {
    return offsets.loadOr({place}, 0).to(DType::Int64);
  };
  Tensor fit =
      Reduction(offsets, Axes::all())
          .apply(te, ReduceKind::And, [&](const Indices &i) {
            Scalar most = select(te.position(i[0]) == 0, 0, te.size(count));
            return (read(i[0] - 1) <= read(i[0])) & (read(i[0]) <= most);
          });
  te.check(
      fit[{}],
      "the offsets of bags must rise from 0 to at most the number of indices");
  Size size = offsets.extent(0) + (includesEnd ? 0 : 1);
  return te.compute({size}, [&](const Indices &i) {
    return select(te.position(i[0]) + 1 == te.size(size), te.size(count),
                  read(i[0]));
  });
}

/// With `wrapsPadding`, a negative `padding` counts from the end. Otherwise it
/// means that there is none.
static auto embeddingBags(bool wrapsPadding) {
  return [=](Lowering &te, FloatTensor table, Tensor indices, Tensor offsets,
             NoEffect /*scalesGradient*/, int64_t code, NoEffect /*isSparse*/,
             optional<Tensor> factors, bool includesEnd,
             optional<int64_t> padding) -> FailureOr<TorchValue> {
    if (!llvm::all_of(llvm::drop_begin(te.getOp()->getResults()),
                      [](mlir::Value result) { return result.use_empty(); }))
      return te.refuse("use only its first result")
             << "its other results are for gradients, and depend on eager's "
                "kernel";
    auto mode = static_cast<BagMode>(code);
    if (mode < BagMode::Sum || mode > BagMode::Max)
      return te.refuse() << "unknown mode " << code;
    if (factors && mode != BagMode::Sum)
      return te.refuse() << "only a sum takes per_sample_weights";
    if (failed(requireRank(te, table, 2, 2)) ||
        failed(requireRank(te, indices, 1, 1)) ||
        failed(te.requireType("per_sample_weights", factors, indices.extents(),
                              table.dtype)))
      return failure();
    if (padding && *padding < 0 && wrapsPadding) {
      FailureOr<int64_t> count = te.requireStatic(table, 0);
      if (failed(count))
        return failure();
      *padding += *count;
    }
    if (padding && *padding < 0)
      padding.reset();
    FailureOr<Tensor> bounds =
        findBagBounds(te, offsets, indices.extent(0), includesEnd);
    if (failed(bounds))
      return failure();
    Bags bags{te, table, indices, *bounds, padding};
    FailureOr<Tensor> rows = bags.lookUpRows(indices);
    if (failed(rows))
      return failure();
    // Eager's fast sum adds nothing beyond the last offset, though the mean
    // counts it.
    bool stops = includesEnd && !padding && table.dtype != DType::Float64;
    FailureOr<Tensor> result =
        mode == BagMode::Max
            ? bags.findMaxima(*rows)
            : bags.sum(*rows, factors, stops ? offsets : *bounds);
    if (mode == BagMode::Mean)
      result = bags.divideByCounts(result);
    if (failed(result))
      return failure();
    return TorchValue(te.makeList({te.round(te.convert(*result, table.dtype)),
                                   Undefined(), Undefined(), Undefined()}));
  };
}

void addSegments(Lowerings &table) {
  table.add("aten.segment_reduce", segmentReduce);
  table.add({"aten._embedding_bag", "aten._embedding_bag_forward_only"},
            embeddingBags(/*wrapsPadding=*/false));
  table.add("aten.embedding_bag.padding_idx",
            embeddingBags(/*wrapsPadding=*/true));
  addVariant(table, "aten.embedding_bag", "aten.embedding_bag.padding_idx", 0,
             {TorchValue()});
}

} // namespace ingle::lowering
