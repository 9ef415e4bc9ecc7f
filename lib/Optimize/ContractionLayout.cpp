//===- ContractionLayout.cpp - Layouts for sums of products ---------------===//
//
// The back end says which index is the column, and how wide a panel is. This
// file rewrites the loads to suit that. With panels of 16 columns:
//
//   w[n, k]              becomes  packed[n / 16, k, n % 16]
//   w[expert[b], n, k]   becomes  packed[expert[b], n / 16, k, n % 16]
//   scale[n, k / 32]     becomes  packed[n / 16, k / 32, n % 16]
//
// A copy keeps the type of its source, and the kernel decodes what it loads.
//
//===----------------------------------------------------------------------===//

#include "ContractionLayout.h"

#include "CarefulSum.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/TE/Analysis/Packing.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static TypedAttr getPadAttr(LoadOp load) {
  Attribute pad = Builder(load.getContext()).getZeroAttr(load.getType());
  if (load.getPad())
    matchPattern(load.getPad(), m_Constant(&pad));
  return cast<TypedAttr>(pad);
}

/// Replaces a guarded load by a plain one from a padded copy.
static void padInCopy(const Contraction &contraction, LoadOp load,
                      ConstantSet &constants) {
  if (!load.getPad())
    return;
  IndexExprs subscripts = getSubscripts(load);
  Sizes shape, starts;
  for (IndexExpr &subscript : subscripts) {
    std::optional<IndexRange> range = subscript.getRange();
    if (!range)
      return;
    // A range of no points may end well before it starts.
    Size extent = range->max - range->min + 1;
    shape.push_back(extent - std::min<int64_t>(extent.getBounds().min, 0));
    if (extent.getBounds().min < -kMaxElements ||
        estimateProduct(shape) > contraction.estimateProducts())
      return;
    starts.push_back(range->min);
    subscript = subscript - range->min;
    // A remainder may have a divisor of 0.
    if (!subscript.isStatic() && !subscript.isWithin(shape.back()))
      return;
  }

  OpBuilder builder(contraction.compute);
  ComputeOp padded =
      createCopy(builder, contraction.compute->getLoc(), load.getTensor(),
                 shape, getPadAttr(load), [&](ArrayRef<IndexExpr> indices) {
                   IndexExprs shifted(indices);
                   for (auto [index, start] : llvm::zip(shifted, starts))
                     index = index + start;
                   return shifted;
                 });
  if (readsConstant(load, constants))
    constants.insert(padded.getResult(0));
  load.getPadMutable().clear();
  redirect(load, padded.getResult(0), subscripts);
}

/// Makes a load read a copy of its tensor that has `axis` last.
static void transposeInCopy(ComputeOp compute, LoadOp load, unsigned axis) {
  auto moveLast = [&](auto list) {
    std::rotate(list.begin() + axis, list.begin() + axis + 1, list.end());
    return list;
  };
  OpBuilder builder(compute);
  ComputeOp copy = createCopy(builder, compute.getLoc(), load.getTensor(),
                              moveLast(getSizes(load.getTensor())), nullptr,
                              [&](ArrayRef<IndexExpr> indices) {
                                IndexExprs at(indices.drop_back());
                                at.insert(at.begin() + axis, indices.back());
                                return at;
                              });
  copy->setAttr(kPackedAttr, builder.getUnitAttr());
  redirect(load, copy.getResult(0), moveLast(getSubscripts(load)));
}

/// The axes of a packed copy that follow those that data picks:
/// [batch..., panel, terms..., column in panel].
static SmallVector<Packing::IndexAxis> arrangeAxes(const Packing &packing,
                                                   const ContractionPlan &plan,
                                                   OpBuilder &builder) {
  SmallVector<Packing::IndexAxis> axes;
  for (const Packing::IndexAxis &axis : packing.resultAxes)
    if (axis.index != plan.column)
      axes.push_back(axis);
  if (!plan.column) {
    llvm::append_range(axes, packing.reductionAxes);
    return axes;
  }
  int64_t width = plan.panelWidth;
  IndexExpr column = getIndexExpr(plan.column);
  Size panels = (getExtent(plan.column) + (width - 1)).floorDiv(width, builder);
  axes.push_back({column.floorDiv(width), panels, plan.column, width});
  llvm::append_range(axes, packing.reductionAxes);
  axes.push_back({column.mod(width), width, plan.column});
  return axes;
}

