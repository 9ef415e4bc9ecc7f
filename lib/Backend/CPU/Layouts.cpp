//===- Layouts.cpp - A CPU's layouts for contractions ---------------------===//
//
// A kernel keeps a tile of results in registers. For each term it loads a few
// vectors along the tile's columns from one operand, the panel, and broadcasts
// an element for each row from the other. Any index of the result may be the
// column, and either operand the panel, so each such pair gets a cost.
//
//===----------------------------------------------------------------------===//

#include "CPUBackend.h"

#include "RegisterTile.h"
#include "ingle/Backend/Common/ContractionPlan.h"
#include "ingle/Backend/Common/Costs.h"
#include "ingle/Dialect/TE/Analysis/Packing.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Results whose rows share nothing wait for loads, not for arithmetic.
constexpr double kNoReusePenalty = 2;
/// A weight is packed for free, and streams from memory in order.
constexpr double kRunTimePanelPenalty = 1.5;

static double countVectors(const Contraction &contraction, Value index,
                           int64_t lanes) {
  int64_t extent = getExtent(index).estimate();
  return contraction.estimateProducts() / extent *
         llvm::divideCeil(extent, lanes);
}

/// The axis that a transposed copy would have last to make `load` contiguous
/// along `index`, if there is one.
static std::optional<unsigned> findAxisAlong(LoadOp load, Value index) {
  if (!llvm::all_of(load.getDims(), isIndex))
    return std::nullopt;
  std::optional<unsigned> found;
  for (auto [axis, subscript] : llvm::enumerate(getSubscripts(load))) {
    if (!subscript.uses(index))
      continue;
    if (found || subscript.getStride(index) != 1)
      return std::nullopt;
    found = axis;
  }
  return found;
}

/// If few terms of the broadcast operand share a cache line, as with channels
/// first, the kernel waits for them anew in each panel. Then this is the
/// axis to move last, unless the copy would take longer than the waiting.
static std::optional<unsigned> findTermAxis(const Contraction &contraction,
                                            const ContractionPlan &plan) {
  constexpr int64_t kLine = 16, kEnoughTermsInLine = 4;
  constexpr double kUsesThatRepayTransposing = 128;
  LoadOp load = plan.other;
  if (!plan.packs || dependsOn(load, plan.column) ||
      contraction.estimateProducts() <
          kUsesThatRepayTransposing * estimateElements(load.getTensor()))
    return std::nullopt;
  std::optional<unsigned> found;
  int64_t longest = kLine, termsInLine = 1;
  IndexExpr offset = getOffset(load);
  for (Value index : contraction.getReductionIndices()) {
    int64_t extent = getExtent(index).estimate();
    std::optional<Size> stride = offset.getStride(index);
    if (!stride || std::abs(stride->estimate()) < kLine)
      termsInLine *= extent;
    else if (extent > longest)
      std::tie(found, longest) = std::pair(findAxisAlong(load, index), extent);
    if (termsInLine >= kEnoughTermsInLine)
      return std::nullopt;
  }
  return found;
}

namespace {
/// An operand, as the one that vectors load.
struct PanelCandidate {
  PanelCandidate(const Contraction &contraction, LoadOp load,
                 const ConstantSet &constants);

  struct Rating {
    /// Roughly the vector instructions.
    double cost;
    bool packs;
    std::optional<unsigned> transposedAxis;
  };
  std::optional<Rating> rate(Value column, int64_t lanes) const;

  const Contraction &contraction;
  LoadOp load, other;
  std::optional<Packing> packing;
  /// Whether its packed copy can be made ahead of time, and stored.
  bool isStored;
  /// The elements of the result that share what it loads.
  double rows = 1;
};
} // namespace

PanelCandidate::PanelCandidate(const Contraction &contraction, LoadOp load,
                               const ConstantSet &constants)
    : contraction(contraction), load(load),
      other(contraction.getOperandOpposite(load)->load),
      packing(Packing::find(contraction, load)),
      isStored(packing && readsConstant(load, constants) &&
               !packing->repeatsElements(/*mayPad=*/true)) {
  for (Value index : ComputeOp(contraction.compute).getIndices())
    if (!dependsOn(load, index))
      rows *= getExtent(index).estimate();
}

