//===- ScheduleLimits.cpp - What fits on a GPU ----------------------------===//

#include "ScheduleLimits.h"

#include "ingle/Backend/Common/Costs.h"
#include "ingle/Backend/Common/ExpandMath.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static bool isCPUOnly(Operation *op) {
  if (isInlineFunction(op))
    return false;
  if (isa<SortOp>(op))
    return true;
  return isa_and_present<math::MathDialect>(op->getDialect()) &&
         !isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::ClampFOp,
              math::CopySignOp, math::FloorOp, math::FmaOp, math::IsFiniteOp,
              math::IsInfOp, math::IsNaNOp, math::IsNormalOp, math::RoundEvenOp,
              math::RoundOp, math::RsqrtOp, math::SqrtOp, math::TruncOp>(op);
}

Operation *te::findCPUOnlyOp(Operation *root) {
  Operation *found = nullptr;
  root->walk([&](Operation *op) {
    if (!found && isCPUOnly(op))
      found = op;
  });
  return found;
}

std::optional<WorkerGrid> te::shareTile(int64_t rows, int64_t columns,
                                        int64_t threads,
                                        const MatrixInstruction *mma) {
  int64_t workers = mma ? threads / kWarpThreads : threads;
  int64_t grain = mma ? kTileGrain : 1;
  auto countLoads = [&](WorkerGrid grid) {
    return rows / grid.rows + columns / grid.columns;
  };
  std::optional<WorkerGrid> best;
  for (int64_t down = 1; down <= workers; down *= 2) {
    WorkerGrid grid{down, workers / down};
    if (rows % (grid.rows * grain) == 0 &&
        columns % (grid.columns * grain) == 0 &&
        (!best || countLoads(grid) < countLoads(*best)))
      best = grid;
  }
  return best;
}

static std::string checkPowerOfTwo(StringRef name, int64_t number,
                                   int64_t least, int64_t most) {
  if (number >= least && number <= most && llvm::isPowerOf2_64(number))
    return "";
  return llvm::formatv("{0} is {1}, but must be a power of two from {2} to {3}",
                       name, number, least, most);
}

static std::string checkTeam(int64_t threads, int64_t team, int64_t lanes) {
  std::string why = checkPowerOfTwo("threads", threads, kWarpThreads, 1024);
  if (why.empty())
    why = checkPowerOfTwo("team", team, 1, threads);
  return why.empty() ? checkPowerOfTwo("lanes", lanes, 1, 16) : why;
}

static std::string checkIsAlone(ArrayRef<ComputeOp> stages) {
  if (stages.size() == 1)
    return "";
  return llvm::formatv("it is for 1 compute, but the task has {0}",
                       stages.size());
}

static std::string findMisfit(GPUMapAttr schedule, ArrayRef<ComputeOp> stages) {
  if (std::string why = checkIsAlone(stages); !why.empty())
    return why;
  if (schedule.getTeam() > 1 && schedule.getLanes() > 1)
    return llvm::formatv("team is {0} and lanes is {1}, but one of them must "
                         "be 1",
                         schedule.getTeam(), schedule.getLanes());
  return checkTeam(schedule.getThreads(), schedule.getTeam(),
                   schedule.getLanes());
}

std::string te::findMisfit(GPURowsAttr schedule, ArrayRef<ComputeOp> stages) {
  if (std::string why = checkTeam(schedule.getThreads(), schedule.getTeam(),
                                  schedule.getLanes());
      !why.empty())
    return why;
  int64_t axes = schedule.getBatchAxes();
  if (std::string why = findRowMisfit(stages, axes); !why.empty())
    return why;
  double bytes = 0;
  for (ComputeOp stage : stages)
    for (Value result : stage.getResults())
      if (llvm::none_of(result.getUsers(), [](Operation *user) {
            return user->hasTrait<OpTrait::ReturnLike>();
          }))
        bytes += getSliceBytes(result, axes) + kGPUVectorBytes;
  // The rest is for teams to combine their sums in.
  constexpr int64_t kMostRowBytes = kMaxScratchBytes + 1024;
  int64_t rows = schedule.getThreads() / schedule.getTeam();
  if (bytes * rows > kMostRowBytes)
    return llvm::formatv("the {0} rows of a block pass on {1:F0} bytes, but at "
                         "most {2} fit",
                         rows, bytes * rows, kMostRowBytes);
  return "";
}

