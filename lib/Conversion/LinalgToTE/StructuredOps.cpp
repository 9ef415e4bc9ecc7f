//===- StructuredOps.cpp - The structured ops of linalg -------------------===//
//
// Each result that is used takes the first of these forms that fits it:
//
// - A map, if one point of the loops gives each element.
// - A te.reduce, if an associative op adds a term to the element at each point.
// - The position of a maximum or a minimum, from three reductions.
// - A te.scatter, whatever the result's indexing map is, if each point replaces
//   the element or adds a term to it.
//
// Otherwise all results come from one loop over the terms, in order.
//
//===----------------------------------------------------------------------===//

#include "ScalarConverter.h"

#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/IR/Subscripts.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// One structured op. A point has an index for each of its loops.
class StructuredOp {
public:
  using Elements = ComputeBuilder::Elements;

  StructuredOp(ComputeBuilder &te, linalg::LinalgOp op)
      : te(te), op(op), body(op.getBlock()), maps(op.getIndexingMapsArray()) {}

  FailureOr<Elements> convert();

private:
  struct Output {
    Value accumulator, yielded, init;
    AffineMap map;
    /// Whether each subscript is a loop of its own, or 0 on an axis of size 1.
    bool isProjection = true;
    /// For a projection: the loops that give the terms of one element.
    SmallVector<unsigned> reduced = {};
    /// Nothing if the sizes prove it.
    std::optional<dsl::Scalar> isInBounds = std::nullopt;

    bool isMap() const { return isProjection && reduced.empty(); }
  };
  /// The op that yields `accumulator` combined with a term that depends on no
  /// partial result.
  struct Update {
    Operation *op;
    Value term;
  };

  void findRanges();
  Output describeOutput(OpOperand &init);
  Sizes getShape(const Output &output) const;
  Sizes getReducedRanges(const Output &output) const {
    return llvm::map_to_vector<4>(output.reduced,
                                  [&](unsigned loop) { return ranges[loop]; });
  }
  IndexExprs locate(const Output &output, const IndexExprs &at,
                    const IndexExprs &terms) const;

  SetVector<Value> findSources(Value value) const;
  bool dependsOnSums(Value value) const;
  std::optional<Update> findUpdate(const Output &output) const;
  Value emit(Value value, const IndexExprs &point, ValueRange sums = {});
  Value emitUpdate(const Output &output, const Update &update, Value sum,
                   Value term);

  std::optional<dsl::Scalar>
  holdsEverywhere(function_ref<bool(unsigned)> varies,
                  ComputeBuilder::Body test);
  std::optional<dsl::Scalar> checkSubscripts(OpOperand &operand);
  LogicalResult checkAssertion(cf::AssertOp assertion);

  Value compute(const Output &output, ComputeBuilder::Body getElement) {
    return te.compute(getShape(output), output.yielded.getType(), getElement);
  }
  Value convertReduction(const Output &output);
  Value convertPosition(const Output &output);
  Value convertScatter(const Output &output);
  Value convertAlone(const Output &output);
  FailureOr<Elements> convertInOrder();

  ComputeBuilder &te;
  linalg::LinalgOp op;
  Block *body;
  SmallVector<AffineMap> maps;
  Sizes ranges;
  SmallVector<Output, 2> outputs;
};
} // namespace

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

static IndexExprs applyMap(AffineMap map, const IndexExprs &point) {
  return llvm::map_to_vector<4>(map.getResults(), [&](AffineExpr subscript) {
    return IndexExpr::fromAffine(subscript, point);
  });
}

/// The verifier has seen to it that each loop is some operand's subscript.
void StructuredOp::findRanges() {
  SmallVector<std::optional<Size>, 4> found(op.getNumLoops());
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), maps)) {
    if (!isa<TensorType>(operand.getType()))
      continue;
    for (auto [subscript, extent] :
         llvm::zip_equal(map.getResults(), te.getShape(operand)))
      if (auto loop = dyn_cast<AffineDimExpr>(subscript)) {
        std::optional<Size> &range = found[loop.getPosition()];
        range = range ? te.sizes.unify(*range, extent) : extent;
      }
  }
  for (const std::optional<Size> &range : found)
    ranges.push_back(te.sizes.resolve(*range));
}

