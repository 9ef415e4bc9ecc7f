//===- Layouts.cpp - A GPU's layouts for contractions ---------------------===//
//
// Tiles in shared memory take an operand either way round, and are padded as
// they are fetched. So only a weight is packed. Its outputs are the columns,
// which keeps channels last.
//
//===----------------------------------------------------------------------===//

#include "NVIDIABackend.h"

#include "ScheduleLimits.h"
#include "ingle/Backend/Common/ContractionPlan.h"
#include "ingle/Dialect/TE/Analysis/Packing.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

std::optional<ContractionPlan>
NVIDIABackend::planContraction(const Contraction &contraction,
                               const ConstantSet &constants) const {
  // Shared memory takes no other operands, so no layout would get them a tile.
  if (!contraction.isPlain())
    return std::nullopt;
  std::optional<ContractionPlan> best;
  std::tuple<bool, bool, int64_t> bestMerit;
  for (Value column : ComputeOp(contraction.compute).getIndices())
    for (const ContractionOperand *operand :
         contraction.getOperandsAsWritten()) {
      LoadOp panel = operand->load;
      LoadOp other = contraction.getOperandOpposite(panel)->load;
      if (!dependsOn(panel, column))
        continue;
      bool packs =
          readsConstant(panel, constants) &&
          !Packing::find(contraction, panel)->repeatsElements(/*mayPad=*/true);
      bool isOwn = !dependsOn(other, column);
      std::tuple merit(packs, isOwn, packs ? getExtent(column).estimate() : 0);
      if ((!packs && !isOwn) || (best && merit < bestMerit))
        continue;
      best = {panel, other, column, /*panelWidth=*/1, packs};
      bestMerit = merit;
    }
  // Terms come last, unless the columns share too little to fill a tile.
  if (best && best->packs &&
      getLaneStride(best->other, best->column, kTileGrain) != 0)
    best->panelWidth = getExtent(best->column).getStatic();
  return best;
}
