//===- BufferizeOps.cpp - Each op on tensors as ops on buffers ------------===//

#include "FunctionBufferizer.h"

#include "ingle/Backend/Common/BodyEmitter.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Puts copies of `ops` in a kernel, which writes `results` to their buffers.
void FunctionBufferizer::createKernel(ArrayRef<Operation *> ops,
                                      ValueRange results) {
  Values outputs = llvm::map_to_vector(
      results, [&](Value result) { return getDestination(result); });
  auto kernel = KernelOp::create(builder, ValueRange(), outputs);
  Block *body = &kernel.getRegion().emplaceBlock();
  auto addInput = [&](Value tensor, Value buffer) -> Value {
    kernel.getInputsMutable().append(buffer);
    Value argument = body->addArgument(tensor.getType(), tensor.getLoc());
    if (!isDynamicTensor(tensor.getType()))
      return argument;
    builder.setInsertionPoint(kernel);
    Values extents = getExtentsOf(tensor, getSizes(tensor));
    builder.setInsertionPointToEnd(body);
    return SizedOp::create(builder, tensor.getType(), argument, extents);
  };

  OpBuilder::InsertionGuard guard(builder);
  IRMapping inside;
  auto capture = [&](Value value) {
    if (!inside.contains(value))
      inside.map(value, isTensor(value.getType())
                            ? addInput(value, mapping.lookup(value))
                            : mapping.lookup(value));
  };
  for (Operation *op : ops) {
    // A scatter's destination is in the output by now. If the body loads from
    // that tensor too, it needs the old buffer.
    auto scatter = dyn_cast<ScatterOp>(op);
    Value destination =
        scatter ? addInput(scatter.getDestination(), outputs.front()) : Value();
    for (Value operand : op->getOperands().drop_front(scatter ? 1 : 0))
      capture(operand);
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { capture(use->get()); });
    builder.setInsertionPointToEnd(body);
    Operation *clone = builder.clone(*op, inside);
    if (scatter)
      cast<ScatterOp>(clone).getDestinationMutable().assign(destination);
  }
  te::ReturnOp::create(builder, llvm::map_to_vector(results, [&](Value result) {
                         return inside.lookup(result);
                       }));
}

void FunctionBufferizer::lowerScatter(ScatterOp scatter) {
  Value buffer = getDestination(scatter);
  copy(mapping.lookup(scatter.getDestination()), buffer);
  prepareToWrite(buffer);
  createKernel(scatter.getOperation(), scatter.getResult());
}

void FunctionBufferizer::lowerDim(tensor::DimOp dim) {
  Size size = Size::of(dim);
  // Only with a constant axis does the size follow from the tensor's shape.
  mapping.map(dim.getResult(),
              size == Size(Symbol{dim})
                  ? memref::DimOp::create(builder,
                                          mapping.lookup(dim.getSource()),
                                          mapping.lookup(dim.getIndex()))
                  : restate(size));
}

void FunctionBufferizer::lowerCall(func::CallOp call) {
  Values operands = llvm::map_to_vector(
      call.getOperands(), [&](Value value) { return mapping.lookup(value); });
  for (Value result : call.getResults())
    if (isTensor(result.getType()))
      operands.push_back(getDestination(result));
  auto lowered = func::CallOp::create(
      builder, call.getCallee(), getPassedTypes(call.getResultTypes(), call),
      operands);
  bind(call, call.getResults(),
       ValueRange(operands).drop_front(call.getNumOperands()),
       lowered.getResults());
}

LogicalResult FunctionBufferizer::lowerExternal(ExternalOp call) {
  // `prepare` may be built for another CPU than the function was.
  if (!function.isPublic() || function->hasAttr(kPrepareAttr))
    return emitModelError(call.getLoc())
           << "cannot compile " << call.getOrigin()
           << ": a te.external must be in a public function other than prepare";
  Values inputs;
  for (Value argument : call.getArguments()) {
    Value lowered = mapping.lookup(argument);
    if (lowered.getType().isInteger(1))
      lowered = arith::ExtUIOp::create(builder, builder.getI8Type(), lowered);
    inputs.push_back(lowered);
  }
  Values outputs = llvm::map_to_vector(
      call.getResults(), [&](Value result) { return getDestination(result); });
  auto invoke =
      InvokeOp::create(builder, builder.getI32Type(), call.getSymbol(),
                       call.getDTypes(), inputs, outputs);
  invoke->setAttr(kOriginAttr, call.getOriginAttr());
  Value status = arith::ExtSIOp::create(builder, builder.getI64Type(), invoke);
  Value zero = arith::ConstantIntOp::create(builder, 0, 64);
  CheckOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, status, zero),
      escapeBraces(call.getOrigin()) + " failed: its function " +
          call.getSymbol().str() + " returned {}",
      status);
  return success();
}

void FunctionBufferizer::lowerSet(lazy::SetOp set) {
  Value sink = mapping.lookup(set.getSink());
  Value buffer = mapping.lookup(set.getValue());
  if (!reserved.contains(set)) {
    Value own =
        lazy::ReserveOp::create(builder, buffer.getType(), sink, set.getIndex(),
                                getBufferExtents(buffer));
    copy(std::exchange(buffer, own), own);
  }
  cast<lazy::SetOp>(builder.clone(*set, mapping))
      .getValueMutable()
      .assign(buffer);
}

