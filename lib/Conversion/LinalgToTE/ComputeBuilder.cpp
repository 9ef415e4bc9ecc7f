//===- ComputeBuilder.cpp - Computes for upstream ops ---------------------===//

#include "ComputeBuilder.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

InFlightDiagnostic te::refuseToConvert(Operation *op) {
  return emitModelError(op->getLoc())
         << "cannot compile " << op->getName().getStringRef() << ": ";
}

Type te::getConvertedType(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.clone(getConvertedType(tensor.getElementType()));
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

void ComputeBuilder::begin(Operation *op) {
  current = op;
  setInsertionPoint(op);
  setLoc(op->getLoc());
  sizes.begin(op);
}

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

dsl::Scalar ComputeBuilder::getInteger(OpFoldResult old) {
  if (auto value = dyn_cast<Value>(old))
    return sizes.toScalar(lookup(value));
  return sizes.scalars.size(*getConstantIntValue(old));
}

Value ComputeBuilder::castTo(Value scalar, Type type) {
  return scalar.getType() == type
             ? scalar
             : createOrFold<arith::IndexCastOp>(type, scalar);
}

Value ComputeBuilder::pick(Value position, ValueRange options) {
  Value picked = options.front();
  for (auto [number, option] : llvm::drop_begin(llvm::enumerate(options))) {
    Value isOwn = arith::CmpIOp::create(
        *this, arith::CmpIPredicate::eq, position,
        arith::ConstantIndexOp::create(*this, int64_t(number)));
    picked = arith::SelectOp::create(*this, isOwn, option, picked);
  }
  return picked;
}

Value ComputeBuilder::createZero(Type type) {
  return arith::ConstantOp::create(*this, getZeroAttr(type));
}

//===----------------------------------------------------------------------===//
// Ops with bodies
//===----------------------------------------------------------------------===//

static IndexExprs getIndexVariables(ValueRange indices,
                                    ArrayRef<Size> extents) {
  IndexExprs variables;
  for (auto [index, extent] : llvm::zip_equal(indices, extents))
    variables.push_back(IndexExpr::variable(index, extent));
  return variables;
}

Value ComputeBuilder::compute(ArrayRef<Size> shape, Type element, Body body) {
  element = getConvertedType(element);
  // The callback's builder is this one.
  auto define = [&](OpBuilder &, Location, ValueRange indices) {
    // An empty tensor depends on nothing.
    if (llvm::is_contained(shape, 0))
      return Elements{createZero(element)};
    return Elements{castTo(body(getIndexVariables(indices, shape)), element)};
  };
  Type type = RankedTensorType::get(getStaticShape(shape), element);
  SmallVector<Value> extents = getDynamicExtents(*this, shape);
  return ComputeOp::create(*this, type, extents, define).getResult(0);
}

Sizes ComputeBuilder::checkShape(Value old, Sizes shape) {
  auto type = cast<RankedTensorType>(old.getType());
  for (auto [size, stated] : llvm::zip_equal(shape, type.getShape()))
    if (ShapedType::isStatic(stated))
      size = sizes.unify(stated, size);
  return sizes.resolve(shape);
}

Value ComputeBuilder::computeResult(Value old, const Sizes &shape, Body body) {
  return compute(checkShape(old, shape), getElementTypeOrSelf(old), body);
}

Value ComputeBuilder::fill(ArrayRef<Size> shape, Value element) {
  element = castTo(element, getConvertedType(element.getType()));
  return compute(shape, element.getType(),
                 [&](const IndexExprs &) { return element; });
}

/// No body may hold the ops that make sizes.
SmallVector<OpFoldResult>
ComputeBuilder::getMixedExtents(ArrayRef<Size> extents) {
  OpBuilder outside(current);
  return getMixedValues(getStaticShape(extents),
                        getDynamicExtents(outside, extents), outside);
}

Value ComputeBuilder::reduce(ReduceKind kind, ArrayRef<Size> extents,
                             Body body) {
  auto define = [&](OpBuilder &, Location, ValueRange indices) {
    return Elements{body(getIndexVariables(indices, extents))};
  };
  return ReduceOp::create(*this, kind, getMixedExtents(extents), define)
      .getResult(0);
}

Value ComputeBuilder::reduce(Value identity, Combiner combine,
                             ArrayRef<Size> extents, Body body) {
  auto define = [&](OpBuilder &, Location, ValueRange indices) {
    return Elements{body(getIndexVariables(indices, extents))};
  };
  auto join = [&](OpBuilder &, Location, ValueRange pair) {
    return Elements{combine(pair[0], pair[1])};
  };
  return ReduceOp::create(*this, ValueRange(identity), getMixedExtents(extents),
                          define, join)
      .getResult(0);
}

Value ComputeBuilder::scatter(Value destination, Sizes range,
                              std::optional<dsl::Scalar> isInBounds,
                              function_ref<Put(const IndexExprs &)> body,
                              Combiner combine) {
  if (isInBounds)
    range.insert(range.begin(),
                 sizes.scalars.extent(isInBounds->to(dsl::DType::Int64), 1));
  if (llvm::is_contained(range, 0))
    return destination;
  SmallVector<Value> extents = getDynamicExtents(*this, range);
  auto op =
      ScatterOp::create(*this, destination, getStaticShape(range), extents);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  IndexExprs at = getIndexVariables(op.getIndices(), range);
  if (isInBounds)
    at.erase(at.begin());
  auto [place, value] = body(at);
  Type element = getElementTypeOrSelf(destination);
  auto [map, operands] = toAffineMap(getContext(), place);
  PutOp::create(*this, castTo(value, element), map, operands);
  if (combine) {
    Block *block = createBlock(&op.getCombiner(), {}, {element, element},
                               {getLoc(), getLoc()});
    YieldOp::create(*this,
                    combine(block->getArgument(0), block->getArgument(1)));
  }
  return op;
}

//===----------------------------------------------------------------------===//
// Loads
//===----------------------------------------------------------------------===//

Value ComputeBuilder::load(Value tensor, IndexExprs subscripts, Value pad) {
  if (auto found = paddings.find(tensor); !pad && found != paddings.end()) {
    for (auto [subscript, low] : llvm::zip(subscripts, found->second.low))
      subscript = subscript - low;
    tensor = found->second.source;
    pad = found->second.value;
  }
  Sizes shape = getSizes(tensor);
  if (llvm::all_of_zip(subscripts, shape, std::mem_fn(&IndexExpr::isWithin)))
    pad = nullptr;
  else if (!pad)
    pad = createZero(getElementTypeOrSelf(tensor));
  if (pad && llvm::is_contained(shape, 0))
    return pad;
  auto [map, operands] = toAffineMap(getContext(), subscripts);
  return LoadOp::create(*this, tensor, map, operands, pad);
}

Value ComputeBuilder::loadInBounds(Value tensor, const IndexExprs &subscripts) {
  auto [map, operands] = toAffineMap(getContext(), subscripts);
  return LoadOp::create(*this, tensor, map, operands);
}

Value ComputeBuilder::findUniform(Value tensor) {
  auto source = tensor.getDefiningOp<ComputeOp>();
  if (!source || source.getNumResults() != 1)
    return nullptr;
  Value element = source.getYielded().front();
  if (element.getParentBlock() != source.getBody())
    return element;
  auto constant = element.getDefiningOp<arith::ConstantOp>();
  return constant ? clone(*constant)->getResult(0) : Value();
}

Value ComputeBuilder::read(Value tensor, const IndexExprs &subscripts) {
  if (Value element = findUniform(tensor))
    return element;
  DenseIntElementsAttr data;
  if (!lists.contains(tensor) && !matchPattern(tensor, m_Constant(&data)))
    return load(tensor, subscripts);
  Sizes shape = getSizes(tensor);
  std::optional<int64_t> offset = linearize(subscripts, shape).getConstant();
  if (!offset ||
      !llvm::all_of_zip(subscripts, shape, std::mem_fn(&IndexExpr::isWithin)))
    return load(tensor, subscripts);
  if (!data)
    return lists[tensor][*offset];
  return arith::ConstantOp::create(*this,
                                   data.getValues<IntegerAttr>()[*offset]);
}
