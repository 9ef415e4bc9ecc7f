//===- Globalize.cpp - From instances to global slots and functions -------===//

#include "ObjectGraph.h"
#include "Utils.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_GLOBALIZEOBJECTGRAPH
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

static bool isModule(Value value) { return isa<NnModuleType>(value.getType()); }

static bool isAttrAccess(Operation *op) {
  return isa<PrimGetAttrOp, PrimSetAttrOp>(op);
}

static StringAttr getAccessedName(Operation *access) {
  return access->getAttrOfType<StringAttr>("name");
}

static InFlightDiagnostic emitUnknownInstance(Location loc) {
  InFlightDiagnostic diag = emitModelError(loc)
                            << "cannot tell at compile time which module this "
                               "is";
  diag.attachNote() << "a module may be passed to a function, or have its "
                       "attributes read and assigned; it may not be returned, "
                       "stored, optional or chosen in a branch";
  return diag;
}

/// Keeps the name that was wanted where the symbol could not be it.
static void recordName(Operation *op, StringRef wanted) {
  if (SymbolTable::getSymbolName(op) != wanted)
    op->setAttr(kNameAttr, StringAttr::get(op->getContext(), wanted));
}

namespace {
/// A function, for one tuple of instances in its module arguments.
struct Copy {
  func::FuncOp original;
  SmallVector<Instance *> instances;
  /// The methods that it implements, if any.
  ArrayRef<MethodOp> methods;
  /// It joins the module only once nothing can fail.
  OwningOpRef<func::FuncOp> function;
};

class Globalizer {
public:
  explicit Globalizer(ModuleOp module) : module(module), symbols(module) {}
  LogicalResult run();

private:
  LogicalResult checkTopLevel();
  LogicalResult checkFunctionOp(Operation *op);
  void nameSlots();
  LogicalResult makeCopies();
  Copy *getCopy(func::FuncOp original, ArrayRef<Instance *> instances,
                Location loc);
  void nameCopy(Copy &copy);
  LogicalResult specialize(Copy &copy);
  LogicalResult rewriteAccess(Operation *access);
  LogicalResult rewriteCall(func::CallOp call);
  LogicalResult checkPublicMethods();
  void replaceModuleBody();

  ModuleOp module;
  SymbolTable symbols;
  ObjectGraph graph;
  CopyBudget budget;
  UniqueNames names;

  DenseSet<Operation *> usedAttrs;
  llvm::MapVector<Slot *, StringAttr> slotSymbols;
  /// Names set aside for the root's methods, until a copy takes them.
  DenseMap<Operation *, std::string> reservedNames;
  unsigned numPlainCopies = 0;

  std::deque<Copy> copies;
  DenseMap<std::pair<Operation *, ArrayRef<Instance *>>, Copy *> copyIndex;
  SmallVector<Copy *> unspecialized;
  /// The module values of the copy that is being specialized.
  DenseMap<Value, Instance *> instanceOf;
};
} // namespace

LogicalResult Globalizer::run() {
  if (failed(graph.read(module)) || failed(checkTopLevel()))
    return failure();
  bool valid = true;
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    function.getBody().walk(
        [&](Operation *op) { valid &= succeeded(checkFunctionOp(op)); });
  if (!valid)
    return failure();

  nameSlots();
  if (failed(makeCopies()) || failed(checkPublicMethods()))
    return failure();
  replaceModuleBody();
  return success();
}

/// Checks the ops that will move into the initializer.
LogicalResult Globalizer::checkTopLevel() {
  for (Operation &op : module.getOps()) {
    if (isa<ClassTypeOp, NnModuleOp, func::FuncOp>(op))
      continue;
    if (!ModuleInitializerOp::canHold(&op))
      return emitError(op.getLoc())
             << "'" << op.getName()
             << "' cannot stand beside an object graph: slots start as "
                "constants, literals and containers of them";
    for (Value operand : op.getOperands())
      if (!operand.getDefiningOp()->isBeforeInBlock(&op))
        return emitError(op.getLoc())
               << "a slot's first value is built from one that is not defined "
                  "before it";
  }
  return success();
}

/// Checks how `op` uses modules, and notes the attribute that it names.
LogicalResult Globalizer::checkFunctionOp(Operation *op) {
  if (isa<PrimCallMethodOp, func::CallIndirectOp, func::ConstantOp>(op))
    return emitError(op->getLoc())
           << "'" << op->getName()
           << "' needs --torch-prepare-for-globalize-object-graph first";
  if (isa<func::CallOp>(op))
    return success();
  ValueRange others = op->getOperands().drop_front(isAttrAccess(op) ? 1 : 0);
  if (llvm::any_of(others, isModule))
    return emitUnknownInstance(op->getLoc());
  if (!isAttrAccess(op))
    return success();

  auto receiver = cast<NnModuleType>(op->getOperand(0).getType());
  Class *type = graph.getClass(receiver);
  StringAttr name = getAccessedName(op);
  if (!type || !type->attrIndices.contains(name))
    return emitModelError(op->getLoc())
           << "class '" << receiver.getClassName() << "' has no attribute '"
           << name.getValue() << "'";
  usedAttrs.insert(type->attrs[type->attrIndices.at(name)]);
  return success();
}

