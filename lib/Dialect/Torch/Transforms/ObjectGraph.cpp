//===- ObjectGraph.cpp - An index of classes and instances ----------------===//

#include "ObjectGraph.h"

#include "Utils.h"

using namespace mlir;

namespace ingle::torch {

LogicalResult ObjectGraph::read(ModuleOp module) {
  for (ClassTypeOp op : module.getOps<ClassTypeOp>()) {
    Class &type = classes[op.getSymName()];
    type.attrs = llvm::to_vector(op.getOps<AttrOp>());
    for (auto [index, attr] : llvm::enumerate(type.attrs))
      type.attrIndices[attr.getNameAttr()] = index;
    for (MethodOp method : op.getOps<MethodOp>())
      type.methods[method.getFunctionAttr().getAttr()].push_back(method);
  }
  if (failed(readInstances(module)) || failed(findRoot(module)) ||
      (root && failed(visit(*root, 0))))
    return failure();

  // Whatever the root does not reach hangs from a cycle, which this reports.
  for (Instance &instance : instances)
    if (!visits.contains(&instance) && failed(visit(instance, 0)))
      return failure();
  return success();
}

Class *ObjectGraph::getClass(NnModuleType type) {
  auto found = classes.find(type.getClassName());
  return found == classes.end() ? nullptr : &found->second;
}

LogicalResult ObjectGraph::readInstances(ModuleOp module) {
  DenseMap<Value, Instance *> instanceOf;
  for (NnModuleOp op : module.getOps<NnModuleOp>()) {
    for (Operation *user : op->getUsers())
      if (!isa<SlotOp>(user))
        return emitError(user->getLoc())
               << "a module can be held only by a slot of another; keep "
                  "several in a torch.nn.ModuleList";
    Instance &instance = instances.emplace_back();
    instance.op = op;
    instance.type = getClass(op.getType());
    instance.type->instances.push_back(&instance);
    instanceOf[op] = &instance;
  }
  for (Instance &instance : instances)
    for (auto [attr, op] :
         llvm::zip(instance.type->attrs, instance.op.getOps<SlotOp>()))
      instance.slots.push_back(
          {attr, op, instanceOf.lookup(op.getValue()), {}});
  return success();
}

/// Leaves `root` null if every instance is in a slot, which takes a cycle.
LogicalResult ObjectGraph::findRoot(ModuleOp module) {
  if (instances.empty())
    return emitError((*module.getOps<ClassTypeOp>().begin()).getLoc())
           << "there is no root module: classes are declared, but no "
              "torch.nn_module makes an instance";
  for (Instance &instance : instances) {
    if (!instance.op.use_empty())
      continue;
    if (root) {
      InFlightDiagnostic diag =
          emitError(instance.op.getLoc())
          << "there is more than one root module; put them in slots of one";
      diag.attachNote(root->op.getLoc()) << "the other root is here";
      return diag;
    }
    root = &instance;
  }
  return success();
}

LogicalResult ObjectGraph::visit(Instance &instance, unsigned depth) {
  if (depth >= kMaxDepth)
    return emitError(instance.op.getLoc())
           << "modules nest more than " << kMaxDepth << " deep here";
  visits[&instance] = Visit::Started;
  for (Slot &slot : instance.slots) {
    slot.path = instance.prefix + slot.op.getName().str();
    if (!slot.child) {
      dataSlots.push_back(&slot);
      continue;
    }
    auto earlier = visits.find(slot.child);
    if (earlier == visits.end()) {
      slot.child->prefix = slot.path + ".";
      if (failed(visit(*slot.child, depth + 1)))
        return failure();
    } else if (earlier->second == Visit::Started) {
      InFlightDiagnostic diag =
          emitError(slot.op.getLoc())
          << "slot '" << slot.path
          << "' closes a cycle of modules; pass the outer module as an "
             "argument instead";
      diag.attachNote(slot.child->op.getLoc()) << "it leads back to this one";
      return diag;
    }
  }
  visits[&instance] = Visit::Finished;
  return success();
}

} // namespace ingle::torch
