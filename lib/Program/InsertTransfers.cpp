//===- InsertTransfers.cpp - Copies between a host and its device ---------===//
//
// If a function's back end has memory of its own, the function's buffers lie
// there, but the function itself runs on the host and launches the kernels. So
// the host needs a copy of whatever it works on:
//
//   memref.load                      one element, downloaded to the stack
//   te.invoke, or a call of a        a host buffer for each operand, downloaded
//   function that runs on the host   before the op and uploaded after it
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Buffers.h"
#include "ingle/Dialect/TE/IR/TEOps.h"
#include "ingle/Program/Passes.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ingle {
#define GEN_PASS_DEF_INSERTTRANSFERS
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// Whether all of an argument is written before any of it is read.
static bool isOverwritten(BlockArgument buffer) {
  for (Operation &op : *buffer.getOwner()) {
    auto isUse = [&](Operation *user) {
      return !isa<memref::DimOp>(user) && op.isAncestor(user);
    };
    if (llvm::none_of(buffer.getUsers(), isUse))
      continue;
    return isa<te::KernelOp, memref::CopyOp>(op) &&
           hasEffect<MemoryEffects::Write>(&op, Value(buffer)) &&
           !hasEffect<MemoryEffects::Read>(&op, Value(buffer));
  }
  return false;
}

namespace {
/// The copies that an operand needs, for an op that runs on the host.
struct Directions {
  bool download, upload;
};

class TransferInserter {
public:
  TransferInserter(func::FuncOp function, const SymbolTable &symbols)
      : function(function), symbols(symbols),
        builder(function.getLoc(), function.getContext()) {}
  LogicalResult run();

private:
  void downloadElement(memref::LoadOp load);
  void moveToHost(Operation *op, Operation *last,
                  function_ref<Directions(unsigned)> getDirections);
  void moveInvoke(te::InvokeOp invoke);
  void moveCall(func::CallOp call, func::FuncOp callee);
  LogicalResult visit(Operation *op);

  func::FuncOp function;
  const SymbolTable &symbols;
  ImplicitLocOpBuilder builder;
  /// For each element type, the place on the stack that loads download to.
  DenseMap<Type, Value> stackSpace;
};
} // namespace

static bool liesOnDevice(Value value) {
  return isa<BaseMemRefType>(value.getType()) && !te::liesOnHost(value);
}

void TransferInserter::downloadElement(memref::LoadOp load) {
  Type element = load.getType();
  Value &onStack = stackSpace[element];
  if (!onStack) {
    builder.setInsertionPointToStart(&function.front());
    onStack = memref::AllocaOp::create(builder, MemRefType::get(1, element));
  }

  builder.setInsertionPoint(load);
  Value zero = arith::ConstantIndexOp::create(builder, 0), offset = zero;
  for (auto [axis, index] : llvm::enumerate(load.getIndices())) {
    if (axis == 0) {
      offset = index;
      continue;
    }
    Value extent = builder.createOrFold<memref::DimOp>(load.getMemRef(), axis);
    offset = arith::AddIOp::create(
        builder, arith::MulIOp::create(builder, offset, extent), index);
  }
  OpFoldResult one = builder.getIndexAttr(1);
  auto layout = builder.getAttr<StridedLayoutAttr>(ShapedType::kDynamic, 1);
  Value onDevice = memref::ReinterpretCastOp::create(
      builder, MemRefType::get(1, element, layout), load.getMemRef(),
      OpFoldResult(offset), ArrayRef(one), ArrayRef(one));
  gpu::MemcpyOp::create(builder, Type(), ValueRange(), onStack, onDevice);
  load.getMemrefMutable().assign(onStack);
  load.getIndicesMutable().assign(zero);
}