std::optional<PanelCandidate::Rating>
PanelCandidate::rate(Value column, int64_t lanes) const {
  if (packing ? !packing->canBeColumn(column) : !dependsOn(load, column))
    return std::nullopt;
  bool isShared = dependsOn(other, column);
  if (isShared)
    lanes = countRegularLanes(other, column, lanes);
  bool isContiguous = getLaneStride(load, column, lanes) == 1;
  if (lanes == 1 || (!packing && !isContiguous))
    return std::nullopt;

  // A copy has the matrices of all experts, and few of them may be picked.
  double elements = packing ? packing->estimateElements() : 0;
  // To pack a sliding window would store each element many times.
  std::optional<unsigned> transposedAxis;
  if (!isStored && !isContiguous && packing->repeatsElements(/*mayPad=*/true))
    transposedAxis = findAxisAlong(load, column);
  if (transposedAxis)
    elements = estimateElements(LoadOp(load).getTensor());
  if (!isStored && !isContiguous && elements > contraction.estimateProducts())
    return std::nullopt;
  constexpr double kUsesThatRepayPacking = 64;
  bool repaysPacking =
      packing && !isShared && rows >= kUsesThatRepayPacking &&
      contraction.estimateProducts() >= kUsesThatRepayPacking * elements;

  double cost = countVectors(contraction, column, lanes);
  if (isShared || rows == 1)
    cost *= kNoReusePenalty;
  if (!isStored)
    cost = cost * kRunTimePanelPenalty + (isContiguous ? 0 : 2 * elements);
  // Of two equal plans, prefer the one that needs no transpose afterwards. A
  // weight's layout mostly spreads to the next layer, and an input's does not.
  if (column != contraction.getColumn())
    cost = cost * 1.01 +
           (isStored ? 0 : estimateElements(contraction.compute->getResult(0)));
  bool packs = isStored || !isContiguous || repaysPacking;
  return Rating{cost, packs && !transposedAxis, transposedAxis};
}

/// The cost of dot products along whichever index of the reduction suits all of
/// `loads`.
static double estimateDotProducts(const Contraction &contraction,
                                  ArrayRef<LoadOp> loads, int64_t lanes) {
  double best = std::numeric_limits<double>::infinity();
  for (Value index : ReduceOp(contraction.reduce).getIndices())
    if (llvm::all_of(loads, [&](LoadOp load) {
          return getLaneStride(load, index, lanes) == 1;
        }))
      best = std::min(best, countVectors(contraction, index, lanes));
  return best * kNoReusePenalty * kRunTimePanelPenalty +
         estimateProduct(getExtents(contraction.compute)) * 8;
}

int64_t CPUBackend::getPanelWidth(const Size &columns, int64_t lanes) const {
  return getRegisterTile(columns, lanes, target).vectors * lanes;
}

std::optional<ContractionPlan>
CPUBackend::planContraction(const Contraction &contraction,
                            const ConstantSet &constants) const {
  ComputeOp compute = contraction.compute;
  int64_t lanes = getFullLanes(compute, target);
  // Of two equal plans, the second operand's wins.
  auto [first, second] = contraction.getOperandsAsWritten();
  std::array candidates = {PanelCandidate(contraction, second->load, constants),
                           PanelCandidate(contraction, first->load, constants)};
  std::optional<ContractionPlan> best;
  double least = std::numeric_limits<double>::infinity();
  for (Value column : compute.getIndices())
    for (const PanelCandidate &panel : candidates) {
      std::optional<PanelCandidate::Rating> rating = panel.rate(column, lanes);
      if (!rating || rating->cost >= least)
        continue;
      least = rating->cost;
      best = {panel.load,
              panel.other,
              column,
              getPanelWidth(getExtent(column), lanes),
              rating->packs,
              /*padsInCopies=*/true,
              rating->transposedAxis};
    }
  if (!best)
    return best;
  best->lastOfOther = findTermAxis(contraction, *best);
  if (double cost =
          estimateDotProducts(contraction, {first->load, second->load}, lanes);
      cost < least) {
    best.reset();
    least = cost;
  }
  // A weight can be stored in whatever order the other operand has its terms.
  for (const PanelCandidate &weight : candidates)
    if (weight.isStored && contraction.isPlain() &&
        estimateDotProducts(contraction, weight.other, lanes) < least)
      return ContractionPlan{weight.load,          weight.other,
                             /*column=*/nullptr,
                             /*panelWidth=*/1,     /*packs=*/true,
                             /*padsInCopies=*/true};
  return best;
}
