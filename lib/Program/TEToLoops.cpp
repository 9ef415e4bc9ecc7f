//===- TEToLoops.cpp - Buffers for tensors, and loops for computes --------===//
//
// Upstream's bufferization is not used: only a scatter writes in place, so all
// that is left to decide is where each result goes, and that depends on sinks
// and on when a call can still fail. A buffer holds one live tensor at a time.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Common/LoopNests.h"
#include "ingle/Backend/NVIDIA/Kernels.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/Tiling.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Program/Passes.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTTETOLOOPS
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static bool isTensor(Type type) { return isa<TensorType>(type); }

static bool isDynamicTensor(Type type) {
  return isTensor(type) && !cast<TensorType>(type).hasStaticShape();
}

/// A tensor crosses the edge of a region or a function in a buffer that is
/// there already, if its shape is known outside. Otherwise it brings its own,
/// and so goes with the scalars.
static bool isHeldOutside(Type type, Operation *owner) {
  return isTensor(type) &&
         (!isDynamicTensor(type) || isa<func::FuncOp, func::CallOp>(owner) ||
          (isa<scf::ForOp>(owner) && owner->hasAttr(kKeepsShapesAttr)));
}

static SmallVector<Type> getPassedTypes(TypeRange types, Operation *owner) {
  SmallVector<Type> passed;
  for (Type type : types)
    if (!isHeldOutside(type, owner))
      passed.push_back(getBufferType(type));
  return passed;
}

/// The shape of each result of a call that has a dynamic one.
using CallShapes = DenseMap<Value, Sizes>;

namespace {
/// Builds a function's new body beside the old one.
class FunctionLowering {
public:
  FunctionLowering(func::FuncOp function, const CallShapes &callShapes,
                   const DenseSet<Operation *> &callsToCPU)
      : function(function), callShapes(callShapes), callsToCPU(callsToCPU),
        builder(function.getLoc(), mapping,
                getBackend(function).hasOwnMemory() ? Processor::HostOfGPU
                                                    : Processor::CPU) {}
  LogicalResult run();

private:
  FailureOr<Values> addOutputs(Block *entry);
  void releaseReturnedWeights(Block &body);
  Value allocate(Type tensorType, ValueRange extents = {});
  Values getExtentsOf(Value tensor);
  Values getDynamicExtentsOf(Value buffer);
  Value duplicate(Value buffer);
  Value findFreeState(Value tensor);
  bool isWritable(Value tensor);
  Value findUpdatedBuffer(Value tensor);
  void prepareToWrite(Value buffer);
  Value getDestination(Value tensor);
  void copy(Value from, Value to);
  Values moveToHost(ValueRange operands, size_t numInputs);
  void moveBack(ValueRange operands, ValueRange onHost, size_t numInputs);
  Values passOn(Operation *owner, ValueRange values, ValueRange buffers);
  void bind(Operation *owner, ValueRange values, ValueRange buffers,
            ValueRange scalars);

  LogicalResult lower(Block &block);
  LogicalResult lower(Operation *op);
  void lowerCall(func::CallOp call);
  LogicalResult lowerExternal(ExternalOp call);
  void lowerSet(lazy::SetOp set);
  void lowerScatter(ScatterOp scatter);
  Values getCarriedBuffers(scf::WhileOp loop);
  LogicalResult lowerRegions(Operation *op);

  func::FuncOp function;
  const CallShapes &callShapes;
  /// The calls by which a function for a GPU leaves it.
  const DenseSet<Operation *> &callsToCPU;
  IRMapping mapping;
  KernelBuilder builder;
  /// The deliveries whose value was computed in the sink's memory.
  DenseSet<Operation *> reserved;

  /// The tensors that have passed their buffer on, and the op that took it.
  DenseSet<std::pair<Value, Operation *>> handovers;

  /// A state that the function gives a new value.
  struct State {
    StringAttr name;
    /// Null unless the function takes it too.
    Value old;
    /// Whether its buffer has been given to another tensor than `old`.
    bool isTaken = false;
  };
  /// By buffer.
  DenseMap<Value, State> states;
  /// The buffer that each new value of a state must end up in.
  DenseMap<Value, Value> homes;
  /// The last op of the body that can make the call fail, or null.
  Operation *lastFallible = nullptr;
  /// Whether every path to the insertion point has passed lazy.mark_written.
  bool isMarked = false;
  SmallVector<DictionaryAttr> argumentAttrs;
};
} // namespace