/// The subscripts of the source for the element `at` of its packed copy.
static IndexExprs findInSource(const Packing &packing,
                               ArrayRef<Packing::IndexAxis> axes,
                               ArrayRef<IndexExpr> at) {
  llvm::SmallMapVector<Value, IndexExpr, 4> indices;
  for (auto [axis, own] : llvm::zip_equal(axes, at.take_back(axes.size())))
    indices[axis.index] = indices[axis.index] + own * axis.step;
  IndexExprs subscripts =
      getSubscripts(packing.load, llvm::to_vector(indices.keys()),
                    llvm::to_vector<4>(indices.values()));
  for (auto [axis, own] : llvm::zip_first(packing.dataAxes, at))
    subscripts[axis.sourceAxis] =
        subscripts[axis.sourceAxis] + (own - axis.subscript) * axis.step;
  return subscripts;
}

/// Makes a load read a copy in panels, unless its tensor lies that way already.
static void pack(ComputeOp compute, const Packing &packing,
                 const ContractionPlan &plan, ConstantSet &constants) {
  OpBuilder builder(compute);
  SmallVector<Packing::IndexAxis> axes = arrangeAxes(packing, plan, builder);
  IndexExprs subscripts;
  Sizes shape;
  auto addAxis = [&](const auto &axis) {
    subscripts.push_back(axis.subscript);
    shape.push_back(axis.extent);
  };
  llvm::for_each(packing.dataAxes, addAxis);
  llvm::for_each(axes, addAxis);
  LoadOp load = packing.load;
  Value source = load.getTensor();
  // A guard tests each subscript, so there the axes must be the same too.
  if (load.getPad()
          ? subscripts == getSubscripts(load) && shape == getSizes(source)
          : linearize(subscripts, shape) == getOffset(load))
    return;

  // A weight is packed first of all, so that any reader can use the copy.
  bool isConstant = readsConstant(load, constants) &&
                    llvm::all_of(shape, std::mem_fn(&Size::isStatic));
  if (isConstant)
    builder.setInsertionPointAfterValue(source);
  ComputeOp packed = createCopy(
      builder, compute.getLoc(), source, shape, getPadAttr(load),
      [&](ArrayRef<IndexExpr> at) { return findInSource(packing, axes, at); });
  if (!packing.repeatsElements(/*mayPad=*/isConstant))
    packed->setAttr(kPackedAttr, builder.getUnitAttr());
  if (isConstant)
    constants.insert(packed.getResult(0));
  // The copy holds the padding, but data may still pick a matrix that it lacks.
  if (packing.dataAxes.empty())
    load.getPadMutable().clear();
  redirect(load, packed.getResult(0), subscripts);
}

/// Packs a scale or a zero point in the panels of its operand, if vectors could
/// not load it otherwise, or if that is free and puts its groups in order.
static void packAlongside(const Contraction &contraction,
                          const GroupedLoad &grouped,
                          const ContractionPlan &plan, ConstantSet &constants) {
  std::optional<Packing> packing = Packing::find(contraction, grouped.load);
  if (!packing || !packing->canBeColumn(plan.column))
    return;
  std::optional<Size> stride =
      getLaneStride(grouped.load, plan.column, plan.panelWidth);
  bool hasGroups =
      llvm::any_of(grouped.groupShape, [](int64_t size) { return size != 0; });
  if (stride == 0 ||
      (stride == 1 && !(hasGroups && readsConstant(grouped.load, constants))))
    return;
  pack(contraction.compute, *packing, plan, constants);
}

/// Indices with the same key stay in order.
static SmallVector<Value> sortBy(ValueRange indices,
                                 function_ref<int64_t(Value)> getKey) {
  std::multimap<int64_t, Value> sorted;
  for (Value index : indices)
    sorted.emplace(getKey(index), index);
  return llvm::to_vector(llvm::make_second_range(sorted));
}

/// Puts the index that moves `load` least innermost.
static void orderByStride(ReduceOp reduce, LoadOp load) {
  IndexExpr offset = getOffset(load);
  reorderIndices(reduce, sortBy(reduce.getIndices(), [&](Value index) {
                   int64_t stride =
                       std::abs(offset.getStride(index).value_or(0).estimate());
                   return stride ? -stride
                                 : std::numeric_limits<int64_t>::min();
                 }));
}