GPURowsAttr te::fitRowsSchedule(ArrayRef<ComputeOp> stages, int64_t team,
                                int64_t lanes) {
  ComputeOp first = stages.front();
  for (; team <= kMaxRowTeam; team *= 2) {
    auto schedule =
        GPURowsAttr::get(first.getContext(), std::max(team, kBlockThreads),
                         team, countRowAxes(first), lanes);
    if (findMisfit(schedule, stages).empty())
      return schedule;
  }
  return nullptr;
}

/// The bytes of a tile in shared memory, whichever way round it lies.
static int64_t getTileBytes(int64_t rows, int64_t columns, int64_t element) {
  return rows * columns * element + std::max(rows, columns) * kGPUVectorBytes;
}

static std::string checkTile(int64_t rows, int64_t columns, int64_t terms,
                             int64_t threads, const MatrixInstruction *mma) {
  for (auto [name, side] :
       {std::pair("rows", rows), {"columns", columns}, {"terms", terms}})
    if (side < 1 || side > 256 || side % kTileGrain != 0)
      return llvm::formatv(
          "a tile has {0} {1}, but must have a multiple of {2} "
          "up to 256",
          side, name, kTileGrain);
  if (std::string why = checkTeam(threads, 1, 1); !why.empty())
    return why;
  if (!shareTile(rows, columns, threads, mma))
    return llvm::formatv("{0} threads cannot share a tile of {1} by {2} evenly",
                         threads, rows, columns);
  constexpr int64_t kMostSums = 128;
  if (rows * columns > kMostSums * threads)
    return llvm::formatv("each thread has {0} sums, but at most {1} fit",
                         rows * columns / threads, kMostSums);
  return "";
}

static std::string explainNoTensorCores(const Contraction &product) {
  return llvm::formatv(
      "tensor cores need operands of one type of 16 bits, or a "
      "task with ingle.tf32, but they are {0} and {1}",
      LoadOp(product.lhs.load).getType(), LoadOp(product.rhs.load).getType());
}

static std::string checkSharedBytes(int64_t bytes) {
  if (bytes <= kMaxSharedBytes)
    return "";
  return llvm::formatv("its tiles take {0} bytes of shared memory, but at most "
                       "{1} fit",
                       bytes, kMaxSharedBytes);
}

std::string te::findMisfit(GPUTilesAttr schedule, const Contraction &product) {
  int64_t rows = schedule.getRows(), columns = schedule.getColumns();
  int64_t terms = schedule.getTerms(), stages = schedule.getStages();
  const MatrixInstruction *mma =
      schedule.getTensorCores() ? findMma(product) : nullptr;
  if (schedule.getTensorCores() && !mma)
    return explainNoTensorCores(product);
  if (std::string why =
          checkTile(rows, columns, terms, schedule.getThreads(), mma);
      !why.empty())
    return why;
  if (stages < 2 || stages > 8)
    return llvm::formatv("stages is {0}, but must be from 2 to 8", stages);
  if (!product.sharesRowsOver(columns))
    return llvm::formatv("the {0} columns of a tile do not all multiply the "
                         "same rows",
                         columns);
  int64_t element = getElementBytes(getTileElement(mma, schedule.getContext()));
  int64_t bytes = std::max(stages * (getTileBytes(rows, terms, element) +
                                     getTileBytes(columns, terms, element)),
                           getTileBytes(rows, columns, 4));
  return checkSharedBytes(bytes);
}

