//===- KernelBuilder.cpp - Loops and memory accesses ----------------------===//

#include "KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static Type getStoredType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8)
                              : element;
}

bool te::isVector(Value value) { return isa<VectorType>(value.getType()); }

static Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

Type te::getBufferType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type;
  return MemRefType::get(tensor.getShape(),
                         getStoredType(tensor.getElementType()));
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

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Values
KernelBuilder::loop(int64_t count, Values carried,
                    function_ref<Values(const IndexExpr &, Values)> body) {
  if (count <= 1)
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
KernelBuilder::nest(ArrayRef<int64_t> extents, Values carried,
                    function_ref<Values(ArrayRef<IndexExpr>, Values)> body) {
  if (extents.empty())
    return body({}, std::move(carried));
  return nest(extents.drop_back(), std::move(carried),
              [&](ArrayRef<IndexExpr> outer, Values values) {
                return loop(extents.back(), std::move(values),
                            [&](const IndexExpr &index, Values values) {
                              IndexExprs indices(outer);
                              indices.push_back(index);
                              return body(indices, std::move(values));
                            });
              });
}

Values
KernelBuilder::nest(ArrayRef<int64_t> extents, ValueRange dynamic,
                    Values carried,
                    function_ref<Values(ArrayRef<IndexExpr>, Values)> body) {
  if (dynamic.empty())
    return nest(extents, std::move(carried), body);
  bool isDynamic = ShapedType::isDynamic(extents.back());
  auto runInnermost = [&](ArrayRef<IndexExpr> outer,
                          const Values &values) -> Values {
    auto fill = [&](OpBuilder &, Location, Value index, ValueRange values) {
      IndexExprs indices(outer);
      indices.push_back(IndexExpr::variable(index, extents.back()));
      scf::YieldOp::create(*this, body(indices, values));
    };
    Value end = isDynamic ? dynamic.back() : materialize(extents.back());
    Value begin = materialize(0), step = materialize(1);
    return scf::ForOp::create(*this, begin, end, step, values, fill)
        .getResults();
  };
  return nest(extents.drop_back(), dynamic.drop_back(isDynamic),
              std::move(carried), runInnermost);
}

void KernelBuilder::loop(const IndexExpr &begin, const IndexExpr &end,
                         int64_t extent,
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

void KernelBuilder::parallel(int64_t count,
                             function_ref<void(const IndexExpr &)> body) {
  if (count == 1)
    return body(0);
  Value begin = materialize(0), end = materialize(count), step = materialize(1);
  auto op = scf::ParallelOp::create(*this, ValueRange(begin), ValueRange(end),
                                    ValueRange(step));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  body(IndexExpr::variable(op.getInductionVars().front(), count));
}

Values KernelBuilder::branchBelow(const IndexExpr &index, int64_t limit,
                                  TypeRange types,
                                  function_ref<Values(bool)> body) {
  std::optional<IndexRange> range = index.getRange();
  if (range && (range->max < limit || range->min >= limit))
    return body(range->max < limit);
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

IndexExpr KernelBuilder::getOffset(Value memref,
                                   ArrayRef<IndexExpr> subscripts) {
  IndexExpr offset;
  for (auto [axis, extent] :
       llvm::enumerate(cast<MemRefType>(memref.getType()).getShape())) {
    if (ShapedType::isStatic(extent)) {
      offset = offset * extent;
    } else if (offset != 0) {
      Value outer = materialize(offset);
      offset = IndexExpr::variable(
          arith::MulIOp::create(*this, outer, getExtent(memref, axis)), extent);
    }
    offset = offset + subscripts[axis];
  }
  return offset;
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

/// Lanes where the mask is false hold any value.
Value KernelBuilder::loadStored(Value memory, const IndexExpr &offset,
                                int64_t width, Value mask) {
  auto memoryType = cast<MemRefType>(memory.getType());
  auto varying = llvm::filter_to_vector(offset.getVariables(), isVector);
  bool isPerLane = mask && isVector(mask);
  auto getAddress = [&](const IndexExpr &at) -> Value {
    Value address = materialize(at);
    return mask ? arith::SelectOp::create(*this, mask, address, materialize(0))
                : address;
  };
  if (varying.empty() && !isPerLane)
    return memref::LoadOp::create(*this, memory, getAddress(offset));

  auto type = VectorType::get(width, memoryType.getElementType());
  auto getZeros = [&] {
    return arith::ConstantOp::create(*this, getZeroAttr(type));
  };
  bool variesByLaneOnly =
      varying.size() == 1 && varying[0].getDefiningOp<arith::ConstantOp>();
  if (variesByLaneOnly) {
    auto atLane = [&](int64_t lane) {
      return offset.substitute(varying, IndexExpr(lane));
    };
    bool isContiguous = offset.getStride(varying[0]) == 1;
    if (isContiguous && !mask)
      return vector::LoadOp::create(*this, type, memory,
                                    materialize(atLane(0)));
    if (isContiguous && !isPerLane && width <= memoryType.getNumElements())
      return vector::LoadOp::create(*this, type, memory, getAddress(atLane(0)));
    if (isContiguous) {
      Value address = materialize(atLane(0)), lanes = broadcast(mask, width);
      return vector::MaskedLoadOp::create(*this, type, memory, address, lanes,
                                          getZeros());
    }
    // Separate loads beat the gather instructions of most CPUs.
    if (!isPerLane) {
      Values elements;
      for (int64_t lane = 0; lane < width; ++lane)
        elements.push_back(
            memref::LoadOp::create(*this, memory, getAddress(atLane(lane))));
      return vector::FromElementsOp::create(*this, type, elements);
    }
  }

  if (!mask)
    mask = arith::ConstantOp::create(*this, getBoolAttr(true));
  Value offsets = broadcast(materialize(offset), width);
  Value base = materialize(0), lanes = broadcast(mask, width);
  return vector::GatherOp::create(*this, type, memory, ValueRange(base),
                                  offsets, lanes, getZeros());
}

Value KernelBuilder::load(Value memory, const IndexExpr &offset, int64_t width,
                          Type element, Value mask, Value pad) {
  // Only a guarded load, or a gather whose check has failed, reads from
  // nothing.
  if (cast<MemRefType>(memory.getType()).getDimSize(0) == 0)
    return pad ? pad : arith::ConstantOp::create(*this, getZeroAttr(element));

  Value value = loadStored(memory, offset, width, mask);
  if (element.isInteger(1))
    value = arith::TruncIOp::create(
        *this, withElement(value.getType(), element), value);
  if (!mask)
    return value;
  if (isVector(value) || isVector(pad)) {
    value = broadcast(value, width);
    pad = broadcast(pad, width);
  }
  return arith::SelectOp::create(*this, mask, value, pad);
}

void KernelBuilder::store(Value value, Value memory, const IndexExpr &offset,
                          int64_t width) {
  Type stored = getElementTypeOrSelf(memory);
  if (getElementTypeOrSelf(value) != stored)
    value = arith::ExtUIOp::create(*this, withElement(value.getType(), stored),
                                   value);
  value = broadcast(value, width);
  Value address = materialize(offset);
  if (width == 1)
    memref::StoreOp::create(*this, value, memory, address);
  else
    vector::StoreOp::create(*this, value, memory, address);
}