StructuredOp::Output StructuredOp::describeOutput(OpOperand &init) {
  Output output{op.getMatchingBlockArgument(&init),
                op.getMatchingYieldValue(&init)->get(), te.lookup(init.get()),
                maps[init.getOperandNumber()]};
  ArrayRef<AffineExpr> subscripts = output.map.getResults();
  for (auto [subscript, extent] :
       llvm::zip_equal(subscripts, te.getShape(init.get())))
    output.isProjection &= isa<AffineDimExpr>(subscript)
                               ? llvm::count(subscripts, subscript) == 1
                               : subscript == 0 && extent == 1;
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if (!output.map.isFunctionOfDim(loop) &&
        (ranges[loop] != 1 || kind == utils::IteratorType::reduction))
      output.reduced.push_back(loop);
  return output;
}

Sizes StructuredOp::getShape(const Output &output) const {
  return llvm::map_to_vector<4>(output.map.getResults(), [&](AffineExpr own) {
    auto loop = dyn_cast<AffineDimExpr>(own);
    return loop ? ranges[loop.getPosition()] : Size(1);
  });
}

IndexExprs StructuredOp::locate(const Output &output, const IndexExprs &at,
                                const IndexExprs &terms) const {
  IndexExprs point(ranges.size());
  for (auto [subscript, index] : llvm::zip(output.map.getResults(), at))
    if (auto loop = dyn_cast<AffineDimExpr>(subscript))
      point[loop.getPosition()] = index;
  for (auto [loop, term] : llvm::zip_equal(output.reduced, terms))
    point[loop] = term;
  return point;
}

//===----------------------------------------------------------------------===//
// The body
//===----------------------------------------------------------------------===//

/// `value`, and all in the body that it is made from.
SetVector<Value> StructuredOp::findSources(Value value) const {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *maker = sources[i].getDefiningOp();
        maker && maker->getBlock() == body)
      sources.insert_range(maker->getOperands());
  return sources;
}

/// Whether `value` is made from what earlier points have made of a result.
bool StructuredOp::dependsOnSums(Value value) const {
  SetVector<Value> sources = findSources(value);
  return llvm::any_of(outputs, [&](const Output &output) {
    return !output.isMap() && sources.contains(output.accumulator);
  });
}

std::optional<StructuredOp::Update>
StructuredOp::findUpdate(const Output &output) const {
  Operation *update = output.yielded.getDefiningOp();
  if (!update || update->getNumOperands() != 2 ||
      update->getNumResults() != 1 || output.yielded.getType().isIndex() ||
      !llvm::is_contained(update->getOperands(), output.accumulator))
    return std::nullopt;
  Value term = update->getOperand(update->getOperand(0) == output.accumulator);
  if (term.getType() != output.yielded.getType() || dependsOnSums(term))
    return std::nullopt;
  return Update{update, term};
}

/// What a value of the body is at a point. `sums` are the results so far, if
/// those differ from the first ones.
Value StructuredOp::emit(Value value, const IndexExprs &point,
                         ValueRange sums) {
  SetVector<Value> sources = findSources(value);
  ScalarConverter scalars(te, ScalarConverter::Place::InBody);
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    BlockArgument argument = op.getMatchingBlockArgument(operand);
    if (!sources.contains(argument))
      continue;
    bool isInit = op.isDpsInit(operand);
    Value source = isInit && !sums.empty()
                       ? sums[op.getTiedOpResult(operand).getResultNumber()]
                       : te.lookup(operand->get());
    if (isa<TensorType>(source.getType())) {
      IndexExprs at = applyMap(maps[operand->getOperandNumber()], point);
      // A contraction must load its factors, be they all the same number.
      source = isInit || op.getNumReductionLoops() == 0 ? te.read(source, at)
                                                        : te.load(source, at);
    }
    scalars.bind(argument, source);
  }
  for (Operation &inner : body->without_terminator()) {
    if (llvm::none_of(inner.getResults(),
                      [&](Value own) { return sources.contains(own); }))
      continue;
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      scalars.bind(index, point[index.getDim()]);
    else
      scalars.convert(&inner);
  }
  return scalars.lookup(value);
}