/// Gives `op` host buffers in place of the device's. Uploads follow `last`.
void TransferInserter::moveToHost(
    Operation *op, Operation *last,
    function_ref<Directions(unsigned)> getDirections) {
  for (OpOperand &operand : op->getOpOperands()) {
    Value onDevice = operand.get();
    if (!liesOnDevice(onDevice))
      continue;
    auto type = cast<MemRefType>(onDevice.getType());
    builder.setInsertionPoint(op);
    SmallVector<Value> extents;
    for (int64_t axis : llvm::seq(type.getRank()))
      if (type.isDynamicDim(axis))
        extents.push_back(builder.createOrFold<memref::DimOp>(onDevice, axis));
    auto onHost = memref::AllocOp::create(builder, type, extents);
    // These buffers live for one op, so each op can use the same few.
    onHost->setAttr(kHostBufferAttr,
                    builder.getI64IntegerAttr(operand.getOperandNumber()));
    operand.set(onHost);

    Directions directions = getDirections(operand.getOperandNumber());
    if (directions.download)
      gpu::MemcpyOp::create(builder, Type(), ValueRange(), onHost, onDevice);
    builder.setInsertionPointAfter(last);
    if (directions.upload)
      last = gpu::MemcpyOp::create(builder, Type(), ValueRange(), onDevice,
                                   onHost);
  }
}

void TransferInserter::moveInvoke(te::InvokeOp invoke) {
  auto origin = invoke->getAttrOfType<StringAttr>(te::kOriginAttr);
  remarkOnMoveToHost(invoke.getLoc())
      << (origin ? origin.getValue() : invoke.getSymbol())
      << " is a C function";
  // A function that has failed has no results to upload.
  Operation *next = invoke->getNextNode();
  while (next && isa_and_present<arith::ArithDialect>(next->getDialect()))
    next = next->getNextNode();
  size_t numInputs = invoke.getInputs().size();
  moveToHost(invoke, isa_and_present<te::CheckOp>(next) ? next : invoke,
             [&](unsigned number) {
               return Directions{number < numInputs, number >= numInputs};
             });
}

void TransferInserter::moveCall(func::CallOp call, func::FuncOp callee) {
  moveToHost(call, call, [&](unsigned number) {
    if (callee.isExternal())
      return Directions{true, true};
    BlockArgument buffer = callee.getArgument(number);
    return Directions{!isOverwritten(buffer),
                      te::findWrites(buffer, symbols) != te::Written::Never};
  });
}

LogicalResult TransferInserter::visit(Operation *op) {
  if (llvm::none_of(op->getOperands(), liesOnDevice))
    return success();
  func::FuncOp callee;
  if (auto call = dyn_cast<func::CallOp>(op)) {
    callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee || getBackend(callee).hasOwnMemory())
      return success();
  }
  for (Value operand : op->getOperands()) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    if (liesOnDevice(operand) && (!type || !isDense(type)))
      return emitModelError(op->getLoc())
             << "cannot copy " << operand.getType() << " to the host for "
             << op->getName().getStringRef()
             << ": it must be row-major with no gaps";
  }

  builder.setLoc(op->getLoc());
  if (auto load = dyn_cast<memref::LoadOp>(op))
    downloadElement(load);
  else if (auto invoke = dyn_cast<te::InvokeOp>(op))
    moveInvoke(invoke);
  else
    moveCall(cast<func::CallOp>(op), callee);
  return success();
}

LogicalResult TransferInserter::run() {
  SmallVector<Operation *> onHost;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<memref::LoadOp, te::InvokeOp, func::CallOp>(op))
      onHost.push_back(op);
    // Only the regions of scf ops are known to run on the host.
    return op == function || isa_and_present<scf::SCFDialect>(op->getDialect())
               ? WalkResult::advance()
               : WalkResult::skip();
  });
  return success(llvm::all_of(
      onHost, [&](Operation *op) { return succeeded(visit(op)); }));
}

namespace {
struct InsertTransfersPass
    : ingle::impl::InsertTransfersBase<InsertTransfersPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (getBackend(function).hasOwnMemory() &&
          getPhase(function) >= Phase::Buffers &&
          failed(TransferInserter(function, symbols).run()))
        return signalPassFailure();
  }
};
} // namespace