Value FunctionLowering::allocate(Type tensorType, ValueRange extents) {
  return memref::AllocOp::create(
      builder, cast<MemRefType>(getBufferType(tensorType)), extents);
}

/// The values of the dynamic extents of a tensor that is about to be computed.
Values FunctionLowering::getExtentsOf(Value tensor) {
  auto known = callShapes.find(tensor);
  Values extents;
  for (auto [size, stated] :
       llvm::zip(known == callShapes.end() ? getSizes(tensor) : known->second,
                 cast<ShapedType>(tensor.getType()).getShape()))
    if (ShapedType::isDynamic(stated))
      extents.push_back(builder.materialize(size));
  return extents;
}

Values FunctionLowering::getDynamicExtentsOf(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  Values extents;
  for (int64_t axis : llvm::seq(type.getRank()))
    if (type.isDynamicDim(axis))
      extents.push_back(builder.getExtent(buffer, axis));
  return extents;
}

Value FunctionLowering::duplicate(Value buffer) {
  Value own = allocate(buffer.getType(), getDynamicExtentsOf(buffer));
  copy(buffer, own);
  return own;
}

void FunctionLowering::prepareToWrite(Value buffer) {
  if (states.contains(buffer) && !std::exchange(isMarked, true))
    lazy::MarkWrittenOp::create(builder);
}

/// The buffer of the state that `tensor` becomes, if nothing needs the old
/// value any more: no reader, and no caller after a failure.
Value FunctionLowering::findFreeState(Value tensor) {
  Value buffer = homes.lookup(tensor);
  Operation *maker = tensor.getDefiningOp();
  if (!buffer || (lastFallible && !lastFallible->isBeforeInBlock(maker)))
    return nullptr;
  State &state = states[buffer];
  auto isDone = [&](Operation *reader) {
    return maker->getBlock()->findAncestorOpInBlock(*reader)->isBeforeInBlock(
        maker);
  };
  if (state.isTaken ||
      (state.old && !llvm::all_of(state.old.getUsers(), isDone)))
    return nullptr;
  state.isTaken = true;
  return buffer;
}

/// Inputs, weights and what the sink has been given are read-only.
bool FunctionLowering::isWritable(Value tensor) {
  if (isa<BlockArgument>(tensor) &&
      tensor.getParentBlock() == &function.front())
    return states.contains(mapping.lookup(tensor)) &&
           getBytes(tensor.getType()) > kMaxCopiedStateBytes;
  return !isa_and_present<lazy::GetOp, SizedOp>(tensor.getDefiningOp()) &&
         llvm::none_of(tensor.getUsers(), [&](Operation *user) {
           return reserved.contains(user);
         });
}

/// The buffer of the tensor that `tensor` is an update of, if it is free.
Value FunctionLowering::findUpdatedBuffer(Value tensor) {
  OpOperand *use = getUpdated(tensor);
  if (!use || !isWritable(use->get()))
    return nullptr;
  Operation *op = tensor.getDefiningOp();
  Value buffer = mapping.lookup(use->get());
  auto state = states.find(buffer);
  if (mayOverwrite(op, use->get()) &&
      handovers.insert({use->get(), op}).second) {
    if (state != states.end())
      state->second.isTaken = true;
    return buffer;
  }
  // In a branch, the scatter itself says so.
  if (state != states.end() && !isa<scf::IfOp>(op))
    (emitRemark(op->getLoc())
     << "this update copies all of state '" << state->second.name.getValue()
     << "', whose old value is still needed")
            .attachNote()
        << "to update in place, finish with the old value first";
  return nullptr;
}

/// Chooses the buffer of a tensor that is about to be computed.
Value FunctionLowering::getDestination(Value tensor) {
  if (Value known = mapping.lookupOrNull(tensor))
    return known;
  if (Value updated = findUpdatedBuffer(tensor)) {
    mapping.map(tensor, updated);
    return updated;
  }
  if (Value state = findFreeState(tensor)) {
    prepareToWrite(state);
    mapping.map(tensor, state);
    return state;
  }
  // `prepare` gives up what it delivers, so it cannot read that afterwards.
  bool mayShare = !function->hasAttr(kPrepareAttr) || tensor.hasOneUse();
  for (Operation *user : tensor.getUsers()) {
    auto set = dyn_cast<lazy::SetOp>(user);
    if (!set || !mayShare || set->getBlock() != tensor.getParentBlock() ||
        !mapping.contains(set.getSink()))
      continue;
    reserved.insert(set);
    Values extents = getExtentsOf(tensor);
    mapping.map(tensor, lazy::ReserveOp::create(builder,
                                                getBufferType(tensor.getType()),
                                                mapping.lookup(set.getSink()),
                                                set.getIndex(), extents));
    return mapping.lookup(tensor);
  }
  mapping.map(tensor, allocate(tensor.getType(), getExtentsOf(tensor)));
  return mapping.lookup(tensor);
}

