//===- FunctionBufferizer.cpp - A function's tensors as buffers -----------===//

#include "FunctionBufferizer.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

bool FunctionBufferizer::isDynamicTensor(Type type) {
  return isTensor(type) && !cast<TensorType>(type).hasStaticShape();
}

bool FunctionBufferizer::isHeldOutside(Type type, Operation *owner) {
  return isTensor(type) &&
         (!isDynamicTensor(type) || isa<func::FuncOp, func::CallOp>(owner) ||
          (isa<scf::ForOp>(owner) && owner->hasAttr(kKeepsShapesAttr)));
}

SmallVector<Type> FunctionBufferizer::getPassedTypes(TypeRange types,
                                                     Operation *owner) {
  SmallVector<Type> passed;
  for (Type type : types)
    if (!isHeldOutside(type, owner))
      passed.push_back(getBufferType(type));
  return passed;
}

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
