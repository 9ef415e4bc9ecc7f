//===- BodyEmitter.cpp - Bodies as scalar or vector code ------------------===//

#include "ingle/Backend/Common/BodyEmitter.h"

#include "ingle/Backend/Common/TermLoops.h"

#include "Lookup.h"
#include "ingle/Backend/Common/Costs.h"
#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// Values, loads and stores
//===----------------------------------------------------------------------===//

void BodyEmitter::setSlice(Value tensor, Value memory, int64_t axes) {
  Sizes shape = getSizes(tensor);
  buffers[tensor] = {memory, Sizes(ArrayRef(shape).drop_front(axes))};
}

void BodyEmitter::setPart(Value tensor, Value memory, IndexExprs origin,
                          Sizes shape) {
  buffers[tensor] = {memory, std::move(shape), std::move(origin)};
}

void BodyEmitter::setAnchor(ReduceOp reduce, StageAttr stage) {
  anchor = reduce;
  anchorStage = stage;
}

const BodyEmitter::Buffer &BodyEmitter::getBuffer(Value tensor) {
  if (!buffers.contains(tensor))
    setSlice(tensor, builder.flatten(outer.lookup(tensor)), 0);
  return buffers[tensor];
}

IndexExpr BodyEmitter::getOffset(Value tensor, ArrayRef<IndexExpr> subscripts) {
  const Buffer &buffer = getBuffer(tensor);
  IndexExpr offset =
      linearize(subscripts.take_back(buffer.shape.size()), buffer.shape);
  return buffer.origin.empty()
             ? offset
             : offset - linearize(buffer.origin, buffer.shape);
}

Value BodyEmitter::get(Value value, Point &point) {
  if (Value known = point.values.lookup(value))
    return known;
  auto index = point.indices.find(value);
  return index == point.indices.end() ? outer.lookup(value)
                                      : builder.materialize(index->second);
}

IndexExprs BodyEmitter::getSubscripts(LoadOp load, Point &point) {
  return fromAffineMap(load.getMap(), load.getIndices(), [&](Value value) {
    if (isIndex(value))
      return point.indices.at(value);
    std::optional<IndexExpr> form = point.forms.lookup(value, point.indices);
    return form ? *form : IndexExpr::unknown(get(value, point));
  });
}

std::pair<Value, IndexExpr> BodyEmitter::locate(LoadOp load, Point &point) {
  Value memory = getBuffer(load.getTensor()).memory;
  return {memory, getOffset(load.getTensor(), getSubscripts(load, point))};
}

using Bound = std::pair<IndexExpr, Size>;

/// Those of a load's `subscripts` that may be out of bounds, and their extents.
static SmallVector<Bound> findOpenBounds(LoadOp load,
                                         ArrayRef<IndexExpr> subscripts) {
  SmallVector<Bound> open;
  if (load.getPad())
    for (auto [subscript, own, extent] : llvm::zip(
             subscripts, te::getSubscripts(load), getSizes(load.getTensor())))
      if (!own.isWithin(extent) && !subscript.isWithin(extent))
        open.emplace_back(subscript, extent);
  return open;
}

static bool fitsInWord(const IndexExpr &expr) {
  std::optional<IndexRange> range = expr.getRange();
  return range && Size(INT32_MIN).isAtMost(range->min) &&
         range->max.isAtMost(INT32_MAX);
}

/// `expr` in lanes of 32 bits, or null if it does not fit or is no vector that
/// follows from the lane. Most CPUs compare and convert wider lanes slowly.
static Value materializeInWords(KernelBuilder &builder, const IndexExpr &expr) {
  Value lane = findLane(expr);
  if (!lane || !fitsInWord(expr))
    return nullptr;
  IndexExpr first = expr.substitute(lane, IndexExpr(0));
  SmallVector<int32_t> steps;
  for (int64_t number :
       llvm::seq(cast<VectorType>(lane.getType()).getDimSize(0))) {
    std::optional<int64_t> step =
        (expr.substitute(lane, IndexExpr(number)) - first).getConstant();
    if (!step)
      return nullptr;
    steps.push_back(int32_t(*step));
  }
  Value start = arith::IndexCastOp::create(builder, builder.getI32Type(),
                                           builder.materialize(first));
  start = builder.broadcast(start, std::ssize(steps));
  return arith::AddIOp::create(
      builder, start,
      arith::ConstantOp::create(builder, builder.getI32VectorAttr(steps)));
}