/// What a while loop carries differs from what its condition passes on, but
/// what it updates stays in one buffer.
Values FunctionBufferizer::getCarriedBuffers(scf::WhileOp loop) {
  DenseMap<OpOperand *, Value> shared;
  for (Value result : loop.getResults())
    if (OpOperand *init = getUpdated(result); init && mapping.contains(result))
      shared[init] = mapping.lookup(result);
  Values buffers;
  for (OpOperand &init : loop->getOpOperands())
    if (Type type = init.get().getType(); isHeldOutside(type, loop))
      buffers.push_back(shared.contains(&init) ? shared[&init]
                                               : allocate(type));
  return buffers;
}

/// Such a loop copies what it yields into a buffer of the first shape, so a
/// claim that the sizes do not prove is checked at run time.
void FunctionBufferizer::checkKeptShapes(scf::ForOp loop) {
  auto toInteger = [&](Value extent) -> Value {
    return arith::IndexCastOp::create(builder, builder.getI64Type(), extent);
  };
  for (auto [carried, next] :
       llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues())) {
    if (!isDynamicTensor(carried.getType()))
      continue;
    Values before = getExtentsOf(carried, getSizes(carried));
    Values after = getExtentsOf(next, getSizes(next));
    for (auto [from, to] : llvm::zip(before, after))
      if (Size::of(from) != Size::of(to))
        CheckOp::create(
            builder,
            Value(arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, from,
                                        to)),
            "a loop marked te.keeps_shapes changes an extent from {} to {}",
            Values{toInteger(from), toInteger(to)});
  }
}

/// Lowers scf.if, scf.for and scf.while. Tensors cross a region's edge in
/// buffers that are allocated before the op.
LogicalResult FunctionBufferizer::lowerRegions(Operation *op) {
  Values results;
  for (Value result : op->getResults())
    if (isHeldOutside(result.getType(), op))
      results.push_back(getDestination(result));
  auto loop = dyn_cast<scf::WhileOp>(op);
  Values carried = loop ? getCarriedBuffers(loop) : results;

  Values operands =
      passOn(op, op->getOperands(), isa<scf::IfOp>(op) ? Values() : carried);
  OperationState state(op->getLoc(), op->getName(), operands,
                       getPassedTypes(op->getResultTypes(), op),
                       op->getAttrs());
  state.attributes.erase(kKeepsShapesAttr);
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *lowered = builder.create(state);

  OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] : llvm::zip(op->getRegions(), lowered->getRegions())) {
    if (from.empty())
      continue;
    llvm::SaveAndRestore restore(isMarked);
    SmallVector<Type> types = getPassedTypes(from.getArgumentTypes(), op);
    Block *block = builder.createBlock(
        &to, {}, types, SmallVector<Location>(types.size(), op->getLoc()));
    Operation *terminator = from.front().getTerminator();
    bool isCondition = isa<scf::ConditionOp>(terminator);
    bind(op, from.getArguments(), isCondition ? carried : results,
         block->getArguments());
    if (failed(lower(from.front())))
      return failure();
    if (auto counted = dyn_cast<scf::ForOp>(op);
        counted && counted->hasAttr(kKeepsShapesAttr))
      checkKeptShapes(counted);
    builder.create(
        terminator->getLoc(), terminator->getName().getIdentifier(),
        passOn(op, terminator->getOperands(), isCondition ? results : carried));
  }
  bind(op, op->getResults(), results, lowered->getResults());
  return success();
}

LogicalResult FunctionBufferizer::lower(Operation *op) {
  builder.setLoc(op->getLoc());
  if (isa<AttentionOp, ComputeOp, ScanOp, SortOp>(op)) {
    if (stages.empty())
      createKernel(op, op->getResults());
  } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
    lowerScatter(scatter);
  } else if (auto external = dyn_cast<ExternalOp>(op)) {
    return lowerExternal(external);
  } else if (auto load = dyn_cast<LoadOp>(op)) {
    Point point;
    mapping.map(load.getResult(),
                BodyEmitter(builder, mapping).emitLoad(load, point));
  } else if (auto sized = dyn_cast<SizedOp>(op)) {
    mapping.map(sized.getResult(), mapping.lookup(sized.getTensor()));
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    lowerDim(dim);
  } else if (auto call = dyn_cast<func::CallOp>(op)) {
    lowerCall(call);
  } else if (auto set = dyn_cast<lazy::SetOp>(op); set && hasTensors(set)) {
    lowerSet(set);
  } else if (isa<lazy::GetOp, lazy::ReleaseOp>(op)) {
    for (Value result : builder.clone(*op, mapping)->getResults())
      result.setType(getBufferType(result.getType()));
  } else if (isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op)) {
    return lowerRegions(op);
  } else if (!isa<KernelOp>(op) && containsOp(op, hasTensors)) {
    return emitModelError(op->getLoc())
           << "cannot compile " << op->getName().getStringRef()
           << " on tensors: state it as a te.compute";
  } else {
    builder.clone(*op, mapping);
  }
  return success();
}

LogicalResult FunctionBufferizer::lower(Block &block) {
  return success(llvm::all_of(block.without_terminator(), [&](Operation &op) {
    return succeeded(lower(&op));
  }));
}
