//===- Attention.cpp - What the kernels of attention share ----------------===//

#include "Attention.h"

#include "CPUBackend.h"
#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cfloat>
#include <numbers>
#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Which kernel
//===----------------------------------------------------------------------===//

SetVector<Value> te::findScoreTerms(AttentionOp op) {
  Value score = op.getAttend().getScore();
  DenseSet<Value> ofProduct = {op.getProduct()};
  auto isOfProduct = [&](Value value) { return ofProduct.contains(value); };
  SetVector<Value> terms;
  for (Operation *inner : op.getSlice(score))
    if (llvm::any_of(inner->getOperands(), isOfProduct)) {
      ofProduct.insert_range(inner->getResults());
      terms.insert_range(inner->getOperands());
    }
  terms.insert(score);
  terms.remove_if([&](Value term) {
    return isOfProduct(term) ||
           llvm::none_of(op.getIndices(), [&](Value index) {
             return op.dependsOn(term, index);
           });
  });
  return terms;
}

bool CPUBackend::hasKernelFor(AttentionOp op) const {
  // These keep an item within its scratch memory.
  constexpr int64_t kMaxHeadBytes = 2048;
  constexpr size_t kMaxScoreTerms = 4;
  Type element = op.getType().getElementType();
  for (Value index : {op.getDepthIndex(), op.getColumnIndex()})
    if (Size size = getExtent(index);
        !size.isStatic() ||
        !size.isAtMost(kMaxHeadBytes / getElementBytes(element)))
      return false;
  Sizes extents = getExtents(op);
  if (llvm::is_contained(extents, 0) ||
      getExtent(op.getKeyIndex()).getStatic() > kMaxElements)
    return false;
  // A lookup by the score would need the indices in lanes along the rows.
  for (LoadOp load : getLoads(op))
    if (op.dependsOn(load, op.getProduct()))
      return false;
  SetVector<Value> terms = findScoreTerms(op);
  return terms.size() <= kMaxScoreTerms && llvm::all_of(terms, [&](Value term) {
           Type type = term.getType();
           return type == element || type.isInteger(1) || type.isF16() ||
                  type.isBF16() || type.isF32();
         });
}

void CPUBackend::emitAttention(KernelBuilder &builder, AttentionOp op) const {
  AttentionEmitter shared(builder, op, target);
  const Size &rows = shared.countRows();
  // One query of a large group is still one job for the other kernel, and only
  // this one can share out the keys.
  constexpr int64_t kFewRows = 8, kLargestGroup = 32;
  int64_t group = shared.getGroupSize();
  int64_t most = group <= kLargestGroup ? std::max(group, kFewRows) : kFewRows;
  int64_t all = rows.getConstant().value_or(group), together = kFewRows;
  while (all % together != 0)
    --together;
  builder.branchBelow(rows, most + 1, {}, [&](bool areFew) {
    if (areFew)
      emitForFewQueries(shared, together);
    else
      emitForManyQueries(shared);
    return Values();
  });
}

/// How many neighbouring values of `index` have the same keys and values.
static int64_t countSharingHeads(AttentionOp op, Value index) {
  Size extent = getExtent(index);
  int64_t count = extent.getConstant().value_or(0);
  for (Value shared : {op.getAttend().getKey(), op.getAttend().getValue()})
    for (Operation *inner : op.getSlice(shared)) {
      auto load = dyn_cast<LoadOp>(inner);
      count = std::gcd(count,
                       load ? te::getGroupSize(load, index)
                            : llvm::is_contained(inner->getOperands(), index));
    }
  return count > 0 && extent.divideExactly(count) ? count : 1;
}