/// The same for a comparison of a vector with a scalar.
static Value compareInWords(KernelBuilder &builder,
                            arith::CmpIPredicate predicate,
                            const IndexExpr &lanes, const IndexExpr &limit) {
  Value lhs = llvm::none_of(limit.getVariables(), isVector) && fitsInWord(limit)
                  ? materializeInWords(builder, lanes)
                  : nullptr;
  if (!lhs)
    return nullptr;
  Value rhs = arith::IndexCastOp::create(builder, builder.getI32Type(),
                                         builder.materialize(limit));
  return arith::CmpIOp::create(
      builder, predicate, lhs,
      builder.broadcast(rhs, cast<VectorType>(lhs.getType()).getDimSize(0)));
}

Value BodyEmitter::emitBoundsCheck(const IndexExpr &subscript,
                                   const Size &extent, int64_t width) {
  // A negative subscript is a huge unsigned one.
  if (Value narrow =
          compareInWords(builder, arith::CmpIPredicate::ult, subscript, extent))
    return narrow;
  Value value = builder.materialize(subscript);
  Value limit = builder.broadcast(builder.materialize(extent),
                                  isVector(value) ? width : 1);
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, value,
                               limit);
}

Value BodyEmitter::emitGuard(LoadOp load, Point &point) {
  Value mask;
  for (const auto &[subscript, extent] :
       findOpenBounds(load, getSubscripts(load, point)))
    mask = builder.intersect(
        mask, emitBoundsCheck(subscript, extent, point.width), point.width);
  return mask;
}

/// Clears the lanes that are out of bounds, if that is known of each lane.
static bool clearLanesOutside(const Bound &bound, SmallVector<bool> &lanes) {
  Value lane = findLane(bound.first);
  if (!lane)
    return false;
  SmallVector<bool> kept = lanes;
  for (auto [number, isKept] : llvm::enumerate(kept)) {
    std::optional<bool> isInside = isInRange(
        bound.first.substitute(lane, IndexExpr(number)), bound.second);
    if (!isInside)
      return false;
    isKept &= *isInside;
  }
  lanes = kept;
  return true;
}

Value BodyEmitter::emitLoad(LoadOp load, Point &point) {
  Value pad = load.getPad() ? get(load.getPad(), point) : nullptr;
  IndexExprs subscripts = getSubscripts(load, point);
  SmallVector<Bound> bounds = findOpenBounds(load, subscripts);
  for (const auto &[subscript, extent] : bounds)
    if (isInRange(subscript, extent) == false)
      return pad;
  Value memory = getBuffer(load.getTensor()).memory;
  IndexExpr offset = getOffset(load.getTensor(), subscripts);
  bool varies = llvm::any_of(offset.getVariables(), isVector);
  Value mask = varies ? point.mask : nullptr;

  // Lanes that are known to be padding need no mask at run time.
  SmallVector<bool> lanes(point.width, true);
  if (!mask && (!varies || findLane(offset))) {
    SmallVector<Bound> others = bounds;
    llvm::erase_if(others, [&](const Bound &bound) {
      return clearLanesOutside(bound, lanes);
    });
    if (llvm::any_of(others, [](const Bound &bound) {
          return llvm::any_of(bound.first.getVariables(), isVector);
        }))
      lanes.assign(point.width, true);
    else
      bounds = others;
  }
  if (!llvm::is_contained(lanes, true))
    return pad;
  Value guard;
  for (const auto &[subscript, extent] : bounds)
    guard = builder.intersect(
        guard, emitBoundsCheck(subscript, extent, point.width), point.width);
  if (llvm::is_contained(lanes, false))
    return builder.loadSome(memory, offset, lanes, load.getType(), guard, pad);
  return builder.load(memory, offset, point.width, load.getType(),
                      builder.intersect(guard, mask, point.width), pad);
}

