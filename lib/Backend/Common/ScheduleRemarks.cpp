//===- ScheduleRemarks.cpp - What back ends say of slow work --------------===//

#include "ingle/Backend/Common/ScheduleRemarks.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

SmallVector<Operation *> ingle::findLargeOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    double terms =
        TypeSwitch<Operation *, double>(op)
            .Case([](ComputeOp compute) { return countTerms(compute); })
            .Case([](SortOp sort) { return estimateElements(sort.getKeys()); })
            .Case<ScanOp, ScatterOp>(
                [](Operation *own) { return estimateProduct(getExtents(own)); })
            .Default(0.0);
    if (terms >= kLargeWork)
      ops.push_back(op);
  });
  return ops;
}

bool ingle::wouldGainFromTile(Operation *op) {
  auto compute = dyn_cast<ComputeOp>(op);
  ReduceOp anchor = compute ? getAnchor(compute) : nullptr;
  if (!anchor)
    return false;
  SmallVector<LoadOp> terms =
      llvm::filter_to_vector(getLoads(anchor), [&](LoadOp load) {
        return llvm::any_of(anchor.getIndices(), [&](Value index) {
          return dependsOn(load, index);
        });
      });
  return terms.size() > 1 && llvm::any_of(terms, [&](LoadOp load) {
           return llvm::any_of(compute.getIndices(), [&](Value index) {
             return getExtent(index) != 1 && !dependsOn(load, index);
           });
         });
}

StringRef ingle::explainMissingSchedule(ComputeOp compute) {
  return hasFixedExtents(compute)
             ? "it has no schedule, and runs as plain loops"
             : "it works out the extent of its reduction for each element, so "
               "it runs as plain loops";
}
