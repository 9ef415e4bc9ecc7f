//===- ScheduleLimits.cpp - What fits on a GPU ----------------------------===//

#include "ingle/Backend/NVIDIA/ScheduleLimits.h"

#include "ingle/Backend/Common/Costs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static bool isCPUOnly(Operation *op) {
  // LLVM's remainder for a GPU is not exact.
  if (isa<SortOp, arith::RemFOp>(op))
    return true;
  if (isa<math::CosOp, math::ErfOp, math::ExpM1Op, math::ExpOp, math::Log1pOp,
          math::LogOp, math::SinOp, math::TanhOp>(op))
    return !getElementTypeOrSelf(op->getResult(0)).isF32();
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
                                        int64_t threads, bool usesTensorCores) {
  int64_t workers = usesTensorCores ? threads / kWarpSize : threads;
  int64_t grain = usesTensorCores ? kTileGrain : 1;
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

static bool isPowerOfTwoUpTo(int64_t number, int64_t most) {
  return number > 0 && number <= most && llvm::isPowerOf2_64(number);
}

static StringRef checkTeam(int64_t threads, int64_t team, int64_t lanes) {
  if (threads < kWarpSize || !isPowerOfTwoUpTo(threads, 1024))
    return "threads must be a power of two from 32 to 1024";
  if (!isPowerOfTwoUpTo(team, threads) || !isPowerOfTwoUpTo(lanes, 16))
    return "a team must be a power of two up to the threads, and lanes one up "
           "to 16";
  return "";
}

static StringRef findMisfit(GPUMapAttr schedule, ArrayRef<ComputeOp> stages) {
  if (stages.size() != 1 || (schedule.getTeam() > 1 && schedule.getLanes() > 1))
    return "a map is one compute, and has a team or lanes but not both";
  return checkTeam(schedule.getThreads(), schedule.getTeam(),
                   schedule.getLanes());
}

StringRef te::findMisfit(GPURowsAttr schedule, ArrayRef<ComputeOp> stages) {
  if (StringRef why = checkTeam(schedule.getThreads(), schedule.getTeam(),
                                schedule.getLanes());
      !why.empty())
    return why;
  int64_t axes = schedule.getBatchAxes();
  if (axes < 0 || !canRunByRows(stages, axes))
    return "the computes do not share the batch axes";
  double bytes = 0;
  for (ComputeOp stage : stages)
    for (Value result : stage.getResults())
      if (llvm::none_of(result.getUsers(), llvm::IsaPred<func::ReturnOp>))
        bytes += getSliceBytes(result, axes) + kGPUVectorBytes;
  // The rest is for teams to combine their sums in.
  constexpr int64_t kMostRowBytes = kMaxScratchBytes + 1024;
  int64_t rows = schedule.getThreads() / schedule.getTeam();
  return bytes * rows > kMostRowBytes
             ? "the rows of a block pass on more than 64 KiB"
             : "";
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

static StringRef checkTile(int64_t rows, int64_t columns, int64_t terms,
                           int64_t threads, bool usesTensorCores) {
  for (int64_t side : {rows, columns, terms})
    if (side < 1 || side > 256 || side % kTileGrain != 0)
      return "each side of a tile must be a multiple of 16 up to 256";
  if (StringRef why = checkTeam(threads, 1, 1); !why.empty())
    return why;
  if (!shareTile(rows, columns, threads, usesTensorCores) ||
      rows * columns > 128 * threads)
    return "the threads cannot share a tile evenly, with at most 128 sums each";
  return "";
}

static constexpr StringLiteral kNeedsHalves =
    "tensor cores need factors of 16 bits, or a task with ingle.tf32";
static constexpr StringLiteral kTooLarge =
    "its tiles take more than 99 KiB of shared memory";

StringRef te::findMisfit(GPUTilesAttr schedule, const MatrixProduct &product) {
  int64_t rows = schedule.getRows(), columns = schedule.getColumns();
  int64_t terms = schedule.getTerms(), stages = schedule.getStages();
  if (StringRef why = checkTile(rows, columns, terms, schedule.getThreads(),
                                schedule.getTensorCores());
      !why.empty())
    return why;
  if (stages < 2 || stages > 8)
    return "there must be 2 to 8 stages";
  if (!product.sharesRowsOver(columns))
    return "the columns of a tile do not multiply the same rows";
  Type type = product.getTensorCoreType();
  if (schedule.getTensorCores() && !type)
    return kNeedsHalves;
  int64_t element = schedule.getTensorCores() ? getElementBytes(type) : 4;
  int64_t bytes = std::max(stages * (getTileBytes(rows, terms, element) +
                                     getTileBytes(columns, terms, element)),
                           getTileBytes(rows, columns, 4));
  return bytes > kMaxSharedBytes ? StringRef(kTooLarge) : "";
}

static StringRef findMisfit(GPUAttentionAttr schedule,
                            const Attention &attention) {
  int64_t queries = schedule.getQueries(), keys = schedule.getKeys();
  int64_t threads = schedule.getThreads();
  int64_t depth =
      llvm::alignTo(attention.scores.countTerms().getStatic(), kTileGrain);
  int64_t width =
      llvm::alignTo(attention.mix.countColumns().getStatic(), kTileGrain);
  bool usesTensorCores = schedule.getTensorCores();
  for (StringRef why :
       {checkTile(queries, keys, depth, threads, usesTensorCores),
        checkTile(queries, width, keys, threads, usesTensorCores)})
    if (!why.empty())
      return why;
  if (threads % queries != 0 || threads > queries * kWarpSize)
    return "each query must have 1 to 32 threads";
  Type type = attention.getTensorCoreType();
  if (usesTensorCores && !type)
    return kNeedsHalves;
  int64_t element = usesTensorCores ? getElementBytes(type) : 4;
  int64_t bytes = getTileBytes(queries, depth, element) +
                  getTileBytes(keys, depth, element) +
                  getTileBytes(keys, width, element) +
                  getTileBytes(queries, keys, 4) +
                  (element == 4 ? 0 : getTileBytes(queries, keys, element));
  bytes = std::max(bytes, getTileBytes(queries, width, 4)) + queries * 4;
  return bytes > kMaxSharedBytes ? StringRef(kTooLarge) : "";
}

GPUAttentionAttr te::chooseAttentionSchedule(const Attention &attention) {
  int64_t rows = attention.scores.countRows().estimate();
  double heads = estimateProduct(getExtents(attention.scores.batch));
  if (rows < kTileGrain / 2)
    return nullptr;
  bool usesTensorCores = attention.getTensorCoreType() != nullptr;
  for (int64_t queries : {64, 32, 16}) {
    if (queries > kTileGrain &&
        (queries >= 2 * rows ||
         heads * llvm::divideCeil(rows, queries) < kEnoughBlocks))
      continue;
    for (int64_t keys : {64, 32})
      for (int64_t threads : {128, 64, 32}) {
        auto schedule =
            GPUAttentionAttr::get(attention.totals->getContext(), threads,
                                  queries, keys, usesTensorCores);
        // More sums than this would not stay in registers.
        int64_t width = attention.mix.countColumns().getStatic();
        if (queries * (keys + width) <= 96 * threads &&
            ::findMisfit(schedule, attention).empty())
          return schedule;
      }
  }
  return nullptr;
}

static StringRef findMisfitOfKind(Attribute schedule,
                                  ArrayRef<ComputeOp> stages) {
  return TypeSwitch<Attribute, StringRef>(schedule)
      .Case([&](GPUMapAttr map) { return ::findMisfit(map, stages); })
      .Case([&](GPURowsAttr rows) { return te::findMisfit(rows, stages); })
      .Case([&](GPUTilesAttr tiles) {
        std::optional<MatrixProduct> product = MatrixProduct::match(stages[0]);
        return product && stages.size() == 1
                   ? te::findMisfit(tiles, *product)
                   : "tiles are for one sum of products in float32";
      })
      .Case([&](GPUAttentionAttr pass) {
        std::optional<Attention> attention = Attention::match(stages);
        return attention ? ::findMisfit(pass, *attention)
                         : "its computes are not those of attention";
      })
      .Default(StringRef("a task for a GPU needs a schedule for a GPU"));
}

StringRef te::findGPUMisfit(func::FuncOp task, Attribute schedule) {
  SmallVector<ComputeOp> stages = getStages(task.getBody());
  if (stages.empty() || !llvm::all_of(stages, hasFixedExtents))
    return "it must be in a function of computes alone, with fixed extents";
  if (StringRef why = findMisfitOfKind(schedule, stages); !why.empty())
    return why;
  // Only a kernel of rows has memory for what it does not return.
  if (!isa<GPURowsAttr>(schedule) &&
      llvm::any_of(stages.back().getResults(), std::mem_fn(&Value::use_empty)))
    return "it must return each result of its last compute";
  return "";
}