AttentionEmitter::AttentionEmitter(KernelBuilder &builder, AttentionOp op,
                                   const Target &target)
    : builder(builder), emitter(builder, builder.mapping, target), op(op),
      attend(op.getAttend()), target(target),
      element(op.getType().getElementType()),
      lanes(target.vectorBytes / getElementBytes(element)),
      depth(getExtent(op.getDepthIndex()).getStatic()),
      columns(getExtent(op.getColumnIndex()).getStatic()),
      keys(getExtent(op.getKeyIndex())),
      hasBounds(op.getCausal() || attend.getFirst() || attend.getEnd()),
      batchShape(getExtents(op.getRowIndices())) {
  for (BlockArgument index : op.getRowIndices())
    if (index != op.getQueryIndex())
      if (int64_t count = countSharingHeads(op, index); count > group)
        std::tie(head, group) = {index, count};
  rows = std::exchange(batchShape[op.getQueryAxis()], 1) * group;
  if (head) {
    Size &heads = batchShape[head.getArgNumber()];
    heads = heads.divide(group).first;
  }
  batches = getProduct(batchShape);
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

void AttentionEmitter::shareOut(const Size &count, const Size &instructions,
                                function_ref<void(const IndexExpr &)> job) {
  // An item of that many instructions hides the cost of handing it out.
  constexpr int64_t kInstructionsPerItem = 16384, kMostItems = 4096;
  Size each = builder.max(
      builder.divideCeil(count, kMostItems),
      builder.divideCeil(kInstructionsPerItem, builder.max(instructions, 1)));
  builder.parallel(
      builder.divideCeil(count, each),
      [&](const IndexExpr &item) {
        IndexExpr first = item * each;
        forEach(each == 1 ? 1 : builder.min(IndexExpr(count) - first, each),
                [&](const IndexExpr &own) { job(pin(first + own, count)); });
      },
      /*needsScratch=*/true);
}

void AttentionEmitter::forEach(const Size &count,
                               function_ref<void(const IndexExpr &)> body) {
  builder.loop(count, {}, [&](const IndexExpr &index, const Values &) {
    body(index);
    return Values();
  });
}

void AttentionEmitter::forEachVector(const Size &count, VectorBody body,
                                     bool unrolls) {
  Size whole = builder.evaluate(IndexExpr(count).floorDiv(lanes));
  constexpr int64_t kMostUnrolled = 16;
  if (unrolls && whole.isStatic() && whole.isAtMost(kMostUnrolled))
    for (int64_t number : llvm::seq(whole.getStatic()))
      body(number * lanes, {});
  else
    forEach(whole, [&](const IndexExpr &number) { body(number * lanes, {}); });
  Size rest = builder.evaluate(count - whole * lanes);
  builder.branchBelow(0, rest, {}, [&](bool hasRest) {
    if (hasRest)
      body(whole * lanes, builder.getMask(rest, lanes));
    return Values();
  });
}

void AttentionEmitter::forEachBlock(
    const KeyRange &range, int64_t length,
    function_ref<void(const Size &, const Size &)> body) {
  Size count = builder.max(range.end - range.first, 0);
  forEach(builder.divideCeil(count, length), [&](const IndexExpr &number) {
    Size first = builder.evaluate(number * length + range.first);
    body(first, count.divideExactly(length)
                    ? length
                    : builder.min(range.end - first, length));
  });
}

//===----------------------------------------------------------------------===//
// The op's body
//===----------------------------------------------------------------------===//

IndexExpr AttentionEmitter::pin(const IndexExpr &index, const Size &extent) {
  return index.getConstant()
             ? index
             : IndexExpr::variable(builder.materialize(index), extent);
}

IndexExprs AttentionEmitter::getBatch(const IndexExpr &number) {
  IndexExprs batch = delinearize(pin(number, batches), batchShape);
  for (auto [index, extent] : llvm::zip(batch, batchShape))
    index = pin(index, extent);
  return batch;
}

Point AttentionEmitter::locate(ArrayRef<IndexExpr> batch,
                               const IndexExpr &row) {
  IndexExprs indices(batch);
  IndexExpr own = pin(row, rows);
  indices[op.getQueryAxis()] =
      pin(own.floorDiv(group), getExtent(op.getQueryIndex()));
  if (head) {
    IndexExpr &index = indices[head.getArgNumber()];
    index = index * group + pin(own.mod(group), group);
  }
  Point point;
  point.bind(op.getRowIndices(), indices);
  return point;
}

Point AttentionEmitter::withKey(Point point, const IndexExpr &key) {
  point.bind(op.getKeyIndex(), pin(key, keys));
  return point;
}

Point AttentionEmitter::withLanes(Point point, Value index,
                                  const IndexExpr &first, Value mask) {
  point.bind(index, first + builder.getLane(lanes));
  point.width = lanes;
  point.mask = mask;
  return point;
}

Value AttentionEmitter::evaluate(Value value, Point point) {
  auto isKnown = [&](Value own) { return point.values.contains(own); };
  for (Operation *inner : op.getSlice(value, isKnown))
    emitter.emitOp(*inner, point);
  return builder.broadcast(emitter.get(value, point), point.width);
}

Value AttentionEmitter::evaluateLanes(Value value, const Point &point) {
  Value vector = evaluate(value, point);
  if (value.getType().isInteger(1))
    vector = arith::SelectOp::create(builder, vector, constant(1), constant(0));
  else if (value.getType() != element)
    vector =
        arith::ExtFOp::create(builder, VectorType::get(lanes, element), vector);
  if (point.mask)
    vector = arith::SelectOp::create(builder, point.mask, vector, constant(0));
  return vector;
}

Value AttentionEmitter::restoreType(Value vector, Type type) {
  if (type.isInteger(1))
    return arith::CmpFOp::create(builder, arith::CmpFPredicate::UNE, vector,
                                 constant(0));
  if (type == element)
    return vector;
  return arith::TruncFOp::create(builder, VectorType::get(lanes, type), vector);
}

void AttentionEmitter::prefetch(Value value, Point point, const IndexExpr &key,
                                Value index) {
  point.bind({op.getKeyIndex(), index}, {key, 0});
  constexpr int64_t kLineBytes = 64, kKeepInL2 = 2;
  for (Operation *inner : op.getSlice(value)) {
    auto load = dyn_cast<LoadOp>(inner);
    if (!load || !llvm::all_of(load.getDims(), isIndex) ||
        getOffset(load).getStride(index) != 1)
      continue;
    auto [memory, offset] = emitter.locate(load, point);
    int64_t line = kLineBytes / getElementBytes(load.getType());
    for (int64_t at = 0; at < getExtent(index).getStatic(); at += line)
      memref::PrefetchOp::create(
          builder, memory, ValueRange(builder.materialize(offset + at)),
          /*isWrite=*/false, kKeepInL2, /*isDataCache=*/true);
  }
}

bool AttentionEmitter::dependsOnRow(Value value) {
  return op.dependsOn(value, op.getQueryIndex()) ||
         (head && op.dependsOn(value, head));
}

/// The keys outside the bounds count only if no key within them has a finite
/// score, or if the query makes a NaN of them. In both cases the product with
/// the first key is not finite, so one product for each row tells.
Value AttentionEmitter::findIfBoundsFail(const Point &row, Value memory,
                                         const IndexExpr &offset) {
  if (!attend.getHint())
    return nullptr;
  Size first = getKeyRange(row).first;
  auto probe = [&](bool hasKey) -> Values {
    if (!hasKey)
      return {arith::ConstantOp::create(builder, builder.getBoolAttr(false))};
    Point point = withKey(row, first);
    Value sum = constant(0);
    for (int64_t d = 0; d < depth; d += lanes) {
      Point part = withLanes(point, op.getDepthIndex(), d, getMaskAt(d, depth));
      sum = multiplyAdd(evaluateLanes(attend.getKey(), part),
                        load(memory, offset + d), sum);
    }
    // This leaves room to add the lanes up, and to scale their sum.
    double limit = (element.isF32() ? FLT_MAX : DBL_MAX) / 4096;
    Value isHuge = arith::CmpFOp::create(builder, arith::CmpFPredicate::UGT,
                                         math::AbsFOp::create(builder, sum),
                                         constant(limit));
    return {vector::ReductionOp::create(builder, vector::CombiningKind::OR,
                                        isHuge)};
  };
  return builder.branchBelow(first, keys, builder.getI1Type(), probe).front();
}

KeyRange AttentionEmitter::getKeyRange(const Point &row, Value boundsFail) {
  auto getBound = [&](Value bound, const Size &otherwise) {
    if (!bound)
      return otherwise;
    Value index = arith::IndexCastOp::create(builder, builder.getIndexType(),
                                             evaluate(bound, row));
    if (boundsFail)
      index = arith::SelectOp::create(builder, boundsFail,
                                      builder.materialize(otherwise), index);
    return builder.min(builder.max(IndexExpr::unknown(index), 0), keys);
  };
  Size first = getBound(attend.getFirst(), 0);
  Size end = getBound(attend.getEnd(), keys);
  if (op.getCausal())
    end = builder.min(end, row.indices.at(op.getQueryIndex()) + 1);
  return {first, end};
}

KeyRange
AttentionEmitter::uniteRanges(const Size &count,
                              function_ref<KeyRange(const IndexExpr &)> body) {
  Value first = builder.materialize(keys), end = builder.materialize(0);
  Values united = builder.loop(
      count, {first, end}, [&](const IndexExpr &row, const Values &soFar) {
        KeyRange own = body(row);
        Size least = builder.min(Size::of(soFar[0]), own.first);
        Size most = builder.max(Size::of(soFar[1]), own.end);
        return Values{builder.materialize(least), builder.materialize(most)};
      });
  if (!hasBounds)
    return {0, keys};
  return {attend.getFirst() ? Size::of(united[0]) : 0, Size::of(united[1])};
}

void AttentionEmitter::storeResult(Value vector, const Point &row,
                                   const IndexExpr &column, Value mask) {
  IndexExprs subscripts = llvm::map_to_vector<4>(
      op.getRowIndices(), [&](Value index) { return row.indices.at(index); });
  subscripts.push_back(column);
  emitter.store(op.getResult(), vector, subscripts,
                withLanes(row, op.getColumnIndex(), column, mask));
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Value AttentionEmitter::load(Value memory, const IndexExpr &offset) {
  return builder.load(memory, offset + builder.getLane(lanes), lanes,
                      getElementTypeOrSelf(memory));
}

Value AttentionEmitter::loadOne(Value memory, const IndexExpr &offset) {
  return builder.broadcast(
      builder.load(memory, offset, 1, getElementTypeOrSelf(memory)), lanes);
}

void AttentionEmitter::store(Value vector, Value memory,
                             const IndexExpr &offset) {
  builder.store(vector, memory, offset, lanes);
}

Value AttentionEmitter::constant(double value) {
  return arith::ConstantOp::create(
      builder,
      DenseElementsAttr::get(VectorType::get(lanes, element),
                             Attribute(builder.getFloatAttr(element, value))));
}

Value AttentionEmitter::add(Value a, Value b) {
  return arith::AddFOp::create(builder, a, b);
}

Value AttentionEmitter::subtract(Value a, Value b) {
  return arith::SubFOp::create(builder, a, b);
}

Value AttentionEmitter::multiply(Value a, Value b) {
  return arith::MulFOp::create(builder, a, b);
}

Value AttentionEmitter::multiplyAdd(Value a, Value b, Value sum) {
  const MatrixInstruction *fused =
      findLaneInstruction(target, element, element, element);
  return fused ? fused->emit(builder, *fused, a, b, sum).front()
               : add(multiply(a, b), sum);
}

Value AttentionEmitter::raise(Value peak, Value score) {
  Value isHigher =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OGT, score, peak);
  return arith::SelectOp::create(builder, isHigher, score, peak);
}

Value AttentionEmitter::getShift(Value peak) {
  Value isHidden = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ,
                                         peak, constant(-HUGE_VAL));
  return arith::SelectOp::create(builder, isHidden, constant(0), peak);
}

