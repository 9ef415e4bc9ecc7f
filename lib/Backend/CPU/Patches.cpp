//===- Patches.cpp - Running computes together, part by part --------------===//

#include "Patches.h"

#include "RegisterTile.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using llvm::divideCeil;
using llvm::divideFloorSigned;

/// The memory that a thread has for what passes between stages.
constexpr int64_t kMaxPatchBytes = 768 << 10;

Sizes te::getExtents(const Footprint &footprint, Value tensor) {
  Sizes extents = getSizes(tensor);
  for (auto [extent, stretch] : llvm::zip_equal(extents, footprint))
    if (!stretch.isWhole())
      extent = stretch.length;
  return extents;
}

double te::getMostBytes(const Footprint &footprint, Value tensor) {
  double bytes = getElementBytes(tensor.getType());
  for (const Size &extent : getExtents(footprint, tensor))
    bytes *= extent.getBounds().max;
  return bytes;
}

int64_t te::countMostColumnAxes(const Footprint &footprint) {
  int64_t count = 0;
  for (const Stretch &stretch : llvm::reverse(footprint)) {
    ++count;
    if (!stretch.isWhole())
      break;
  }
  return count;
}

bool te::isOutput(Value result, ArrayRef<ComputeOp> stages) {
  return llvm::any_of(result.getUsers(), [&](Operation *user) {
    return !llvm::is_contained(stages, dyn_cast<ComputeOp>(getTensorOp(user)));
  });
}

//===----------------------------------------------------------------------===//
// Footprints
//===----------------------------------------------------------------------===//

/// Goes by the index that moves the subscript furthest.
PatchAnalysis::Reach PatchAnalysis::findReach(ComputeOp compute,
                                              const IndexExpr &subscript) {
  Reach best;
  Block placeholders;
  Value outer = placeholders.addArgument(IndexType::get(compute.getContext()),
                                         compute.getLoc());
  for (BlockArgument index : compute.getIndices()) {
    int64_t period = subscript.uses(index) ? subscript.getPeriod(index) : 0;
    if (period == 0)
      continue;
    IndexExpr split = subscript.substitute(
        index, IndexExpr::variable(outer, kMaxElements / period) * period +
                   IndexExpr::variable(index, period));
    std::optional<Size> stride = split.getStride(outer);
    std::optional<IndexRange> rest =
        split.substitute(outer, IndexExpr(0)).getRange();
    if (stride && stride->isStatic() && rest && rest->min.isStatic() &&
        rest->max.isStatic() && Size(-kMaxElements).isAtMost(rest->min) &&
        rest->max.isAtMost(kMaxElements) && stride->isAtMost(1 << 20) &&
        stride->getStatic() * best.period > best.stride * period)
      best = {index.getArgNumber(), period, stride->getStatic(),
              rest->min.getStatic(), rest->max.getStatic()};
  }
  return best;
}

const PatchAnalysis::Summary &PatchAnalysis::summarize(ComputeOp compute) {
  auto [found, isNew] = summaries.try_emplace(compute);
  Summary &summary = found->second;
  if (!isNew)
    return summary;
  for (LoadOp load : getLoads(compute)) {
    auto reaches =
        llvm::map_to_vector<4>(getSubscripts(load), [&](const IndexExpr &at) {
          return findReach(compute, at);
        });
    auto &all =
        summary.reads.try_emplace(load.getTensor(), reaches).first->second;
    for (auto [known, own] : llvm::zip(all, reaches)) {
      if (std::tie(known.axis, known.period, known.stride) !=
          std::tie(own.axis, own.period, own.stride))
        known = {};
      known.low = std::min(known.low, own.low);
      known.high = std::max(known.high, own.high);
    }
  }

  summary.shape = getExtents(compute);
  summary.isStatic = isStatic(compute);
  summary.work = estimateWork(compute, target);
  summary.lanes = getLanes(compute, target);
  summary.grains = getBlockShape(compute);
  auto column =
      cast_if_present<BlockArgument>(getInnermost(compute.getIndices()));
  ComputeKind kind = classify(compute, target);
  if (!column || kind == ComputeKind::RowReduction)
    return summary;
  summary.columnAxes = std::ssize(summary.shape) - column.getArgNumber();
  int64_t &width = summary.grains[column.getArgNumber()];
  width = summary.lanes;
  if (kind == ComputeKind::Contraction) {
    width *= getRegisterTile(getExtent(column), width, target).vectors;
    summary.rowAxes = llvm::to_vector(llvm::seq<unsigned>(
        Contraction::match(compute)->batch.size(), column.getArgNumber()));
  }
  return summary;
}

