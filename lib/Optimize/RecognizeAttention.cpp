//===- RecognizeAttention.cpp - Attention that is written out -------------===//
//
// The *mix* is a product whose one operand may be a softmax. The *chain* is an
// earlier product, and all the computes that lead from it to the mix:
//
//   product -> scale, mask, views -> peak -> exp -> total -> divide -> mix
//
// No order of those is looked for. The chain is substituted into the body of a
// new te.attention, each element once, with a placeholder for each reduction
// along the keys. Views vanish that way, and what is left has to be
//
//   exp(score - max(score)) / sum(exp(score - max(score)))
//
// or a select that gives 0 instead where all(score == -inf).
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Weights.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace ingle::te {
#define GEN_PASS_DEF_RECOGNIZEATTENTION
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Bounds each search, and the depth of the substitution.
constexpr size_t kMaxChainComputes = 64;

/// A plain product of float32 or float64 with one reduction index.
static std::optional<Contraction> matchSimpleProduct(ComputeOp compute) {
  std::optional<Contraction> product = Contraction::match(compute);
  if (!product || !product->isPlain() || !hasFixedExtents(compute) ||
      product->reduce.getIndices().size() != 1)
    return std::nullopt;
  Type type = product->getAccumulatorType();
  return (type.isF32() || type.isF64()) && product->lhs.value.getType() == type
             ? product
             : std::nullopt;
}

/// The nearest products that lead to `tensor`, if an exponential does too.
static SmallVector<ComputeOp> findProductsBeforeExp(Value tensor) {
  SetVector<ComputeOp> earlier;
  auto include = [&](Value input) {
    if (auto compute = input.getDefiningOp<ComputeOp>())
      earlier.insert(compute);
  };
  include(tensor);
  SmallVector<ComputeOp> products;
  bool hasExp = false;
  for (size_t i = 0; i < std::min(earlier.size(), kMaxChainComputes); ++i) {
    ComputeOp compute = earlier[i];
    if (isContraction(getAnchor(compute))) {
      if (!hasExp)
        return {};
      products.push_back(compute);
      continue;
    }
    hasExp |= containsOp<math::ExpOp>(compute);
    llvm::for_each(getInputs(compute), include);
  }
  return products;
}

/// The chain from `product`, or nothing if more than `weights` reads it.
static SetVector<ComputeOp> findChain(ComputeOp product, LoadOp weights) {
  SetVector<ComputeOp> chain;
  chain.insert(product);
  for (size_t i = 0; i < chain.size(); ++i) {
    if (i == kMaxChainComputes || chain[i]->getNumResults() != 1 ||
        chain[i]->getBlock() != getTensorOp(weights)->getBlock())
      return {};
    for (Operation *user : chain[i]->getUsers()) {
      if (user == weights)
        continue;
      auto reader = dyn_cast<ComputeOp>(getTensorOp(user));
      if (!reader || reader == getTensorOp(weights))
        return {};
      chain.insert(reader);
    }
  }
  return chain;
}

/// Whether a compute multiplies or divides one tensor by one number.
static bool isScaling(ComputeOp compute) {
  // The load, a constant and its cast, the op, and the yield.
  constexpr unsigned kMaxOps = 5;
  SmallVector<LoadOp> loads = getLoads(compute);
  Operation *last = compute.getYielded().front().getDefiningOp();
  return isa_and_present<arith::DivFOp, arith::MulFOp>(last) &&
         llvm::hasNItemsOrLess(*compute.getBody(), kMaxOps) &&
         !getAnchor(compute) && loads.size() == 1 && !loads[0].getPad() &&
         llvm::is_contained(last->getOperands(), loads[0].getResult());
}

/// The computes from `factor` back to one that scales it, if only views lie
/// between. The kernel can scale as it reads, which saves a copy, and leaves
/// heads that were repeated before that shared.
static SmallVector<ComputeOp> findScaling(LoadOp factor, ComputeOp mix) {
  constexpr size_t kMaxComputes = 4;
  SmallVector<ComputeOp> path;
  for (LoadOp load = factor; load && path.size() < kMaxComputes;
       load = getViewedLoad(path.back())) {
    auto source = load.getTensor().getDefiningOp<ComputeOp>();
    if (!source || load.getPad() || source->getNumResults() != 1 ||
        !source->hasOneUse() || wouldOutliveUpdate(source, mix))
      break;
    path.push_back(source);
    if (isScaling(source))
      return path;
  }
  return {};
}

/// The axes that the mix's only reader makes of one of its own. A product with
/// one batch axis has the heads in that, and only once they have their own can
/// the result be laid out for joining them, and a mask be seen to serve all.
static Sizes findAxesOfReader(ComputeOp mix, Value index) {
  Sizes whole = {getExtent(index)};
  auto load = mix->hasOneUse() ? dyn_cast<LoadOp>(*mix->user_begin()) : nullptr;
  auto reader = load ? dyn_cast<ComputeOp>(load->getParentOp()) : nullptr;
  if (!reader)
    return whole;
  IndexExpr subscript =
      getSubscripts(load)[cast<BlockArgument>(index).getArgNumber()];
  Sizes parts;
  for (Value own : reader.getIndices())
    if (subscript.uses(own))
      parts.push_back(getExtent(own));
  return parts.size() > 1 && getProduct(parts) == whole.front() &&
                 getProduct(ArrayRef(parts).drop_front()).isStatic()
             ? parts
             : whole;
}

namespace {
/// Tries one mix with one chain.
class ChainInliner {
public:
  ChainInliner(const Contraction &scores, const SetVector<ComputeOp> &chain,
               AttentionOp op)
      : scores(scores), chain(chain), op(op),
        builder(OpBuilder::atBlockEnd(op.getBody())) {}

  /// Fills the op's body. `from` has the indices of the mix and its sum, and
  /// `to` what they are in the op.
  LogicalResult run(const Contraction &mix, ValueRange from,
                    ArrayRef<IndexExpr> to);

private:
  LogicalResult inlineOps(Block *body, IRMapping &mapping, ValueRange from,
                          ArrayRef<IndexExpr> to);
  Value inlineReduction(ReduceOp reduce, IRMapping &mapping, ValueRange from,
                        ArrayRef<IndexExpr> to);
  Value inlineElement(ComputeOp compute, const IndexExprs &at);
  Value skipRounding(Value value);
  Value getReducedTerm(Value value, ReduceKind kind);
  Value getTermOfPeak(Value peak);
  Value findScore(Value weight);
  bool hidesAllKeys(Value condition, Value score);

  const Contraction &scores;
  const SetVector<ComputeOp> &chain;
  AttentionOp op;
  OpBuilder builder;
  SmallVector<std::tuple<ComputeOp, IndexExprs, Value>, 0> elements;
  /// The kind and the term of the reduction that each placeholder stands for.
  DenseMap<Value, std::pair<std::optional<ReduceKind>, Value>> placeholders;
  Value query, key;
  /// The type that the mix loads its weights and its values in, if that is one.
  Type mixedType;
};
} // namespace

LogicalResult ChainInliner::inlineOps(Block *body, IRMapping &mapping,
                                      ValueRange from, ArrayRef<IndexExpr> to) {
  for (Operation &inner : body->without_terminator()) {
    if (auto reduce = dyn_cast<ReduceOp>(inner)) {
      Value value = inlineReduction(reduce, mapping, from, to);
      if (!value)
        return failure();
      mapping.map(reduce.getResult(0), value);
      continue;
    }
    if (inner.getNumRegions() != 0)
      return failure();
    auto load = dyn_cast<LoadOp>(cloneAt(builder, &inner, mapping, from, to));
    auto source = load ? load.getTensor().getDefiningOp<ComputeOp>() : nullptr;
    if (!source)
      continue;
    bool isFill = !load.getPad() && source.getNumResults() == 1 &&
                  matchPattern(source.getYielded().front(), m_Constant());
    if (!isFill && !chain.contains(source))
      continue;
    Value element =
        isFill ? builder.clone(*source.getYielded().front().getDefiningOp())
                     ->getResult(0)
        : load.getPad() ? nullptr
                        : inlineElement(source, getSubscripts(load));
    if (!element)
      return failure();
    mapping.map(inner.getResult(0), element);
  }
  return success();
}

/// A maximum that skips NaN is as good a peak as any, since the NaN still
/// reaches the total of the exponentials, and from there each weight.
static std::optional<ReduceKind> getKindInSoftmax(ReduceOp reduce) {
  if (reduce.getKind() || reduce.getNumResults() != 1)
    return reduce.getKind();
  Block &combiner = reduce.getCombiner().front();
  auto larger =
      combiner.getTerminator()->getOperand(0).getDefiningOp<arith::MaxNumFOp>();
  return larger && llvm::all_of(combiner.getArguments(),
                                [&](Value own) {
                                  return llvm::is_contained(
                                      larger->getOperands(), own);
                                })
             ? std::optional(ReduceKind::Max)
             : std::nullopt;
}

Value ChainInliner::inlineReduction(ReduceOp reduce, IRMapping &mapping,
                                    ValueRange from, ArrayRef<IndexExpr> to) {
  bool isProduct = reduce == scores.reduce;
  Value index = isProduct ? op.getDepthIndex() : op.getKeyIndex();
  auto isOfRow = [&](const IndexExpr &subscript) {
    return llvm::all_of(subscript.getVariables(), [&](Value variable) {
      return llvm::is_contained(op.getRowIndices(), variable);
    });
  };
  std::optional<ReduceKind> kind = getKindInSoftmax(reduce);
  if (!kind || getExtents(reduce) != Sizes{getExtent(index)} ||
      (isProduct ? bool(query) : !llvm::all_of(to, isOfRow)))
    return nullptr;
  SmallVector<Value> allFrom(from);
  IndexExprs allTo(to);
  allFrom.push_back(reduce.getIndices().front());
  allTo.push_back(getIndexExpr(index));
  if (failed(inlineOps(reduce.getBody(), mapping, allFrom, allTo)))
    return nullptr;
  if (isProduct) {
    query = mapping.lookup(scores.lhs.value);
    key = mapping.lookup(scores.rhs.value);
    if (op.dependsOn(query, op.getKeyIndex()))
      std::swap(query, key);
    return op.getProduct();
  }
  Value placeholder =
      UnrealizedConversionCastOp::create(builder, reduce.getLoc(),
                                         reduce.getType(0), ValueRange())
          .getResult(0);
  placeholders[placeholder] = {
      kind, mapping.lookupOrDefault(reduce.getYielded().front())};
  return placeholder;
}

Value ChainInliner::inlineElement(ComputeOp compute, const IndexExprs &at) {
  for (const auto &[known, subscripts, element] : elements)
    if (known == compute && subscripts == at)
      return element;
  IRMapping mapping;
  if (elements.size() > 2 * kMaxChainComputes || !staysSimple(compute, at) ||
      failed(inlineOps(compute.getBody(), mapping, compute.getIndices(), at)))
    return nullptr;
  Value element = mapping.lookupOrDefault(compute.getYielded().front());
  elements.emplace_back(compute, at, element);
  return element;
}

static bool isLowest(const APFloat &number) {
  return number.isNegative() && (number.isInfinity() || number.isLargest());
}

/// Looks through a reduction's initial value, and through what rounds no more
/// than the mix does. A coarser cast is part of what the program computes.
Value ChainInliner::skipRounding(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    APFloat start(0.0);
    auto isStart = [&](Value operand) {
      return matchPattern(operand, m_ConstantFloat(&start));
    };
    bool hasStart =
        op->getNumOperands() == 2 && llvm::any_of(op->getOperands(), isStart);
    Type type = value.getType();
    bool isFine =
        type == mixedType ||
        getElementBytes(type) >= getElementBytes(scores.getAccumulatorType());
    if (!isa<arith::ExtFOp>(op) && !(isa<arith::TruncFOp>(op) && isFine) &&
        !(hasStart && isa<arith::AddFOp>(op) && start.isZero()) &&
        !(hasStart && isa<arith::MaximumFOp>(op) && isLowest(start)))
      break;
    value = op->getOperand(hasStart && isStart(op->getOperand(0)));
  }
  return value;
}

