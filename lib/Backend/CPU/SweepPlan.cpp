//===- SweepPlan.cpp - Loops that make irregular loads regular ------------===//

#include "SweepPlan.h"

#include "ingle/Backend/Common/Costs.h"
#include "ingle/Backend/Common/IntegerForms.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include <numeric>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Each piece is a copy of the body.
constexpr size_t kMaxPieces = 40;

namespace {
/// A load, in the variables of the loops.
struct SweptLoad {
  LoadOp load;
  IndexExpr offset;
  /// Whether a subscript has no form.
  bool comesFromData = false;
  /// Each of these is negative where the load is out of bounds.
  IndexExprs guards = {};
};

/// What a body does over some range of the loops.
struct BodySurvey {
  /// Those that are always out of bounds are left out.
  SmallVector<SweptLoad, 0> loads;
  /// The expressions whose sign matters, and varies over the range.
  IndexExprs conditions;
};

struct IndexDivision {
  IndexExpr dividend;
  Size divisor;
};

class SweepPlanner : public SweepPlan {
public:
  SweepPlanner(ComputeOp op, int64_t lanes, ArrayRef<AxisPart> parts);
  std::optional<SweepPlan> run();

private:
  Loop makeLoop(const Size &extent, bool isWhole);
  IndexExpr getIndex(const Loop &loop);
  void replace(ValueRange from, ArrayRef<IndexExpr> to);
  BodySurvey survey(ArrayRef<IndexExpr> at);
  BodySurvey survey(const Loop &loop, const Piece &piece);
  SmallVector<IndexDivision, 0> findDivisions(const BodySurvey &body,
                                              Value variable);
  std::optional<Size> getStride(const SweptLoad &access, const Loop &loop);

  bool divideLoop(size_t number);
  void merge(size_t outer);
  bool canMerge(size_t outer);
  bool shouldInterleave();
  bool findStaged();
  bool cut(const Loop &loop, const Piece &piece, Pieces &pieces, int depth);
  Pieces findPieces(const Loop &loop, size_t most);
  void findRowPieces();
  bool examineColumns();

  int64_t lanes;
  /// What each variable is, with its extent.
  DenseMap<Value, IndexExpr> ranges;
  /// Over all of the loops.
  BodySurvey whole;
};
} // namespace

SweepPlanner::SweepPlanner(ComputeOp op, int64_t lanes,
                           ArrayRef<AxisPart> parts)
    : lanes(lanes) {
  compute = op;
  variables = std::make_shared<Block>();
  for (const AxisPart &part : parts) {
    indices.push_back(part.origin);
    // An axis that is cut to one element still lies between those around it.
    if (part.extent == 1 && (part.isWhole || loops.empty()))
      continue;
    loops.push_back(makeLoop(part.extent, part.isWhole));
    indices.back() = part.origin + getIndex(loops.back());
  }
  whole = survey(indices);
}

SweepPlan::Loop SweepPlanner::makeLoop(const Size &extent, bool isWhole) {
  Type type = IndexType::get(compute.getContext());
  return {variables->addArgument(type, compute.getLoc()), extent, isWhole};
}

IndexExpr SweepPlanner::getIndex(const Loop &loop) {
  return ranges[loop.variable] =
             IndexExpr::variable(loop.variable, loop.extent);
}

void SweepPlanner::replace(ValueRange from, ArrayRef<IndexExpr> to) {
  for (IndexExpr &index : indices)
    index = index.substitute(from, to);
  whole = survey(indices);
}

IndexExprs SweepPlan::getIndices(ArrayRef<IndexExpr> at) const {
  auto from = llvm::map_to_vector(loops, std::mem_fn(&Loop::variable));
  return llvm::map_to_vector<4>(indices, [&](const IndexExpr &index) {
    return index.substitute(from, at);
  });
}

//===----------------------------------------------------------------------===//
// What the body does
//===----------------------------------------------------------------------===//

