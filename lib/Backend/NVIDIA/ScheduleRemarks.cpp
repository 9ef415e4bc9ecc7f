//===- ScheduleRemarks.cpp - Why large work is slow on a GPU --------------===//

#include "NVIDIABackend.h"

#include "ScheduleLimits.h"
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

/// Why all of a compute falls to one block, or "".
static std::string findWhyOneBlock(ComputeOp compute, Attribute schedule) {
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

void NVIDIABackend::explainSchedules(func::FuncOp function,
                                     MissedRemarks &remarks) const {
  Attribute schedule = function->getAttr(kScheduleAttr);
  for (Operation *op : findLargeOps(function)) {
    if (auto scan = dyn_cast<ScanOp>(op)) {
      Sizes rows = getExtents(op);
      rows[scan.getAxis()] = 1;
      if (getProduct(rows).isAtMost(kBlockThreads))
        remarks.add(
            kNoThreads, op,
            formatv("a scan has one thread for each row, which makes {0}",
                    getProduct(rows).getBounds().max));
    }
    auto compute = dyn_cast<ComputeOp>(op);
    if (!compute || isa_and_present<GPUTilesAttr, GPUAttentionAttr>(schedule))
      continue;
    if (wouldGainFromTile(op))
      remarks.add(kNoTile, op,
                  schedule ? explainMissingTile(compute)
                           : explainMissingSchedule(compute).str());
    if (std::string why = schedule ? findWhyOneBlock(compute, schedule) : "";
        !why.empty())
      remarks.add(kNoThreads, op, std::move(why));
  }
}