/// The term, if `value` is a reduction of this kind along the keys.
Value ChainInliner::getReducedTerm(Value value, ReduceKind kind) {
  auto [own, term] = placeholders.lookup(skipRounding(value));
  return own == kind ? skipRounding(term) : nullptr;
}

/// Anywhere else, a maximum that skips NaN would change the result.
Value ChainInliner::getTermOfPeak(Value peak) {
  if (auto larger = skipRounding(peak).getDefiningOp<arith::MaxNumFOp>())
    for (unsigned side : {0, 1})
      if (APFloat start(0.0);
          matchPattern(larger->getOperand(side), m_ConstantFloat(&start)) &&
          (start.isNaN() || isLowest(start)))
        return getTermOfPeak(larger->getOperand(1 - side));
  return getReducedTerm(peak, ReduceKind::Max);
}

/// What `weight` is the softmax of, or null.
Value ChainInliner::findScore(Value weight) {
  Value power, total;
  Operation *last = skipRounding(weight).getDefiningOp();
  if (auto quotient = dyn_cast_if_present<arith::DivFOp>(last)) {
    std::tie(power, total) = std::pair(quotient.getLhs(), quotient.getRhs());
  } else if (auto scaled = dyn_cast_if_present<arith::MulFOp>(last)) {
    auto inverse = skipRounding(scaled.getRhs()).getDefiningOp<arith::DivFOp>();
    if (inverse && matchPattern(inverse.getLhs(), m_OneFloat()))
      std::tie(power, total) = std::pair(scaled.getLhs(), inverse.getRhs());
  }
  auto exp = power ? skipRounding(power).getDefiningOp<math::ExpOp>() : nullptr;
  if (!exp || getReducedTerm(total, ReduceKind::Add) != exp)
    return nullptr;
  auto less = skipRounding(exp.getOperand()).getDefiningOp<arith::SubFOp>();
  return less && getTermOfPeak(less.getRhs()) == skipRounding(less.getLhs())
             ? less.getLhs()
             : nullptr;
}