void Globalizer::nameSlots() {
  // Callers know the root's methods by name, so no path may take one of those.
  StringRef rootClass = graph.getRoot().op.getType().getClassName();
  for (MethodOp method :
       symbols.lookup<ClassTypeOp>(rootClass).getOps<MethodOp>())
    if (!method.getName().empty())
      reservedNames[method] = names.take(method.getName());

  for (Slot *slot : graph.getDataSlots())
    if (usedAttrs.contains(slot->attr))
      slotSymbols[slot] =
          StringAttr::get(module.getContext(), names.take(slot->path));
}

LogicalResult Globalizer::makeCopies() {
  auto getOnlyInstance = [&](NnModuleType type) -> Instance * {
    Class *found = graph.getClass(type);
    return found && found->instances.size() == 1 ? found->instances[0]
                                                 : nullptr;
  };
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    SmallVector<Instance *> instances;
    for (Type type : function.getArgumentTypes())
      if (auto moduleType = dyn_cast<NnModuleType>(type))
        instances.push_back(getOnlyInstance(moduleType));
    if (!llvm::is_contained(instances, nullptr) &&
        !getCopy(function, instances, function.getLoc()))
      return failure();
  }
  while (!unspecialized.empty())
    if (failed(specialize(*unspecialized.pop_back_val())))
      return failure();
  return success();
}

/// Lists the copy if it is new. Null after an error.
Copy *Globalizer::getCopy(func::FuncOp original, ArrayRef<Instance *> instances,
                          Location loc) {
  if (Copy *known = copyIndex.lookup({original, instances}))
    return known;
  if (original.isExternal() && !instances.empty()) {
    emitModelError(loc) << "'" << original.getName()
                        << "' takes a module, so it needs a body";
    return nullptr;
  }
  if (failed(budget.spend(original, loc)))
    return nullptr;

  Copy &copy = copies.emplace_back();
  copy.original = original;
  copy.instances.assign(instances);
  copy.function = original.clone();
  if (!instances.empty() && isModule(original.getArgument(0))) {
    auto &methods = instances[0]->type->methods;
    if (auto it = methods.find(original.getSymNameAttr()); it != methods.end())
      copy.methods = it->second;
  }
  nameCopy(copy);
  copyIndex[{original, copy.instances}] = &copy;
  unspecialized.push_back(&copy);
  return &copy;
}

void Globalizer::nameCopy(Copy &copy) {
  if (copy.methods.empty())
    return copy.function->setSymName(names.take(
        (copy.original.getName() + "$" + Twine(numPlainCopies++)).str()));

  MethodOp method = copy.methods.front();
  std::string wanted = copy.instances[0]->prefix + method.getName().str();
  auto reserved = reservedNames.find(method);
  if (reserved != reservedNames.end() && copy.instances[0]->prefix.empty()) {
    copy.function->setSymName(reserved->second);
    reservedNames.erase(reserved);
  } else {
    copy.function->setSymName(names.take(wanted));
  }
  recordName(*copy.function, wanted);
  if (method.getIsPrivate())
    copy.function->setPrivate();
  else
    copy.function->setPublic();
}

LogicalResult Globalizer::specialize(Copy &copy) {
  func::FuncOp function = *copy.function;
  if (function.isExternal())
    return success();
  instanceOf.shrink_and_clear();
  llvm::BitVector isModuleArgument(function.getNumArguments());
  for (auto [argument, instance] :
       llvm::zip(llvm::make_filter_range(function.getArguments(), isModule),
                 copy.instances)) {
    instanceOf[argument] = instance;
    isModuleArgument.set(argument.getArgNumber());
  }

  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    if (auto call = dyn_cast<func::CallOp>(op))
      return rewriteCall(call);
    return isAttrAccess(op) ? rewriteAccess(op) : success();
  });
  if (result.wasInterrupted())
    return failure();
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](PrimGetAttrOp op) {
    // Only reads of submodules are left, and only each other uses them.
    op.erase();
  });

  if (function->hasAttr(kNumInputsAttr)) {
    unsigned numInputs = getNumInputs(function, 0);
    int64_t numModules =
        llvm::count_if(function.getArguments().take_front(numInputs), isModule);
    function->setAttr(kNumInputsAttr, Builder(function).getI64IntegerAttr(
                                          numInputs - numModules));
  }
  return function.eraseArguments(isModuleArgument);
}

