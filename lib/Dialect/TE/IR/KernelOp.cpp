//===- KernelOp.cpp - Tensor expressions between buffers ------------------===//

#include "ingle/Dialect/TE/IR/TEOps.h"
#include "ingle/Support/Types.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace ingle::te;

static bool holdsTensor(Type bufferType, Type tensorType) {
  auto buffer = cast<MemRefType>(bufferType);
  auto tensor = dyn_cast<RankedTensorType>(tensorType);
  if (!tensor || !ingle::isDense(buffer) ||
      buffer.getShape() != tensor.getShape())
    return false;
  return tensor.getElementType().isSignlessInteger(1)
             ? buffer.getElementType().isSignlessInteger(8)
             : buffer.getElementType() == tensor.getElementType();
}

static LogicalResult verifyBuffers(KernelOp kernel, StringRef role,
                                   TypeRange buffers, TypeRange tensors) {
  if (buffers.size() != tensors.size())
    return kernel.emitOpError() << "has " << buffers.size() << " " << role
                                << "s for " << tensors.size() << " tensors";
  for (auto [buffer, tensor] : llvm::zip(buffers, tensors))
    if (!holdsTensor(buffer, tensor))
      return kernel.emitOpError()
             << role << " " << buffer << " cannot hold " << tensor;
  return success();
}

/// The input that only `scatter` reads, as its destination, or null.
static Value findDestinationBuffer(KernelOp kernel, ScatterOp scatter) {
  Value tensor = scatter.getDestination();
  if (auto sized = tensor.getDefiningOp<SizedOp>(); sized && tensor.hasOneUse())
    tensor = sized.getTensor();
  auto argument = dyn_cast<BlockArgument>(tensor);
  return argument && argument.hasOneUse()
             ? kernel.getInputs()[argument.getArgNumber()]
             : Value();
}

LogicalResult KernelOp::verifyRegions() {
  if (!isa<ReturnOp>(getBody()->back()))
    return emitOpError("body must end with a te.return");
  if (failed(verifyBuffers(*this, "input", getInputs().getTypes(),
                           getBody()->getArgumentTypes())) ||
      failed(verifyBuffers(*this, "output", getOutputs().getTypes(),
                           getReturned().getTypes())))
    return failure();

  for (Operation &op : getBody()->without_terminator()) {
    if (!isa<AttentionOp, ComputeOp, ScanOp, ScatterOp, SizedOp, SortOp>(op))
      return op.emitOpError(
          "cannot be in a te.kernel, which holds only "
          "computes, scans, scatters, sorts, attention and te.sized");
    if (isa<ScatterOp>(op) &&
        !llvm::is_contained(getReturned(), op.getResult(0)))
      return emitOpError("must return the result of a scatter");
  }
  bool usesOuterTensor = false;
  visitUsedValuesDefinedAbove(getRegion(), getRegion(), [&](OpOperand *use) {
    usesOuterTensor |= isa<TensorType>(use->get().getType());
  });
  if (usesOuterTensor)
    return emitOpError("body must not use a tensor from outside");

  for (auto [tensor, output] : llvm::zip(getReturned(), getOutputs())) {
    if (!isa_and_present<AttentionOp, ComputeOp, ScanOp, ScatterOp, SortOp>(
            tensor.getDefiningOp()) ||
        llvm::count(getReturned(), tensor) != 1)
      return emitOpError("must compute each tensor that it returns, and "
                         "return it once");
    auto scatter = tensor.getDefiningOp<ScatterOp>();
    if (scatter && findDestinationBuffer(*this, scatter) != output)
      return emitOpError("must return a scatter to the buffer of its "
                         "destination, which nothing else may read");
    if (llvm::count(getOperands(), output) != (scatter ? 2 : 1))
      return emitOpError("has an output that is also another operand");
  }
  return success();
}
