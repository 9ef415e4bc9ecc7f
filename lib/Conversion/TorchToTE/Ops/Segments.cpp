//===- Segments.cpp - Reductions over runs that offsets mark --------------===//
//
// Each result reduces its own run of the data, so the extent of the reduction
// is worked out in the body. An embedding bag is such a reduction of a gather.
//
//===----------------------------------------------------------------------===//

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
      auto toIndex = [&](Scalar x) -> mlir::Value {
        mlir::OpBuilder &ops = te.getOpBuilder();
        return mlir::arith::IndexCastOp::create(ops, x.value.getLoc(),
                                                ops.getIndexType(), x.value);
      };
      start = toIndex(begin);
      // Like eager, a combiner adds the terms in order, and not in float64.
      total = te.reduce(
          total, {Size(te::Symbol{toIndex(count)})},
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

void addSegments(Lowerings &table) {
  table.add("aten.segment_reduce", segmentReduce);
}

} // namespace ingle::lowering