static Stretch unite(const Stretch &a, const Stretch &b) {
  if (a.isWhole() || a.source != b.source || a.step != b.step)
    return {};
  int64_t offset = std::min(a.offset, b.offset);
  return {a.source, a.step, offset,
          std::max(a.offset + a.length, b.offset + b.length) - offset};
}

/// Whether the patches together cover each element of a stage once.
static bool isCoveredOnce(const Footprint &own, ArrayRef<Size> shape,
                          const Footprint &last, ArrayRef<Size> lastShape) {
  SmallVector<int64_t> uses(last.size());
  for (auto [stretch, extent] : llvm::zip(own, shape)) {
    if (stretch.isWhole())
      continue;
    unsigned source = *stretch.source;
    ++uses[source];
    if (stretch.offset != 0 || stretch.length != stretch.step ||
        !(extent * last[source].step)
             .isAtMost(lastShape[source] * stretch.step))
      return false;
  }
  return llvm::all_of_zip(last, uses,
                          [](const Stretch &stretch, int64_t count) {
                            return count == !stretch.isWhole();
                          });
}

std::optional<PatchAnalysis::Footprints>
PatchAnalysis::findFootprints(ArrayRef<ComputeOp> stages,
                              ArrayRef<int64_t> patch, std::string *why) {
  auto refuse = [&](const char *format, auto... values) {
    if (why)
      *why = llvm::formatv(format, values...);
    return std::nullopt;
  };
  ComputeOp last = stages.back();
  const Sizes &lastShape = summarize(last).shape;
  if (patch.size() != lastShape.size())
    return refuse("the patch has {0} lengths, but the last stage has rank {1}",
                  patch.size(), lastShape.size());
  Footprint lastFootprint;
  for (auto [axis, length] : llvm::enumerate(patch))
    lastFootprint.push_back(length == 0 || lastShape[axis].isAtMost(length)
                                ? Stretch{}
                                : Stretch{axis, length, 0, length});
  Footprints footprints;
  footprints[last.getResult(0)] = lastFootprint;

  double scratchBytes = 0;
  for (size_t number : llvm::reverse(llvm::seq(stages.size()))) {
    ComputeOp stage = stages[number];
    if (!footprints.contains(stage.getResult(0)))
      return refuse(
          "no later stage reads stage {0}, so it has no part in a patch",
          number);
    Footprint own = footprints[stage.getResult(0)];
    const Summary &summary = summarize(stage);
    for (Value result : stage.getResults()) {
      if (!isOutput(result, stages))
        scratchBytes += getMostBytes(own, result);
      else if (!isCoveredOnce(own, summary.shape, lastFootprint, lastShape))
        return refuse("stage {0} is returned, but the patches would not "
                      "compute each of its elements once",
                      number);
    }

    auto follow = [&](const Reach &reach) -> Stretch {
      Stretch from = reach.axis ? own[*reach.axis] : Stretch{};
      if (from.isWhole() || from.step % reach.period != 0 ||
          std::max({from.step, from.length, std::abs(from.offset)}) >
              kMaxElements)
        return {};
      int64_t first = divideFloorSigned(from.offset, reach.period);
      int64_t final =
          divideFloorSigned(from.offset + from.length - 1, reach.period);
      return {from.source, from.step / reach.period * reach.stride,
              first * reach.stride + reach.low,
              (final - first) * reach.stride + reach.high - reach.low + 1};
    };
    for (const auto &[tensor, reaches] : summary.reads) {
      auto producer = tensor.getDefiningOp<ComputeOp>();
      Value key =
          llvm::is_contained(stages, producer) ? producer.getResult(0) : tensor;
      Footprint read = llvm::map_to_vector<4>(reaches, follow);
      Footprint &all = footprints.try_emplace(key, read).first->second;
      for (auto [known, stretch] : llvm::zip(all, read))
        known = unite(known, stretch);
    }
  }
  if (scratchBytes > kMaxPatchBytes)
    return refuse(
        "the stages pass on {0:F0} bytes in each patch, but at most {1} fit",
        scratchBytes, kMaxPatchBytes);
  return footprints;
}