Values AttentionEmitter::weighEach(ValueRange scores, ValueRange shifts) {
  Value count = arith::IndexCastOp::create(builder, builder.getI64Type(),
                                           builder.materialize(keys));
  Value width = arith::SubIOp::create(
      builder, arith::ConstantIntOp::create(builder, 64, 64),
      math::CountLeadingZerosOp::create(builder, count));
  return exponentiate(scores, shifts, width);
}

Value AttentionEmitter::getFade(Value peak, Value shift) {
  Value none = arith::ConstantIntOp::create(builder, 0, 64);
  return exponentiate(peak, shift, none).front();
}

/// This takes half the instructions of math.exp. It cannot overflow, and a
/// weight below the normal numbers becomes 0, which keeps the products fast.
Values AttentionEmitter::exponentiate(ValueRange scores, ValueRange shifts,
                                      Value halvings) {
  // Each step is done for all vectors before the next, which hides its latency.
  auto forAll = [&](function_ref<Value(size_t)> step) {
    return llvm::map_to_vector(llvm::seq(scores.size()), step);
  };
  Values x = forAll([&](size_t i) { return subtract(scores[i], shifts[i]); });
  Value lowering = builder.broadcast(
      arith::SIToFPOp::create(builder, element, halvings), lanes);
  if (!element.isF32()) {
    Value factor =
        math::Exp2Op::create(builder, subtract(constant(0), lowering));
    return forAll([&](size_t i) {
      return multiply(math::ExpOp::create(builder, x[i]), factor);
    });
  }

  // e^x is 2^n * 2^r, where n is the integer nearest to x / ln 2. Adding the
  // rounder leaves n and the exponent's bias in the low bits, and at the least
  // x those are all 0. A smaller bias does the halving for free.
  constexpr double kLeast = -88, kRounder = 0x1.8p23 + 127;
  constexpr int32_t kMantissaBits = 23;
  Value log2e = constant(std::numbers::log2e);
  Value rounder = subtract(constant(kRounder), lowering);
  Value least =
      add(multiply(lowering, constant(std::numbers::ln2)), constant(kLeast));
  x = forAll([&](size_t i) { return raise(x[i], least); });
  Values rounded =
      forAll([&](size_t i) { return multiplyAdd(x[i], log2e, rounder); });
  Values minusN =
      forAll([&](size_t i) { return subtract(rounder, rounded[i]); });
  Values r =
      forAll([&](size_t i) { return multiplyAdd(x[i], log2e, minusN[i]); });

  // A minimax fit of the relative error, from the highest power down.
  constexpr std::array kPowerOfTwo = {0.00132647273, 0.00967151299,
                                      0.0555073358,  0.240222424,
                                      0.693147004,   1.0};
  Values power(scores.size(), constant(kPowerOfTwo.front()));
  for (double coefficient : llvm::drop_begin(kPowerOfTwo))
    power = forAll([&](size_t i) {
      return multiplyAdd(power[i], r[i], constant(coefficient));
    });
  return forAll([&](size_t i) {
    auto words = VectorType::get(lanes, builder.getI32Type());
    Value bits = arith::BitcastOp::create(builder, words, rounded[i]);
    bits = arith::ShLIOp::create(builder, bits, toLanesOfI32(kMantissaBits));
    return multiply(power[i],
                    arith::BitcastOp::create(builder, x[i].getType(), bits));
  });
}

