//===- BufferDestinations.cpp - Which buffer a result goes to -------------===//
//
// A result goes to the first of these that applies:
//
//   1. the buffer that the caller gives for it, if it is returned;
//   2. the buffer of the tensor that it updates, if nothing reads that later;
//   3. the buffer of the state that it becomes, once the old value is dead and
//      the call can no longer fail;
//   4. the sink's memory, if it is delivered, at once or after some scatters;
//   5. a memref.alloc, which the planner places in the workspace.
//
//===----------------------------------------------------------------------===//

#include "FunctionBufferizer.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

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

/// `tensor`, and the scatters that go on to update it in place, up to the first
/// that is delivered.
static Values followScatters(Value tensor) {
  Values chain = {tensor};
  while (llvm::none_of(tensor.getUsers(), llvm::IsaPred<lazy::SetOp>)) {
    auto next = llvm::find_if(tensor.getUsers(), [&](Operation *user) {
      auto scatter = dyn_cast<ScatterOp>(user);
      return scatter && scatter.getDestination() == tensor &&
             scatter->getBlock() == tensor.getParentBlock() &&
             mayOverwrite(scatter, tensor);
    });
    if (next == tensor.user_end())
      break;
    chain.push_back(tensor = next->getResult(0));
  }
  return chain;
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
  bool isPrepare = function->hasAttr(kPrepareAttr);
  bool mayShare = !isPrepare || tensor.hasOneUse();
  Values chain = isPrepare ? Values{tensor} : followScatters(tensor);
  for (Operation *user : chain.back().getUsers()) {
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
    for (Value link : chain)
      mapping.map(link, buffer);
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
