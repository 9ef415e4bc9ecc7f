//===- KernelBuilder.cpp - Loops and memory accesses ----------------------===//

#include "ingle/Backend/Common/KernelBuilder.h"

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

Type te::getStoredType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8)
                              : element;
}

bool te::isVector(Value value) { return isa<VectorType>(value.getType()); }

Value te::findLane(const IndexExpr &expr) {
  auto varying = llvm::filter_to_vector(expr.getVariables(), isVector);
  return varying.size() == 1 && varying[0].getDefiningOp<arith::ConstantOp>()
             ? varying[0]
             : nullptr;
}

Type te::getBufferType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type;
  return MemRefType::get(tensor.getShape(),
                         getStoredType(tensor.getElementType()));
}

Value KernelBuilder::materialize(const IndexExpr &expr) {
  return expr.materialize(*this, getLoc(), [&](const Symbol &symbol) {
    Value value = mapping.lookupOrDefault(symbol.value);
    return symbol.axis ? getExtent(value, *symbol.axis) : value;
  });
}

Size KernelBuilder::evaluate(const IndexExpr &expr) {
  std::optional<int64_t> known = expr.getConstant();
  return known ? Size(*known) : Size(Symbol{materialize(expr)});
}

Size KernelBuilder::divideCeil(const Size &size, const Size &divisor) {
  return evaluate(IndexExpr(size + divisor - 1).floorDiv(divisor));
}

Size KernelBuilder::min(const IndexExpr &a, const IndexExpr &b) {
  Value first = materialize(a);
  return Size::of(createOrFold<arith::MinSIOp>(first, materialize(b)));
}

Size KernelBuilder::max(const IndexExpr &a, const IndexExpr &b) {
  Value first = materialize(a);
  return Size::of(createOrFold<arith::MaxSIOp>(first, materialize(b)));
}

IndexExpr KernelBuilder::getLane(int64_t width) {
  if (width == 1)
    return 0;
  auto lanes = llvm::to_vector(llvm::seq(width));
  auto type = VectorType::get(width, getIndexType());
  Value step = arith::ConstantOp::create(
      *this, DenseIntElementsAttr::get(type, ArrayRef(lanes)));
  return IndexExpr::variable(step, width);
}

Value KernelBuilder::broadcast(Value value, int64_t width) {
  if (width == 1 || isVector(value))
    return value;
  return vector::BroadcastOp::create(
      *this, VectorType::get(width, value.getType()), value);
}

Value KernelBuilder::getMask(const IndexExpr &count, int64_t width) {
  if (width == 1)
    return nullptr;
  // Lanes of 32 bits fit in the registers of the data.
  Value lanes = arith::ConstantOp::create(
      *this, getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(width))));
  Value limit = arith::IndexCastOp::create(*this, getI32Type(),
                                           materialize(min(count, width)));
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, lanes,
                               broadcast(limit, width));
}