void BodyEmitter::store(Operation *op, ValueRange elements,
                        ArrayRef<IndexExpr> subscripts, const Point &point) {
  for (auto [result, element] : llvm::zip_equal(op->getResults(), elements))
    store(result, element, subscripts, point);
}

void BodyEmitter::store(Value tensor, Value element,
                        ArrayRef<IndexExpr> subscripts, const Point &point) {
  Value memory = getBuffer(tensor).memory;
  builder.store(element, memory, getOffset(tensor, subscripts), point.width,
                point.mask);
}

static bool dividesIntegers(Operation &op) {
  using namespace arith;
  return isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, CeilDivSIOp, CeilDivUIOp,
             FloorDivSIOp>(op);
}

/// A conversion or a comparison of forms that fit in 32 bits, or else null.
static Value emitInWords(KernelBuilder &builder, Operation &op, Point &point) {
  if (!isa<arith::CmpIOp, arith::SIToFPOp, arith::TruncIOp>(op))
    return nullptr;
  auto getForm = [&](unsigned operand) {
    return point.forms.lookup(op.getOperand(operand), point.indices);
  };
  std::optional<IndexExpr> form = getForm(0);
  if (auto comparison = dyn_cast<arith::CmpIOp>(op)) {
    std::optional<IndexExpr> limit = getForm(1);
    return form && limit ? compareInWords(builder, comparison.getPredicate(),
                                          *form, *limit)
                         : nullptr;
  }
  Value words = form ? materializeInWords(builder, *form) : nullptr;
  Type type = op.getResult(0).getType();
  if (!words || isa<arith::TruncIOp>(op))
    return type.isInteger(32) ? words : nullptr;
  return arith::SIToFPOp::create(builder, withElement(words.getType(), type),
                                 words);
}

/// The result of `op`, if what is known at the point gives a cheaper way to it.
Value BodyEmitter::foldScalarOp(Operation &op, Point &point) {
  std::optional<IndexExpr> form = point.forms.add(op, point.indices);
  Type type = op.getResult(0).getType();
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    std::optional<IndexExpr> isTrue =
        point.forms.lookup(select.getCondition(), point.indices);
    return isTrue ? get(op.getOperand(*isTrue == 0 ? 2 : 1), point) : nullptr;
  }
  // A half float that has only been moved needs no rounding.
  if (isa<arith::TruncFOp>(op)) {
    auto widen = get(op.getOperand(0), point).getDefiningOp<arith::ExtFOp>();
    return widen && getElementTypeOrSelf(widen.getIn()) == type ? widen.getIn()
                                                                : nullptr;
  }
  if (!form)
    return point.width == 1 ? nullptr : emitInWords(builder, op, point);
  if (type.isInteger(1))
    return arith::ConstantOp::create(builder, builder.getBoolAttr(*form != 0));
  if (!findLane(*form))
    return nullptr;
  Value index = builder.materialize(*form);
  return type.isIndex()
             ? index
             : arith::IndexCastOp::create(
                   builder, withElement(index.getType(), type), index);
}

/// Every arith and math op also takes vectors, lane by lane.
void BodyEmitter::emitScalarOp(Operation &op, Point &point) {
  if (Value folded = foldScalarOp(op, point)) {
    point.values[op.getResult(0)] = folded;
    return;
  }
  Values operands = llvm::map_to_vector(
      op.getOperands(), [&](Value operand) { return get(operand, point); });
  int64_t width = llvm::any_of(operands, isVector) ? point.width : 1;
  for (Value &operand : operands)
    operand = builder.broadcast(operand, width);
  // A lane that does not count may hold a divisor of 0, which would trap.
  if (point.mask && width != 1 && dividesIntegers(op) &&
      !matchPattern(op.getOperand(1), m_Constant())) {
    Value one = arith::ConstantOp::create(
        builder, builder.getOneAttr(operands[1].getType()));
    operands[1] =
        arith::SelectOp::create(builder, point.mask, operands[1], one);
  }

  Operation *clone = builder.insert(op.cloneWithoutRegions());
  clone->setLoc(builder.getLoc());
  clone->setOperands(operands);
  for (auto [old, result] : llvm::zip(op.getResults(), clone->getResults())) {
    if (width != 1)
      result.setType(VectorType::get(width, result.getType()));
    point.values[old] = result;
  }
}

