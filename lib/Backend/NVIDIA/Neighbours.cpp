//===- Neighbours.cpp - Variations of a schedule for a GPU ----------------===//

#include "NVIDIABackend.h"

#include "ingle/Dialect/TE/IR/TEAttrs.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Calls `offer` with each of `counts` in turn doubled and halved.
template <typename Offer, typename... Counts>
static void doubleAndHalve(Offer offer, Counts... counts) {
  std::array now = {counts...};
  for (int64_t &count : now) {
    int64_t old = count;
    for (int64_t value : {old * 2, old / 2}) {
      count = value;
      std::apply(offer, now);
    }
    count = old;
  }
}

SmallVector<Attribute> NVIDIABackend::findNeighbours(func::FuncOp task,
                                                     Attribute schedule) const {
  MLIRContext *context = task.getContext();
  SmallVector<Attribute> found;
  TypeSwitch<Attribute>(schedule)
      .Case([&](GPUMapAttr now) {
        doubleAndHalve(
            [&](int64_t threads, int64_t lanes, int64_t team) {
              found.push_back(GPUMapAttr::get(context, threads, lanes, team));
            },
            now.getThreads(), now.getLanes(), now.getTeam());
      })
      .Case([&](GPURowsAttr now) {
        doubleAndHalve(
            [&](int64_t threads, int64_t team, int64_t lanes) {
              found.push_back(GPURowsAttr::get(context, threads, team,
                                               now.getBatchAxes(), lanes));
            },
            now.getThreads(), now.getTeam(), now.getLanes());
      })
      .Case([&](GPUTilesAttr now) {
        auto offer = [&](int64_t threads, int64_t rows, int64_t columns,
                         int64_t terms, int64_t stages) {
          found.push_back(GPUTilesAttr::get(context, threads, rows, columns,
                                            terms, stages,
                                            now.getTensorCores()));
        };
        doubleAndHalve(
            [&](auto... counts) { offer(counts..., now.getStages()); },
            now.getThreads(), now.getRows(), now.getColumns(), now.getTerms());
        for (int64_t stages : {now.getStages() + 1, now.getStages() - 1})
          offer(now.getThreads(), now.getRows(), now.getColumns(),
                now.getTerms(), stages);
      })
      .Case([&](GPUAttentionAttr now) {
        doubleAndHalve(
            [&](int64_t threads, int64_t queries, int64_t keys) {
              found.push_back(GPUAttentionAttr::get(
                  context, threads, queries, keys, now.getTensorCores()));
            },
            now.getThreads(), now.getQueries(), now.getKeys());
      });
  llvm::erase_if(
      found, [&](Attribute other) { return !findMisfit(task, other).empty(); });
  return found;
}
