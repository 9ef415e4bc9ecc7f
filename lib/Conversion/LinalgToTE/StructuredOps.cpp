//===- StructuredOps.cpp - The structured ops of linalg -------------------===//

#include "ComputeBuilder.h"

#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/IR/Subscripts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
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
      : te(te), op(op), body(op.getBlock()), ranges(op.getStaticLoopRanges()) {
    op.getReductionDims(reduced);
  }

  FailureOr<Elements> convert();

private:
  bool isOnePointEach(OpOperand &init);
  SmallVector<int64_t> getReducedRanges() const {
    return llvm::map_to_vector(reduced,
                               [&](unsigned loop) { return ranges[loop]; });
  }
  IndexExprs locate(unsigned result, const IndexExprs &at,
                    const IndexExprs &terms);
  Value getYielded(unsigned result) {
    return body->getTerminator()->getOperand(result);
  }
  BlockArgument getAccumulator(unsigned result) {
    return op.getMatchingBlockArgument(op.getDpsInitOperand(result));
  }
  SetVector<Value> findSources(Value value);
  Value emit(Value value, const IndexExprs &point, ValueRange inits);
  Value reduce(ReduceKind kind, ArrayRef<int64_t> extents,
               function_ref<Value(const IndexExprs &)> getTerm);
  bool dependsOnSums(Value value);
  Value holdsEverywhere(Value value, ComputeBuilder::Test test);
  LogicalResult emitChecks(Operation &inner);
  Value convertAlone(unsigned result);
  Elements convertInOrder();

  ComputeBuilder &te;
  linalg::LinalgOp op;
  Block *body;
  SmallVector<int64_t> ranges;
  SmallVector<unsigned> reduced;
};
} // namespace

bool StructuredOp::isOnePointEach(OpOperand &init) {
  AffineMap map = op.getMatchingIndexingMap(&init);
  for (auto [subscript, extent] :
       llvm::zip(map.getResults(), op.getShape(&init)))
    if (isa<AffineConstantExpr>(subscript) && extent != 1)
      return false;
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
           return ranges[loop] == 1 || map.isFunctionOfDim(loop) !=
                                           llvm::is_contained(reduced, loop);
         });
}

IndexExprs StructuredOp::locate(unsigned result, const IndexExprs &at,
                                const IndexExprs &terms) {
  IndexExprs point(ranges.size());
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(result));
  for (auto [subscript, index] : llvm::zip(map.getResults(), at))
    if (auto loop = dyn_cast<AffineDimExpr>(subscript))
      point[loop.getPosition()] = index;
  for (auto [loop, term] : llvm::zip_equal(reduced, terms))
    point[loop] = term;
  return point;
}

/// `value`, and all in the body that it is made from.
SetVector<Value> StructuredOp::findSources(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *maker = sources[i].getDefiningOp();
        maker && maker->getBlock() == body)
      sources.insert_range(maker->getOperands());
  return sources;
}

/// What a value of the body is at a point, if the results so far are `inits`.
Value StructuredOp::emit(Value value, const IndexExprs &point,
                         ValueRange inits) {
  SetVector<Value> sources = findSources(value);
  IRMapping mapping;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    BlockArgument argument = op.getMatchingBlockArgument(operand);
    if (!sources.contains(argument))
      continue;
    Value source = op.isDpsInit(operand)
                       ? inits[op.getTiedOpResult(operand).getResultNumber()]
                       : operand->get();
    IndexExprs subscripts;
    for (AffineExpr subscript : op.getMatchingIndexingMap(operand).getResults())
      subscripts.push_back(IndexExpr::fromAffine(subscript, point));
    mapping.map(argument, isa<TensorType>(source.getType())
                              ? te.load(source, subscripts)
                              : source);
  }
  for (Operation &inner : body->without_terminator()) {
    if (llvm::none_of(inner.getResults(),
                      [&](Value own) { return sources.contains(own); }))
      continue;
    if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
      mapping.map(index, point[index.getDim()].materialize(te, te.getLoc()));
    } else if (auto extract = dyn_cast<tensor::ExtractOp>(inner)) {
      auto subscripts = llvm::map_to_vector(extract.getIndices(), [&](Value i) {
        return mapping.lookupOrDefault(i);
      });
      mapping.map(extract, te.gather(extract.getTensor(), subscripts));
    } else {
      te.clone(inner, mapping);
    }
  }
  return mapping.lookupOrDefault(value);
}

Value StructuredOp::reduce(ReduceKind kind, ArrayRef<int64_t> extents,
                           function_ref<Value(const IndexExprs &)> getTerm) {
  auto define = [&](OpBuilder &, Location, ValueRange indices) {
    return Elements{getTerm(ComputeBuilder::getVariables(indices, extents))};
  };
  return ReduceOp::create(
             te, kind, getAsIndexOpFoldResult(te.getContext(), extents), define)
      .getResult(0);
}

/// Whether `value` is made from what a reduction has come to so far.
bool StructuredOp::dependsOnSums(Value value) {
  SetVector<Value> sources = findSources(value);
  return !reduced.empty() &&
         llvm::any_of(llvm::seq(op->getNumResults()), [&](unsigned result) {
           return sources.contains(getAccumulator(result));
         });
}