/// Widens the element at `place` in each of `words`, counting from the low end.
static Value widenFromWord(KernelBuilder &builder, Value words, int64_t width,
                           Type element, int64_t place) {
  auto number = [&](int32_t value, unsigned bits = 32) {
    return builder.broadcast(arith::ConstantIntOp::create(builder, value, bits),
                             width);
  };
  auto lanesOf = [&](Type type) { return withElement(words.getType(), type); };
  int32_t bits = llvm::PowerOf2Ceil(element.getIntOrFloatBitWidth());
  Type i32 = lanesOf(builder.getI32Type());
  if (getElementTypeOrSelf(words).isInteger(16)) {
    words = arith::ExtUIOp::create(builder, i32, words);
  } else if (getElementTypeOrSelf(words).isInteger(64)) {
    words = arith::ShRUIOp::create(builder, words, number(bits * place, 64));
    words = arith::TruncIOp::create(builder, i32, words);
    place = 0;
  }
  int32_t above = 32 - bits * (place + 1);
  if (above != 0)
    words = arith::ShLIOp::create(builder, words, number(above));
  // A bfloat16 is the high half of a float32.
  if (element.isBF16())
    return arith::BitcastOp::create(
        builder, lanesOf(builder.getF32Type()),
        above ? words
              : Value(arith::AndIOp::create(builder, words, number(-65536))));
  if (element.isUnsignedInteger())
    return arith::ShRUIOp::create(builder, words, number(32 - bits));
  words = arith::ShRSIOp::create(builder, words, number(32 - bits));
  if (element.isInteger())
    return words;
  words =
      arith::TruncIOp::create(builder, lanesOf(builder.getI16Type()), words);
  return arith::ExtFOp::create(
      builder, lanesOf(builder.getF32Type()),
      arith::BitcastOp::create(builder, lanesOf(element), words).getResult());
}

/// Multiplies term by term, and adds the products to `sum` if there is one.
Value BodyEmitter::expandDot(DotOp dot, Point &point, Value sum) {
  Value lhs = builder.broadcast(get(dot.getLhs(), point), point.width);
  Value rhs = builder.broadcast(get(dot.getRhs(), point), point.width);
  for (int64_t place : llvm::reverse(llvm::seq(dot.countTerms()))) {
    Value left =
        widenFromWord(builder, lhs, point.width, dot.getLhsElement(), place);
    Value right =
        widenFromWord(builder, rhs, point.width, dot.getRhsElement(), place);
    if (dot.getType().isF32()) {
      Value product = arith::MulFOp::create(builder, left, right);
      sum = sum ? arith::AddFOp::create(builder, sum, product) : product;
    } else {
      Value product = arith::MulIOp::create(builder, left, right);
      sum = sum ? arith::AddIOp::create(builder, sum, product) : product;
    }
  }
  return sum;
}

Value BodyEmitter::emitChoice(ChooseOp choice, Point &point) {
  Value position = get(choice.getPosition(), point);
  OperandRange options = choice.getOptions();
  if (std::optional<int64_t> known = getConstantIntValue(position))
    return get(options[std::min<size_t>(*known, options.size() - 1)], point);
  Value chosen = builder.broadcast(get(options.back(), point), point.width);
  for (auto [number, option] : llvm::enumerate(options.drop_back())) {
    Value own = builder.broadcast(builder.materialize(number),
                                  isVector(position) ? point.width : 1);
    Value isOwn =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, position, own);
    Value value = builder.broadcast(get(option, point), point.width);
    chosen = arith::SelectOp::create(builder, isOwn, value, chosen);
  }
  return chosen;
}

