//===- Contraction.cpp - Sums of products, as matrix products -------------===//
//
// Matching takes three steps:
//
// 1. Trace the term back to its loads, and note for each value on the way which
//    loads it comes from.
// 2. Take the two loads that change most often along the reduction as the
//    operands. The others are scales and zero points.
// 3. Follow the term down through scales, conversions of integers and the sum
//    of a group, to the multiplication that has one operand on each side.
//
//===----------------------------------------------------------------------===//

#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static bool isMultiplication(Operation *op) {
  return isa<arith::MulFOp, arith::MulIOp>(op);
}

static bool convertsInteger(Operation *op) {
  return isa<arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp, arith::UIToFPOp>(
      op);
}

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect>(op->getDialect());
}

static SmallVector<Value, 4> joinIndices(ReduceOp reduce, ReduceOp groupSum) {
  SmallVector<Value, 4> indices(reduce.getIndices());
  if (groupSum)
    llvm::append_range(indices, groupSum.getIndices());
  return indices;
}

/// The ops of its compute that the subscripts of `load` come from, in order.
static SetVector<Operation *> findIndexOps(LoadOp load) {
  Operation *scope = getTensorOp(load);
  BackwardSliceOptions options(
      [&](Operation *op) { return scope->isProperAncestor(op); });
  options.omitBlockArguments = true;
  SetVector<Operation *> ops;
  (void)getBackwardSlice(load.getOperation(), &ops, options);
  return ops;
}

namespace {
class TermMatcher {
public:
  explicit TermMatcher(ReduceOp reduce) : reduce(reduce) {}

  bool match();
  /// After a match. It lacks the `productScales`.
  ContractionOperand describeOperand(unsigned side) const;
  /// After a match: what multiplies the product, or the sum of a group.
  SmallVector<GroupedLoad, 0> describeProductScales() const {
    return describeLoads(productScales);
  }
  /// After a match: what is subtracted from the sum of a group.
  SmallVector<GroupedLoad, 0> describeGroupOffsets() const {
    return describeLoads(groupOffsets);
  }
  /// After a mismatch.
  std::string explain() const;

  ReduceOp groupSum;
  Operation *product = nullptr;

private:
  /// A bit for each of `loads`.
  using LoadSet = uint32_t;

  bool trace(Value value);
  bool traceOperands(ValueRange operands, LoadSet &set);
  bool traceLoad(LoadOp load, LoadSet &set);
  bool readsTable(LoadOp load, ArrayRef<Operation *> indexOps) const;
  bool chooseOperands();
  bool findProduct();
  bool checkFloats();
  SmallVector<GroupedLoad, 0> describeLoads(LoadSet set) const;

  LoadOp getLoad(unsigned side) const {
    return loads[llvm::countr_zero(sides[side])];
  }
  LoadSet getOperandsIn(Value value) const {
    return sources.lookup(value) & (sides[0] | sides[1]);
  }
  /// The name of `op`, if that is given, completes the clause.
  bool refuse(StringRef clause, Operation *op = nullptr) {
    why = clause;
    culprit = op;
    return false;
  }

  ReduceOp reduce;
  /// The loads that the term comes from, but for tables and data indices.
  SmallVector<LoadOp, 4> loads;
  /// Which of them each value comes from. Operands precede their users.
  llvm::SmallMapVector<Value, LoadSet, 8> sources;
  /// The load on each side of `product`.
  std::array<LoadSet, 2> sides = {};
  LoadSet productScales = 0, groupOffsets = 0;
  int64_t tracedValues = 0;
  StringRef why;
  Operation *culprit = nullptr;
};
} // namespace

//===----------------------------------------------------------------------===//
// Tracing the term to its loads
//===----------------------------------------------------------------------===//

bool TermMatcher::traceOperands(ValueRange operands, LoadSet &set) {
  for (Value operand : operands) {
    if (!trace(operand))
      return false;
    set |= sources.lookup(operand);
  }
  return true;
}

/// In `table[code[n, k]]` the code says all that changes from term to term. In
/// `w[expert[b], n, k]` it does not, and `w` is an operand itself.
bool TermMatcher::readsTable(LoadOp load,
                             ArrayRef<Operation *> indexOps) const {
  return llvm::any_of(indexOps, [&](Operation *op) {
    auto code = dyn_cast<LoadOp>(op);
    auto sum = dyn_cast<ReduceOp>(op->getParentOp());
    if (!code || !sum || (sum != reduce && sum != groupSum))
      return false;
    auto changesCode = [&](Value index) { return dependsOn(code, index); };
    return llvm::any_of(sum.getIndices(), changesCode) &&
           llvm::all_of(load.getDims(), [&](Value index) {
             return !isIndex(index) || changesCode(index);
           });
  });
}