BodySurvey SweepPlanner::survey(ArrayRef<IndexExpr> at) {
  BodySurvey body;
  IntegerForms forms;
  IntegerForms::Indices bound;
  for (auto [index, expr] : llvm::zip_equal(compute.getIndices(), at))
    bound[index] = expr;
  auto addLoad = [&](LoadOp load) {
    SweptLoad access{load, 0};
    IndexExprs subscripts =
        fromAffineMap(load.getMap(), load.getIndices(), [&](Value value) {
          if (isIndex(value))
            return bound.at(value);
          std::optional<IndexExpr> form = forms.lookup(value, bound);
          access.comesFromData |= !form;
          return form ? *form : IndexExpr::unknown(value);
        });
    Sizes shape = getSizes(load.getTensor());
    if (load.getPad())
      for (auto [subscript, own, extent] :
           llvm::zip(subscripts, getSubscripts(load), shape)) {
        if (isInRange(subscript, extent) == false)
          return;
        for (const IndexExpr &guard :
             {subscript, IndexExpr(extent - 1) - subscript})
          if (!own.isWithin(extent) && !isNonNegative(guard))
            access.guards.push_back(guard);
      }
    access.offset = linearize(subscripts, shape);
    body.conditions.append(access.guards);
    body.loads.push_back(std::move(access));
  };
  compute.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto reduce = dyn_cast<ReduceOp>(op))
      for (Value index : reduce.getIndices())
        bound[index] = getIndexExpr(index);
    else if (auto load = dyn_cast<LoadOp>(op))
      addLoad(load);
    else
      forms.add(*op, bound, [&](const IndexExpr &condition) {
        body.conditions.push_back(condition);
      });
    return isa<FallbackOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return body;
}

/// The loop's variable then counts from the start of the piece.
BodySurvey SweepPlanner::survey(const Loop &loop, const Piece &piece) {
  IndexExpr within =
      getIndex({loop.variable, piece.end - piece.begin, loop.isWhole});
  return survey(llvm::map_to_vector<4>(indices, [&](const IndexExpr &index) {
    return index.substitute(loop.variable, within + piece.begin);
  }));
}

/// The quotients in the loads' offsets whose dividend steps with `variable`.
SmallVector<IndexDivision, 0>
SweepPlanner::findDivisions(const BodySurvey &body, Value variable) {
  SmallVector<IndexDivision, 0> divisions;
  for (const SweptLoad &access : body.loads) {
    if (access.offset.getStride(variable))
      continue;
    SetVector<Value> dims;
    Symbols symbols;
    AffineExpr offset =
        access.offset.toAffine(compute.getContext(), dims, symbols);
    auto values = llvm::map_to_vector(dims, [&](Value dim) {
      return ranges.contains(dim) ? ranges[dim] : getIndexExpr(dim);
    });
    auto sizes = llvm::map_to_vector(
        symbols, [](const Symbol &symbol) { return Size(symbol); });
    offset.walk([&](AffineExpr expr) {
      if (expr.getKind() != AffineExprKind::FloorDiv &&
          expr.getKind() != AffineExprKind::Mod)
        return;
      auto division = cast<AffineBinaryOpExpr>(expr);
      IndexExpr dividend =
          IndexExpr::fromAffine(division.getLHS(), values, sizes);
      if (dividend.getStride(variable) == 1)
        divisions.push_back(
            {dividend, Size::fromAffine(division.getRHS(), sizes)});
    });
  }
  return divisions;
}

