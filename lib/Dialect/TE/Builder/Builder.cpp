//===- Builder.cpp - Tensor expressions written as C++ --------------------===//

#include "ingle/Dialect/TE/Builder/Builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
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

static mlir::RankedTensorType getTensorType(const Extents &extents,
                                            mlir::Type element) {
  return mlir::RankedTensorType::get(getStaticShape(extents), element);
}

Scalar Tensor::operator[](const Indices &i) const {
  for (auto [index, extent] : llvm::zip_equal(i, extents()))
    if (!(index.isStatic() && extent.isStatic()) && !index.isWithin(extent))
      return loadOr(i, 0);
  return loadInBounds(i);
}

Scalar Tensor::loadInBounds(const Indices &i) const {
  return builder->load(*this, i, {});
}

Scalar Tensor::loadOr(const Indices &i, Number pad) const {
  if (llvm::all_of_zip(i, extents(), std::mem_fn(&Index::isWithin)))
    return loadInBounds(i);
  Scalar fallback = builder->constant(pad, dtype).rounded();
  if (count() == 0)
    return fallback;
  return builder->load(*this, i,
                       builder->toStored(fallback, getType().getElementType()));
}

void Builder::insertBefore(mlir::Operation *op) {
  ops.setInsertionPoint(op);
  loc = op->getLoc();
}

Tensor Builder::compute(const Extents &extents, Body body) {
  return compute(extents, 1,
                 [&](const Indices &i) { return Scalars{body(i)}; })[0];
}

/// The element that `scalar` is a widening of, or else its own value.
static Value getNarrowest(Scalar scalar) {
  auto widened = scalar.value.getDefiningOp<arith::ExtFOp>();
  return widened && widened.getIn().getType() ==
                        getElementType(scalar.dtype, widened.getContext())
             ? widened.getIn()
             : scalar.value;
}

Tensors Builder::compute(const Extents &extents, size_t count, TupleBody body) {
  llvm::SaveAndRestore restore(outside, std::optional(getOutside()));
  Scalars elements;
  auto define = [&](const Indices &i) {
    elements = body(i);
    for (Scalar &element : elements) {
      // An empty tensor depends on nothing, which spares later passes loads
      // that no subscript could satisfy.
      if (extents.isEmpty())
        element = constant(0, element.dtype);
      element.value = getNarrowest(element);
    }
    return elements;
  };
  // The dtypes are known only once the body has run.
  SmallVector<mlir::Type> types(count, getTensorType(extents, ops.getI1Type()));
  auto op = ComputeOp::create(ops, loc, types, getDynamicExtents(extents),
                              [&](OpBuilder &, Location inner, ValueRange i) {
                                return enterBody(inner, i, extents, define);
                              });
  Tensors results;
  for (auto [result, element] : llvm::zip_equal(op.getResults(), elements)) {
    result.setType(getTensorType(extents, element.value.getType()));
    results.push_back({this, result, element.dtype});
  }
  return results;
}

Tensor Builder::round(Tensor tensor) {
  mlir::Type element = getElementType(tensor.dtype, ops.getContext());
  if (tensor.getType().getElementType() == element)
    return tensor;
  llvm::SaveAndRestore restore(outside, std::optional(getOutside()));
  Extents extents = tensor.extents();
  auto body = [&](const Indices &i) {
    Scalar own = extents.isEmpty() ? constant(0, tensor.dtype) : tensor[i];
    return Scalars{{this, toStored(own, element), tensor.dtype}};
  };
  auto op = ComputeOp::create(ops, loc, getTensorType(extents, element),
                              getDynamicExtents(extents),
                              [&](OpBuilder &, Location inner, ValueRange i) {
                                return enterBody(inner, i, extents, body);
                              });
  return {this, op.getResult(0), tensor.dtype};
}

Tensor Builder::fill(const Extents &extents, Number value, DType dtype) {
  return compute(extents,
                 [&](const Indices &) { return constant(value, dtype); });
}