Value StructuredOp::holdsEverywhere(Value value, ComputeBuilder::Test test) {
  // One step is enough for a loop that the value does not depend on.
  auto extents = llvm::map_to_vector(
      ranges, [](int64_t range) { return std::min<int64_t>(range, 1); });
  for (Value source : findSources(value)) {
    auto argument = dyn_cast<BlockArgument>(source);
    auto index = source.getDefiningOp<linalg::IndexOp>();
    for (unsigned loop : llvm::seq(op.getNumLoops()))
      if ((index && index.getDim() == loop) ||
          (argument && argument.getOwner() == body &&
           op.getMatchingIndexingMap(op.getMatchingOpOperand(argument))
               .isFunctionOfDim(loop)))
        extents[loop] = ranges[loop];
  }
  Value holds = te.compute(
      RankedTensorType::get({}, te.getI1Type()), [&](const IndexExprs &) {
        return reduce(ReduceKind::And, extents, [&](const IndexExprs &point) {
          return test(emit(value, point, op.getDpsInits()));
        });
      });
  return te.load(holds, {});
}

LogicalResult StructuredOp::emitChecks(Operation &inner) {
  if (!isa<cf::AssertOp, tensor::ExtractOp>(inner))
    return success();
  if (llvm::any_of(inner.getOperands(),
                   [&](Value operand) { return dependsOnSums(operand); }))
    return refuseToConvert(op) << "a " << inner.getName().getStringRef()
                               << " in its body depends on a partial result";
  if (auto assertion = dyn_cast<cf::AssertOp>(inner)) {
    auto same = [](Value holds) { return holds; };
    cf::AssertOp::create(te, holdsEverywhere(assertion.getArg(), same),
                         assertion.getMsg());
  } else {
    te.checkBounds(cast<tensor::ExtractOp>(inner),
                   [&](Value subscript, ComputeBuilder::Test test) {
                     return holdsEverywhere(subscript, test);
                   });
  }
  return success();
}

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

/// Null unless the result is a map, or a reduction of a known kind whose terms
/// depend on no result.
Value StructuredOp::convertAlone(unsigned result) {
  Type type = op->getResult(result).getType();
  ValueRange inits = op.getDpsInits();
  if (reduced.empty())
    return te.compute(type, [&](const IndexExprs &at) {
      return emit(getYielded(result), locate(result, at, {}), inits);
    });

  Operation *update = getYielded(result).getDefiningOp();
  std::optional<ReduceKind> kind =
      update ? getReduceKind(update) : std::nullopt;
  Value accumulator = getAccumulator(result);
  if (!kind || !llvm::is_contained(update->getOperands(), accumulator))
    return nullptr;
  Value term = update->getOperand(update->getOperand(0) == accumulator);
  if (dependsOnSums(term))
    return nullptr;

  // Alone in its compute, a sum of products has the form that schedules know.
  Value total = te.compute(type, [&](const IndexExprs &at) {
    return reduce(*kind, getReducedRanges(), [&](const IndexExprs &terms) {
      return emit(term, locate(result, at, terms), inits);
    });
  });
  return te.compute(type, [&](const IndexExprs &at) {
    IRMapping mapping;
    mapping.map(accumulator, te.load(inits[result], at));
    mapping.map(term, te.load(total, at));
    return te.clone(*update, mapping)->getResult(0);
  });
}

StructuredOp::Elements StructuredOp::convertInOrder() {
  Sizes extents = toSizes(getReducedRanges());
  Size count = getProduct(extents);
  auto step = [&](OpBuilder &, Location, Value number, ValueRange before) {
    IndexExprs terms = delinearize(IndexExpr::variable(number, count), extents);
    Elements after;
    for (auto [result, old] : llvm::enumerate(before))
      after.push_back(te.compute(old.getType(), [&](const IndexExprs &at) {
        return emit(getYielded(result), locate(result, at, terms), before);
      }));
    scf::YieldOp::create(te, after);
  };
  Value first = arith::ConstantIndexOp::create(te, 0);
  Value end = arith::ConstantIndexOp::create(te, count.getStatic());
  Value one = arith::ConstantIndexOp::create(te, 1);
  return scf::ForOp::create(te, first, end, one, op.getDpsInits(), step)
      .getResults();
}

/// Whether a tensor expression can hold a copy of `op`.
static bool isScalarOp(Operation *op) {
  auto isScalar = [](Type type) { return type.isSignlessIntOrIndexOrFloat(); };
  return op->getNumRegions() == 0 &&
         (isa<cf::AssertOp>(op) || isMemoryEffectFree(op)) &&
         llvm::all_of(op->getResultTypes(), isScalar) &&
         (isa<tensor::ExtractOp>(op) ||
          llvm::all_of(op->getOperandTypes(), isScalar));
}

FailureOr<StructuredOp::Elements> StructuredOp::convert() {
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr subscript : map.getResults())
      if (StringRef problem = findSubscriptProblem(subscript); !problem.empty())
        return refuseToConvert(op) << problem;
  for (OpOperand &init : op.getDpsInitsMutable())
    if (!isOnePointEach(init))
      return refuseToConvert(op)
             << "each element of a result must be one point of its parallel "
                "loops";
  for (Operation &inner : body->without_terminator()) {
    if (!isScalarOp(&inner))
      return refuseToConvert(op)
             << "its body has " << inner.getName().getStringRef();
    if (failed(verifyTensorTypes(inner.getLoc(), inner.getOperandTypes())))
      return failure();
    if (failed(emitChecks(inner)))
      return failure();
  }

  Elements results(op->getNumResults());
  for (OpResult result : op->getResults()) {
    if (result.use_empty())
      continue;
    results[result.getResultNumber()] = convertAlone(result.getResultNumber());
    if (!results[result.getResultNumber()])
      return convertInOrder();
  }
  return results;
}

FailureOr<ComputeBuilder::Elements>
ComputeBuilder::convertStructured(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || !structured.hasPureTensorSemantics())
    return refuseToConvert(op) << "state it with linalg.generic on tensors";
  return StructuredOp(*this, structured).convert();
}