/// Nothing if the elements along the loop are not evenly spaced.
std::optional<Size> SweepPlanner::getStride(const SweptLoad &access,
                                            const Loop &loop) {
  if (access.comesFromData)
    for (auto [index, expr] : llvm::zip(compute.getIndices(), indices))
      if (expr.uses(loop.variable) && dependsThroughData(access.load, index))
        return std::nullopt;
  return access.offset.getStride(loop.variable);
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// Makes two loops of one, if that takes it out of a quotient.
bool SweepPlanner::divideLoop(size_t number) {
  Loop loop = loops[number];
  if (!loop.isWhole)
    return false;
  for (const auto &[dividend, divisor] : findDivisions(whole, loop.variable)) {
    std::optional<Size> count = loop.extent.divideExactly(divisor);
    if (!count || count == 1 || divisor == 1)
      continue;
    Loop outer = makeLoop(*count, true), inner = makeLoop(divisor, true);
    IndexExpr index = getIndex(outer) * divisor + getIndex(inner);
    if (dividend.substitute(loop.variable, index)
            .floorDiv(divisor)
            .uses(inner.variable))
      continue;
    loops[number] = inner;
    loops.insert(loops.begin() + number, outer);
    replace(loop.variable, index);
    return true;
  }
  return false;
}

/// Whether two neighbouring loops can be one at no cost to the body.
bool SweepPlanner::canMerge(size_t outer) {
  const Loop &first = loops[outer], &second = loops[outer + 1];
  if (!second.isWhole)
    return false;
  for (auto [index, expr] : llvm::zip(compute.getIndices(), indices))
    if ((expr.uses(first.variable) || expr.uses(second.variable)) &&
        !llvm::all_of(index.getUsers(), llvm::IsaPred<LoadOp>))
      return false;
  Loop both = makeLoop(first.extent * second.extent, first.isWhole);
  IndexExprs parts = delinearize(getIndex(both), {first.extent, second.extent});
  auto staysShort = [&](const IndexExpr &expr) {
    return expr.substitute({first.variable, second.variable}, parts)
               .countTerms() <= expr.countTerms();
  };
  return llvm::all_of(whole.conditions, staysShort) &&
         llvm::all_of(whole.loads, [&](const SweptLoad &access) {
           return staysShort(access.offset);
         });
}

void SweepPlanner::merge(size_t outer) {
  Loop first = loops[outer], second = loops[outer + 1];
  loops.erase(loops.begin() + outer);
  loops[outer] = makeLoop(first.extent * second.extent, first.isWhole);
  replace({first.variable, second.variable},
          delinearize(getIndex(loops[outer]), {first.extent, second.extent}));
}

/// Whether a few short rows had better share a vector, as the pixels of an
/// image with three channels do.
bool SweepPlanner::shouldInterleave() {
  if (loops.size() < 2 || !loops.back().isWhole ||
      !loops.back().extent.isStatic())
    return false;
  const Loop &rows = loops[loops.size() - 2], &columns = loops.back();
  int64_t length = columns.extent.getStatic();
  if (length >= lanes || !rows.isWhole || rows.extent.isAtMost(lanes / 2))
    return false;
  int64_t loadsPerVector = 0;
  for (const SweptLoad &access : whole.loads) {
    std::optional<Size> across = getStride(access, rows);
    std::optional<Size> along = getStride(access, columns);
    if (!across || !along || !across->isStatic() ||
        std::abs(across->getStatic()) > length)
      return false;
    loadsPerVector +=
        isShuffled(along) || along == 0 || along == 1 ? 1 : length;
  }
  constexpr int64_t kMaxLoadsPerTile = 32;
  return loadsPerVector * std::lcm(length, lanes) / lanes <= kMaxLoadsPerTile &&
         (length <= 4 || loadsPerVector <= std::ssize(whole.loads));
}

/// Whether its op has other results. A staged value stands for all of its op.
static bool hasSiblings(Value value) {
  Operation *op = value.getDefiningOp();
  return op && op->getNumResults() > 1;
}

/// Stages the loads that are scattered along the columns but contiguous along
/// another loop, or else the results, if that is less to transpose.
bool SweepPlanner::findStaged() {
  constexpr int64_t kShortestLoop = 4, kMaxBytes = 16, kMaxOps = 96;
  if (getAnchor(compute) || loops.back().extent.isAtMost(kShortestLoop - 1))
    return false;
  for (size_t number : llvm::seq(loops.size() - 1)) {
    if (loops[number].extent.isAtMost(kShortestLoop - 1))
      continue;
    SmallVector<Value> values;
    bool areAllRegular = true;
    for (SweptLoad &access : whole.loads) {
      std::optional<Size> along = getStride(access, loops.back());
      std::optional<Size> across = getStride(access, loops[number]);
      bool isAdjacent = across == 1 || across == -1;
      // A gather goes lane by lane along either loop.
      areAllRegular &= across == 0 || isAdjacent ||
                       (access.comesFromData && !along && !across);
      if (isAdjacent && along != 0 && along != 1 && !isShuffled(along))
        values.push_back(access.load);
    }
    if (values.size() > compute.getNumResults() && areAllRegular &&
        llvm::none_of(compute.getYielded(), hasSiblings) &&
        llvm::hasNItemsOrLess(*compute.getBody(), kMaxOps))
      values = compute.getYielded();
    int64_t bytes = 0;
    for (auto [count, value] : llvm::enumerate(values)) {
      bytes += getElementBytes(value.getType());
      if (bytes > kMaxBytes) {
        values.truncate(count);
        break;
      }
    }
    if (!values.empty()) {
      staged = values;
      stagedLoop = number;
    }
  }
  return !staged.empty();
}

//===----------------------------------------------------------------------===//
// Pieces
//===----------------------------------------------------------------------===//

/// Where to cut a range of this length, so that `condition` has one sign before
/// the first cut and one after the last. Cuts may lie outside the range.
static Sizes findCuts(const IndexExpr &condition, Value variable,
                      const Size &length) {
  std::optional<Size> stride = condition.getStride(variable);
  if (stride == 1 || stride == -1) {
    std::optional<IndexRange> rest =
        condition.substitute(variable, IndexExpr(0)).getRange();
    if (!rest)
      return {};
    return stride == 1 ? Sizes{rest->max * -1, rest->min * -1}
                       : Sizes{rest->min + 1, rest->max + 1};
  }

  // The fewest columns to leave out at one end, found by bisection.
  constexpr int64_t kMostWhereSizesVary = 64;
  int64_t most =
      length.isStatic() ? length.getStatic() - 1 : kMostWhereSizesVary;
  auto findMargin = [&](bool isAtStart) -> int64_t {
    auto suffices = [&](int64_t margin) {
      IndexExpr rest = IndexExpr::variable(variable, length - margin) +
                       (isAtStart ? margin : 0);
      return isNonNegative(condition.substitute(variable, rest)).has_value();
    };
    if (!suffices(most))
      return 0;
    int64_t low = 0, high = most;
    while (low < high)
      if (int64_t middle = std::midpoint(low, high); suffices(middle))
        high = middle;
      else
        low = middle + 1;
    return high;
  };
  Size first = length - findMargin(false), second = findMargin(true);
  if (first == length || second == 0 || second.isAtMost(first))
    return {second, first};
  return {first, second};
}

/// Fails if that takes too many pieces.
bool SweepPlanner::cut(const Loop &loop, const Piece &piece, Pieces &pieces,
                       int depth) {
  if (pieces.size() >= kMaxPieces || depth > int(kMaxPieces))
    return false;
  Size length = piece.end - piece.begin;
  BodySurvey body = survey(loop, piece);
  // A subscript that wraps around a few times is regular in between.
  constexpr int64_t kMaxWraps = 8;
  for (const auto &[dividend, divisor] : findDivisions(body, loop.variable)) {
    std::optional<IndexRange> range = dividend.getRange();
    if (!range || divisor.isAtMost(lanes) ||
        length.estimate() > kMaxWraps * divisor.estimate())
      continue;
    auto [wraps, rest] = range->min.divide(divisor);
    body.conditions.push_back(
        dividend - (rest.isAtMost(-1) ? wraps : wraps + 1) * divisor);
  }

  for (const IndexExpr &condition : body.conditions) {
    if (!condition.uses(loop.variable))
      continue;
    Sizes ends;
    for (const Size &place : findCuts(condition, loop.variable, length))
      if (!place.isAtMost(0) && !length.isAtMost(place) &&
          (place.isStatic() || !length.isStatic()) &&
          !llvm::is_contained(ends, piece.begin + place))
        ends.push_back(piece.begin + place);
    if (ends.empty())
      continue;
    ends.push_back(piece.end);
    Size begin = piece.begin;
    return llvm::all_of(ends, [&](const Size &end) {
      return cut(loop, {std::exchange(begin, end), end}, pieces, depth + 1);
    });
  }
  pieces.push_back(piece);
  return true;
}

SweepPlan::Pieces SweepPlanner::findPieces(const Loop &loop, size_t most) {
  Pieces pieces;
  if (!cut(loop, {0, loop.extent}, pieces, 0) || pieces.size() > most)
    pieces = {{0, loop.extent}};
  getIndex(loop);
  return pieces;
}

/// A guard that is the same for a whole row costs little, unless many loads
/// have one, as where tensors are joined.
void SweepPlanner::findRowPieces() {
  int64_t most = 1;
  for (size_t number : llvm::seq(loops.size() - 1)) {
    int64_t count = llvm::count_if(whole.loads, [&](const SweptLoad &access) {
      return llvm::any_of(access.guards, [&](const IndexExpr &guard) {
        return guard.uses(loops[number].variable);
      });
    });
    if (count > most)
      std::tie(most, rowLoop) = std::pair(count, number);
  }
  if (most > 1)
    rowPieces = findPieces(loops[rowLoop], kMaxPieces / columnPieces.size());
  if (rowPieces.size() == 1)
    rowPieces.clear();
}

/// Finds the period of each piece, and the regular loads. Returns whether one
/// of those is uneven in plain tiles.
bool SweepPlanner::examineColumns() {
  constexpr int64_t kMaxVectorsInPeriod = 16;
  const Loop &columns = loops.back();
  Value innermost = getInnermost(compute.getIndices());
  auto getLength = [](const Piece &piece) {
    return (piece.end - piece.begin).estimate();
  };
  int64_t longest =
      *llvm::max_element(llvm::map_to_vector(columnPieces, getLength));
  bool hasGained = false;
  for (Piece &piece : columnPieces)
    for (SweptLoad &access : columnPieces.size() == 1
                                 ? whole.loads
                                 : survey(columns, piece).loads) {
      int64_t period =
          std::lcm(piece.period, access.offset.getPeriod(columns.variable));
      for (const IndexExpr &guard : access.guards)
        period = std::lcm(period, guard.getPeriod(columns.variable));
      bool repeats = period != 0 && period <= lanes &&
                     std::lcm(period, lanes) <= kMaxVectorsInPeriod * lanes;
      if (repeats)
        piece.period = period;
      std::optional<Size> stride = getStride(access, columns);
      bool isEven = stride == 0 || stride == 1 || isShuffled(stride);
      if ((isEven || (!stride && repeats && !access.comesFromData)) &&
          2 * getLength(piece) >= longest)
        regularLoads.insert(access.load);
      hasGained |= isEven && !getLaneStride(access.load, innermost, lanes);
    }
  return hasGained;
}

std::optional<SweepPlan> SweepPlanner::run() {
  constexpr size_t kMaxLoops = 12;
  if (loops.empty())
    return std::nullopt;
  for (size_t number = 0; number < loops.size();)
    if (loops.size() >= kMaxLoops || !divideLoop(number))
      ++number;
  for (size_t outer : llvm::reverse(llvm::seq(loops.size() - 1)))
    if (canMerge(outer))
      merge(outer);
  bool interleaves = shouldInterleave();
  if (interleaves)
    merge(loops.size() - 2);

  if (findStaged()) {
    constexpr size_t kMaxStagedPieces = 4;
    columnPieces = {{0, loops.back().extent}};
    stagedPieces = findPieces(loops[stagedLoop], kMaxStagedPieces);
    if (stagedPieces.size() == 1)
      stagedPieces.clear();
    for (const SweptLoad &access : whole.loads)
      if (std::optional<Size> stride = getStride(access, loops[stagedLoop]);
          stride == 1 || stride == -1)
        regularLoads.insert(access.load);
  } else {
    columnPieces = findPieces(loops.back(), kMaxPieces);
    findRowPieces();
  }
  if (examineColumns() || interleaves || !staged.empty() ||
      columnPieces.size() > 1 || !rowPieces.empty())
    return SweepPlan(*this);
  return std::nullopt;
}

/// Most computes are, and are spared a closer look.
static bool isPlainlyRegular(ComputeOp compute, Value column, int64_t lanes) {
  return !getExtent(column).isAtMost(lanes - 1) &&
         llvm::all_of(column.getUsers(), llvm::IsaPred<LoadOp>) &&
         llvm::all_of(getLoads(compute), [&](LoadOp load) {
           std::optional<Size> stride = getLaneStride(load, column, lanes);
           return !load.getPad() && (stride == 0 || stride == 1);
         });
}

std::optional<SweepPlan> SweepPlan::find(ComputeOp compute, StageAttr stage,
                                         ArrayRef<AxisPart> parts) {
  constexpr double kFewestTerms = 64;
  Value column = getInnermost(compute.getIndices());
  if (!column || stage.getColumnAxes() == 0 || stage.getLanes() == 1 ||
      stage.getRows() != 1 || stage.getReductionBlocks() != 0 ||
      getChoice(compute) || countTerms(compute) < kFewestTerms ||
      isPlainlyRegular(compute, column, stage.getLanes()))
    return std::nullopt;
  SmallVector<AxisPart> all;
  for (const Size &extent : getExtents(compute))
    all.push_back({0, extent, /*isWhole=*/true});
  return SweepPlanner(compute, stage.getLanes(), parts.empty() ? all : parts)
      .run();
}