Value BodyEmitter::emitFallback(FallbackOp fallback, Point &point) {
  Value ok = get(fallback.getOk(), point), allOk = ok;
  if (isVector(ok))
    allOk =
        vector::ReductionOp::create(builder, vector::CombiningKind::AND, ok);
  // LLVM would otherwise give the registers to the loops of the careful way.
  if (target && target->architecture != Architecture::NVPTX)
    allOk = LLVM::ExpectOp::create(
        builder, allOk,
        arith::ConstantOp::create(builder, builder.getBoolAttr(true)));
  Value quick = builder.broadcast(get(fallback.getValue(), point), point.width);
  auto branch = scf::IfOp::create(builder, quick.getType(), allOk,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, quick);
  builder.setInsertionPointToStart(branch.elseBlock());
  Point inner = point;
  Value careful = builder.broadcast(
      emitBody(&fallback.getRegion().front(), inner).front(), point.width);
  Value mended = arith::SelectOp::create(builder, ok, quick, careful);
  scf::YieldOp::create(builder, mended);
  return branch.getResult(0);
}

void BodyEmitter::emitOp(Operation &op, Point &point) {
  if (op.getNumResults() == 0 || point.values.contains(op.getResult(0)))
    return;
  Value value;
  if (auto load = dyn_cast<LoadOp>(op))
    value = emitLoad(load, point);
  else if (auto dot = dyn_cast<DotOp>(op))
    value = expandDot(dot, point, /*sum=*/nullptr);
  else if (auto lookup = dyn_cast<LookupOp>(op))
    value =
        emitLookup(builder, get(lookup.getCodes(), point), lookup.getTable(),
                   op.hasAttr(kPortableAttr) ? std::nullopt : target);
  else if (auto choice = dyn_cast<ChooseOp>(op))
    value = emitChoice(choice, point);
  else if (auto fallback = dyn_cast<FallbackOp>(op))
    value = emitFallback(fallback, point);
  else
    return emitScalarOp(op, point);
  point.values[op.getResult(0)] = value;
}

void BodyEmitter::emit(llvm::iterator_range<Block::iterator> ops,
                       MutableArrayRef<Point> points) {
  for (Block::iterator begin = ops.begin(); begin != ops.end();) {
    // One point after another, so that few values are live at once.
    auto end = std::find_if(begin, ops.end(), llvm::IsaPred<ReduceOp>);
    for (Point &point : points)
      for (Operation &op : llvm::make_range(begin, end))
        emitOp(op, point);
    if (end == ops.end())
      break;
    if (!end->use_empty() && !points.front().values.contains(end->getResult(0)))
      emitReduction(cast<ReduceOp>(*end), points);
    begin = std::next(end);
  }
}

Values BodyEmitter::emitBody(Block *body, MutableArrayRef<Point> points) {
  emit(body->without_terminator(), points);
  Values yielded;
  for (Point &point : points)
    for (Value value : body->getTerminator()->getOperands())
      yielded.push_back(get(value, point));
  return yielded;
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static std::optional<arith::AtomicRMWKind> getArithKind(Operation *op) {
  using Kind = arith::AtomicRMWKind;
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce || !reduce.getKind())
    return std::nullopt;
  bool isFloat = isa<FloatType>(reduce.getType(0));
  switch (*reduce.getKind()) {
  case ReduceKind::Add:
    return isFloat ? Kind::addf : Kind::addi;
  case ReduceKind::Mul:
    return isFloat ? Kind::mulf : Kind::muli;
  case ReduceKind::Max:
    return isFloat ? Kind::maximumf : Kind::maxs;
  case ReduceKind::Min:
    return isFloat ? Kind::minimumf : Kind::mins;
  case ReduceKind::And:
    return Kind::andi;
  case ReduceKind::Or:
    return Kind::ori;
  }
  llvm_unreachable("unknown kind of reduction");
}