static Value skipWidening(Value value) {
  while (auto wide = value.getDefiningOp<arith::ExtFOp>())
    value = wide.getIn();
  return value;
}

/// Whether `condition` says that `score` is -inf for each key.
bool ChainInliner::hidesAllKeys(Value condition, Value score) {
  Value term = getReducedTerm(condition, ReduceKind::And);
  auto test = term ? term.getDefiningOp<arith::CmpFOp>() : nullptr;
  return test && test.getPredicate() == arith::CmpFPredicate::OEQ &&
         matchPattern(test.getRhs(), m_NegInfFloat()) &&
         skipWidening(test.getLhs()) == skipWidening(score);
}

LogicalResult ChainInliner::run(const Contraction &mix, ValueRange from,
                                ArrayRef<IndexExpr> to) {
  if (Type type = LoadOp(mix.lhs.load).getType();
      type == LoadOp(mix.rhs.load).getType())
    mixedType = type;
  IRMapping mapping;
  if (failed(inlineOps(ReduceOp(mix.reduce).getBody(), mapping, from, to)))
    return failure();
  Value weight = mapping.lookup(mix.lhs.value);
  auto choice = skipRounding(weight).getDefiningOp<arith::SelectOp>();
  Value score = findScore(choice ? choice.getFalseValue() : weight);
  if (score && choice &&
      !(matchPattern(choice.getTrueValue(), m_AnyZeroFloat()) &&
        hidesAllKeys(choice.getCondition(), score)))
    return failure();
  op.setOrZero(bool(choice));
  if (!score || !query || score.getType() != query.getType() ||
      llvm::any_of(placeholders.keys(), [&](Value placeholder) {
        return op.dependsOn(score, placeholder);
      }))
    return failure();
  AttendOp::create(builder, score.getLoc(), query, key,
                   mapping.lookup(mix.rhs.value), score, /*first=*/nullptr,
                   /*end=*/nullptr);
  eraseUnused(op);
  // The body may use a scalar that the mix works out before its sum.
  bool usesMix = llvm::any_of(getInputs(op), [&](Value input) {
    return mix.compute->isAncestor(input.getParentBlock()->getParentOp());
  });
  return success(!usesMix && op.findStrayDependence().empty());
}