Tensor Builder::scan(const Extents &extents, int64_t axis, Scalar identity,
                     Body body, function_ref<Scalar(Term, Term)> combine,
                     Order order, std::optional<DType> stored) {
  DType dtype = stored.value_or(identity.dtype);
  if (extents.isEmpty())
    return fill(extents, 0, dtype);
  llvm::SaveAndRestore restore(outside, std::optional(getOutside()));
  auto op = ScanOp::create(
      ops, loc, getTensorType(extents, getElementType(dtype, ops.getContext())),
      getDynamicExtents(extents), axis, identity.value,
      [&](OpBuilder &, Location inner, ValueRange indices) {
        return enterBody(inner, indices, extents,
                         [&](const Indices &i) { return Scalars{body(i)}; });
      },
      [&](OpBuilder &, Location inner, ValueRange values) {
        Scalars pair = wrap(values, {identity, identity});
        return enter(inner, [&] { return Scalars{combine(pair[0], pair[1])}; });
      });
  if (order == Order::Any)
    op->setAttr(kUnorderedAttr, ops.getUnitAttr());
  return {this, op.getResult(0), dtype};
}

Tensor Builder::scatter(Tensor destination, const Extents &range,
                        function_ref<Put(const Indices &)> body,
                        function_ref<Scalar(Term, Term)> combine, Order order) {
  if (range.isEmpty())
    return destination;
  auto op = ScatterOp::create(ops, loc, destination.value,
                              getStaticShape(range), getDynamicExtents(range));
  if (order == Order::Any)
    op->setAttr(kUnorderedAttr, ops.getUnitAttr());
  llvm::SaveAndRestore restore(outside, std::optional(OpBuilder(op)));
  mlir::Type element = destination.getType().getElementType();
  OpBuilder::InsertionGuard guard(ops);
  Location inner = op.getRegion().getLoc();
  if (auto named = mlir::dyn_cast<mlir::NameLoc>(inner))
    inner = named.getChildLoc();
  ops.setInsertionPointToStart(op.getBody());
  enterBody(inner, op.getIndices(), range, [&](const Indices &i) {
    Put put = body(i);
    auto [map, operands] = toAffineMap(ops.getContext(), put.at);
    PutOp::create(ops, loc, toStored(put.value.to(destination.dtype), element),
                  map, operands);
    return Scalars();
  });
  if (combine) {
    mlir::Block *block = ops.createBlock(&op.getCombiner(), {},
                                         {element, element}, {inner, inner});
    llvm::SaveAndRestore inside(loc, inner);
    Scalar old = fromStored(block->getArgument(0), destination.dtype);
    Scalar value = fromStored(block->getArgument(1), destination.dtype);
    YieldOp::create(ops, inner, toStored(combine(old, value), element));
  }
  return {this, op.getResult(), destination.dtype};
}

Tensors Builder::sort(Tensor keys, const Size &count,
                      std::optional<Tensor> ranks) {
  Sizes shape = keys.extents();
  shape.back() = count;
  if (Extents(shape).isEmpty())
    return {fill(shape, 0, keys.dtype), fill(shape, 0, DType::Int64)};
  SmallVector<Value> operands = getDynamicExtents(shape);
  if (ranks)
    operands.insert(operands.begin(), ranks->value);
  auto op = SortOp::create(
      ops, loc, getTensorType(shape, keys.getType().getElementType()),
      getTensorType(shape, ops.getI64Type()), keys.value, operands);
  return {{this, op.getSorted(), keys.dtype},
          {this, op.getPositions(), DType::Int64}};
}

