//===- Bufferize.cpp - A buffer for each tensor ---------------------------===//
//
// Each function gets a new body, in which memrefs take the place of tensors and
// each tensor expression sits in a te.kernel that names its buffers. A buffer
// holds one live tensor at a time. A result goes to the first of these that
// applies:
//
//   1. the buffer that the caller gives for it, if it is returned;
//   2. the buffer of the tensor that it updates, if nothing reads that later;
//   3. the buffer of the state that it becomes, once the old value is dead and
//      the call can no longer fail;
//   4. the sink's memory, if it is delivered;
//   5. a memref.alloc, which the planner places in the workspace.
//
// Upstream's bufferization is not used: only a scatter writes in place, and it
// knows nothing of sinks, or of when a call can still fail.
//
//===----------------------------------------------------------------------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/BodyEmitter.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Program/Passes.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingle {
#define GEN_PASS_DEF_BUFFERIZE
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
class FunctionBufferizer {
public:
  FunctionBufferizer(func::FuncOp function, const CallShapes &callShapes)
      : function(function), callShapes(callShapes),
        builder(function.getLoc(), mapping) {}
  LogicalResult run();

private:
  Value getBufferExtent(Value buffer, unsigned axis);
  Values getBufferExtents(Value buffer);
  Value restate(const Size &size);
  Values getExtentsOf(Value tensor, ArrayRef<Size> shape);

  Value allocate(Type tensorType, ValueRange extents = {});
  Value findFreeState(Value tensor);
  bool isWritable(Value tensor);
  Value findUpdatedBuffer(Value tensor);
  void prepareToWrite(Value buffer);
  Value getDestination(Value tensor);

  void copy(Value from, Value to);
  Value duplicate(Value buffer);
  Values passOn(Operation *owner, ValueRange values, ValueRange buffers);
  void bind(Operation *owner, ValueRange values, ValueRange buffers,
            ValueRange scalars);

  void createKernel(ArrayRef<Operation *> ops, ValueRange results);
  void lowerScatter(ScatterOp scatter);
  void lowerDim(tensor::DimOp dim);
  void lowerCall(func::CallOp call);
  LogicalResult lowerExternal(ExternalOp call);
  void lowerSet(lazy::SetOp set);
  Values getCarriedBuffers(scf::WhileOp loop);
  void checkKeptShapes(scf::ForOp loop);
  LogicalResult lowerRegions(Operation *op);
  LogicalResult lower(Operation *op);
  LogicalResult lower(Block &block);

  FailureOr<Values> addOutputs(Block *entry);
  void releaseReturnedWeights(Block &body);
  void lowerStages();
  void markBools(ValueRange outputs);

  func::FuncOp function;
  const CallShapes &callShapes;
  /// From the old body to the new one: a tensor has become its buffer.
  IRMapping mapping;
  KernelBuilder builder;
  /// The computes that the function's schedule runs together, as one kernel.
  SmallVector<Operation *> stages;
  /// By buffer and axis. One value for each shows which sizes are equal.
  DenseMap<std::pair<Value, unsigned>, Value> bufferExtents;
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

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

Value FunctionBufferizer::getBufferExtent(Value buffer, unsigned axis) {
  Value &extent = bufferExtents[{buffer, axis}];
  if (!extent) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfterValue(buffer);
    extent = builder.getExtent(buffer, axis);
  }
  return extent;
}

/// Those that the buffer's type leaves open.
Values FunctionBufferizer::getBufferExtents(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  Values extents;
  for (int64_t axis : llvm::seq(type.getRank()))
    if (type.isDynamicDim(axis))
      extents.push_back(getBufferExtent(buffer, axis));
  return extents;
}

/// A size of the old body as a value of the new one. It is the same polynomial,
/// so the emitters know as much of the shapes as the schedule's author did.
Value FunctionBufferizer::restate(const Size &size) {
  auto inNewBody = [&](const Symbol &symbol) {
    Value value = mapping.lookup(symbol.value);
    return Size(
        Symbol{symbol.axis ? getBufferExtent(value, *symbol.axis) : value});
  };
  return size.substitute(inNewBody).getValue(builder);
}

/// The values of those sizes in `shape` that the tensor's type leaves open.
Values FunctionBufferizer::getExtentsOf(Value tensor, ArrayRef<Size> shape) {
  Values extents;
  for (auto [size, stated] :
       llvm::zip(shape, cast<ShapedType>(tensor.getType()).getShape()))
    if (ShapedType::isDynamic(stated))
      extents.push_back(restate(size));
  return extents;
}