Values BodyEmitter::getIdentities(Operation *op,
                                  MutableArrayRef<Point> points) {
  Values identities;
  for (Point &point : points) {
    if (std::optional<arith::AtomicRMWKind> kind = getArithKind(op)) {
      identities.push_back(builder.broadcast(
          arith::getIdentityValue(*kind, op->getResult(0).getType(), builder,
                                  builder.getLoc()),
          point.width));
      continue;
    }
    for (Value identity : op->getOperands().take_back(op->getNumResults()))
      identities.push_back(
          builder.broadcast(get(identity, point), point.width));
  }
  return identities;
}

Values BodyEmitter::combine(Operation *op, ValueRange lhs, ValueRange rhs,
                            const Point &point) {
  if (std::optional<arith::AtomicRMWKind> kind = getArithKind(op))
    return {arith::getReductionOp(*kind, builder, builder.getLoc(), lhs[0],
                                  builder.broadcast(rhs[0], point.width))};
  Block *combiner = &op->getRegion(1).front();
  Point inner = point;
  for (auto [argument, value] :
       llvm::zip(combiner->getArguments(), llvm::concat<Value>(lhs, rhs)))
    inner.values[argument] = value;
  Values combined = emitBody(combiner, inner);
  for (Value &value : combined)
    value = builder.broadcast(value, point.width);
  return combined;
}

Values BodyEmitter::addTerms(ReduceOp reduce, MutableArrayRef<Point> terms,
                             ValueRange accumulators) {
  Block *body = reduce.getBody();
  Operation *product = reduce.getYielded().front().getDefiningOp();
  bool mayFuse = target && reduce.getKind() == ReduceKind::Add && product &&
                 product->getBlock() == body;
  const MatrixInstruction *instruction = nullptr;
  unsigned first = 0;
  if (mayFuse)
    std::tie(instruction, first) = findInstructionFor(product, *target);
  // The sums of a group share one loop, as the points of any reduction do.
  if (!body->getOps<ReduceOp>().empty() && isContraction(reduce))
    emit(body->without_terminator(), terms);
  size_t count = reduce.getNumResults();
  Values sums;
  for (Point &term : terms) {
    Values yielded = emitBody(body, term);
    ValueRange own = accumulators.slice(sums.size(), count);
    if (instruction) {
      auto getFactor = [&](unsigned number) {
        return builder.broadcast(get(product->getOperand(number), term),
                                 term.width);
      };
      Value lhs = getFactor(first), rhs = getFactor(1 - first);
      sums.push_back(
          instruction->emitForLanes(builder, *target, lhs, rhs, own.front()));
    } else if (mayFuse && isa<DotOp>(product)) {
      sums.push_back(expandDot(cast<DotOp>(product), term, own.front()));
    } else {
      llvm::append_range(sums, combine(reduce, own, yielded, term));
    }
  }
  return sums;
}

/// Only plain loops, which have one point, meet extents that a body works out.
Sizes BodyEmitter::getRange(ReduceOp reduce, Point point) {
  Sizes range = getExtents(reduce);
  for (Size &extent : range)
    extent = extent.substitute([&](const Symbol &symbol) {
      bool isOwn = point.values.contains(symbol.value) ||
                   point.indices.contains(symbol.value);
      return Size(isOwn ? Symbol{get(symbol.value, point)} : symbol);
    });
  return range;
}