Value AttentionEmitter::invertTotal(Value total) {
  Value isEmpty = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ,
                                        total, constant(0));
  Value inverse = arith::DivFOp::create(builder, constant(1), total);
  auto choose = [&](bool givesZero) -> Values {
    return {givesZero ? arith::SelectOp::create(builder, isEmpty, constant(0),
                                                inverse)
                      : inverse};
  };
  return (op.getOrZero()
              ? choose(true)
              : builder.branchBelow(keys, 1, total.getType(), choose))
      .front();
}

Value AttentionEmitter::hideOutside(Value score, Value key, Value first,
                                    Value end) {
  Value isSeen =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, key, end);
  if (attend.getFirst())
    isSeen = arith::AndIOp::create(
        builder, isSeen,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::sge, key, first));
  return arith::SelectOp::create(builder, isSeen, score, constant(-HUGE_VAL));
}

Value AttentionEmitter::toLanesOfI32(const IndexExpr &index) {
  Value value = builder.materialize(index);
  return builder.broadcast(
      builder.createOrFold<arith::IndexCastOp>(
          withElement(value.getType(), builder.getI32Type()), value),
      lanes);
}

std::pair<Value, Value> AttentionEmitter::exchange(Value a, Value b,
                                                   int64_t run) {
  SmallVector<int64_t> evens, odds;
  for (int64_t lane : llvm::seq(lanes)) {
    evens.push_back(lane & run ? lanes + lane - run : lane);
    odds.push_back(evens.back() + run);
  }
  Value first = vector::ShuffleOp::create(builder, a, b, evens);
  return {first, vector::ShuffleOp::create(builder, a, b, odds)};
}