void FunctionLowering::copy(Value from, Value to) {
  if (from == to)
    return;
  prepareToWrite(to);
  if (builder.drivesGPU())
    launchCopy(builder, from, to);
  else
    memref::CopyOp::create(builder, from, to);
}

/// Copies those of `values` that are held outside `owner` into `buffers`, and
/// returns the rest.
Values FunctionLowering::passOn(Operation *owner, ValueRange values,
                                ValueRange buffers) {
  Values scalars, sources;
  DenseSet<Value> overwritten;
  for (Value value : values) {
    Value lowered = mapping.lookup(value);
    if (!isHeldOutside(value.getType(), owner)) {
      // What came in may lie in the very memory that is about to be reused.
      bool isCarried =
          isDynamicTensor(value.getType()) && isa<BlockArgument>(lowered);
      scalars.push_back(isCarried ? duplicate(lowered) : lowered);
      continue;
    }
    if (Value buffer = buffers[sources.size()]; buffer != lowered)
      overwritten.insert(buffer);
    // Two states may swap, and so may what a loop carries.
    sources.push_back(overwritten.contains(lowered) ? duplicate(lowered)
                                                    : lowered);
  }
  // An allocation lasts only until it runs again, as in the next iteration.
  for (Value &scalar : scalars)
    if (auto type = dyn_cast<MemRefType>(scalar.getType());
        type && !type.hasStaticShape())
      scalar = duplicate(scalar);
  for (auto [source, buffer] : llvm::zip_equal(sources, buffers))
    copy(source, buffer);
  return scalars;
}

/// Maps each of `values` to the next buffer or the next scalar.
void FunctionLowering::bind(Operation *owner, ValueRange values,
                            ValueRange buffers, ValueRange scalars) {
  auto buffer = buffers.begin(), scalar = scalars.begin();
  for (Value value : values)
    mapping.map(value,
                isHeldOutside(value.getType(), owner) ? *buffer++ : *scalar++);
}

/// Gives each of a GPU's buffers a twin on the host, and fills the inputs'.
Values FunctionLowering::moveToHost(ValueRange operands, size_t numInputs) {
  Values onHost(operands);
  for (auto [number, operand] : llvm::enumerate(operands)) {
    if (!isa<MemRefType>(operand.getType()))
      continue;
    onHost[number] = allocate(operand.getType(), getDynamicExtentsOf(operand));
    onHost[number].getDefiningOp()->setAttr(kHostBufferAttr,
                                            builder.getI64IntegerAttr(number));
    if (number < numInputs)
      gpu::MemcpyOp::create(builder, Type(), {}, onHost[number], operand);
  }
  return onHost;
}

void FunctionLowering::moveBack(ValueRange operands, ValueRange onHost,
                                size_t numInputs) {
  for (size_t number : llvm::seq(numInputs, operands.size()))
    gpu::MemcpyOp::create(builder, Type(), {}, operands[number],
                          onHost[number]);
}

void FunctionLowering::lowerCall(func::CallOp call) {
  Values operands = llvm::map_to_vector(
      call.getOperands(), [&](Value value) { return mapping.lookup(value); });
  for (Value result : call.getResults())
    if (isTensor(result.getType()))
      operands.push_back(getDestination(result));

  // A task on the CPU works on copies.
  bool leavesGPU = callsToCPU.contains(call);
  Values passed =
      leavesGPU ? moveToHost(operands, call.getNumOperands()) : operands;
  auto lowered =
      func::CallOp::create(builder, call.getCallee(),
                           getPassedTypes(call.getResultTypes(), call), passed);
  if (leavesGPU)
    moveBack(operands, passed, call.getNumOperands());
  bind(call, call.getResults(),
       ValueRange(operands).drop_front(call.getNumOperands()),
       lowered.getResults());
}

