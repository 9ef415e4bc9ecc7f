//===- LaneLoads.cpp - Vectors whose lanes are not adjacent in memory -----===//
//
// Lanes that lie a known, short distance apart are read with a few contiguous
// loads, and put in their places by shuffles. Eight lanes with a stride of 2:
//
//   memory   0 . 1 . 2 . 3 . 4 . 5 . 6 . 7
//   loads   [               ]
//                         [               ]
//
// No load goes beyond the first or the last element that some lane reads, so
// none leaves the buffer. All other lanes are loaded one by one, which beats
// the gather instructions of most CPUs.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Common/KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// Lanes whose distances from `start` are known.
struct LaneCluster {
  IndexExpr start;
  /// Each is a distance and a lane.
  SmallVector<std::pair<int64_t, int64_t>> lanes = {};
  /// How many elements a load of them takes.
  int64_t length = 0;
};
} // namespace

static SmallVector<LaneCluster>
findClusters(ArrayRef<std::optional<IndexExpr>> offsets) {
  SmallVector<LaneCluster> clusters;
  for (auto [lane, offset] : llvm::enumerate(offsets)) {
    if (!offset)
      continue;
    auto *own = llvm::find_if(clusters, [&](const LaneCluster &cluster) {
      // No buffer is this long, and such distances could overflow.
      constexpr int64_t kTooFar = int64_t(1) << 48;
      std::optional<int64_t> distance = (*offset - cluster.start).getConstant();
      return distance && -kTooFar < *distance && *distance < kTooFar;
    });
    if (own == clusters.end())
      own = &clusters.emplace_back(LaneCluster{*offset});
    own->lanes.emplace_back(*(*offset - own->start).getConstant(), lane);
  }
  return clusters;
}

/// Cuts a cluster into ones that a load of at most `width` elements covers.
static void cutIntoLoads(LaneCluster cluster, int64_t width,
                         SmallVectorImpl<LaneCluster> &loads) {
  llvm::sort(cluster.lanes);
  int64_t end = cluster.lanes.back().first + 1;
  int64_t length = std::min(width, end - cluster.lanes.front().first);
  for (ArrayRef rest(cluster.lanes); !rest.empty();) {
    int64_t first = std::min(rest.front().first, end - length);
    LaneCluster &load = loads.emplace_back(LaneCluster{cluster.start + first});
    load.length = length;
    for (; !rest.empty() && rest.front().first < first + length;
         rest = rest.drop_front())
      load.lanes.emplace_back(rest.front().first - first, rest.front().second);
  }
}

Value KernelBuilder::loadLanes(Value memory,
                               ArrayRef<std::optional<IndexExpr>> offsets,
                               Value mask) {
  int64_t width = std::ssize(offsets);
  Type element = getElementTypeOrSelf(memory);
  SmallVector<LaneCluster> loads;
  if (bufferAlignment == 0)
    for (const LaneCluster &cluster : findClusters(offsets))
      cutIntoLoads(cluster, width, loads);
  size_t used = offsets.size() - llvm::count(offsets, std::nullopt);

  if (loads.empty() || 2 * loads.size() > used) {
    Value zero = arith::ConstantOp::create(*this, getZeroAttr(element));
    Values elements;
    for (const std::optional<IndexExpr> &offset : offsets)
      elements.push_back(offset ? loadStored(memory, *offset, 1, mask) : zero);
    return vector::FromElementsOp::create(
        *this, VectorType::get(width, element), elements);
  }

  Value result;
  for (const LaneCluster &load : loads) {
    Value own = loadStored(memory, load.start + getLane(load.length),
                           load.length, mask);
    SmallVector<int64_t> places(width, 0);
    auto merged = llvm::to_vector(llvm::seq(width));
    for (auto [distance, lane] : load.lanes) {
      places[lane] = distance;
      merged[lane] += width;
    }
    own = isVector(own) ? vector::ShuffleOp::create(*this, own, own, places)
                        : broadcast(own, width);
    result =
        result ? vector::ShuffleOp::create(*this, result, own, merged) : own;
  }
  return result;
}

/// A lane of a vector of indices. Narrow integers are widened only after they
/// have left their vector, which lets LLVM load them as scalars.
static Value extractIndex(KernelBuilder &builder, Value indices, int64_t lane) {
  while (isa_and_present<arith::ExtSIOp, arith::IndexCastOp>(
      indices.getDefiningOp())) {
    Value source = indices.getDefiningOp()->getOperand(0);
    Type from = getElementTypeOrSelf(source);
    if (from.isIndex() && !getElementTypeOrSelf(indices).isInteger(64))
      break;
    indices = source;
  }
  Value index = vector::ExtractOp::create(builder, indices, lane);
  return index.getType().isIndex()
             ? index
             : arith::IndexCastOp::create(builder, builder.getIndexType(),
                                          index);
}

Value KernelBuilder::gather(Value memory, const IndexExpr &offset,
                            int64_t width, Value mask) {
  auto varying = llvm::filter_to_vector(offset.getVariables(), isVector);
  bool isPerLane = mask && isVector(mask);
  // Lanes that are masked off read the first element, which spares a branch.
  IndexExpr at = offset;
  if (isPerLane || varying.size() != 1 || !offset.getStride(varying[0])) {
    Value all = broadcast(materialize(offset), width);
    if (isPerLane)
      all = arith::SelectOp::create(*this, std::exchange(mask, nullptr), all,
                                    broadcast(materialize(0), width));
    varying = {all};
    at = IndexExpr::unknown(all);
  }
  Values elements;
  for (int64_t lane : llvm::seq(width)) {
    IndexExpr own = IndexExpr::unknown(extractIndex(*this, varying[0], lane));
    elements.push_back(
        loadStored(memory, at.substitute(varying, own), 1, mask));
  }
  return vector::FromElementsOp::create(
      *this, VectorType::get(width, getElementTypeOrSelf(memory)), elements);
}