Values BodyEmitter::accumulate(ReduceOp reduce, ArrayRef<Point> points,
                               Values accumulators,
                               const ReductionBlock &block) {
  Sizes extents = getRange(reduce, points.front());
  SmallVector<int64_t> parts = *cutIntoBlocks(reduce, block.count);
  IndexExprs starts = delinearize(block.index, toSizes(parts));
  for (auto [extent, count, start] : llvm::zip(extents, parts, starts)) {
    extent = extent.divide(count).first;
    start = start * extent;
  }
  // A reduction with no indices has one term.
  if (extents.empty())
    extents.push_back(1);
  int64_t unroll = reduce == anchor ? anchorStage.getUnroll() : 1;
  if (anchor && reduce->getParentOp() == anchor && isShortGroup(reduce))
    unroll = extents.back().getStatic();
  // A long group has the innermost loop.
  ReduceOp group;
  if (block.onIteration)
    if (std::optional<Contraction> product = Contraction::match(reduce);
        product && product->groupSum && !isShortGroup(product->groupSum))
      group = product->groupSum;
  auto sumGroup = [&](MutableArrayRef<Point> terms, const IndexExpr &position) {
    emit({reduce.getBody()->begin(), group->getIterator()}, terms);
    auto onIteration = [&](const IndexExpr &term) {
      block.onIteration(position * getProduct(getExtents(group)) + term);
    };
    Values sums = accumulate(group, terms, getIdentities(group, terms),
                             {.onIteration = onIteration});
    for (auto [term, sum] : llvm::zip_equal(terms, sums))
      term.values[group.getResult(0)] = sum;
  };
  TermLoops loops(builder, reduce, points.size());

  auto runInnermost = [&](ArrayRef<IndexExpr> outerIndices, Values sums) {
    auto addRun = [&](const IndexExpr &first, int64_t count, Values sums,
                      const Size &step = 1) {
      for (int64_t i = 0; i < count; ++i) {
        IndexExprs indices(outerIndices);
        indices.push_back(first + step * i);
        IndexExpr position =
            block.onIteration ? linearize(indices, extents) : 0;
        if (i == 0 && block.onIteration && !group)
          block.onIteration(position);
        indices.truncate(starts.size());
        for (auto [index, start] : llvm::zip(indices, starts))
          index = index + start;
        SmallVector<Point> terms(points);
        for (Point &term : terms)
          term.bind(reduce.getIndices(), indices);
        if (group)
          sumGroup(terms, position);
        sums = addTerms(reduce, terms, sums);
      }
      return sums;
    };
    IndexExpr length = extents.back();
    Size runs = unroll == 1 ? extents.back()
                            : builder.evaluate(length.floorDiv(unroll));
    sums = loops.loop(runs, std::move(sums),
                      [&](const IndexExpr &run, Values sums) {
                        if (reduce == anchor && anchorStage.getSpread())
                          return addRun(run, unroll, std::move(sums), runs);
                        return addRun(run * unroll, unroll, std::move(sums));
                      });
    Size rest = extents.back() - runs * unroll;
    if (rest.isStatic())
      return addRun(runs * unroll, rest.getStatic(), std::move(sums));
    return builder.loop(builder.evaluate(rest), std::move(sums),
                        [&](const IndexExpr &term, Values sums) {
                          return addRun(term + runs * unroll, 1,
                                        std::move(sums));
                        });
  };
  return loops.nest(ArrayRef(extents).drop_back(), std::move(accumulators),
                    runInnermost);
}

Values BodyEmitter::foldLanes(ReduceOp reduce, ValueRange vectors,
                              Point point) {
  int64_t width = point.width, half = width / 2;
  if (width == 1)
    return vectors;
  auto slice = [&](int64_t first, int64_t count) {
    return llvm::map_to_vector(vectors, [&](Value whole) -> Value {
      if (count == 1)
        return vector::ExtractOp::create(builder, whole, first);
      return vector::ShuffleOp::create(
          builder, whole, whole,
          llvm::to_vector(llvm::seq(first, first + count)));
    });
  };
  point.width = half;
  Values low = slice(0, half), high = slice(half, half);
  Values folded = foldLanes(reduce, combine(reduce, low, high, point), point);
  point.width = 1;
  return width % 2 ? combine(reduce, folded, slice(width - 1, 1), point)
                   : folded;
}

