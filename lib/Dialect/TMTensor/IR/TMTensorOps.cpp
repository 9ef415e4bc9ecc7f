//===- TMTensorOps.cpp - torch-mlir's ops beside linalg -------------------===//
//
// Sizes may vary, so whether they agree is for the conversion to check.
//
//===----------------------------------------------------------------------===//

#include "ingle/Dialect/TMTensor/IR/TMTensorOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle::tm_tensor;

#include "ingle/Dialect/TMTensor/IR/TMTensorDialect.cpp.inc"

#define GET_OP_CLASSES
#include "ingle/Dialect/TMTensor/IR/TMTensorOps.cpp.inc"

void TMTensorDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ingle/Dialect/TMTensor/IR/TMTensorOps.cpp.inc"
      >();
}

static int64_t getRank(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getRank();
}

static LogicalResult verifyCounts(DestinationStyleOpInterface op,
                                  int64_t fewestInputs, int64_t mostInputs,
                                  int64_t outputs) {
  if (op.getNumDpsInputs() >= fewestInputs &&
      op.getNumDpsInputs() <= mostInputs && op.getNumDpsInits() == outputs)
    return success();
  InFlightDiagnostic diag = op->emitOpError("must have ") << fewestInputs;
  if (mostInputs != fewestInputs)
    diag << " or " << mostInputs;
  return diag << " ins and " << outputs << " outs";
}

static LogicalResult verifyAxis(Operation *op, uint64_t axis,
                                ValueRange tensors) {
  for (Value tensor : tensors)
    if (getRank(tensor) != getRank(tensors[0]) || axis >= getRank(tensor))
      return op->emitOpError("must have tensors of one rank, with an axis ")
             << static_cast<int64_t>(axis);
  return success();
}

/// The body takes an element of each tensor.
static LogicalResult verifyBody(Operation *op, ValueRange tensors,
                                Type result) {
  auto elements = llvm::map_to_vector(
      tensors, [](Value tensor) { return getElementTypeOrSelf(tensor); });
  Block &body = op->getRegion(0).front();
  if (!llvm::equal(body.getArgumentTypes(), elements))
    return op->emitOpError("must have a body that takes ") << elements;
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield->getOperandTypes(), TypeRange(result)))
    return op->emitOpError("must have a body that yields ") << result;
  return success();
}

static LogicalResult verifySameElements(Operation *op, Value in, Value out) {
  if (getElementTypeOrSelf(in) == getElementTypeOrSelf(out))
    return success();
  return op->emitOpError("must have one element type for ")
         << in.getType() << " and " << out.getType();
}

static LogicalResult verifyOneShape(Operation *op, ValueRange outputs) {
  auto getShape = [](Type type) { return cast<ShapedType>(type).getShape(); };
  if (llvm::all_equal(llvm::map_range(outputs.getTypes(), getShape)))
    return success();
  return op->emitOpError("must have outs of one shape");
}

LogicalResult ScanOp::verify() {
  if (failed(verifyCounts(*this, 1, 1, 2)))
    return failure();
  Value in = getInputs()[0], out = getOutputs()[0];
  return success(
      succeeded(verifyAxis(*this, getDimension(), {in, out})) &&
      succeeded(verifySameElements(*this, in, out)) &&
      succeeded(verifyBody(*this, {in, in}, getElementTypeOrSelf(in))));
}

LogicalResult ScatterOp::verify() {
  if (failed(verifyCounts(*this, 2, 2, 1)))
    return failure();
  Value updates = getInputs()[0], out = getOutputs()[0];
  auto indices = cast<ShapedType>(getInputs()[1].getType());
  ArrayRef<int64_t> axes = getDimensionMap();
  if (indices.getRank() != 2 || indices.getDimSize(1) != std::ssize(axes) ||
      !indices.getElementType().isInteger())
    return emitOpError("must have a matrix of integer indices, with a column "
                       "for each of the ")
           << axes.size() << " entries of its dimension_map";
  int64_t rank = getRank(out), sliceRank = getRank(updates) - 1;
  if (sliceRank < 0 || sliceRank > rank)
    return emitOpError("must have updates of rank 1 to ") << rank + 1;
  for (int64_t axis : axes)
    if (axis < 0 || axis >= rank || llvm::count(axes, axis) > 1)
      return emitOpError("must list distinct axes of its destination in its "
                         "dimension_map");
  for (int64_t axis : llvm::seq(rank - sliceRank))
    if (!llvm::is_contained(axes, axis))
      return emitOpError(
                 "must have an index or an axis of the updates for axis ")
             << axis;
  return success(
      succeeded(verifySameElements(*this, updates, out)) &&
      succeeded(verifyBody(*this, {out, out}, getElementTypeOrSelf(out))));
}

LogicalResult SortOp::verify() {
  SmallVector<Value> pairs;
  for (Value tensor : getOutputs())
    pairs.append(2, tensor);
  return success(
      succeeded(verifyCounts(*this, 0, 0,
                             std::max<size_t>(getOutputs().size(), 1))) &&
      succeeded(verifyAxis(*this, getDimension(), getOutputs())) &&
      succeeded(verifyOneShape(*this, getOutputs())) &&
      succeeded(verifyBody(*this, pairs, IntegerType::get(getContext(), 1))));
}

LogicalResult TopkOp::verify() {
  if (failed(verifyCounts(*this, 1, 2, 2)))
    return failure();
  if (!getElementTypeOrSelf(getOutputs()[1]).isInteger(32))
    return emitOpError("must have positions of i32");
  Value in = getInputs()[0];
  return success(succeeded(verifyAxis(*this, getDimension(), getOperands())) &&
                 succeeded(verifyOneShape(*this, getOutputs())) &&
                 succeeded(verifySameElements(*this, in, getOutputs()[0])) &&
                 succeeded(verifyBody(*this, {in, in},
                                      IntegerType::get(getContext(), 1))));
}

LogicalResult AttentionOp::verify() {
  return success(
      succeeded(verifyCounts(*this, 3, 4, 1)) &&
      succeeded(verifySameElements(*this, getInputs()[0], getOutputs()[0])));
}
