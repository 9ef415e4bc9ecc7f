//===- Aliases.cpp - Which objects may be one, and who changes them -------===//

#include "Aliases.h"

#include "Utils.h"

using namespace mlir;

namespace ingle::torch {

template <typename... Types>
static bool holds(Type type) {
  WalkResult result = type.walk([](Type part) {
    return isa<Types...>(part) ? WalkResult::interrupt()
                               : WalkResult::advance();
  });
  return result.wasInterrupted();
}

bool holdsMutableTensor(Type type) { return holds<NonValueTensorType>(type); }

static const void *getNode(Value value) {
  bool isMutable = holds<NonValueTensorType, ListType, DictType, AnyType,
                         NnModuleType, LinearParamsType>(value.getType());
  return isMutable ? value.getAsOpaquePointer() : nullptr;
}

static const void *getNode(Attribute slot) {
  return cast<FlatSymbolRefAttr>(slot).getAttr().getAsOpaquePointer();
}

Aliases::Aliases(ModuleOp module)
    : referencedSymbols(getReferencedSymbols(module)) {
  module.walk([&](Operation *op) { visit(op); });
  for (auto &[op, group] : writers) {
    group = find(group);
    changed.insert(group);
  }
  for (Node node : escaped)
    if (node)
      changed.insert(find(node));
}

Aliases::Group Aliases::getGroup(Value value) const {
  return find(value.getAsOpaquePointer());
}

Aliases::Group Aliases::getGroup(GlobalSlotOp slot) const {
  return find(slot.getSymNameAttr().getAsOpaquePointer());
}

void Aliases::visit(Operation *op) {
  bool sharesNothing =
      op->hasTrait<ValueSemantics>() ||
      isa<CopyToNonValueTensorOp, CopyToValueTensorOp, NonValueTensorLiteralOp>(
          op);
  bool isSeenElsewhere = isa<PrimIfOp, PrimLoopOp, func::ReturnOp>(op);
  if (sharesNothing || isSeenElsewhere)
    return;

  if (onlyReads(op)) {
    joinAll(joinAll(nullptr, op->getOperands()), op->getResults());
  } else if (auto function = dyn_cast<func::FuncOp>(op)) {
    visitFunction(function);
  } else if (isa<PrimIfYieldOp>(op)) {
    joinPairs(op->getOperands(), op->getParentOp()->getResults());
  } else if (auto condition = dyn_cast<PrimLoopConditionOp>(op)) {
    PrimLoopOp loop = condition.getParentOp();
    ValueRange carried = op->getBlock()->getArguments().drop_front();
    joinPairs(loop.getInitialValues(), carried);
    joinPairs(loop.getInitialValues(), loop.getResults());
    joinPairs(condition.getValues(), carried);
    joinPairs(condition.getValues(), loop.getResults());
  } else if (auto slot = dyn_cast<GlobalSlotOp>(op)) {
    if (slot.isPublic())
      escaped.push_back(getNode(FlatSymbolRefAttr::get(slot)));
  } else if (auto get = dyn_cast<GlobalSlotGetOp>(op)) {
    join(getNode(get.getSlotAttr()), getNode(get.getResult()));
  } else if (auto set = dyn_cast<GlobalSlotSetOp>(op)) {
    join(getNode(set.getSlotAttr()), getNode(set.getValue()));
  } else if (auto initialization = dyn_cast<InitializeGlobalSlotsOp>(op)) {
    for (auto [name, value] :
         llvm::zip_equal(initialization.getSlotSymNames(), op->getOperands()))
      join(getNode(name), getNode(value));
  } else {
    visitUnknown(op);
  }
}

void Aliases::visitFunction(func::FuncOp function) {
  if (function.isExternal())
    return;
  // A caller may pass one tensor twice.
  joinAll(nullptr, function.getArguments());
  if (function.getBody().hasOneBlock() &&
      !referencedSymbols.contains(function.getSymNameAttr()))
    return;
  for (Block &block : function.getBody())
    escaped.push_back(joinAll(joinAll(nullptr, block.getArguments()),
                              block.back().getOperands()));
}

void Aliases::visitUnknown(Operation *op) {
  Node node = joinAll(joinAll(nullptr, op->getOperands()), op->getResults());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      node = joinAll(node, block.getArguments());
  if (node)
    writers.emplace_back(op, node);
}

/// Gives a node of the joint group, or null if both are null.
Aliases::Node Aliases::join(Node first, Node second) {
  if (first && second)
    groups.unionSets(first, second);
  return first ? first : second;
}

Aliases::Node Aliases::joinAll(Node first, ValueRange values) {
  for (Value value : values)
    first = join(first, getNode(value));
  return first;
}

void Aliases::joinPairs(ValueRange first, ValueRange second) {
  for (auto [a, b] : llvm::zip_equal(first, second))
    join(getNode(a), getNode(b));
}

Aliases::Group Aliases::find(Node node) const {
  auto leader = groups.findLeader(node);
  return leader == groups.member_end() ? node : *leader;
}

} // namespace ingle::torch