Tensors
Builder::loop(const Size &count, const Tensors &initial,
              function_ref<Tensors(const Index &, const Tensors &)> step) {
  auto unwrap = [&](const Tensors &tensors) {
    return llvm::map_to_vector(tensors,
                               [&](Tensor x) { return round(x).value; });
  };
  auto like = [&](ValueRange values) {
    Tensors tensors = initial;
    for (auto [tensor, value] : llvm::zip_equal(tensors, values))
      tensor.value = value;
    return tensors;
  };
  SmallVector<Value> first = unwrap(initial);
  Value zero = Size(0).getValue(ops), one = Size(1).getValue(ops);
  auto op =
      mlir::scf::ForOp::create(ops, loc, zero, count.getValue(ops), one, first);
  op->setAttr(kKeepsShapesAttr, ops.getUnitAttr());
  OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPointToStart(op.getBody());
  Tensors next = step(Index::variable(op.getInductionVar(), count),
                      like(op.getRegionIterArgs()));
  mlir::scf::YieldOp::create(ops, loc, unwrap(next));
  return like(op.getResults());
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
                               return enterBody(inner, k, extents, define);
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
        return enterBody(inner, k, extents, body);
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

Scalar Builder::choose(const Index &position, ArrayRef<Scalar> options) {
  SmallVector<Value> values = getValues(options);
  return emit<ChooseOp>(options[0].dtype, values[0].getType(),
                        position.materialize(ops, loc), ValueRange(values));
}

Scalar Builder::fallback(Scalar ok, Scalar quick,
                         function_ref<Scalar()> careful) {
  auto op = FallbackOp::create(ops, loc, quick.value.getType(), ok.value,
                               quick.value);
  OpBuilder::InsertionGuard guard(ops);
  ops.createBlock(&op.getRegion());
  YieldOp::create(ops, loc, careful().value);
  return {this, op, quick.dtype};
}

Scalar Builder::constant(Number number, DType dtype) {
  mlir::Type type = getElementType(getWorkingDType(dtype), ops.getContext());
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

Scalar Builder::position(const Index &index) {
  return emit<arith::IndexCastOp>(DType::Int64, ops.getI64Type(),
                                  index.materialize(ops, loc));
}

Index Builder::subscript(Scalar integer) { return subscript(integer, 0); }

Index Builder::subscript(Scalar integer, const Size &extent) {
  integer = integer.to(DType::Int64);
  if (std::optional<Size> known = integer.getSize())
    return *known;
  Value value =
      arith::IndexCastOp::create(ops, loc, ops.getIndexType(), integer.value);
  return !extent.isStatic() && Size(1).isAtMost(extent)
             ? Index::variable(value, extent)
             : Index::unknown(value);
}

Scalar Builder::size(const Size &size) {
  if (std::optional<int64_t> known = size.getConstant())
    return constant(*known, DType::Int64);
  return emit<arith::IndexCastOp>(DType::Int64, ops.getI64Type(),
                                  getDynamicExtents({size}).front());
}

Size Builder::extent(Scalar size, const Size &most) {
  if (std::optional<Size> known = size.getSize())
    return *known;
  Value value =
      arith::IndexCastOp::create(ops, loc, ops.getIndexType(), size.value);
  return Size::of(BoundedOp::create(
      ops, loc, ops.getIndexType(), value, 0,
      std::clamp<int64_t>(most.getBounds().max, 0, kMaxElements)));
}

Size Builder::floorDiv(const Size &size, int64_t divisor) {
  OpBuilder before = getOutside();
  return size.floorDiv(divisor, before);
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

Scalar Builder::load(Tensor tensor, const Indices &i, Value pad) {
  if (Value element = findOnlyElement(tensor))
    return fromStored(element, tensor.dtype);
  auto [map, operands] = toAffineMap(ops.getContext(), i);
  return fromStored(LoadOp::create(ops, loc, tensor.value, map, operands, pad),
                    tensor.dtype);
}

Value Builder::toStored(Scalar scalar, mlir::Type element) {
  for (Value value : {scalar.value, getNarrowest(scalar)})
    if (value.getType() == element)
      return value;
  return ops.createOrFold<arith::TruncFOp>(loc, element, scalar.value);
}

Scalar Builder::fromStored(Value element, DType dtype) {
  if (!isHalf(dtype) || element.getType().isF32())
    return {this, element, dtype};
  return emit<arith::ExtFOp>(dtype, ops.getF32Type(), element);
}

SmallVector<Value> Builder::enter(Location inner,
                                  function_ref<Scalars()> fill) {
  llvm::SaveAndRestore restore(loc, inner);
  return getValues(fill());
}

SmallVector<Value> Builder::enterBody(Location inner, ValueRange indices,
                                      const Extents &extents, TupleBody body) {
  Indices i;
  for (auto [index, extent] : llvm::zip_equal(indices, extents))
    i.push_back(Index::variable(index, extent));
  return enter(inner, [&] { return body(i); });
}

Scalars Builder::wrap(ValueRange values, ArrayRef<Scalar> like) {
  Scalars scalars;
  for (auto [value, model] : llvm::zip_equal(values, like))
    scalars.push_back({this, value, model.dtype});
  return scalars;
}

SmallVector<Value> Builder::getDynamicExtents(const Extents &extents) {
  OpBuilder before = getOutside();
  return te::getDynamicExtents(before, extents);
}

SmallVector<mlir::OpFoldResult>
Builder::getMixedExtents(const Extents &extents) {
  return mlir::getMixedValues(getStaticShape(extents),
                              getDynamicExtents(extents), ops);
}

} // namespace ingle::te::dsl
