//===- Builder.cpp - Tensor expressions written as C++ --------------------===//

#include "ingle/Dialect/TE/Builder/Builder.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/Support/SaveAndRestore.h"

using mlir::Location;
using mlir::OpBuilder;
using mlir::Value;
using mlir::ValueRange;
namespace arith = mlir::arith;

namespace ingle::te::dsl {

static SmallVector<Value> getValues(ArrayRef<Scalar> scalars) {
  return llvm::map_to_vector(scalars, [](Scalar x) { return x.value; });
}

Extents::Extents(const Sizes &sizes) {
  for (Extent extent : sizes) {
    shape.push_back(extent.size);
    if (extent.dynamic)
      dynamic.push_back(extent.dynamic);
  }
}

Extent Tensor::extent(int64_t axis) const {
  axis = axis < 0 ? axis + rank() : axis;
  if (!getType().isDynamicDim(axis))
    return {size(axis)};
  if (auto source = value.getDefiningOp<ComputeOp>())
    return {size(axis),
            source.getDynamicExtents()[getType().getDynamicDimIndex(axis)]};
  return {size(axis),
          mlir::tensor::DimOp::create(builder->ops, builder->loc, value, axis)};
}

Sizes Tensor::extents() const {
  Sizes sizes;
  for (int64_t axis = 0; axis < rank(); ++axis)
    sizes.push_back(extent(axis));
  return sizes;
}

Scalar Tensor::operator[](const Indices &i) const {
  // Only a check says that dynamic sizes agree, and no load may rely on one.
  return isDynamic() ? loadOr(i, 0) : builder->load(*this, i, {});
}

Scalar Tensor::loadOr(const Indices &i, Number pad) const {
  Scalar fallback = builder->constant(pad, dtype);
  return count() == 0 ? fallback : builder->load(*this, i, fallback.value);
}

void Builder::insertBefore(mlir::Operation *op) {
  ops.setInsertionPoint(op);
  loc = op->getLoc();
}

Tensor Builder::compute(const Extents &extents, Body body) {
  return compute(extents, 1,
                 [&](const Indices &i) { return Scalars{body(i)}; })[0];
}

Tensors Builder::compute(const Extents &extents, size_t count, TupleBody body) {
  Scalars elements;
  auto define = [&](const Indices &i) {
    elements = body(i);
    // An empty tensor depends on nothing, which spares later passes loads that
    // no subscript could satisfy.
    if (extents.isEmpty())
      for (Scalar &element : elements)
        element = constant(0, element.dtype);
    return elements;
  };
  // The dtypes are known only once the body has run.
  SmallVector<mlir::Type> types(count, getTensorType(extents, DType::Bool));
  auto op = ComputeOp::create(ops, loc, types, extents.dynamic,
                              [&](OpBuilder &, Location inner, ValueRange i) {
                                return enterBody(inner, i, define);
                              });
  Tensors results;
  for (auto [result, element] : llvm::zip_equal(op.getResults(), elements)) {
    result.setType(getTensorType(extents, element.dtype));
    results.push_back({this, result, element.dtype});
  }
  return results;
}

Tensor Builder::fill(const Extents &extents, Number value, DType dtype) {
  return compute(extents,
                 [&](const Indices &) { return constant(value, dtype); });
}

Tensor Builder::scan(const Extents &extents, int64_t axis, Scalar identity,
                     Body body, function_ref<Scalar(Term, Term)> combine) {
  if (extents.isEmpty())
    return fill(extents, 0, identity.dtype);
  auto op = ScanOp::create(
      ops, loc, getTensorType(extents, identity.dtype), extents.dynamic, axis,
      identity.value,
      [&](OpBuilder &, Location inner, ValueRange indices) {
        return enterBody(inner, indices,
                         [&](const Indices &i) { return Scalars{body(i)}; });
      },
      [&](OpBuilder &, Location inner, ValueRange values) {
        Scalars pair = wrap(values, {identity, identity});
        return enter(inner, [&] { return Scalars{combine(pair[0], pair[1])}; });
      });
  return {this, op.getResult(0), identity.dtype};
}

Tensor Builder::scatter(Tensor destination, const Shape &range,
                        function_ref<Put(const Indices &)> body,
                        function_ref<Scalar(Term, Term)> combine) {
  if (countElements(range) == 0)
    return destination;
  auto op = ScatterOp::create(ops, loc, destination.value, range);
  OpBuilder::InsertionGuard guard(ops);
  Location inner = op.getRegion().getLoc();
  if (auto named = mlir::dyn_cast<mlir::NameLoc>(inner))
    inner = named.getChildLoc();
  ops.setInsertionPointToStart(op.getBody());
  enterBody(inner, op.getIndices(), [&](const Indices &i) {
    Put put = body(i);
    auto [map, operands] = getMap(put.at);
    PutOp::create(ops, loc, put.value.to(destination.dtype).value, map,
                  operands);
    return Scalars();
  });
  if (combine) {
    mlir::Type element = destination.getType().getElementType();
    mlir::Block *block = ops.createBlock(&op.getCombiner(), {},
                                         {element, element}, {inner, inner});
    Scalar old{this, block->getArgument(0), destination.dtype};
    Scalar value{this, block->getArgument(1), destination.dtype};
    YieldOp::create(ops, inner,
                    enter(inner, [&] { return Scalars{combine(old, value)}; }));
  }
  return {this, op.getResult(), destination.dtype};
}

void Builder::check(Scalar ok, StringRef message, ArrayRef<Scalar> values) {
  if (ok.getConstant().value_or(false).is(1))
    return;
  SmallVector<Value> shown = llvm::map_to_vector(
      values, [](Scalar x) { return x.to(DType::Int64).value; });
  CheckOp::create(ops, loc, ok.value, message, shown);
}

static Number getIdentity(ReduceKind kind, DType dtype) {
  switch (kind) {
  case ReduceKind::Add:
  case ReduceKind::Or:
    return 0;
  case ReduceKind::Mul:
    return 1;
  case ReduceKind::And:
    return -1;
  case ReduceKind::Max:
    return Number::lowest(dtype);
  case ReduceKind::Min:
    return Number::highest(dtype);
  }
  llvm_unreachable("unknown kind");
}

Scalar Builder::reduce(ReduceKind kind, const Extents &extents, Body body) {
  DType dtype = DType::Bool, accumulator = DType::Bool;
  auto define = [&](const Indices &k) {
    Scalar term = body(k);
    dtype = term.dtype;
    // The op orders integers as signed.
    bool orders = kind == ReduceKind::Max || kind == ReduceKind::Min;
    accumulator = orders && dtype == DType::UInt8 ? DType::Int32 : dtype;
    return Scalars{term.to(accumulator)};
  };
  auto op = ReduceOp::create(ops, loc, kind, getMixedExtents(extents),
                             [&](OpBuilder &, Location inner, ValueRange k) {
                               return enterBody(inner, k, define);
                             });
  if (extents.isEmpty())
    return constant(getIdentity(kind, dtype), dtype);
  if (dtype == DType::Bool &&
      (kind == ReduceKind::Max || kind == ReduceKind::Add))
    op.setKind(ReduceKind::Or);
  if (dtype == DType::Bool &&
      (kind == ReduceKind::Min || kind == ReduceKind::Mul))
    op.setKind(ReduceKind::And);
  return Scalar{this, op.getResult(0), accumulator}.to(dtype);
}

Scalars Builder::reduce(ArrayRef<Scalar> identities, const Extents &extents,
                        TupleBody body, Combiner combine) {
  auto op = ReduceOp::create(
      ops, loc, getValues(identities), getMixedExtents(extents),
      [&](OpBuilder &, Location inner, ValueRange k) {
        return enterBody(inner, k, body);
      },
      [&](OpBuilder &, Location inner, ValueRange values) {
        size_t count = identities.size();
        return enter(inner, [&] {
          return combine(wrap(values.take_front(count), identities),
                         wrap(values.take_back(count), identities));
        });
      });
  return wrap(op.getResults(), identities);
}

Scalar Builder::constant(Number number, DType dtype) {
  mlir::Type type = getElementType(dtype, ops.getContext());
  mlir::TypedAttr value;
  if (isFloat(dtype))
    value = ops.getFloatAttr(type, number.toDouble());
  else if (dtype == DType::Bool)
    value = ops.getBoolAttr(!number.is(0));
  else
    value = ops.getIntegerAttr(
        type, llvm::APInt(64, number.toInt()).trunc(getBitWidth(dtype)));
  return {this, arith::ConstantOp::create(ops, loc, value), dtype};
}

Scalar Builder::position(Index index) {
  Value value = mlir::affine::expandAffineExpr(
      ops, loc, index.getExpr(ops.getContext()), indexValues, {});
  return emit<arith::IndexCastOp>(DType::Int64, ops.getI64Type(), value);
}

Index Builder::subscript(Scalar integer) {
  if (std::optional<Number> known = integer.getConstant())
    return known->toInt();
  return addIndex(arith::IndexCastOp::create(ops, loc, ops.getIndexType(),
                                             integer.to(DType::Int64).value));
}

Scalar Builder::size(Extent extent) {
  if (!extent.dynamic)
    return constant(extent.size, DType::Int64);
  return emit<arith::IndexCastOp>(DType::Int64, ops.getI64Type(),
                                  extent.dynamic);
}

Extent Builder::extent(Scalar size) {
  if (std::optional<Number> known = size.getConstant())
    return {known->toInt()};
  return {mlir::ShapedType::kDynamic,
          arith::IndexCastOp::create(ops, loc, ops.getIndexType(), size.value)};
}

/// The number that a tensor with no axes merely wraps, or null. A traced module
/// does its arithmetic on sizes with such tensors.
Value Builder::findOnlyElement(Tensor tensor) {
  auto source = tensor.value.getDefiningOp<ComputeOp>();
  if (!source || tensor.rank() != 0)
    return {};
  Value element = source.getYielded()[mlir::cast<mlir::OpResult>(tensor.value)
                                          .getResultNumber()];
  if (auto constant = element.getDefiningOp<arith::ConstantOp>())
    return arith::ConstantOp::create(ops, loc, constant.getValue());
  return element.getParentBlock() == source.getBody() ? Value() : element;
}

std::pair<mlir::AffineMap, SmallVector<Value>>
Builder::getMap(const Indices &i) {
  mlir::MLIRContext *context = ops.getContext();
  auto map = mlir::AffineMap::get(
      indexValues.size(), 0,
      llvm::map_to_vector(i, [&](Index x) { return x.getExpr(context); }),
      context);
  llvm::SmallBitVector unused = mlir::getUnusedDimsBitVector(map);
  SmallVector<Value> operands;
  for (auto [dimension, value] : llvm::enumerate(indexValues))
    if (!unused[dimension])
      operands.push_back(value);
  return {mlir::compressDims(map, unused), operands};
}

Scalar Builder::load(Tensor tensor, const Indices &i, Value pad) {
  if (Value element = findOnlyElement(tensor))
    return {this, element, tensor.dtype};
  auto [map, operands] = getMap(i);
  return {this, LoadOp::create(ops, loc, tensor.value, map, operands, pad),
          tensor.dtype};
}

Index Builder::addIndex(Value value) {
  indexValues.push_back(value);
  return Index(ops.getAffineDimExpr(indexValues.size() - 1));
}

SmallVector<Value> Builder::enter(Location inner,
                                  function_ref<Scalars()> fill) {
  llvm::SaveAndRestore restore(loc, inner);
  return getValues(fill());
}

SmallVector<Value> Builder::enterBody(Location inner, ValueRange indices,
                                      TupleBody body) {
  size_t outerCount = indexValues.size();
  Indices i;
  for (Value index : indices)
    i.push_back(addIndex(index));
  SmallVector<Value> values = enter(inner, [&] { return body(i); });
  indexValues.truncate(outerCount);
  return values;
}

Scalars Builder::wrap(ValueRange values, ArrayRef<Scalar> like) {
  Scalars scalars;
  for (auto [value, model] : llvm::zip_equal(values, like))
    scalars.push_back({this, value, model.dtype});
  return scalars;
}

SmallVector<mlir::OpFoldResult>
Builder::getMixedExtents(const Extents &extents) {
  return mlir::getMixedValues(extents.shape, extents.dynamic, ops);
}

mlir::RankedTensorType Builder::getTensorType(const Extents &extents,
                                              DType dtype) {
  return mlir::RankedTensorType::get(extents.shape,
                                     getElementType(dtype, ops.getContext()));
}

} // namespace ingle::te::dsl