//===----------------------------------------------------------------------===//
// Costs, in vector instructions
//===----------------------------------------------------------------------===//

/// What threads lose between two tasks, and between two stages of a patch.
constexpr double kLaunchCost = 24000;
constexpr double kStageCost = 200;
/// For a byte that comes from beyond a core's own cache, or goes there.
constexpr double kFarByteCost = 0.15;
/// How much of that cache a patch can fill before it starts to lose its data.
constexpr double kSafeShare = 0.6;

/// A small tensor is mostly still in the cache of the core that needs it.
static double estimateTraffic(double bytes, const Target &target) {
  return bytes * kFarByteCost *
         std::clamp(bytes / (2.0 * target.l2Bytes), 0.3, 1.0);
}

double PatchAnalysis::estimateUnpatched(ArrayRef<ComputeOp> stages) {
  double cost = kLaunchCost;
  SetVector<Value> moved;
  for (ComputeOp stage : stages) {
    const Summary &summary = summarize(stage);
    cost += summary.work;
    moved.insert_range(summary.reads.keys());
    moved.insert_range(stage.getResults());
  }
  for (Value tensor : moved)
    if (!llvm::is_contained(stages, tensor.getDefiningOp<ComputeOp>()) ||
        isOutput(tensor, stages))
      cost += estimateTraffic(estimateBytes(tensor), target);
  return cost;
}

/// How much longer some common numbers of threads take than if the patches
/// came out even.
static double estimateImbalance(double patches) {
  double sum = 0;
  for (auto [threads, weight] : {std::pair(2, 0.7), {4, 0.2}, {8, 0.1}})
    sum += weight * std::ceil(patches / threads) * threads / patches;
  return sum;
}

/// How much longer a footprint takes to fetch for lying in short runs.
static double estimateScatter(const Footprint &footprint, Value tensor) {
  constexpr double kBytesLostInEachRun = 128;
  double run = getElementBytes(tensor.getType());
  Sizes extents = getExtents(footprint, tensor);
  for (auto [stretch, extent] : llvm::reverse(llvm::zip(footprint, extents))) {
    run *= std::max<int64_t>(extent.estimate(), 1);
    if (!stretch.isWhole())
      return 1 + kBytesLostInEachRun / run;
  }
  return 1;
}