bool TermMatcher::traceLoad(LoadOp load, LoadSet &set) {
  if (load.getPad() && !matchPattern(load.getPad(), m_Constant()))
    return refuse("the else value of a load is not a constant");
  if (!llvm::all_of(load.getDims(), isIndex)) {
    SetVector<Operation *> indexOps = findIndexOps(load);
    for (Operation *op : indexOps)
      if (!isa<LoadOp>(op) && !isArithmetic(op))
        return refuse("a subscript comes from ", op);
    if (readsTable(load, indexOps.getArrayRef()))
      return traceOperands(load.getDims(), set);
  }
  if (loads.size() == std::numeric_limits<LoadSet>::digits)
    return refuse("its term has more than 32 loads");
  set = LoadSet(1) << loads.size();
  loads.push_back(load);
  return true;
}

bool TermMatcher::trace(Value value) {
  if (sources.contains(value))
    return true;
  constexpr int64_t kMaxValues = 256;
  if (++tracedValues > kMaxValues)
    return refuse("its term has more than 256 ops");

  // What comes from outside the compute is the same for all its elements.
  LoadSet set = 0;
  Operation *op = value.getDefiningOp();
  if (op && getTensorOp(op) != op) {
    auto sum = dyn_cast<ReduceOp>(op);
    if (auto load = dyn_cast<LoadOp>(op)) {
      if (!traceLoad(load, set))
        return false;
    } else if (convertsInteger(op) &&
               op->getOperand(0).getType().isInteger(1)) {
      return refuse("it multiplies by a mask");
    } else if (isArithmetic(op) || isa<DotOp, LookupOp>(op)) {
      if (!traceOperands(op->getOperands(), set))
        return false;
    } else if (sum && !groupSum && sum->getParentOp() == reduce &&
               sum.getKind() == ReduceKind::Add &&
               estimateProduct(getExtents(sum)) != 0) {
      groupSum = sum;
      if (!traceOperands(sum.getYielded(), set))
        return false;
    } else if (reduce->isProperAncestor(op)) {
      return refuse("its term goes through ", op);
    }
  }
  sources[value] = set;
  return true;
}

//===----------------------------------------------------------------------===//
// Finding the operands and their product
//===----------------------------------------------------------------------===//

/// How many elements `load` reads for one element of the result.
static double countDistinctTerms(LoadOp load, ValueRange indices) {
  double count = 1;
  for (Value index : indices)
    if (dependsOn(load, index))
      count *=
          llvm::divideCeil(getExtent(index).estimate(),
                           std::max<int64_t>(getGroupSize(load, index), 1));
  if (llvm::all_of(load.getDims(), isIndex))
    return count;

  // In `scale[n, group[k]]`, data has only the groups to pick from.
  auto mayChange = [&](Value variable) {
    return !isIndex(variable) || llvm::is_contained(indices, variable);
  };
  double reachable = 1;
  for (auto [subscript, extent] :
       llvm::zip(getSubscripts(load), getSizes(load.getTensor())))
    if (llvm::any_of(subscript.getVariables(), mayChange))
      reachable *= extent.estimate();
  return std::min(count, reachable);
}

bool TermMatcher::chooseOperands() {
  SmallVector<unsigned, 4> candidates;
  for (auto [number, load] : llvm::enumerate(loads))
    if (load->getParentOp() == (groupSum ? groupSum : reduce))
      candidates.push_back(number);
  if (candidates.size() < 2)
    return refuse("its term has fewer than two loads");
  if (candidates.size() > 2) {
    // A word of several numbers may change no more often than its scale.
    SmallVector<Value, 4> indices = joinIndices(reduce, groupSum);
    auto ranks = llvm::map_to_vector(loads, [&](LoadOp load) {
      return std::pair(countDistinctTerms(load, indices),
                       load.getType().isInteger());
    });
    llvm::sort(candidates, [&](unsigned a, unsigned b) {
      return ranks[a] != ranks[b] ? ranks[a] > ranks[b] : a < b;
    });
  }
  sides = {LoadSet(1) << candidates[0], LoadSet(1) << candidates[1]};

  // A sum of squares reuses nothing, and is an ordinary reduction.
  LoadOp first = getLoad(0), second = getLoad(1);
  if (first.getTensor() == second.getTensor() &&
      getSubscripts(first) == getSubscripts(second))
    return refuse("its two loads read the same element");
  return true;
}