/// Whether `value` is made of weights alone. Those are better packed.
static bool isOfWeights(AttentionOp op, Value value,
                        const DenseSet<Value> &constants) {
  return llvm::all_of(op.getSlice(value), [&](Operation *inner) {
    auto load = dyn_cast<LoadOp>(inner);
    return !load || constants.contains(load.getTensor());
  });
}

/// Has the mix, whose `lhs` may be the softmax, read a new op instead.
static LogicalResult recognize(Contraction mix, const Contraction &scores,
                               const DenseSet<Value> &constants) {
  SetVector<ComputeOp> chain = findChain(scores.compute, mix.lhs.load);
  Type element = mix.getAccumulatorType();
  if (chain.empty() || scores.getAccumulatorType() != element)
    return failure();
  for (LoadOp factor : {scores.lhs.load, scores.rhs.load})
    chain.insert_range(findScaling(factor, mix.compute));

  // The queries are the longest axis that the values do not change along.
  SmallVector<Value> batch, columns;
  Value query;
  for (Value index : mix.compute.getIndices()) {
    bool hasWeights = dependsOn(mix.lhs.load, index);
    bool hasValues = dependsOn(mix.rhs.load, index);
    (hasValues && !hasWeights ? columns : batch).push_back(index);
    if (hasWeights && !hasValues &&
        (!query || getExtent(query).estimate() <= getExtent(index).estimate()))
      query = index;
  }
  if (columns.size() != 1)
    return failure();
  llvm::erase(batch, query);
  Value key = mix.reduce.getIndices().front();
  SmallVector<Sizes> parts;
  Sizes extents;
  IndexExprs at;
  for (Value index : batch) {
    extents.append(parts.emplace_back(findAxesOfReader(mix.compute, index)));
    at.append(delinearize(getIndexExpr(index), parts.back()));
  }
  extents.append({query ? getExtent(query) : 1, getExtent(columns.front()),
                  getExtent(key), scores.countTerms()});
  at.append({query ? getIndexExpr(query) : 0, getIndexExpr(columns.front())});

  OpBuilder builder(mix.compute);
  auto op = AttentionOp::create(builder, mix.compute.getLoc(), element,
                                getStaticShape(extents),
                                getDynamicExtents(builder, extents));
  SmallVector<Value> from(batch);
  from.append({query, columns.front(), key});
  IndexExprs to;
  ValueRange rest = op.getIndices().drop_back();
  for (const Sizes &own : parts) {
    to.push_back(linearize(getIndexExprs(rest.take_front(own.size())), own));
    rest = rest.drop_front(own.size());
  }
  to.append(getIndexExprs(rest));
  if (!query) {
    from.erase(from.begin() + batch.size());
    to.erase(to.begin() + batch.size());
  }
  if (failed(ChainInliner(scores, chain, op).run(mix, from, to)) ||
      isOfWeights(op, op.getAttend().getKey(), constants) ||
      isOfWeights(op, op.getAttend().getValue(), constants) ||
      !getBackend(op->getParentOfType<func::FuncOp>()).hasKernelFor(op)) {
    op.erase();
    return failure();
  }

  builder.setInsertionPoint(mix.reduce);
  auto [map, operands] = toAffineMap(op.getContext(), at);
  mix.reduce.getResult(0).replaceAllUsesWith(LoadOp::create(
      builder, mix.reduce.getLoc(), op.getResult(), map, operands));
  mix.reduce.erase();
  // What only copies the result would cost a kernel, if that is returned.
  if (getViewedLoad(mix.compute) &&
      at == getIndexExprs(mix.compute.getIndices()) &&
      mix.compute.getType(0) == op.getType())
    mix.compute->replaceAllUsesWith(op);
  return success();
}