double PatchAnalysis::estimateCost(ArrayRef<ComputeOp> stages,
                                   ArrayRef<int64_t> patch) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  std::optional<Footprints> footprints = findFootprints(stages, patch);
  if (!footprints)
    return kNever;
  double patches = 1;
  for (auto [extent, length] : llvm::zip(summarize(stages.back()).shape, patch))
    patches *= length ? divideCeil(extent.estimate(), length) : 1;

  double work = 0;
  for (ComputeOp stage : stages) {
    const Summary &summary = summarize(stage);
    const Footprint &own = (*footprints)[stage.getResult(0)];
    if (summary.columnAxes > countMostColumnAxes(own))
      return kNever;
    double share = patches, rows = 1, allRows = 1;
    for (auto [axis, stretch] : llvm::enumerate(own)) {
      int64_t grain = summary.grains[axis];
      double extent = summary.shape[axis].estimate();
      double length = stretch.isWhole() ? extent : stretch.length;
      if (stretch.step % grain != 0 || stretch.offset % grain != 0)
        return kNever;
      share *= std::min(length / extent, 1.0);
      if (llvm::is_contained(summary.rowAxes, axis)) {
        rows *= length;
        allRows *= extent;
      }
    }
    // Work that varies may be far more than its estimate, so it is not
    // repeated.
    if (!summary.isStatic && share > 1.3 &&
        llvm::any_of(llvm::enumerate(patch), [&](auto cut) {
          return cut.value() && llvm::none_of(own, [&](const Stretch &stretch) {
                   return stretch.source == cut.index();
                 });
        }))
      return kNever;
    // Fetching a panel takes about as long as two rows do.
    work += summary.work * share * (1 + 2 / rows - 2 / allRows) +
            patches * kStageCost;
  }

  double held = 0, traffic = 0, repeated = 0;
  for (const auto &[tensor, footprint] : *footprints) {
    double bytes = estimateProduct(getExtents(footprint, tensor)) *
                   getElementBytes(tensor.getType());
    double whole = estimateBytes(tensor);
    bool isStage =
        llvm::is_contained(stages, tensor.getDefiningOp<ComputeOp>());
    bool isPassed = isStage && !isOutput(tensor, stages);
    if (!isPassed)
      traffic +=
          estimateTraffic(whole, target) * estimateScatter(footprint, tensor);
    // What is read or written once just passes through the cache.
    double again = isPassed ? 2 * bytes * patches : bytes * patches - whole;
    if (again >= whole / 2) {
      held += bytes;
      repeated += again;
    }
  }
  double spilt = std::clamp(held / target.l2Bytes - kSafeShare, 0.0, 1.0);
  return (work + traffic + spilt * repeated * kFarByteCost) *
             estimateImbalance(patches) +
         kLaunchCost;
}

/// Lengths that cut an axis into nearly equal parts, from few to many.
static SmallVector<int64_t> listLengths(const Size &extent, int64_t grain) {
  SmallVector<int64_t> lengths;
  int64_t grains = divideCeil(extent.estimate(), grain);
  for (int64_t parts : {2,  3,  4,  5,  6,  7,  8,  10,  12,  14,  16,
                        24, 28, 32, 48, 56, 64, 96, 128, 256, 1024}) {
    int64_t length = divideCeil(grains, parts) * grain;
    if (!extent.isAtMost(length) && !llvm::is_contained(lengths, length))
      lengths.push_back(length);
  }
  return lengths;
}

std::optional<PatchAnalysis::Choice>
PatchAnalysis::choosePatch(ArrayRef<ComputeOp> stages) {
  const Summary &last = summarize(stages.back());
  Choice best{{}, std::numeric_limits<double>::infinity()};
  // A patch cuts one axis, and takes single elements of some first ones.
  Patch single(last.shape.size());
  for (size_t first = 0; first < single.size(); ++first) {
    if (last.shape[first] == 1)
      continue;
    for (size_t axis = first; axis < single.size(); ++axis) {
      // Skipping axes pays only to reach the columns.
      if (axis != first && last.shape[axis] != 1 &&
          llvm::any_of(ArrayRef(last.shape).drop_front(axis + 1),
                       [](const Size &extent) { return extent != 1; }))
        continue;
      // The grain may be that of an earlier stage's columns.
      SetVector<int64_t> lengths;
      lengths.insert_range(listLengths(last.shape[axis], last.grains[axis]));
      if (axis != first)
        for (int64_t vectors = 1; vectors <= 5; ++vectors)
          lengths.insert(vectors * last.lanes);
      Patch patch = single;
      for (int64_t length : lengths) {
        patch[axis] = length;
        if (double cost = estimateCost(stages, patch); cost < best.cost)
          best = {patch, cost};
      }
    }
    single[first] = last.grains[first];
  }
  return best.patch.empty() ? std::nullopt : std::optional(best);
}