bool TermMatcher::findProduct() {
  for (Value term = reduce.getYielded().front();;) {
    Operation *op = term.getDefiningOp();
    if (op == groupSum) {
      term = groupSum.getYielded().front();
      continue;
    }
    if (convertsInteger(op)) {
      term = op->getOperand(0);
      continue;
    }
    if (isa<arith::SubIOp>(op) && groupSum &&
        op->getOperand(0).getDefiningOp() == groupSum &&
        !getOperandsIn(op->getOperand(1))) {
      groupOffsets |= sources.lookup(op->getOperand(1));
      term = op->getOperand(0);
      continue;
    }
    if (!isMultiplication(op) && !isa<DotOp>(op))
      return refuse("its term is not a product, but the result of ", op);

    LoadSet left = getOperandsIn(op->getOperand(0));
    LoadSet right = getOperandsIn(op->getOperand(1));
    if (left && right && !(left & right)) {
      product = op;
      sides = {left, right};
      return true;
    }
    if ((left && right) || !isMultiplication(op))
      return refuse("no multiplication has one of its loads on each side");
    unsigned scaled = left ? 0 : 1;
    productScales |= sources.lookup(op->getOperand(1 - scaled));
    term = op->getOperand(scaled);
  }
}

/// Only integers are decoded. Other arithmetic on floats is a map that was
/// fused into a sum, and fusion should go on.
bool TermMatcher::checkFloats() {
  LoadSet floats = 0;
  for (unsigned side : {0, 1})
    if (isa<FloatType>(getLoad(side).getType()))
      floats |= sides[side];
  bool areBothFloats = floats == (sides[0] | sides[1]);
  for (auto [value, set] : sources) {
    if (!areBothFloats && (!floats || getOperandsIn(value) != floats))
      continue;
    Operation *op = value.getDefiningOp();
    if (!set)
      return refuse("a scale of its floats is not loaded");
    if (getOperandsIn(value) && op != groupSum &&
        !isa<LoadOp, arith::ExtFOp, arith::MulFOp>(op))
      return refuse("an operand of floats goes through ", op);
  }
  return true;
}

bool TermMatcher::match() {
  if (!reduce)
    return refuse("it has no reduction");
  if (reduce.getKind() != ReduceKind::Add)
    return refuse("its reduction is not a sum");
  return trace(reduce.getYielded().front()) && chooseOperands() &&
         findProduct() && checkFloats();
}

std::string TermMatcher::explain() const {
  return (why + (culprit ? culprit->getName().getStringRef() : "")).str();
}

//===----------------------------------------------------------------------===//
// Describing a match
//===----------------------------------------------------------------------===//

SmallVector<GroupedLoad, 0> TermMatcher::describeLoads(LoadSet set) const {
  SmallVector<GroupedLoad, 0> described;
  for (; set; set &= set - 1) {
    GroupedLoad &grouped = described.emplace_back();
    grouped.load = loads[llvm::countr_zero(set)];
    for (Value index : joinIndices(reduce, groupSum))
      grouped.groupShape.push_back(getGroupSize(grouped.load, index));
  }
  return described;
}

ContractionOperand TermMatcher::describeOperand(unsigned side) const {
  ContractionOperand operand;
  operand.load = getLoad(side);
  operand.value = product->getOperand(side);
  LoadSet scales = 0, zeroPoints = 0;
  for (Value value : llvm::make_first_range(sources)) {
    Operation *op = value.getDefiningOp();
    if (getOperandsIn(value) != sides[side] || op == operand.load)
      continue;
    operand.decoding.push_back(op);
    for (Value other : op->getOperands())
      if (!getOperandsIn(other))
        (isMultiplication(op) ? scales : zeroPoints) |= sources.lookup(other);
  }
  operand.scales = describeLoads(scales);
  operand.zeroPoints = describeLoads(zeroPoints & ~scales);

  for (Value index : operand.load.getDims())
    if (!isIndex(index))
      operand.dataIndices.push_back(index);
  if (!operand.dataIndices.empty())
    operand.indexOps = findIndexOps(operand.load).takeVector();
  return operand;
}

namespace {
/// Which indices of a compute an operand changes with.
struct IndexUse {
  IndexUse(const ContractionOperand &operand, ValueRange outer, Value column) {
    IndexExprs subscripts = getSubscripts(operand.load);
    auto uses = [&](Value index) {
      if (!operand.dataIndices.empty())
        return getExtent(index) != 1 && dependsOn(operand.load, index);
      return llvm::any_of(subscripts, [&](const IndexExpr &subscript) {
        return subscript.uses(index);
      });
    };
    lacksColumn = !uses(column);
    for (batchAxes = outer.size(); batchAxes > 0; --batchAxes)
      if (uses(outer[batchAxes - 1]))
        break;
  }
  auto operator<=>(const IndexUse &) const = default;

  bool lacksColumn;
  /// After this many axes, it changes with the column alone.
  size_t batchAxes;
};
} // namespace

