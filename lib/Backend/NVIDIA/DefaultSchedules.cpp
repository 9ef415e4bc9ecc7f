//===- DefaultSchedules.cpp - The default schedules for a GPU -------------===//

#include "DefaultSchedules.h"

#include "ScheduleLimits.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// It takes about this many threads to keep a large GPU's memory busy.
constexpr double kEnoughThreads = 32768;

/// The power of two from 1 to `most` that is next above `number`.
static int64_t roundUpWithin(double number, int64_t most) {
  return llvm::PowerOf2Ceil(std::clamp<double>(number, 1, most));
}

/// Enough for the narrowest elements to fill the widest load.
static int64_t countFullLanes(ArrayRef<ComputeOp> computes) {
  int64_t narrowest = 4;
  for (ComputeOp compute : computes) {
    for (LoadOp load : getLoads(compute))
      narrowest = std::min(narrowest, getElementBytes(load.getType()));
    narrowest = std::min(narrowest, getElementBytes(compute.getType(0)));
  }
  return kGPUVectorBytes / std::max<int64_t>(narrowest, 2);
}

namespace {
struct Tile {
  int64_t rows, columns, threads;
  /// The bytes of each row or column that one step multiplies.
  int64_t stepBytes;
  /// With fewer blocks than this, the next smaller tile is faster.
  int64_t leastBlocks = kEnoughBlocks;
  int64_t stages = 3;
};
} // namespace

// The fastest on an H100, largest first. A small tile takes more terms in a
// step, so that it waits at fewer barriers. Without tensor cores, a
// multiprocessor needs two blocks to stay busy.
constexpr Tile kTensorCoreTiles[] = {{128, 128, 256, 128, kEnoughBlocks, 2},
                                     {128, 64, 128, 128},
                                     {64, 64, 128, 128},
                                     {32, 64, 128, 256},
                                     {32, 32, 128, 256},
                                     {16, 32, 64, 512},
                                     {64, 16, 128, 128},
                                     {32, 16, 64, 128},
                                     {16, 16, 32, 128}};
constexpr Tile kPlainTiles[] = {{128, 128, 256, 128, 256, 2},
                                {128, 64, 128, 64, 256},
                                {64, 64, 128, 128, 256},
                                {32, 64, 128, 128, 256},
                                {32, 32, 128, 128},
                                {16, 32, 128, 256},
                                {64, 16, 128, 128},
                                {32, 16, 64, 128},
                                {16, 16, 32, 128}};

/// The largest tile that leaves enough blocks, or else the smallest. Those of
/// 16 columns are only for matrices that are no wider.
static Attribute scheduleTiles(const Contraction &product) {
  int64_t rows = product.countRows().estimate();
  int64_t columns = product.countColumns().estimate();
  int64_t terms = product.countTerms().estimate();
  if (std::min({rows, columns, terms}) < kTileGrain / 2)
    return nullptr;

  const MatrixInstruction *mma = findMma(product);
  MLIRContext *context = product.compute->getContext();
  double batches = estimateProduct(getExtents(product.batch));
  GPUTilesAttr best;
  for (Tile tile : mma ? kTensorCoreTiles : kPlainTiles) {
    if (best && tile.columns == kTileGrain)
      break;
    if ((tile.rows > kTileGrain && tile.rows >= 2 * rows) ||
        (tile.columns > kTileGrain && tile.columns >= 2 * columns))
      continue;
    int64_t step = std::min<int64_t>(
        tile.stepBytes / getElementBytes(getTileElement(mma, context)),
        llvm::alignTo(product.countTerms().getBounds().max, kTileGrain));
    auto schedule = GPUTilesAttr::get(
        context, tile.threads, tile.rows, tile.columns, step,
        /*stages=*/terms > 2 * step ? tile.stages : 2, mma != nullptr);
    if (!findMisfit(schedule, product).empty())
      continue;
    best = schedule;
    if (batches * llvm::divideCeil(rows, tile.rows) *
            llvm::divideCeil(columns, tile.columns) >=
        tile.leastBlocks)
      break;
  }
  return best;
}

static Attribute scheduleRows(ArrayRef<ComputeOp> computes) {
  ComputeOp first = computes.front();
  double rows = std::max(estimateProduct(getExtents(first)), 1.0), length = 0;
  for (ComputeOp compute : computes)
    length = std::max(length, countTerms(compute) / rows);

  // A warp combines its sums with no barrier, so it is enough for many rows.
  int64_t lanes = countFullLanes(computes);
  int64_t team =
      std::min(roundUpWithin(length / lanes / 2, kMaxRowTeam),
               std::max(roundUpWithin(kEnoughThreads / rows, kMaxRowTeam),
                        kWarpThreads));
  return fitRowsSchedule(computes, team, lanes);
}

static Attribute scheduleMap(ComputeOp compute) {
  double elements = std::max(estimateProduct(getExtents(compute)), 1.0);
  // Few elements of many terms, as in decoding, split their reductions.
  constexpr int64_t kTermsPerThread = 4, kMaxTeam = 32;
  int64_t team = roundUpWithin(
      std::min(kEnoughThreads, countTerms(compute) / kTermsPerThread) /
          elements,
      kMaxTeam);
  if (team > 2)
    return GPUMapAttr::get(compute.getContext(),
                           std::max(kBlockThreads, 16 * team), 1, team);
  int64_t lanes =
      roundUpWithin(4 * elements / kEnoughThreads, countFullLanes(compute));
  return GPUMapAttr::get(compute.getContext(), kBlockThreads, lanes, 1);
}

Attribute ingle::scheduleForGPU(ArrayRef<ComputeOp> computes,
                                const Target &target) {
  if (!llvm::all_of(computes, hasFixedExtents))
    return nullptr;
  if (std::optional<Attention> attention = Attention::match(computes))
    return chooseAttentionSchedule(*attention);
  if (computes.size() > 1)
    return scheduleRows(computes);

  ComputeOp compute = computes.front();
  if (std::optional<Contraction> product = matchTiledProduct(compute))
    if (Attribute tiles = scheduleTiles(*product))
      return tiles;
  return classify(compute, target) == ComputeKind::RowReduction
             ? scheduleRows(compute)
             : scheduleMap(compute);
}