Values BodyEmitter::reduceAlongLanes(ReduceOp reduce, ArrayRef<Point> points) {
  auto laneIndex = cast<BlockArgument>(getInnermost(reduce.getIndices()));
  Size extent = getExtent(laneIndex);
  int64_t most = extent.getBounds().max;
  int64_t lanes = std::min(anchorStage.getLanes(), most);
  int64_t vectors = std::min(anchorStage.getVectors(), most / lanes);
  // Where the extent varies, masked vectors take the place of a narrow one.
  int64_t rest = extent.isStatic() ? most % lanes : 0;

  // Each point has an accumulator for each vector, and a narrow one for the
  // rest. A strand is one of these for all points.
  SmallVector<SmallVector<Point>> strands(vectors + (rest != 0),
                                          SmallVector<Point>(points));
  Values sums;
  for (auto [number, strand] : llvm::enumerate(strands)) {
    for (Point &point : strand)
      point.width = number < vectors ? lanes : rest;
    llvm::append_range(sums, getIdentities(reduce, strand));
  }
  size_t count = reduce.getNumResults(), perStrand = count * points.size();

  TermLoops loops(builder, reduce, points.size());
  Sizes outerExtents = getExtents(reduce);
  outerExtents[laneIndex.getArgNumber()] = 1;
  auto runRow = [&](ArrayRef<IndexExpr> outerIndices, Values sums) {
    auto addVector = [&](int64_t strand, const IndexExpr &vector, Values &sums,
                         Value mask = nullptr) {
      SmallVector<Point> terms = strands[strand];
      IndexExprs indices(outerIndices);
      indices[laneIndex.getArgNumber()] =
          vector * lanes + builder.getLane(terms.front().width);
      for (Point &term : terms) {
        term.bind(reduce.getIndices(), indices);
        term.mask = mask;
      }
      auto own = MutableArrayRef(sums).slice(strand * perStrand, perStrand);
      for (auto [sum, next] : llvm::zip(own, addTerms(reduce, terms, own)))
        sum = mask ? arith::SelectOp::create(builder, mask, next, sum) : next;
    };
    Size runs = builder.evaluate(IndexExpr(extent).floorDiv(lanes * vectors));
    sums = loops.loop(runs, std::move(sums),
                      [&](const IndexExpr &run, Values sums) {
                        for (int64_t i = 0; i < vectors; ++i)
                          addVector(i, run * vectors + i, sums);
                        return sums;
                      });
    if (!extent.isStatic()) {
      Size left = builder.divideCeil(extent, lanes) - runs * vectors;
      return builder.loop(
          builder.evaluate(left), std::move(sums),
          [&](const IndexExpr &number, Values sums) {
            IndexExpr vector = number + runs * vectors;
            addVector(0, vector, sums,
                      builder.getMask(vector * -lanes + extent, lanes));
            return sums;
          });
    }
    for (int64_t i = 0; i < most / lanes % vectors; ++i)
      addVector(i, runs * vectors + i, sums);
    if (rest != 0)
      addVector(vectors, most / lanes, sums);
    return sums;
  };
  sums = loops.nest(outerExtents, std::move(sums), runRow);

  Values results;
  for (auto [number, point] : llvm::enumerate(points)) {
    auto getSums = [&](int64_t strand) {
      return ValueRange(sums).slice(strand * perStrand + number * count, count);
    };
    const Point &wide = strands.front()[number];
    Values total = getSums(0);
    for (int64_t strand = 1; strand < vectors; ++strand)
      total = combine(reduce, total, getSums(strand), wide);
    total = foldLanes(reduce, total, wide);
    if (rest != 0)
      total = combine(
          reduce, total,
          foldLanes(reduce, getSums(vectors), strands.back()[number]), point);
    llvm::append_range(results, total);
  }
  return results;
}

void BodyEmitter::emitReduction(ReduceOp reduce,
                                MutableArrayRef<Point> points) {
  Value laneIndex = getInnermost(reduce.getIndices());
  Values results =
      reduce == anchor && anchorStage.getAlongReduction() && laneIndex &&
              !getExtent(laneIndex).isAtMost(0)
          ? reduceAlongLanes(reduce, points)
          : accumulate(reduce, points, getIdentities(reduce, points));
  const Value *next = results.begin();
  for (Point &point : points)
    for (Value result : reduce.getResults())
      point.values[result] = *next++;
}