static std::string findMisfit(GPUAttentionAttr schedule,
                              const Attention &attention) {
  int64_t queries = schedule.getQueries(), keys = schedule.getKeys();
  int64_t threads = schedule.getThreads();
  int64_t depth =
      llvm::alignTo(attention.scores.countTerms().getStatic(), kTileGrain);
  int64_t width =
      llvm::alignTo(attention.mix.countColumns().getStatic(), kTileGrain);
  const MatrixInstruction *mma =
      schedule.getTensorCores() ? findMma(attention) : nullptr;
  if (schedule.getTensorCores() && !mma)
    return explainNoTensorCores(findMma(attention.scores) ? attention.mix
                                                          : attention.scores);
  for (const std::string &why : {checkTile(queries, keys, depth, threads, mma),
                                 checkTile(queries, width, keys, threads, mma)})
    if (!why.empty())
      return why;
  if (threads % queries != 0 || threads > queries * kWarpThreads)
    return llvm::formatv("there are {0} threads for {1} queries, but each "
                         "query must have a whole number from 1 to {2}",
                         threads, queries, kWarpThreads);
  int64_t element = getElementBytes(getTileElement(mma, schedule.getContext()));
  int64_t bytes = getTileBytes(queries, depth, element) +
                  getTileBytes(keys, depth, element) +
                  getTileBytes(keys, width, element) +
                  getTileBytes(queries, keys, 4) +
                  (element == 4 ? 0 : getTileBytes(queries, keys, element));
  bytes = std::max(bytes, getTileBytes(queries, width, 4)) + queries * 4;
  return checkSharedBytes(bytes);
}

GPUAttentionAttr te::chooseAttentionSchedule(const Attention &attention) {
  int64_t rows = attention.scores.countRows().estimate();
  double heads = estimateProduct(getExtents(attention.scores.batch));
  if (rows < kTileGrain / 2)
    return nullptr;
  const MatrixInstruction *mma = findMma(attention);
  for (int64_t queries : {64, 32, 16}) {
    if (queries > kTileGrain &&
        (queries >= 2 * rows ||
         heads * llvm::divideCeil(rows, queries) < kEnoughBlocks))
      continue;
    for (int64_t keys : {64, 32})
      for (int64_t threads : {128, 64, 32}) {
        auto schedule =
            GPUAttentionAttr::get(attention.totals->getContext(), threads,
                                  queries, keys, mma != nullptr);
        // More sums than this would not stay in registers.
        int64_t width = attention.mix.countColumns().getStatic();
        if (queries * (keys + width) <= 96 * threads &&
            ::findMisfit(schedule, attention).empty())
          return schedule;
      }
  }
  return nullptr;
}

static std::string findTilesMisfit(GPUTilesAttr schedule,
                                   ArrayRef<ComputeOp> stages) {
  if (std::string why = checkIsAlone(stages); !why.empty())
    return why;
  if (std::optional<Contraction> product = matchTiledProduct(stages[0]))
    return te::findMisfit(schedule, *product);
  if (std::string why = Contraction::explainMismatch(stages[0]); !why.empty())
    return "tiles are for a contraction, which the compute is not: " + why;
  return "tiles are for a matrix of float32 sums, whose operands are at most "
         "widened";
}

static std::string findMisfitOfKind(Attribute schedule,
                                    ArrayRef<ComputeOp> stages) {
  return TypeSwitch<Attribute, std::string>(schedule)
      .Case([&](GPUMapAttr map) { return ::findMisfit(map, stages); })
      .Case([&](GPURowsAttr rows) { return te::findMisfit(rows, stages); })
      .Case([&](GPUTilesAttr tiles) { return findTilesMisfit(tiles, stages); })
      .Case([&](GPUAttentionAttr pass) {
        std::optional<Attention> attention = Attention::match(stages);
        return attention ? ::findMisfit(pass, *attention)
                         : "its computes are not those of attention";
      })
      .Default([](Attribute other) {
        return llvm::formatv("a task for a GPU needs a schedule for a GPU, not "
                             "{0}",
                             other)
            .str();
      });
}

std::string te::findGPUMisfit(func::FuncOp task, Attribute schedule) {
  SmallVector<ComputeOp> stages = getStages(task.getBody());
  if (stages.empty())
    return "it must be on a function of computes alone";
  if (!llvm::all_of(stages, hasFixedExtents))
    return "its reductions must have the same extents for every element";
  if (std::string why = findMisfitOfKind(schedule, stages); !why.empty())
    return why;
  // Only a kernel of rows has memory for what it does not return.
  if (!isa<GPURowsAttr>(schedule) &&
      llvm::any_of(stages.back().getResults(), std::mem_fn(&Value::use_empty)))
    return "it must return each result of its last compute";
  return "";
}