LogicalResult FunctionLowering::lowerExternal(ExternalOp call) {
  // `prepare` may be built for another CPU than the function was.
  if (!function.isPublic() || function->hasAttr(kPrepareAttr))
    return emitModelError(call.getLoc())
           << "cannot compile " << call.getOrigin()
           << ": a te.external must be in a public function other than prepare";
  Values operands;
  for (Value argument : call.getArguments()) {
    Value lowered = mapping.lookup(argument);
    if (lowered.getType().isInteger(1))
      lowered = arith::ExtUIOp::create(builder, builder.getI8Type(), lowered);
    operands.push_back(lowered);
  }
  size_t numInputs = operands.size();
  for (Value result : call.getResults())
    operands.push_back(getDestination(result));

  Values passed = operands;
  if (builder.drivesGPU()) {
    remarkOnMoveToCPU(call.getLoc()) << call.getOrigin() << " is a C function";
    passed = moveToHost(operands, numInputs);
  }
  Value status = InvokeOp::create(
      builder, builder.getI32Type(), call.getSymbol(), call.getDTypes(),
      ValueRange(passed).take_front(numInputs),
      ValueRange(passed).drop_front(numInputs), call.getOriginAttr());
  status = arith::ExtSIOp::create(builder, builder.getI64Type(), status);
  Value zero = arith::ConstantIntOp::create(builder, 0, 64);
  CheckOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, status, zero),
      escapeBraces(call.getOrigin()) + " failed: its function " +
          call.getSymbol().str() + " returned {}",
      status);
  if (builder.drivesGPU())
    moveBack(operands, passed, numInputs);
  return success();
}

void FunctionLowering::lowerSet(lazy::SetOp set) {
  Value sink = mapping.lookup(set.getSink());
  Value buffer = mapping.lookup(set.getValue());
  if (!reserved.contains(set) &&
      (builder.drivesGPU() || !isDynamicTensor(set.getValue().getType()))) {
    Value own =
        lazy::ReserveOp::create(builder, buffer.getType(), sink, set.getIndex(),
                                getDynamicExtentsOf(buffer));
    copy(std::exchange(buffer, own), own);
  }
  lazy::SetOp::create(builder, sink, set.getIndex(), buffer);
}

void FunctionLowering::lowerScatter(ScatterOp scatter) {
  Value buffer = getDestination(scatter);
  copy(mapping.lookup(scatter.getDestination()), buffer);
  prepareToWrite(buffer);
  emitScatter(builder, scatter);
}

/// What a while loop carries differs from what its condition passes on, but
/// what it updates stays in one buffer.
Values FunctionLowering::getCarriedBuffers(scf::WhileOp loop) {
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

/// Lowers scf.if, scf.for and scf.while. Tensors cross a region's edge in
/// buffers that are allocated before the op.
LogicalResult FunctionLowering::lowerRegions(Operation *op) {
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
    builder.create(
        terminator->getLoc(), terminator->getName().getIdentifier(),
        passOn(op, terminator->getOperands(), isCondition ? results : carried));
  }
  bind(op, op->getResults(), results, lowered->getResults());
  return success();
}

LogicalResult FunctionLowering::lower(Operation *op) {
  builder.setLoc(op->getLoc());
  if (isa<ComputeOp, ScanOp>(op)) {
    if (function->hasAttr(kScheduleAttr))
      return success();
    for (Value result : op->getResults())
      getDestination(result);
    emitPlainLoops(builder, op, mapping);
  } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
    lowerScatter(scatter);
  } else if (auto sort = dyn_cast<SortOp>(op)) {
    if (builder.drivesGPU())
      return emitModelError(op->getLoc())
             << "cannot sort on a GPU: put te.sort in a task for the CPU";
    for (Value result : op->getResults())
      getDestination(result);
    emitSort(builder, sort, mapping);
  } else if (auto external = dyn_cast<ExternalOp>(op)) {
    return lowerExternal(external);
  } else if (auto load = dyn_cast<LoadOp>(op)) {
    Point point;
    mapping.map(load.getResult(),
                BodyEmitter(builder, mapping).emitLoad(load, point));
  } else if (isa<BoundedOp, SizedOp>(op)) {
    mapping.map(op->getResult(0), mapping.lookup(op->getOperand(0)));
  } else if (auto size = dyn_cast<SizeOp>(op)) {
    IndexExpr value =
        fromAffineMap(size.getMap(), size.getSizes(), nullptr).front();
    mapping.map(size.getResult(), builder.materialize(value));
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    mapping.map(dim.getResult(),
                memref::DimOp::create(builder, mapping.lookup(dim.getSource()),
                                      mapping.lookup(dim.getIndex())));
  } else if (auto call = dyn_cast<func::CallOp>(op)) {
    lowerCall(call);
  } else if (auto set = dyn_cast<lazy::SetOp>(op); set && hasTensors(set)) {
    lowerSet(set);
  } else if (isa<lazy::GetOp, lazy::ReleaseOp>(op)) {
    for (Value result : builder.clone(*op, mapping)->getResults())
      result.setType(getBufferType(result.getType()));
  } else if (isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op)) {
    return lowerRegions(op);
  } else if (containsOp(op, hasTensors)) {
    return emitModelError(op->getLoc())
           << "cannot compile " << op->getName().getStringRef()
           << " on tensors: state it as a te.compute";
  } else {
    builder.clone(*op, mapping);
  }
  return success();
}

