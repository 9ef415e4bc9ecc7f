//===- Patches.cpp - Running computes together, part by part --------------===//

#include "Patches.h"

#include "RegisterTile.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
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

//===----------------------------------------------------------------------===//
// Summaries
//===----------------------------------------------------------------------===//

const PatchAnalysis::TensorSummary &PatchAnalysis::describe(Value tensor) {
  auto [found, isNew] = tensors.try_emplace(tensor.getAsOpaquePointer());
  TensorSummary &summary = found->second;
  if (!isNew)
    return summary;
  for (const Size &extent : getSizes(tensor))
    summary.axes.push_back({extent, extent.getBounds().max, sample(extent)});
  summary.elementBytes = getElementBytes(tensor.getType());
  for (Operation *user : tensor.getUsers())
    summary.readers.insert(getTensorOp(user));
  return summary;
}

bool PatchAnalysis::isOutput(Value result, ArrayRef<ComputeOp> stages) {
  return llvm::any_of(describe(result).readers, [&](Operation *reader) {
    return !llvm::is_contained(stages, dyn_cast<ComputeOp>(reader));
  });
}

/// The values of an offset that is all but constant, as "same" padding is.
static std::optional<Bounds> getNarrowBounds(const Size &offset) {
  constexpr int64_t kMostSpread = 16;
  Bounds bounds = offset.getBounds();
  if (bounds.min < -kMaxElements || bounds.max > kMaxElements ||
      bounds.max > bounds.min + kMostSpread)
    return std::nullopt;
  return bounds;
}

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
    if (!stride || !stride->isStatic() || !stride->isAtMost(1 << 20) || !rest ||
        stride->getStatic() * best.period <= best.stride * period)
      continue;
    std::optional<Bounds> low = getNarrowBounds(rest->min);
    std::optional<Bounds> high = getNarrowBounds(rest->max);
    if (low && high)
      best = {index.getArgNumber(), period, stride->getStatic(), low->min,
              high->max};
  }
  return best;
}

const PatchAnalysis::Summary &PatchAnalysis::summarize(ComputeOp compute) {
  auto [found, isNew] = summaries.try_emplace(compute);
  Summary &summary = found->second;
  if (!isNew)
    return summary;
  for (LoadOp load : getLoads(compute)) {
    summary.loaded.push_back(load.getTensor());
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

  summary.isStatic = isStatic(compute);
  Sizes loops = getExtents(compute);
  if (ReduceOp anchor = getAnchor(compute))
    loops.append(getExtents(anchor));
  double work = estimateWork(compute, target), terms = estimateProduct(loops);
  summary.terms = sampleProduct(loops);
  for (auto [own, count] : llvm::zip(summary.work, summary.terms))
    own = count == terms ? work : work * count / terms;
  summary.lanes = getLanes(compute, target);
  summary.grains = getBlockShape(compute);
  auto column =
      cast_if_present<BlockArgument>(getInnermost(compute.getIndices()));
  ComputeKind kind = classify(compute, target);
  if (!column || kind == ComputeKind::RowReduction)
    return summary;
  summary.columnAxes = std::ssize(compute.getShape()) - column.getArgNumber();
  int64_t &width = summary.grains[column.getArgNumber()];
  width = summary.lanes;
  if (kind == ComputeKind::Contraction) {
    width *= getRegisterTile(getExtent(column), width, target).vectors;
    Contraction product = *Contraction::match(compute);
    summary.rowAxes = llvm::to_vector(
        llvm::seq<unsigned>(product.batch.size(), column.getArgNumber()));
    summary.panel = product.rhs.load.getTensor();
  }
  return summary;
}

//===----------------------------------------------------------------------===//
// Footprints
//===----------------------------------------------------------------------===//

static Stretch unite(const Stretch &a, const Stretch &b) {
  if (a.isWhole() || a.source != b.source || a.step != b.step)
    return {};
  int64_t offset = std::min(a.offset, b.offset);
  return {a.source, a.step, offset,
          std::max(a.offset + a.length, b.offset + b.length) - offset};
}

/// Whether the patches together cover each element of a stage once.
bool PatchAnalysis::isCoveredOnce(ComputeOp stage, const Footprint &own,
                                  ComputeOp last,
                                  const Footprint &lastFootprint) {
  if (stage == last)
    return true;
  ArrayRef<Axis> lastAxes = describe(last.getResult(0)).axes;
  SmallVector<int64_t> uses(lastFootprint.size());
  for (auto [stretch, axis] :
       llvm::zip(own, describe(stage.getResult(0)).axes)) {
    if (stretch.isWhole())
      continue;
    unsigned source = *stretch.source;
    ++uses[source];
    if (stretch.offset != 0 || stretch.length != stretch.step ||
        !(axis.extent * lastFootprint[source].step)
             .isAtMost(lastAxes[source].extent * stretch.step))
      return false;
  }
  return llvm::all_of_zip(lastFootprint, uses,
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
  ArrayRef<Axis> lastAxes = describe(last.getResult(0)).axes;
  if (patch.size() != lastAxes.size())
    return refuse("the patch has {0} lengths, but the last stage has rank {1}",
                  patch.size(), lastAxes.size());
  Footprint lastFootprint;
  for (auto [axis, length] : llvm::enumerate(patch))
    lastFootprint.push_back(length == 0 || lastAxes[axis].most <= length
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
      if (!isOutput(result, stages)) {
        const TensorSummary &passed = describe(result);
        double bytes = passed.elementBytes;
        for (auto [stretch, axis] : llvm::zip(own, passed.axes))
          bytes *= stretch.isWhole() ? axis.most : stretch.length;
        scratchBytes += bytes;
      } else if (!isCoveredOnce(stage, own, last, lastFootprint)) {
        return refuse("stage {0} is returned, but the patches would not "
                      "compute each of its elements once",
                      number);
      }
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