//===----------------------------------------------------------------------===//
// Where a result goes
//===----------------------------------------------------------------------===//

Value FunctionBufferizer::allocate(Type tensorType, ValueRange extents) {
  return memref::AllocOp::create(
      builder, cast<MemRefType>(getBufferType(tensorType)), extents);
}

void FunctionBufferizer::prepareToWrite(Value buffer) {
  if (states.contains(buffer) && !std::exchange(isMarked, true))
    lazy::MarkWrittenOp::create(builder);
}

/// The buffer of the state that `tensor` becomes, if nothing needs the old
/// value any more: no reader, and no caller after a failure.
Value FunctionBufferizer::findFreeState(Value tensor) {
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
bool FunctionBufferizer::isWritable(Value tensor) {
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
Value FunctionBufferizer::findUpdatedBuffer(Value tensor) {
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
Value FunctionBufferizer::getDestination(Value tensor) {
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
  auto known = callShapes.find(tensor);
  Values extents = getExtentsOf(
      tensor, known == callShapes.end() ? getSizes(tensor) : known->second);
  // `prepare` gives up what it delivers, so it cannot read that afterwards.
  bool mayShare = !function->hasAttr(kPrepareAttr) || tensor.hasOneUse();
  for (Operation *user : tensor.getUsers()) {
    auto set = dyn_cast<lazy::SetOp>(user);
    if (!set || !mayShare || set->getBlock() != tensor.getParentBlock() ||
        !mapping.contains(set.getSink()))
      continue;
    reserved.insert(set);
    auto type = cast<MemRefType>(getBufferType(tensor.getType()));
    Value buffer = lazy::ReserveOp::create(
        builder, type, mapping.lookup(set.getSink()), set.getIndex(), extents);
    // A memref.dim folds to the extent of an allocation, but not of this.
    for (int64_t axis : llvm::seq(type.getRank()))
      if (type.isDynamicDim(axis))
        bufferExtents[{buffer, axis}] = extents[type.getDynamicDimIndex(axis)];
    mapping.map(tensor, buffer);
    return buffer;
  }
  mapping.map(tensor, allocate(tensor.getType(), extents));
  return mapping.lookup(tensor);
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

void FunctionBufferizer::copy(Value from, Value to) {
  if (from == to)
    return;
  prepareToWrite(to);
  memref::CopyOp::create(builder, from, to);
}

Value FunctionBufferizer::duplicate(Value buffer) {
  Value own = allocate(buffer.getType(), getBufferExtents(buffer));
  copy(buffer, own);
  return own;
}

/// Copies those of `values` that are held outside `owner` into `buffers`, and
/// returns the rest.
Values FunctionBufferizer::passOn(Operation *owner, ValueRange values,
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
void FunctionBufferizer::bind(Operation *owner, ValueRange values,
                              ValueRange buffers, ValueRange scalars) {
  auto buffer = buffers.begin(), scalar = scalars.begin();
  for (Value value : values)
    mapping.map(value,
                isHeldOutside(value.getType(), owner) ? *buffer++ : *scalar++);
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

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
  Value status =
      InvokeOp::create(builder, builder.getI32Type(), call.getSymbol(),
                       call.getDTypes(), inputs, outputs, call.getOriginAttr());
  status = arith::ExtSIOp::create(builder, builder.getI64Type(), status);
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
  if (isa<ComputeOp, ScanOp, SortOp>(op)) {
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

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

/// Finds the buffer of each tensor result: a new argument, but for a state that
/// is one already.
FailureOr<Values> FunctionBufferizer::addOutputs(Block *entry) {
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
void FunctionBufferizer::releaseReturnedWeights(Block &body) {
  for (lazy::GetOp get : body.getOps<lazy::GetOp>())
    if (llvm::none_of(get->getUsers(), llvm::IsaPred<lazy::ReleaseOp>))
      lazy::ReleaseOp::create(builder, mapping.lookup(get.getSource()),
                              get.getIndex(), mapping.lookup(get.getResult()));
}

/// Only what a task returns needs a buffer. Its schedule places the rest.
void FunctionBufferizer::lowerStages() {
  SetVector<Value> results;
  for (Value result :
       stages.front()->getBlock()->getTerminator()->getOperands())
    if (result.getDefiningOp<ComputeOp>())
      results.insert(result);
  createKernel(stages, results.getArrayRef());
}

static bool holdsBools(Value value) {
  auto type = dyn_cast<TensorType>(value.getType());
  return type && type.getElementType().isInteger(1);
}

/// Lets a library be described later, when its bools look like int8. A function
/// that has buffers for its results cannot be part of one.
void FunctionBufferizer::markBools(ValueRange outputs) {
  if (!function.isPublic() ||
      function->getParentOp()->hasAttr(kFunctionInfoAttr) ||
      !llvm::all_of(outputs,
                    [&](Value output) { return states.contains(output); }))
    return;
  auto markArgument = [&](Value tensor, Value buffer) {
    if (!holdsBools(tensor))
      return;
    DictionaryAttr &attrs =
        argumentAttrs[cast<BlockArgument>(buffer).getArgNumber()];
    NamedAttrList marked(attrs);
    marked.set(kBoolAttr, builder.getUnitAttr());
    attrs = marked.getDictionary(function.getContext());
  };
  for (Value argument : function.getArguments())
    markArgument(argument, mapping.lookup(argument));
  auto returned = llvm::make_filter_range(
      function.front().getTerminator()->getOperands(),
      [](Value value) { return isTensor(value.getType()); });
  for (auto [tensor, buffer] : llvm::zip(returned, outputs))
    markArgument(tensor, buffer);
  function.front().walk([&](Operation *op) {
    auto set = dyn_cast<lazy::SetOp>(op);
    if (set ? holdsBools(set.getValue())
            : isa<lazy::GetOp>(op) && holdsBools(op->getResult(0)))
      mapping.lookup(op)->setAttr(kBoolAttr, builder.getUnitAttr());
  });
}

static Operation *findLastFallible(Block &body) {
  for (Operation &op : llvm::reverse(body))
    if (containsOp<CheckOp, ExternalOp, lazy::GetOp, lazy::SetOp>(&op))
      return &op;
  return nullptr;
}

LogicalResult FunctionBufferizer::run() {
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

  Block &old = function.front();
  if (function->hasAttr(kScheduleAttr) && old.getOps<KernelOp>().empty()) {
    llvm::append_range(stages, getStages(function.getBody()));
    // No schedule fits then. The emitters check one that has stages.
    if (stages.empty() && failed(verifySchedule(function)))
      return failure();
  }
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
  if (!stages.empty())
    lowerStages();
  Operation *terminator = old.getTerminator();
  Values scalars = passOn(function, terminator->getOperands(), *outputs);
  if (!states.empty())
    releaseReturnedWeights(old);
  func::ReturnOp::create(builder, terminator->getLoc(), scalars);
  markBools(*outputs);
  old.erase();

  function.setType(builder.getFunctionType(entry->getArgumentTypes(),
                                           ValueRange(scalars).getTypes()));
  function.setAllArgAttrs(argumentAttrs);
  function.removeResAttrsAttr();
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

using FunctionSet = SetVector<func::FuncOp>;

/// A call and its callee change their signatures together, or not at all.
static LogicalResult verifyCall(func::CallOp call, func::FuncOp callee,
                                const FunctionSet &functions) {
  auto refuse = [&] {
    return emitError(call.getLoc())
           << "cannot compile the call of @" << callee.getName() << ": ";
  };
  if (writesState(callee))
    return refuse() << "it is a method that writes state";
  if (hasTensors(call) &&
      !(functions.contains(callee) &&
        functions.contains(call->getParentOfType<func::FuncOp>())))
    return refuse() << "both it and its caller must be a func.func with no "
                       "torch op or type; run --ingle-to-te first";
  return success();
}

namespace {
struct BufferizePass : ingle::impl::BufferizeBase<BufferizePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(verifyLimits(module)))
      return signalPassFailure();
    FunctionSet functions;
    for (auto function : module.getOps<func::FuncOp>())
      if (Phase phase = getPhase(function);
          phase == Phase::Tensors || phase == Phase::Lazy)
        functions.insert(function);

    SymbolTable symbols(module);
    CallShapes shapes;
    auto visit = [&](func::CallOp call) -> WalkResult {
      // A nested module has functions of its own.
      if (SymbolTable::getNearestSymbolTable(call) != module)
        return success();
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      return failure(failed(verifyCall(call, callee, functions)) ||
                     failed(findShapes(call, callee, shapes)));
    };
    auto bufferize = [&](func::FuncOp function) {
      return FunctionBufferizer(function, shapes).run();
    };
    if (module.walk(visit).wasInterrupted() ||
        failed(failableParallelForEach(&getContext(), functions, bufferize)))
      signalPassFailure();
  }
};
} // namespace