LogicalResult FunctionLowering::lower(Block &block) {
  return success(llvm::all_of(block.without_terminator(), [&](Operation &op) {
    return succeeded(lower(&op));
  }));
}

/// The emitters leave repeated, invariant and unused ops to this.
static void cleanUp(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  auto simplify = [&] {
    eraseUnused(function);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
  };
  simplify();
  // Work items recompute what they need, which is cheaper than passing it in.
  function.walk([](scf::ForOp loop) { moveLoopInvariantCode(loop); });
  simplify();
}

/// Finds the buffer of each tensor result: a new argument, but for a state that
/// is one already.
FailureOr<Values> FunctionLowering::addOutputs(Block *entry) {
  Block &old = function.front();
  DenseMap<Attribute, Value> oldStates;
  for (unsigned i = 0; i < old.getNumArguments(); ++i)
    if (function.getArgAttr(i, kStateAttr))
      oldStates[function.getArgAttr(i, kNameAttr)] = old.getArgument(i);

  Values outputs;
  for (auto [i, value] : llvm::enumerate(old.getTerminator()->getOperands())) {
    if (!isTensor(value.getType()))
      continue;
    auto name = function.getResultAttrOfType<StringAttr>(i, kNameAttr);
    bool isState =
        function.isPublic() && name && function.getResultAttr(i, kStateAttr);
    if (isState && isDynamicTensor(value.getType()))
      return emitError(function.getLoc())
             << "state '" << name.getValue() << "' must have a static shape";
    Value before = isState ? oldStates.lookup(name) : nullptr;
    if (before && before.getType() != value.getType())
      return emitError(function.getLoc())
             << "state '" << name.getValue() << "' is both " << before.getType()
             << " and " << value.getType();
    if (!before)
      argumentAttrs.push_back(isState ? function.getResultAttrDict(i)
                                      : nullptr);
    outputs.push_back(before
                          ? mapping.lookup(before)
                          : entry->addArgument(getBufferType(value.getType()),
                                               value.getLoc()));
    if (isState) {
      states[outputs.back()] = {name, before};
      homes[value] = outputs.back();
    } else if (!mapping.contains(value) &&
               !value.getDefiningOp<lazy::GetOp>()) {
      mapping.map(value, outputs.back());
    }
  }
  return outputs;
}

/// The lazy passes cannot release a weight that may become a state's value.
void FunctionLowering::releaseReturnedWeights(Block &body) {
  for (lazy::GetOp get : body.getOps<lazy::GetOp>())
    if (llvm::none_of(get->getUsers(), llvm::IsaPred<lazy::ReleaseOp>))
      lazy::ReleaseOp::create(builder, mapping.lookup(get.getSource()),
                              get.getIndex(), mapping.lookup(get.getResult()));
}

static Operation *findLastFallible(Block &body) {
  for (Operation &op : llvm::reverse(body))
    if (containsOp<CheckOp, ExternalOp, lazy::GetOp, lazy::SetOp>(&op))
      return &op;
  return nullptr;
}

