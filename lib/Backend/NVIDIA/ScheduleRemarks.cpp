//===- ScheduleRemarks.cpp - Why large work is slow on a GPU --------------===//

#include "NVIDIABackend.h"

#include "Kernels.h"
#include "ScheduleLimits.h"
#include "ingle/Backend/Common/LoopNests.h"
#include "ingle/Backend/Common/ScheduleRemarks.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::formatv;

static std::string explainMissingTile(ComputeOp compute) {
  if (std::string why = Contraction::explainMismatch(compute); !why.empty())
    return "it is no contraction: " + why;
  std::optional<Contraction> product = Contraction::match(compute);
  if (!product->isPlain())
    return "tiles are for operands that are only loaded and widened, and it "
           "decodes, scales or gathers one";
  if (!product->isPlainFloat32())
    return formatv("tiles are for sums in f32, and its sums are in {0}",
                   product->getAccumulatorType());
  if (!product->sharesRowsOver(kTileGrain))
    return formatv("the {0} columns of the least tile would not multiply the "
                   "same rows, as in a grouped convolution",
                   kTileGrain);
  return formatv("its schedule has none for a product of {0} by {1}, with {2} "
                 "terms; the least tile is {3} by {3}",
                 product->countRows().estimate(),
                 product->countColumns().estimate(),
                 product->countTerms().estimate(), kTileGrain);
}

/// Why the task that starts with `compute` runs in one block, or "".
static std::string findWhyOneBlock(ComputeOp compute, Attribute schedule) {
  if (auto tiles = dyn_cast<GPUTilesAttr>(schedule)) {
    Contraction product = *matchTiledProduct(compute);
    if (!getProduct(getExtents(product.batch)).isAtMost(1) ||
        !product.countRows().isAtMost(tiles.getRows()) ||
        !product.countColumns().isAtMost(tiles.getColumns()))
      return "";
    return formatv("its result is one tile, and blocks do not share the {0} "
                   "terms of a tile",
                   product.countTerms().estimate());
  }
  Sizes shape = getExtents(compute);
  int64_t threads = 0, team = 0;
  if (auto map = dyn_cast<GPUMapAttr>(schedule)) {
    std::tie(threads, team) = std::pair(map.getThreads(), map.getTeam());
  } else if (auto rows = dyn_cast<GPURowsAttr>(schedule)) {
    std::tie(threads, team) = std::pair(rows.getThreads(), rows.getTeam());
    shape.truncate(rows.getBatchAxes());
  } else {
    return "";
  }
  if (!getProduct(shape).isAtMost(threads / team))
    return "";
  return formatv("one block of {0} threads takes all its results, and blocks "
                 "do not share a row",
                 threads);
}

/// Why an op that no schedule runs fills no more than one block, or "".
static std::string findWhyFewThreads(Operation *op) {
  Sizes points = getExtents(op);
  StringRef rule = "it has no schedule, and so one thread for each result";
  if (auto scan = dyn_cast<ScanOp>(op)) {
    points[scan.getAxis()] = 1;
    rule = "a scan has one thread for each row";
  } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
    points = getIndependentExtents(scatter);
    rule = "a scatter has one thread for all the writes that may hit the same "
           "element";
  }
  Size threads = getProduct(points);
  if (!threads.isAtMost(kPlainThreads))
    return "";
  return formatv("{0}, which makes {1}", rule, threads.getBounds().max);
}

void NVIDIABackend::explainSchedules(func::FuncOp function,
                                     MissedRemarks &remarks) const {
  SmallVector<Operation *> large = findLargeOps(function);
  // A sort that was not moved to the CPU is an error later.
  llvm::erase_if(large, llvm::IsaPred<SortOp>);
  if (large.empty())
    return;
  Attribute schedule = function->getAttr(kScheduleAttr);
  for (Operation *op : large) {
    if (wouldGainFromTile(op) &&
        !isa_and_present<GPUTilesAttr, GPUAttentionAttr>(schedule)) {
      auto compute = cast<ComputeOp>(op);
      remarks.add(kNoTile, op,
                  schedule ? explainMissingTile(compute)
                           : explainMissingSchedule(compute).str());
    }
    if (!schedule)
      remarks.add(kNoThreads, op, findWhyFewThreads(op));
  }
  if (schedule)
    remarks.add(
        kNoThreads, large.front(),
        findWhyOneBlock(getStages(function.getBody()).front(), schedule));
}