bool te::layOutContraction(ComputeOp compute, const Target &target,
                           ConstantSet &constants) {
  std::optional<Contraction> contraction = Contraction::match(compute);
  if (!contraction)
    return false;
  std::optional<ContractionPlan> plan =
      target.backend->planContraction(*contraction, constants);
  if (!plan)
    return false;

  CarefulSum careful(*contraction);
  if (plan->lastOfPanel)
    transposeInCopy(compute, plan->panel, *plan->lastOfPanel);
  if (plan->lastOfOther)
    transposeInCopy(compute, plan->other, *plan->lastOfOther);
  if (plan->padsInCopies) {
    padInCopy(*contraction, plan->other, constants);
    if (!plan->packs)
      padInCopy(*contraction, plan->panel, constants);
  }

  // The operand that keeps its layout decides the order of the terms.
  careful.follow();
  if (LoadOp twin = careful.getTwin(plan->other))
    orderByStride(cast<ReduceOp>(twin->getParentOp()), twin);
  SmallVector<ReduceOp, 2> sums = {contraction->reduce};
  if (contraction->groupSum)
    sums.push_back(contraction->groupSum);
  for (ReduceOp sum : sums)
    orderByStride(sum, plan->other);

  if (plan->packs)
    pack(compute, *Packing::find(*contraction, plan->panel), *plan, constants);
  for (const ContractionOperand *operand : contraction->getOperandsAsWritten())
    for (const GroupedLoad &grouped :
         llvm::concat<const GroupedLoad>(operand->scales, operand->zeroPoints))
      packAlongside(*contraction, grouped, *plan, constants);
  careful.follow();
  llvm::for_each(sums, mergeContiguousIndices);
  if (!plan->column)
    return true;

  // Rows, which share the panel, come right before the column.
  SmallVector<Value> order = sortBy(compute.getIndices(), [&](Value index) {
    return index == plan->column ? 2 : dependsOn(plan->panel, index) ? 0 : 1;
  });
  auto withoutUnits = [](ValueRange indices) {
    return llvm::filter_to_vector(
        indices, [](Value index) { return getExtent(index) != 1; });
  };
  if (withoutUnits(order) != withoutUnits(compute.getIndices()))
    reorderAxes(compute, order);
  return true;
}

bool te::isPackedCopyOf(ComputeOp compute, Value source) {
  // The mark is a hint, which a compute that does more than copy may have too.
  auto load = compute.getYielded().front().getDefiningOp<LoadOp>();
  return compute->hasAttr(kPackedAttr) && compute.getNumResults() == 1 &&
         load && load->getParentOp() == compute && load.getTensor() == source &&
         llvm::all_of(load.getDims(), isIndex);
}

/// Where `packed` holds the element of its source at `subscripts`, if it holds
/// every element, and each axis in one index of its own or split over two.
static std::optional<IndexExprs> findInPacked(ComputeOp packed,
                                              ArrayRef<IndexExpr> subscripts) {
  auto source = packed.getYielded().front().getDefiningOp<LoadOp>();
  IndexExprs result(packed.getShape().size());
  DenseSet<Value> taken;
  for (auto [own, extent, wanted] :
       llvm::zip(getSubscripts(source), source.getShape(), subscripts)) {
    SmallVector<Value> parts;
    llvm::copy_if(packed.getIndices(), std::back_inserter(parts),
                  [&](Value index) { return own.uses(index); });
    Sizes shape = getExtents(parts);
    if (own != linearize(getIndexExprs(parts), shape) ||
        !Size(extent).isAtMost(getProduct(shape)))
      return std::nullopt;
    for (auto [part, index] : llvm::zip(parts, delinearize(wanted, shape))) {
      if (!taken.insert(part).second)
        return std::nullopt;
      result[cast<BlockArgument>(part).getArgNumber()] = index;
    }
  }
  return result;
}

void te::readThroughPacking(Value weight, const ConstantSet &constants) {
  SmallVector<LoadOp> readers;
  ComputeOp packed;
  for (Operation *user : weight.getUsers()) {
    auto load = dyn_cast<LoadOp>(user);
    auto owner = dyn_cast<ComputeOp>(user->getParentOp());
    if (!load || !owner)
      continue;
    if (isPackedCopyOf(owner, weight) && isStatic(owner))
      packed = owner;
    else if (!load.getPad() && !constants.contains(owner.getResult(0)))
      readers.push_back(load);
  }
  if (!packed || packed->getBlock() != weight.getParentBlock())
    return;
  for (LoadOp load : readers) {
    Operation *reader = packed->getBlock()->findAncestorOpInBlock(*load);
    if (packed->isBeforeInBlock(reader))
      if (auto subscripts = findInPacked(packed, getSubscripts(load)))
        redirect(load, packed.getResult(0), *subscripts);
  }
}