Value StructuredOp::emitUpdate(const Output &output, const Update &update,
                               Value sum, Value term) {
  IRMapping mapping;
  mapping.map(output.accumulator, sum);
  mapping.map(update.term, term);
  return te.clone(*update.op, mapping)->getResult(0);
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

/// Nothing if that is certain.
std::optional<dsl::Scalar>
StructuredOp::holdsEverywhere(function_ref<bool(unsigned)> varies,
                              ComputeBuilder::Body test) {
  if (llvm::is_contained(ranges, 0))
    return std::nullopt;
  // One step is enough for a loop that the test does not depend on.
  Sizes extents;
  for (auto [loop, range] : llvm::enumerate(ranges))
    extents.push_back(varies(loop) ? range : 1);
  bool isCertain = false;
  Value all = te.compute({}, te.getI1Type(), [&](const IndexExprs &) {
    auto getTerm = [&](const IndexExprs &point) {
      Value holds = test(point);
      isCertain = matchPattern(holds, m_One());
      return holds;
    };
    return getProduct(extents) == 1
               ? getTerm(IndexExprs(extents.size()))
               : te.reduce(ReduceKind::And, extents, getTerm);
  });
  if (isCertain)
    return std::nullopt;
  dsl::Builder &scalars = te.sizes.scalars;
  dsl::Scalar holds{&scalars, te.load(all, {}), dsl::DType::Bool};
  for (auto [extent, range] : llvm::zip_equal(extents, ranges))
    if (extent != range)
      holds = holds | (scalars.size(range) == 0);
  return holds;
}

/// A subscript that is one loop is in bounds, since the sizes agree.
std::optional<dsl::Scalar> StructuredOp::checkSubscripts(OpOperand &operand) {
  std::optional<dsl::Scalar> isInBounds;
  if (!isa<TensorType>(operand.get().getType()))
    return isInBounds;
  dsl::Builder &scalars = te.sizes.scalars;
  Sizes shape = getSizes(te.lookup(operand.get()));
  for (size_t axis : llvm::seq(shape.size())) {
    AffineExpr subscript = maps[operand.getOperandNumber()].getResult(axis);
    dsl::Scalar extent = scalars.size(shape[axis]);
    std::optional<dsl::Scalar> holds;
    if (auto loop = dyn_cast<AffineDimExpr>(subscript)) {
      if (const Size &range = ranges[loop.getPosition()]; range != shape[axis])
        holds = scalars.size(range) <= extent;
    } else if (subscript != 0 || shape[axis] != 1) {
      auto test = [&](const IndexExprs &point) -> Value {
        IndexExpr at = IndexExpr::fromAffine(subscript, point);
        if (at.isWithin(shape[axis]))
          return arith::ConstantIntOp::create(te, 1, 1);
        Value position = at.materialize(te, te.getLoc());
        Value end = IndexExpr(shape[axis]).materialize(te, te.getLoc());
        return arith::CmpIOp::create(te, arith::CmpIPredicate::ult, position,
                                     end);
      };
      holds = holdsEverywhere(
          [&](unsigned own) { return subscript.isFunctionOfDim(own); }, test);
      if (holds)
        scalars.check(*holds,
                      te.sizes.describe("its loops go beyond axis " +
                                        Twine(axis) + " of operand " +
                                        Twine(operand.getOperandNumber()) +
                                        ", whose size is {}"),
                      extent);
    }
    if (holds)
      isInBounds = isInBounds ? *isInBounds & *holds : *holds;
  }
  return isInBounds;
}

LogicalResult StructuredOp::checkAssertion(cf::AssertOp assertion) {
  if (dependsOnSums(assertion.getArg()))
    return refuseToConvert(op)
           << "an index, a divisor or an assertion in its body depends on a "
              "partial result; state the loop with scf.for";
  SetVector<Value> sources = findSources(assertion.getArg());
  auto varies = [&](unsigned loop) {
    return llvm::any_of(sources, [&](Value source) {
      if (auto index = source.getDefiningOp<linalg::IndexOp>())
        return index.getDim() == loop;
      auto argument = dyn_cast<BlockArgument>(source);
      return argument && argument.getOwner() == body &&
             maps[op.getMatchingOpOperand(argument)->getOperandNumber()]
                 .isFunctionOfDim(loop);
    });
  };
  if (std::optional<dsl::Scalar> holds =
          holdsEverywhere(varies, [&](const IndexExprs &point) {
            return emit(assertion.getArg(), point);
          }))
    te.sizes.scalars.check(*holds, escapeBraces(assertion.getMsg()));
  return success();
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

static std::optional<ReduceKind> getReduceKind(Operation *update) {
  // A reduction takes bools for signed numbers, which would turn their order.
  bool isBool = update->getResult(0).getType().isInteger(1);
  using Kind = std::optional<ReduceKind>;
  return TypeSwitch<Operation *, Kind>(update)
      .Case<arith::AddFOp, arith::AddIOp>([](auto) { return ReduceKind::Add; })
      .Case<arith::MulFOp, arith::MulIOp>([](auto) { return ReduceKind::Mul; })
      .Case<arith::MaximumFOp, arith::MaxSIOp>(
          [&](auto) { return isBool ? Kind() : ReduceKind::Max; })
      .Case<arith::MinimumFOp, arith::MinSIOp>(
          [&](auto) { return isBool ? Kind() : ReduceKind::Min; })
      .Case([](arith::AndIOp) { return ReduceKind::And; })
      .Case([](arith::OrIOp) { return ReduceKind::Or; })
      .Default(Kind());
}

/// For the associative ops that are no kind of reduction. Otherwise null.
static TypedAttr getOtherIdentity(Operation *update) {
  Type type = update->getResult(0).getType();
  if (isa<arith::MaxNumFOp, arith::MinNumFOp>(update))
    return FloatAttr::get(
        type, APFloat::getQNaN(cast<FloatType>(type).getFloatSemantics()));
  if (isa<arith::MaxUIOp, arith::XOrIOp>(update))
    return IntegerAttr::get(type, 0);
  if (isa<arith::MinUIOp>(update))
    return IntegerAttr::get(type,
                            APInt::getAllOnes(type.getIntOrFloatBitWidth()));
  return nullptr;
}

static bool isIdentityOf(ReduceKind kind, Value start) {
  APInt bits;
  switch (kind) {
  case ReduceKind::Add:
  case ReduceKind::Or:
    return matchPattern(start, m_AnyZeroFloat()) ||
           matchPattern(start, m_Zero());
  case ReduceKind::Mul:
    return matchPattern(start, m_OneFloat()) || matchPattern(start, m_One());
  case ReduceKind::And:
    return matchPattern(start, m_ConstantInt(&bits)) && bits.isAllOnes();
  case ReduceKind::Max:
    return matchPattern(start, m_NegInfFloat());
  case ReduceKind::Min:
    return matchPattern(start, m_PosInfFloat());
  }
  llvm_unreachable("unknown kind");
}

Value StructuredOp::convertReduction(const Output &output) {
  std::optional<Update> update = findUpdate(output);
  if (!update)
    return nullptr;
  std::optional<ReduceKind> kind = getReduceKind(update->op);
  TypedAttr identity = getOtherIdentity(update->op);
  if (!kind && !identity)
    return nullptr;

  // Alone in its compute, a sum of products has the form that schedules know.
  auto combine = [&](Value sum, Value term) {
    return emitUpdate(output, *update, sum, term);
  };
  Value total = compute(output, [&](const IndexExprs &at) {
    auto getTerm = [&](const IndexExprs &terms) {
      return emit(update->term, locate(output, at, terms));
    };
    return kind ? te.reduce(*kind, getReducedRanges(output), getTerm)
                : te.reduce(arith::ConstantOp::create(te, identity), combine,
                            getReducedRanges(output), getTerm);
  });
  if (Value start = te.findUniform(output.init);
      start && kind && isIdentityOf(*kind, start))
    return total;
  return compute(output, [&](const IndexExprs &at) {
    Value start = te.read(output.init, at);
    return combine(start, te.load(total, at));
  });
}

/// The kind of extreme whose strict order `test` is.
static std::optional<ReduceKind> getOrderKind(Operation *test) {
  auto floats = dyn_cast_if_present<arith::CmpFOp>(test);
  auto integers = dyn_cast_if_present<arith::CmpIOp>(test);
  if ((floats && floats.getPredicate() == arith::CmpFPredicate::OGT) ||
      (integers && integers.getPredicate() == arith::CmpIPredicate::sgt))
    return ReduceKind::Max;
  if ((floats && floats.getPredicate() == arith::CmpFPredicate::OLT) ||
      (integers && integers.getPredicate() == arith::CmpIPredicate::slt))
    return ReduceKind::Min;
  return std::nullopt;
}

/// Takes `place = term > best ? here : place` beside `best = max(term, best)`.
/// That is the first place of the peak, among the terms before any NaN.
Value StructuredOp::convertPosition(const Output &output) {
  auto choice = output.yielded.getDefiningOp<arith::SelectOp>();
  if (!choice || output.reduced.size() != 1 ||
      choice.getFalseValue() != output.accumulator ||
      dependsOnSums(choice.getTrueValue()))
    return nullptr;
  Operation *test = choice.getCondition().getDefiningOp();
  std::optional<ReduceKind> kind = getOrderKind(test);
  const Output *best = llvm::find_if(outputs, [&](const Output &other) {
    return kind && other.accumulator == test->getOperand(1) &&
           other.isProjection && other.map == output.map;
  });
  std::optional<Update> update =
      best == outputs.end() ? std::nullopt : findUpdate(*best);
  if (!update || update->term != test->getOperand(0) ||
      getReduceKind(update->op) != kind)
    return nullptr;

  Type wide = te.getI64Type(), type = update->term.getType();
  Value never = arith::ConstantIntOp::create(te, INT64_MAX, 64);
  // `getTerm` takes the element, and a term with its place.
  auto reduce =
      [&](ReduceKind own, Type result,
          function_ref<Value(const IndexExprs &, Value, Value)> getTerm) {
        return te.compute(getShape(output), result, [&](const IndexExprs &at) {
          return te.reduce(
              own, getReducedRanges(output), [&](const IndexExprs &k) {
                Value term = emit(update->term, locate(output, at, k));
                return getTerm(
                    at, term,
                    te.castTo(k[0].materialize(te, te.getLoc()), wide));
              });
        });
      };
  auto findFirst = [&](function_ref<Value(const IndexExprs &, Value)> matches) {
    return reduce(ReduceKind::Min, wide,
                  [&](const IndexExprs &at, Value term, Value place) -> Value {
                    return arith::SelectOp::create(te, matches(at, term), place,
                                                   never);
                  });
  };
  auto beats = [&](Value first, Value second) {
    IRMapping mapping;
    mapping.map(test->getOperands(), ValueRange{first, second});
    return te.clone(*test, mapping)->getResult(0);
  };

  Value ends;
  if (isa<FloatType>(type))
    ends = findFirst([&](const IndexExprs &, Value term) -> Value {
      return arith::CmpFOp::create(te, arith::CmpFPredicate::UNO, term, term);
    });
  Value peaks = reduce(
      *kind, type, [&](const IndexExprs &at, Value term, Value place) -> Value {
        if (!ends)
          return term;
        Value counts = arith::CmpIOp::create(te, arith::CmpIPredicate::slt,
                                             place, te.load(ends, at));
        return arith::SelectOp::create(te, counts, term,
                                       te.read(best->init, at));
      });
  Value firsts = findFirst([&](const IndexExprs &at, Value term) -> Value {
    Value peak = te.load(peaks, at);
    if (ends)
      return arith::CmpFOp::create(te, arith::CmpFPredicate::OEQ, term, peak);
    return arith::CmpIOp::create(te, arith::CmpIPredicate::eq, term, peak);
  });
  return compute(output, [&](const IndexExprs &at) -> Value {
    Value peak = te.load(peaks, at);
    Value isBetter = beats(peak, te.read(best->init, at));
    Value first = te.castTo(te.load(firsts, at), te.getIndexType());
    Value found = emit(choice.getTrueValue(),
                       locate(output, at, {IndexExpr::unknown(first)}));
    return arith::SelectOp::create(
        te, isBetter, found,
        te.castTo(te.read(output.init, at), found.getType()));
  });
}

Value StructuredOp::convertScatter(const Output &output) {
  std::optional<Update> update = findUpdate(output);
  if (update ? output.isProjection : dependsOnSums(output.yielded))
    return nullptr;
  auto put = [&](const IndexExprs &point) {
    return ComputeBuilder::Put{
        applyMap(output.map, point),
        emit(update ? update->term : output.yielded, point)};
  };
  if (!update)
    return te.scatter(output.init, ranges, output.isInBounds, put);
  return te.scatter(output.init, ranges, output.isInBounds, put,
                    [&](Value sum, Value term) {
                      return emitUpdate(output, *update, sum, term);
                    });
}

/// Null if the result needs the others' partial results, or its own in order.
Value StructuredOp::convertAlone(const Output &output) {
  if (llvm::is_contained(ranges, 0))
    return output.init;
  if (output.isMap()) {
    if (dependsOnSums(output.yielded))
      return nullptr;
    return compute(output, [&](const IndexExprs &at) {
      return emit(output.yielded, locate(output, at, {}));
    });
  }
  Value result = output.isProjection ? convertReduction(output) : nullptr;
  if (!result && output.isProjection)
    result = convertPosition(output);
  return result ? result : convertScatter(output);
}

FailureOr<StructuredOp::Elements> StructuredOp::convertInOrder() {
  if (!llvm::all_of(outputs, [&](const Output &output) {
        return output.isProjection && output.reduced == outputs[0].reduced;
      }))
    return refuseToConvert(op)
           << "where its body reads partial results, each element of a result "
              "must be one point of the same parallel loops";
  Sizes extents = getReducedRanges(outputs[0]);
  Size count = getProduct(extents);
  // The loop carries tensors of the types that its steps make.
  Elements inits;
  for (const Output &output : outputs)
    inits.push_back(compute(output, [&](const IndexExprs &at) {
      return te.read(output.init, at);
    }));
  Value first = Size(0).getValue(te), end = count.getValue(te);
  auto loop = scf::ForOp::create(te, first, end, Size(1).getValue(te), inits);
  loop->setAttr(kKeepsShapesAttr, te.getUnitAttr());
  OpBuilder::InsertionGuard guard(te);
  te.setInsertionPointToStart(loop.getBody());
  IndexExprs terms =
      delinearize(IndexExpr::variable(loop.getInductionVar(), count), extents);
  Elements next;
  for (const Output &output : outputs)
    next.push_back(compute(output, [&](const IndexExprs &at) {
      return emit(output.yielded, locate(output, at, terms),
                  loop.getRegionIterArgs());
    }));
  scf::YieldOp::create(te, next);
  return Elements(loop.getResults());
}

/// Whether a tensor expression can hold a copy of `op`.
static bool isScalarOp(Operation *op) {
  auto isScalar = [](Type type) { return type.isSignlessIntOrIndexOrFloat(); };
  return op->getNumRegions() == 0 &&
         (isa<cf::AssertOp>(op) || isMemoryEffectFree(op)) &&
         llvm::all_of(op->getResultTypes(), isScalar) &&
         (isa<tensor::DimOp, tensor::ExtractOp, tensor::RankOp>(op) ||
          llvm::all_of(op->getOperandTypes(), isScalar));
}

FailureOr<StructuredOp::Elements> StructuredOp::convert() {
  for (AffineMap map : maps)
    for (AffineExpr subscript : map.getResults())
      if (StringRef problem = findSubscriptProblem(subscript); !problem.empty())
        return refuseToConvert(op) << problem;
  for (Operation &inner : body->without_terminator()) {
    if (!isScalarOp(&inner))
      return refuseToConvert(op)
             << "its body has " << inner.getName().getStringRef();
    for (Value old : inner.getOperands())
      if (failed(verifyTensorTypes(inner.getLoc(), te.lookup(old).getType())))
        return failure();
  }

  findRanges();
  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<dsl::Scalar> isInBounds = checkSubscripts(operand);
    if (op.isDpsInit(&operand))
      outputs.emplace_back(describeOutput(operand)).isInBounds = isInBounds;
  }
  for (cf::AssertOp assertion : body->getOps<cf::AssertOp>())
    if (failed(checkAssertion(assertion)))
      return failure();

  Elements results;
  for (auto [old, output] : llvm::zip_equal(op->getResults(), outputs)) {
    results.push_back(old.use_empty() ? nullptr : convertAlone(output));
    if (!old.use_empty() && !results.back())
      return convertInOrder();
  }
  return results;
}

FailureOr<ComputeBuilder::Elements>
te::convertStructuredOp(ComputeBuilder &te, linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    return refuseToConvert(op) << "state it with linalg.generic on tensors";
  return StructuredOp(te, op).convert();
}
