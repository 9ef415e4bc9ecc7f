//===- GlobalSlots.cpp - Removes the slots that never change --------------===//

#include "Utils.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_ERASEMODULEINITIALIZER
#define GEN_PASS_DEF_INLINEGLOBALSLOTS
#define GEN_PASS_DEF_SEALGLOBALSLOTS
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

/// The first value of each slot, by symbol, in the initializer's order.
using InitialValues = llvm::MapVector<StringAttr, Value>;

static InitialValues getInitialValues(InitializeGlobalSlotsOp initialization) {
  InitialValues values;
  for (auto [name, value] : llvm::zip_equal(initialization.getSlotSymNames(),
                                            initialization.getInitialValues()))
    values[cast<FlatSymbolRefAttr>(name).getAttr()] = value;
  return values;
}

namespace {
/// Finds the slots and values that something may change. Unsafety flows
/// backwards: from a result to the operands that it may alias, from a read to
/// its slot, and from a slot to its first value.
class Safety {
public:
  Safety(ModuleOp module, const InitialValues &initialValues)
      : initialValues(initialValues) {
    module.walk([&](Operation *op) { seed(op); });
    while (!worklist.empty())
      propagate(worklist.pop_back_val());
  }

  bool isSafe(StringAttr slot) const { return !unsafeSlots.contains(slot); }
  bool isSafe(Value value) const { return !unsafeValues.contains(value); }

private:
  void seed(Operation *op) {
    if (auto slot = dyn_cast<GlobalSlotOp>(op); slot && slot.isPublic())
      markUnsafe(slot.getSymNameAttr());
    if (auto set = dyn_cast<GlobalSlotSetOp>(op))
      markUnsafe(set.getSlotAttr().getAttr());
    if (!onlyReads(op) && !isa<InitializeGlobalSlotsOp>(op))
      markOperandsUnsafe(op);
  }

  void propagate(Operation *producer) {
    if (auto get = dyn_cast<GlobalSlotGetOp>(producer))
      markUnsafe(get.getSlotAttr().getAttr());
    else if (!producer->hasTrait<ValueSemantics>())
      markOperandsUnsafe(producer);
  }

  void markOperandsUnsafe(Operation *op) {
    if (visited.insert(op).second)
      for (Value operand : op->getOperands())
        markUnsafe(operand);
  }

  void markUnsafe(StringAttr slot) {
    unsafeSlots.insert(slot);
    if (Value value = initialValues.lookup(slot))
      markUnsafe(value);
  }

  void markUnsafe(Value value) {
    if (isa<IntType, FloatType, BoolType, StringType, NoneType,
            ValueTensorType>(value.getType()))
      return;
    if (unsafeValues.insert(value).second && value.getDefiningOp())
      worklist.push_back(value.getDefiningOp());
  }

  const InitialValues &initialValues;
  DenseSet<StringAttr> unsafeSlots;
  DenseSet<Value> unsafeValues;
  DenseSet<Operation *> visited;
  SmallVector<Operation *> worklist;
};
} // namespace

/// Copies the ops of the initializer that build `value`, operands first. Null
/// after an error.
static Value cloneInitialValue(OpBuilder &builder, Value value,
                               CopyBudget &budget, Location loc) {
  IRMapping mapping;
  SmallVector<std::pair<Operation *, unsigned>> stack = {
      {value.getDefiningOp(), 0}};
  while (!stack.empty()) {
    auto &[op, next] = stack.back();
    if (next < op->getNumOperands()) {
      Value operand = op->getOperand(next++);
      if (!mapping.contains(operand))
        stack.emplace_back(operand.getDefiningOp(), 0);
      continue;
    }
    if (failed(budget.spend(op, loc)))
      return nullptr;
    builder.clone(*op, mapping);
    stack.pop_back();
  }
  return mapping.lookup(value);
}

static LogicalResult inlineRead(GlobalSlotGetOp get, Value initialValue,
                                CopyBudget &budget) {
  OpBuilder builder(get);
  Value copy = cloneInitialValue(builder, initialValue, budget, get.getLoc());
  if (!copy)
    return failure();
  if (Value cast = castValue(builder, get.getLoc(), copy, get.getType()))
    get.replaceAllUsesWith(cast);
  if (!get.use_empty())
    return emitModelError(get.getLoc())
           << "slot '" << get.getSlot() << "' holds a " << copy.getType()
           << ", but is read as a " << get.getType();
  get.erase();
  return success();
}

namespace {
struct InlineGlobalSlotsPass
    : impl::InlineGlobalSlotsBase<InlineGlobalSlotsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    InitializeGlobalSlotsOp initialization = getSlotInitialization(module);
    if (!initialization)
      return;
    InitialValues initialValues = getInitialValues(initialization);
    Safety safety(module, initialValues);

    // A copy of a value would miss a change to any part of it.
    DenseSet<Value> constants;
    auto isConstant = [&](Value value) { return constants.contains(value); };
    for (Operation &op : initialization->getBlock()->without_terminator())
      if (safety.isSafe(op.getResult(0)) &&
          llvm::all_of(op.getOperands(), isConstant))
        constants.insert(op.getResult(0));

    DenseMap<StringAttr, Value> inlined;
    SmallVector<Attribute> keptNames;
    SmallVector<Value> keptValues;
    for (auto [name, value] : initialValues) {
      if (safety.isSafe(name) && isConstant(value)) {
        inlined[name] = value;
      } else {
        keptNames.push_back(FlatSymbolRefAttr::get(name));
        keptValues.push_back(value);
      }
    }

    CopyBudget budget;
    WalkResult result = module.walk([&](GlobalSlotGetOp get) -> WalkResult {
      Value value = inlined.lookup(get.getSlotAttr().getAttr());
      return value ? inlineRead(get, value, budget) : success();
    });
    if (result.wasInterrupted())
      return signalPassFailure();

    initialization.setSlotSymNamesAttr(
        ArrayAttr::get(&getContext(), keptNames));
    initialization->setOperands(keptValues);
    for (GlobalSlotOp slot :
         llvm::make_early_inc_range(module.getOps<GlobalSlotOp>()))
      if (inlined.contains(slot.getSymNameAttr()))
        slot.erase();
  }
};

struct SealGlobalSlotsPass : impl::SealGlobalSlotsBase<SealGlobalSlotsPass> {
  void runOnOperation() override {
    InitialValues initialValues;
    if (auto initialization = getSlotInitialization(getOperation()))
      initialValues = getInitialValues(initialization);
    for (GlobalSlotOp slot : getOperation().getOps<GlobalSlotOp>()) {
      slot.setPrivate();
      Value value = initialValues.lookup(slot.getSymNameAttr());
      Operation *op = value ? value.getDefiningOp() : nullptr;
      if (isa_and_present<NonValueTensorLiteralOp, ValueTensorLiteralOp>(op) &&
          !op->hasAttr(kNameAttr))
        op->setAttr(kNameAttr, getSlotPath(slot));
    }
  }
};

struct EraseModuleInitializerPass
    : impl::EraseModuleInitializerBase<EraseModuleInitializerPass> {
  void runOnOperation() override {
    auto initialization = getSlotInitialization(getOperation());
    if (initialization && initialization.getInitialValues().empty())
      initialization->getParentOp()->erase();
  }
};
} // namespace

} // namespace ingle::torch