LogicalResult FunctionLowering::run() {
  auto hasOpenShape = [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), [&](Type type) {
      return isa<UnrankedTensorType>(type) ||
             (isa<lazy::GetOp>(op) && isDynamicTensor(type));
    });
  };
  if (!function.getBody().hasOneBlock() ||
      llvm::any_of(function.getArgumentTypes(),
                   llvm::IsaPred<UnrankedTensorType>) ||
      containsOp(function, hasOpenShape))
    return emitError(function.getLoc())
           << "cannot compile @" << function.getName()
           << ": a function of tensors needs one block, tensors of known rank "
              "and weights of static shape";
  bool isScheduled = function->hasAttr(kScheduleAttr);
  if (isScheduled && failed(verifySchedule(function)))
    return failure();

  Block &old = function.front();
  Block *entry = builder.createBlock(&function.getBody());
  for (Value argument : old.getArguments())
    mapping.map(argument, entry->addArgument(getBufferType(argument.getType()),
                                             argument.getLoc()));
  function.getAllArgAttrs(argumentAttrs);
  argumentAttrs.resize(entry->getNumArguments());
  FailureOr<Values> outputs = addOutputs(entry);
  // An initializer that fails has no state to leave as it was.
  if (!function->hasAttr(kInitializerAttr))
    lastFallible = findLastFallible(old);

  if (failed(outputs) || failed(lower(old))) {
    entry->erase();
    return failure();
  }
  builder.setLoc(function.getLoc());
  if (isScheduled)
    emitScheduledLoops(builder, function, mapping);
  Operation *terminator = old.getTerminator();
  Values scalars = passOn(function, terminator->getOperands(), *outputs);
  if (!states.empty())
    releaseReturnedWeights(old);
  func::ReturnOp::create(builder, terminator->getLoc(), scalars);
  old.erase();

  function.setType(builder.getFunctionType(entry->getArgumentTypes(),
                                           ValueRange(scalars).getTypes()));
  function.setAllArgAttrs(argumentAttrs);
  function.removeResAttrsAttr();
  function->removeAttr(kScheduleAttr);
  cleanUp(function);
  return success();
}

/// The caller allocates a result, so it must be able to work out the shape that
/// the callee will give it.
static LogicalResult findShapes(func::CallOp call, func::FuncOp callee,
                                CallShapes &shapes) {
  bool isKnown = true;
  auto inCaller = [&](const Symbol &symbol) -> Size {
    if (Size known = Size::of(symbol.value); !symbol.axis && known.isStatic())
      return known;
    auto bounded = symbol.value.getDefiningOp<BoundedOp>();
    auto argument =
        dyn_cast<BlockArgument>(bounded ? bounded.getSize() : symbol.value);
    isKnown &= argument && argument.getOwner() == &callee.front();
    if (!isKnown)
      return 0;
    return Size(Symbol{call.getOperand(argument.getArgNumber()), symbol.axis});
  };
  for (OpResult result : call.getResults()) {
    if (!isDynamicTensor(result.getType()))
      continue;
    isKnown &= callee.getBody().hasOneBlock() &&
               isa<RankedTensorType>(result.getType());
    if (isKnown)
      for (const Size &size :
           getSizes(callee.front().back().getOperand(result.getResultNumber())))
        shapes[result].push_back(size.substitute(inCaller));
  }
  if (!isKnown)
    return emitError(call.getLoc())
           << "cannot compile the call of @" << callee.getName()
           << ": the shapes of its results must follow from its arguments";
  return success();
}

/// Such a function has no output for a state that it is given.
static bool writesState(func::FuncOp function) {
  return function.isPublic() &&
         llvm::any_of(llvm::seq(function.getNumResults()), [&](unsigned i) {
           return function.getResultAttr(i, kStateAttr) != nullptr;
         });
}

namespace {
struct ConvertTEToLoopsPass
    : ingle::impl::ConvertTEToLoopsBase<ConvertTEToLoopsPass> {
  void runOnOperation() override {
    if (failed(verifyLimits(getOperation())))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    CallShapes shapes;
    DenseSet<Operation *> callsToCPU;
    WalkResult found = getOperation().walk([&](func::CallOp call) {
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      if (writesState(callee))
        return WalkResult(emitError(call.getLoc())
                          << "cannot compile the call of @" << callee.getName()
                          << ": it is a method that writes state");
      auto caller = call->getParentOfType<func::FuncOp>();
      if (caller && getBackend(caller).hasOwnMemory() &&
          !getBackend(callee).hasOwnMemory())
        callsToCPU.insert(call);
      return WalkResult(findShapes(call, callee, shapes));
    });
    if (found.wasInterrupted())
      return signalPassFailure();

    SmallVector<func::FuncOp> functions;
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      FunctionType type = function.getFunctionType();
      if (llvm::any_of(type.getInputs(), isTensor) ||
          llvm::any_of(type.getResults(), isTensor) ||
          containsOp(function, hasTensors))
        functions.push_back(function);
    }
    if (failed(failableParallelForEach(
            &getContext(), functions, [&](func::FuncOp function) {
              return FunctionLowering(function, shapes, callsToCPU).run();
            })))
      signalPassFailure();
  }
};
} // namespace