std::optional<Contraction> Contraction::match(ReduceOp reduce) {
  auto compute = reduce ? dyn_cast<ComputeOp>(reduce->getParentOp()) : nullptr;
  TermMatcher matcher(reduce);
  if (!compute || !matcher.match())
    return std::nullopt;

  ValueRange indices = compute.getIndices();
  Contraction found{compute,
                    reduce,
                    matcher.groupSum,
                    matcher.product,
                    matcher.describeOperand(0),
                    matcher.describeOperand(1),
                    /*batch=*/{},
                    /*rows=*/indices,
                    /*columns=*/{}};
  if (auto column = cast_if_present<BlockArgument>(getInnermost(indices))) {
    ValueRange outer = indices.take_front(column.getArgNumber());
    IndexUse first(found.lhs, outer, column), second(found.rhs, outer, column);
    if (first < second)
      std::swap(found.lhs, found.rhs);
    size_t batchAxes = std::min(first, second).batchAxes;
    found.batch = outer.take_front(batchAxes);
    found.rows = outer.drop_front(batchAxes);
    found.columns = indices.drop_front(outer.size());
  }

  for (GroupedLoad &scale : matcher.describeProductScales()) {
    bool hasRows = llvm::any_of(
        found.rows, [&](Value row) { return dependsOn(scale.load, row); });
    (hasRows ? found.lhs : found.rhs).scales.push_back(std::move(scale));
  }
  found.rhs.zeroPoints.append(matcher.describeGroupOffsets());
  return found;
}

std::optional<Contraction> Contraction::match(ComputeOp compute) {
  return match(getAnchor(compute));
}

std::string Contraction::explainMismatch(ComputeOp compute) {
  TermMatcher matcher(getAnchor(compute));
  return matcher.match() ? "" : matcher.explain();
}

bool te::isContraction(ReduceOp reduce) { return TermMatcher(reduce).match(); }

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

static bool isAtMostWidened(const ContractionOperand &operand) {
  return operand.scales.empty() &&
         (operand.decoding.empty() ||
          (operand.decoding.size() == 1 &&
           isa<arith::ExtFOp, arith::SIToFPOp>(operand.decoding.front())));
}

bool ContractionOperand::isPlain() const {
  return dataIndices.empty() && isAtMostWidened(*this);
}

Type ContractionOperand::getWidenedInteger() const {
  if (decoding.size() != 1 || !scales.empty() || !dataIndices.empty() ||
      !isa<arith::ExtSIOp, arith::ExtUIOp>(decoding.front()))
    return nullptr;
  Type stored = LoadOp(load).getType();
  return isa<arith::ExtSIOp>(decoding.front())
             ? stored
             : IntegerType::get(stored.getContext(),
                                stored.getIntOrFloatBitWidth(),
                                IntegerType::Unsigned);
}

bool Contraction::sumsBareProducts() const {
  return ReduceOp(reduce).getYielded().front().getDefiningOp() == product;
}

bool Contraction::isPlain() const {
  return lhs.isPlain() && rhs.isPlain() && sumsBareProducts();
}

bool Contraction::isPlainFloat32() const {
  return isPlain() && rhs.value.getType().isF32();
}

bool Contraction::isPlainFloat32OncePicked() const {
  auto isPlainOncePicked = [&](const ContractionOperand *operand) {
    return isAtMostWidened(*operand) &&
           llvm::none_of(operand->indexOps,
                         [&](Operation *op) { return reduce->isAncestor(op); });
  };
  return llvm::all_of(getOperandsAsWritten(), isPlainOncePicked) &&
         sumsBareProducts() && rhs.value.getType().isF32();
}

Type Contraction::getAccumulatorType() const {
  return (groupSum ? groupSum : reduce)->getResult(0).getType();
}

SmallVector<Value, 4> Contraction::getReductionIndices() const {
  return joinIndices(reduce, groupSum);
}

std::array<const ContractionOperand *, 2>
Contraction::getOperandsAsWritten() const {
  if (lhs.value == product->getOperand(0))
    return {&lhs, &rhs};
  return {&rhs, &lhs};
}

const ContractionOperand *Contraction::getOperandOpposite(LoadOp load) const {
  return load == lhs.load ? &rhs : load == rhs.load ? &lhs : nullptr;
}

Size Contraction::countTerms() const {
  Size terms = getProduct(getExtents(reduce));
  return groupSum ? terms * getProduct(getExtents(groupSum)) : terms;
}

double Contraction::estimateProducts() const {
  double terms = te::countTerms(compute);
  return groupSum ? terms * estimateProduct(getExtents(groupSum)) : terms;
}

bool Contraction::sharesRowsOver(int64_t width) const {
  return !dependsOn(lhs.load, getColumn()) ||
         getLaneStride(lhs.load, getColumn(), width) == 0;
}