namespace {
struct RecognizeAttentionPass
    : te::impl::RecognizeAttentionBase<RecognizeAttentionPass> {
  void runOnOperation() override;
  LogicalResult tryAsMix(ComputeOp compute);

  DenseSet<Value> constants;
};
} // namespace

LogicalResult RecognizeAttentionPass::tryAsMix(ComputeOp compute) {
  std::optional<Contraction> mix = matchSimpleProduct(compute);
  for (int side = 0; mix && side < 2; ++side) {
    for (ComputeOp product : findProductsBeforeExp(mix->lhs.load.getTensor()))
      if (std::optional<Contraction> scores = matchSimpleProduct(product);
          scores && succeeded(recognize(*mix, *scores, constants)))
        return success();
    std::swap(mix->lhs, mix->rhs);
  }
  return failure();
}

void RecognizeAttentionPass::runOnOperation() {
  ModuleOp module = getOperation();
  if (!containsOp<math::ExpOp>(module) || getPhase(module) != Phase::Tensors)
    return markAllAnalysesPreserved();
  if (failed(verifyLimits(module)))
    return signalPassFailure();
  constants = findConstants(module, findWeights(module));
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (function->hasAttr(kTaskAttr) || function->hasAttr(kScheduleAttr))
      continue;
    SmallVector<ComputeOp> computes;
    function.walk([&](ComputeOp compute) { computes.push_back(compute); });
    bool hasChanged = false;
    for (ComputeOp compute : computes)
      hasChanged |= succeeded(tryAsMix(compute));
    if (hasChanged)
      eraseUnused(function);
  }
}
