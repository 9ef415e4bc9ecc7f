//===- TensorOps.cpp - Views and joins of tensors -------------------------===//

#include "ComputeBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The place in the whole tensor of a slice's element.
template <typename SliceOp>
static IndexExprs locateInWhole(SliceOp slice, const IndexExprs &at) {
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  const IndexExpr *next = at.begin();
  IndexExprs whole;
  for (auto [axis, offset, stride] :
       llvm::enumerate(slice.getStaticOffsets(), slice.getStaticStrides()))
    whole.push_back(dropped[axis] ? offset : *next++ * stride + offset);
  return whole;
}

static Value convertInsertion(ComputeBuilder &te, tensor::InsertSliceOp slice) {
  ArrayRef<int64_t> shape = slice.getSourceType().getShape();
  auto scatter = ScatterOp::create(te, slice.getDest(), shape, ValueRange());
  te.setInsertionPointToEnd(scatter.getBody());
  IndexExprs at = ComputeBuilder::getVariables(scatter.getIndices(), shape);
  Value element = te.load(slice.getSource(), at);
  auto [map, operands] = toAffineMap(te.getContext(), locateInWhole(slice, at));
  PutOp::create(te, element, map, operands);
  return scatter;
}

/// Each part is the pad of the one before it.
static Value convertJoin(ComputeBuilder &te, tensor::ConcatOp join) {
  return te.compute(join.getType(), [&](const IndexExprs &at) {
    Value element = arith::ConstantOp::create(
        te, te.getZeroAttr(join.getType().getElementType()));
    int64_t axis = join.getDim(), start = join.getType().getDimSize(axis);
    for (Value part : llvm::reverse(join.getInputs())) {
      start -= cast<ShapedType>(part.getType()).getDimSize(axis);
      IndexExprs within = at;
      within[axis] = within[axis] - start;
      element = te.load(part, within, element);
    }
    return element;
  });
}

FailureOr<ComputeBuilder::Elements>
ComputeBuilder::convertTensorOp(Operation *op) {
  if (auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(op);
      slice && !(slice.getOffsets().empty() && slice.getStrides().empty()))
    return refuseToConvert(op) << "its offsets and strides must be constants";
  if (auto padded = dyn_cast<tensor::PadOp>(op);
      padded && !hasConstantPadding(padded))
    return refuseToConvert(op) << "it must pad with one value, by constants";
  if (auto join = dyn_cast<tensor::ConcatOp>(op);
      join && join.getDim() >= uint64_t(join.getRank()))
    return refuseToConvert(op) << "it has no axis " << int64_t(join.getDim());

  Type type = op->getNumResults() == 1 ? op->getResult(0).getType() : nullptr;
  Value result =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](tensor::CastOp cast) { return cast.getSource(); })
          .Case([&](tensor::EmptyOp) {
            return fill(type, getZeroAttr(getElementTypeOrSelf(type)));
          })
          .Case([&](tensor::SplatOp splat) {
            return compute(
                type, [&](const IndexExprs &) { return splat.getInput(); });
          })
          .Case([&](tensor::ExtractOp extract) {
            checkBounds(extract, [](Value at, Test test) { return test(at); });
            return gather(extract.getTensor(), extract.getIndices());
          })
          .Case([&](tensor::PadOp padded) {
            return compute(
                type, [&](const IndexExprs &at) { return load(padded, at); });
          })
          .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                tensor::ReshapeOp>([&](Operation *) {
            Value source = op->getOperand(0);
            return compute(type, [&](const IndexExprs &at) {
              IndexExpr offset = linearize(at, getSizes(op->getResult(0)));
              return load(source, delinearize(offset, getSizes(source)));
            });
          })
          .Case([&](tensor::ExtractSliceOp slice) {
            return compute(type, [&](const IndexExprs &at) {
              return load(slice.getSource(), locateInWhole(slice, at));
            });
          })
          .Case([&](tensor::InsertSliceOp slice) {
            return convertInsertion(*this, slice);
          })
          .Case([&](tensor::ConcatOp join) { return convertJoin(*this, join); })
          .Default(Value());
  if (!result)
    return refuseToConvert(op) << "state it with linalg.generic or te.compute";
  return Elements{result};
}