Value KernelBuilder::intersect(Value a, Value b, int64_t width) {
  if (!a || !b)
    return a ? a : b;
  width = isVector(a) || isVector(b) ? width : 1;
  a = broadcast(a, width);
  return arith::AndIOp::create(*this, a, broadcast(b, width));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Values KernelBuilder::loop(const Size &count, Values carried, Step body) {
  if (count == 0 || count == 1)
    return count == 1 ? body(0, std::move(carried)) : carried;
  Value begin = materialize(0), end = materialize(count), step = materialize(1);
  // The callback's builder is this one.
  auto fill = [&](OpBuilder &, Location, Value index, ValueRange values) {
    scf::YieldOp::create(*this,
                         body(IndexExpr::variable(index, count), values));
  };
  return scf::ForOp::create(*this, begin, end, step, carried, fill)
      .getResults();
}

Values
KernelBuilder::nest(ArrayRef<Size> extents, Values carried, NestedStep body,
                    function_ref<Values(const Size &, Values, Step)> makeLoop) {
  if (extents.empty())
    return body({}, std::move(carried));
  auto runInnermost = [&](ArrayRef<IndexExpr> outer, Values values) {
    auto step = [&](const IndexExpr &index, Values values) {
      IndexExprs indices(outer);
      indices.push_back(index);
      return body(indices, std::move(values));
    };
    return makeLoop ? makeLoop(extents.back(), std::move(values), step)
                    : loop(extents.back(), std::move(values), step);
  };
  return nest(extents.drop_back(), std::move(carried), runInnermost, makeLoop);
}

void KernelBuilder::loop(const IndexExpr &begin, const IndexExpr &end,
                         const Size &extent,
                         function_ref<void(const IndexExpr &)> body) {
  if (end - begin == 1)
    return body(begin.getConstant()
                    ? begin
                    : IndexExpr::variable(materialize(begin), extent));
  Value from = materialize(begin), to = materialize(end), step = materialize(1);
  auto op = scf::ForOp::create(*this, from, to, step);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  body(IndexExpr::variable(op.getInductionVar(), extent));
}

void KernelBuilder::parallel(const Size &count,
                             function_ref<void(const IndexExpr &)> body,
                             bool needsScratch) {
  if (count == 1 && !needsScratch)
    return body(0);
  Value begin = materialize(0), end = materialize(count), step = materialize(1);
  auto op = scf::ParallelOp::create(*this, ValueRange(begin), ValueRange(end),
                                    ValueRange(step));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  body(IndexExpr::variable(op.getInductionVars().front(), count));
}

Values KernelBuilder::branchBelow(const IndexExpr &index, const Size &limit,
                                  TypeRange types,
                                  function_ref<Values(bool)> body) {
  std::optional<IndexRange> range = index.getRange();
  bool isAlways = range && range->max.isAtMost(limit - 1);
  if (isAlways || (range && limit.isAtMost(range->min)))
    return body(isAlways);
  Value value = materialize(index);
  Value isBelow = arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, value,
                                        materialize(limit));
  auto op = scf::IfOp::create(*this, types, isBelow, /*addThenBlock=*/true,
                              /*addElseBlock=*/true);
  InsertionGuard guard(*this);
  for (bool below : {true, false}) {
    setInsertionPointToStart(below ? op.thenBlock() : op.elseBlock());
    scf::YieldOp::create(*this, body(below));
  }
  return op.getResults();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Value KernelBuilder::getExtent(Value memref, int64_t axis) {
  return createOrFold<memref::DimOp>(memref, axis);
}

Value KernelBuilder::flatten(Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  if (type.getRank() == 1)
    return memref;
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(memref);
  if (!type.hasStaticShape()) {
    Value size = materialize(1);
    for (int64_t axis : llvm::seq(type.getRank()))
      size = arith::MulIOp::create(*this, size, getExtent(memref, axis));
    return memref::ReinterpretCastOp::create(
        *this, MemRefType::get(ShapedType::kDynamic, type.getElementType()),
        memref, getIndexAttr(0), {size}, {getIndexAttr(1)});
  }
  int64_t size = type.getNumElements();
  return memref::ReinterpretCastOp::create(
      *this, MemRefType::get(size, type.getElementType()), memref,
      /*offset=*/0, ArrayRef<int64_t>{size}, ArrayRef<int64_t>{1});
}

Value KernelBuilder::allocateScratch(int64_t size, Type element) {
  return memref::AllocaOp::create(*this,
                                  MemRefType::get(size, getStoredType(element)),
                                  getI64IntegerAttr(64));
}

llvm::MaybeAlign KernelBuilder::getAlignment(Value memory,
                                             const IndexExpr &offset,
                                             int64_t width) const {
  if (bufferAlignment == 0)
    return std::nullopt;
  int64_t bytes = getElementBytes(memory.getType());
  int64_t lanes =
      std::min<int64_t>(llvm::PowerOf2Ceil(width), bufferAlignment / bytes);
  while (lanes > 1 && offset.mod(lanes) != 0)
    lanes /= 2;
  return llvm::Align(lanes * bytes);
}

/// Lanes where the mask is false hold any value.
Value KernelBuilder::loadStored(Value memory, const IndexExpr &offset,
                                int64_t width, Value mask) {
  auto memoryType = cast<MemRefType>(memory.getType());
  bool isPerLane = mask && isVector(mask);
  auto getAddress = [&](const IndexExpr &at) -> Value {
    Value address = materialize(at);
    return mask ? arith::SelectOp::create(*this, mask, address, materialize(0))
                : address;
  };
  if (!isPerLane && llvm::none_of(offset.getVariables(), isVector))
    return memref::LoadOp::create(*this, memory, getAddress(offset));
  Value lane = findLane(offset);
  if (!lane)
    return gather(memory, offset, width, mask);

  auto atLane = [&](int64_t number) {
    return offset.substitute(lane, IndexExpr(number));
  };
  if (offset.getStride(lane) == 1) {
    auto type = VectorType::get(width, memoryType.getElementType());
    if (!mask || (!isPerLane && width <= memoryType.getDimSize(0)))
      return vector::LoadOp::create(*this, type, memory, getAddress(atLane(0)),
                                    /*nontemporal=*/false,
                                    getAlignment(memory, atLane(0), width));
    Value address = materialize(atLane(0)), lanes = broadcast(mask, width);
    return vector::MaskedLoadOp::create(
        *this, type, memory, address, lanes,
        arith::ConstantOp::create(*this, getZeroAttr(type)));
  }
  if (isPerLane)
    return gather(memory, offset, width, mask);
  SmallVector<std::optional<IndexExpr>> offsets;
  for (int64_t number : llvm::seq(width))
    offsets.emplace_back(atLane(number));
  return loadLanes(memory, offsets, mask);
}

Value KernelBuilder::finishLoad(Value stored, int64_t width, Type element,
                                Value mask, Value pad) {
  Value value = stored;
  if (element.isInteger(1))
    value = arith::TruncIOp::create(
        *this, withElement(value.getType(), element), value);
  if (!mask || !pad)
    return value;
  if (isVector(value) || isVector(pad)) {
    value = broadcast(value, width);
    pad = broadcast(pad, width);
  }
  return arith::SelectOp::create(*this, mask, value, pad);
}

Value KernelBuilder::load(Value memory, const IndexExpr &offset, int64_t width,
                          Type element, Value mask, Value pad) {
  // Only a guarded load, or a gather whose check has failed, reads from
  // nothing.
  if (cast<MemRefType>(memory.getType()).getDimSize(0) == 0)
    return pad ? pad : arith::ConstantOp::create(*this, getZeroAttr(element));
  return finishLoad(loadStored(memory, offset, width, mask), width, element,
                    mask, pad);
}

Value KernelBuilder::loadSome(Value memory, const IndexExpr &offset,
                              ArrayRef<bool> lanes, Type element, Value mask,
                              Value pad) {
  if (cast<MemRefType>(memory.getType()).getDimSize(0) == 0)
    return pad;
  Value lane = findLane(offset);
  int64_t width = std::ssize(lanes);
  SmallVector<std::optional<IndexExpr>> offsets(width);
  for (int64_t number : llvm::seq(width))
    if (lanes[number])
      offsets[number] =
          lane ? offset.substitute(lane, IndexExpr(number)) : offset;
  Value isRead = arith::ConstantOp::create(*this, getBoolVectorAttr(lanes));
  return finishLoad(loadLanes(memory, offsets, mask), width, element,
                    intersect(isRead, mask, width), pad);
}

void KernelBuilder::store(Value value, Value memory, const IndexExpr &offset,
                          int64_t width, Value mask) {
  Type stored = getElementTypeOrSelf(memory);
  if (getElementTypeOrSelf(value) != stored)
    value = arith::ExtUIOp::create(*this, withElement(value.getType(), stored),
                                   value);
  value = broadcast(value, width);
  Value address = materialize(offset);
  if (width == 1)
    memref::StoreOp::create(*this, value, memory, address);
  else if (mask)
    vector::MaskedStoreOp::create(*this, memory, address, mask, value);
  else
    vector::StoreOp::create(*this, value, memory, address,
                            /*nontemporal=*/false,
                            getAlignment(memory, offset, width));
}