LogicalResult Globalizer::rewriteAccess(Operation *access) {
  Location loc = access->getLoc();
  Instance *receiver = instanceOf.lookup(access->getOperand(0));
  if (!receiver)
    return emitUnknownInstance(loc);
  Slot &slot =
      receiver->slots[receiver->type->attrIndices.at(getAccessedName(access))];
  OpBuilder builder(access);

  if (auto set = dyn_cast<PrimSetAttrOp>(access)) {
    if (slot.child)
      return emitModelError(loc)
             << "cannot assign to '" << slot.path
             << "', which holds a submodule; assign to its attributes instead";
    GlobalSlotSetOp::create(builder, loc, slotSymbols.lookup(&slot),
                            set.getValue());
    set.erase();
    return success();
  }

  auto get = cast<PrimGetAttrOp>(access);
  if (slot.child ? get.getType() != slot.child->op.getType() : isModule(get))
    return emitUnknownInstance(loc);
  if (slot.child) {
    instanceOf[get] = slot.child;
    return success();
  }
  get.replaceAllUsesWith(GlobalSlotGetOp::create(builder, loc, get.getType(),
                                                 slotSymbols.lookup(&slot))
                             .getResult());
  get.erase();
  return success();
}

LogicalResult Globalizer::rewriteCall(func::CallOp call) {
  SmallVector<Instance *> instances;
  SmallVector<Value> operands;
  for (Value operand : call.getOperands()) {
    if (isModule(operand))
      instances.push_back(instanceOf.lookup(operand));
    else
      operands.push_back(operand);
  }
  if (llvm::is_contained(instances, nullptr))
    return emitUnknownInstance(call.getLoc());
  Copy *callee = getCopy(symbols.lookup<func::FuncOp>(call.getCallee()),
                         instances, call.getLoc());
  if (!callee)
    return failure();
  call.setCallee(callee->function->getSymName());
  call->setOperands(operands);
  return success();
}

LogicalResult Globalizer::checkPublicMethods() {
  DenseMap<StringAttr, unsigned> numCopies;
  for (Copy &copy : copies)
    ++numCopies[copy.original.getSymNameAttr()];
  bool valid = true;
  for (ClassTypeOp type : module.getOps<ClassTypeOp>()) {
    for (MethodOp method : type.getOps<MethodOp>()) {
      unsigned count = numCopies.lookup(method.getFunctionAttr().getAttr());
      if (method.getIsPrivate() || count < 2)
        continue;
      emitError(method.getLoc())
          << "public method '" << method.getName() << "' is called with "
          << count << " different sets of modules, but an exported name must "
          << "mean one function; make the method private";
      valid = false;
    }
  }
  return success(valid);
}

void Globalizer::replaceModuleBody() {
  auto oldOps = llvm::to_vector(llvm::make_pointer_range(*module.getBody()));
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  Location loc = module.getLoc();
  Block &initializer =
      ModuleInitializerOp::create(builder, loc).getRegion().emplaceBlock();

  SmallVector<Attribute> slotNames;
  SmallVector<Value> initialValues;
  for (auto [slot, symbol] : slotSymbols) {
    StringAttr visibility =
        slot->attr.getIsPrivate() ? builder.getStringAttr("private") : nullptr;
    recordName(GlobalSlotOp::create(builder, slot->op.getLoc(), symbol,
                                    visibility, slot->attr.getTypeAttr()),
               slot->path);
    slotNames.push_back(FlatSymbolRefAttr::get(symbol));
    initialValues.push_back(slot->op.getValue());
  }

  for (Copy &copy : copies) {
    func::FuncOp function = copy.function.release();
    builder.insert(function);
    // Several methods may share one function, and each public one is exported.
    while (copy.methods.size() > 1) {
      copy.methods = copy.methods.drop_front();
      if (MethodOp(copy.methods.front()).getIsPrivate())
        continue;
      copy.function = function.clone();
      (*copy.function)->removeAttr(kNameAttr);
      nameCopy(copy);
      builder.insert(copy.function.release());
    }
  }

  for (Operation *op : oldOps) {
    if (ModuleInitializerOp::canHold(op)) {
      op->moveBefore(&initializer, initializer.end());
    } else {
      // An instance may come before the one that holds it.
      op->dropAllUses();
      op->erase();
    }
  }
  builder.setInsertionPointToEnd(&initializer);
  InitializeGlobalSlotsOp::create(builder, loc, builder.getArrayAttr(slotNames),
                                  initialValues);
}

namespace {
struct GlobalizeObjectGraphPass
    : impl::GlobalizeObjectGraphBase<GlobalizeObjectGraphPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!module.getOps<ClassTypeOp>().empty() &&
        failed(Globalizer(module).run()))
      signalPassFailure();
  }
};
} // namespace

} // namespace ingle::torch
