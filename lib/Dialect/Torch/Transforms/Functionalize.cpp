//===- Functionalize.cpp - From slots and mutation to state and values ----===//
//
// Assumes that no slot ever changes, rewrites every function, and starts again
// with the slots that did. So a write behind `if self.training` makes no state
// unless some method may also set `training`.
//
//===----------------------------------------------------------------------===//

#include "Interpreter.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "ingle/Support/Walks.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_FUNCTIONALIZE
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

namespace {

/// A slot, or an element of a container in one.
struct Place {
  StringAttr name;
  /// In the module's initializer.
  Value initial;
  SmallVector<Place *, 0> parts = {};
  /// The first place with the same mutable object, if that is another.
  Place *tiedTo = nullptr;
  bool isState = false;

  // These are found anew in each round.
  /// An op that may change the object in place.
  Operation *writer = nullptr;
  /// What else may hold the object between calls, or empty.
  std::string sharedWith = {};
  /// The places that a call may move the object to.
  SmallVector<Place *, 0> heirs = {};
};

/// What is known of the slots.
struct Places {
  LogicalResult collect(ModuleOp module, Findings &findings);
  Place *add(StringAttr name, Value initial, unsigned depth,
             Findings &findings);
  void startRound();
  void checkSharing(Findings &findings);

  /// Whether one state, or constant, stands for `place` and an earlier one.
  bool follows(const Place &place) const {
    return place.tiedTo && isa<NonValueTensorType>(place.initial.getType()) &&
           !untied.contains(place.initial);
  }

  std::deque<Place> all;
  SmallVector<std::pair<GlobalSlotOp, Place *>> slots;
  DenseMap<Value, Place *> firstHolders;
  /// The tensors of which some place may let go.
  DenseSet<Value> untied;
  UniqueNames names;
};

/// Writes one function anew, on the assumptions of one round.
class FunctionRewriter {
public:
  FunctionRewriter(func::FuncOp old, Places &places, Findings &findings)
      : old(old), made(old.cloneWithoutRegions()),
        entry(made->getBody().emplaceBlock()), places(places),
        findings(findings), heap(old.getContext(), findings),
        interpreter(heap, entry) {}

  OwningOpRef<func::FuncOp> run();

private:
  struct Entry {
    Object *object = nullptr;
    /// What its cell held.
    Object *content = nullptr;
  };

  void addArguments(ArrayRef<BlockArgument> arguments);
  Object *enter(Place &place);
  void leave(Place &place, Object *object, Location loc);
  void leaveContainer(Place &place, Object *object, Location loc);
  void noteSharing(Place &place, Object *object);
  void refuse(Place &place, Location loc, const Twine &cause,
              StringRef workaround);
  void addResult(Value value, ArrayRef<NamedAttribute> attrs);
  void returnInputs(Location loc);
  void finish(Location loc);

  func::FuncOp old;
  OwningOpRef<func::FuncOp> made;
  Block &entry;
  Places &places;
  Findings &findings;
  Heap heap;
  Interpreter interpreter;

  DenseMap<Place *, Entry> entries;
  DenseMap<Cell *, Place *> entryPlaces;
  DenseSet<Cell *> inputCells;
  /// For each cell, the first place that may hold it when the function returns.
  DenseMap<Cell *, Place *> lastHolders;
  SmallVector<DictionaryAttr> argumentAttrs, resultAttrs;
  SmallVector<Value> results;
};

} // namespace

/// The type of the state that starts as `initial`, or null if none can.
static Type getStateType(Value initial) {
  Operation *op = initial.getDefiningOp();
  if (isa<NonValueTensorLiteralOp, ValueTensorLiteralOp>(op))
    return getLiteralType(
        op->getAttrOfType<ElementsAttr>("value").getShapedType());
  return isa<IntType, FloatType, BoolType>(initial.getType())
             ? initial.getType()
             : nullptr;
}

static SmallVector<NamedAttribute> getStateAttrs(const Place &place) {
  return {{kNameAttr, place.name},
          {kStateAttr, UnitAttr::get(place.name.getContext())}};
}

//===----------------------------------------------------------------------===//
// Places
//===----------------------------------------------------------------------===//

LogicalResult Places::collect(ModuleOp module, Findings &findings) {
  InitializeGlobalSlotsOp initialization = getSlotInitialization(module);
  if (!initialization)
    return success();
  SymbolTable symbols(module);
  for (auto [symbol, initial] : llvm::zip_equal(
           initialization.getSlotSymNames().getAsRange<FlatSymbolRefAttr>(),
           initialization.getInitialValues())) {
    auto slot = symbols.lookup<GlobalSlotOp>(symbol.getAttr());
    slots.emplace_back(slot, add(getSlotPath(slot), initial, 0, findings));
    if (!slots.back().second)
      return failure();
  }
  return success();
}

/// Null after an error.
Place *Places::add(StringAttr name, Value initial, unsigned depth,
                   Findings &findings) {
  if (depth > kMaxDepth) {
    emitError(initial.getLoc())
        << "containers nest more than " << kMaxDepth << " deep here";
    return nullptr;
  }
  if (!findings.spend(initial.getLoc()))
    return nullptr;
  name = StringAttr::get(name.getContext(), names.take(name));
  Place *place = &all.emplace_back(Place{name, initial});
  if (isa<NonValueTensorType, ListType, DictType>(initial.getType()))
    if (auto [first, isNew] = firstHolders.try_emplace(initial, place); !isNew)
      place->tiedTo = first->second;
  for (OpOperand &operand : initial.getDefiningOp()->getOpOperands()) {
    auto partName = StringAttr::get(name.getContext(),
                                    name.getValue() + "." +
                                        Twine(operand.getOperandNumber()));
    place->parts.push_back(add(partName, operand.get(), depth + 1, findings));
    if (!place->parts.back())
      return nullptr;
  }
  return place;
}

static void share(Place &first, Place &second) {
  first.sharedWith = "'" + second.name.str() + "'";
  second.sharedWith = "'" + first.name.str() + "'";
}

void Places::startRound() {
  for (Place &place : all) {
    place.writer = nullptr;
    place.sharedWith.clear();
    place.heirs.clear();
    if (place.tiedTo && !follows(place))
      share(place, *place.tiedTo);
  }
}

/// Each state has memory of its own, which is right unless a write to one place
/// should show in another.
void Places::checkSharing(Findings &findings) {
  SmallVector<Place *> shared;
  for (Place &place : all)
    if (!place.sharedWith.empty())
      shared.push_back(&place);
  for (size_t i = 0; i < shared.size(); ++i) {
    Place &place = *shared[i];
    if (place.writer)
      findings.refusals.push_back(
          {place.writer->getLoc(),
           llvm::formatv("cannot change '{0}' in place: an earlier call may "
                         "have left it sharing memory with {1}",
                         place.name.getValue(), place.sharedWith),
           "assign a copy (.clone()), or assign a new value here instead"});
    for (Place *heir : place.heirs) {
      if (!heir->sharedWith.empty())
        continue;
      heir->sharedWith = place.sharedWith;
      shared.push_back(heir);
    }
  }
}

//===----------------------------------------------------------------------===//
// One function
//===----------------------------------------------------------------------===//

OwningOpRef<func::FuncOp> FunctionRewriter::run() {
  heap.builder.setInsertionPointToEnd(&entry);
  ArrayRef<BlockArgument> arguments = old.getArguments();
  unsigned numInputs = getNumInputs(old, arguments.size());
  addArguments(arguments.take_front(numInputs));
  SmallVector<Cell *> slotCells;
  for (auto [slot, place] : places.slots) {
    slotCells.push_back(heap.makeCell(
        enter(*place), freeze(slot.getTypeBound()), slot.getLoc()));
    interpreter.bindSlot(slot.getSymNameAttr(), slotCells.back());
  }
  addArguments(arguments.drop_front(numInputs));

  interpreter.run(old.front());
  if (findings.outOfBudget)
    return nullptr;

  Operation *exit = old.front().getTerminator();
  Location loc = exit->getLoc();
  for (OpOperand &operand : exit->getOpOperands())
    addResult(heap.read(interpreter.lookup(operand.get()), loc,
                        freeze(operand.get().getType())),
              function_interface_impl::getResultAttrs(
                  old, operand.getOperandNumber()));
  returnInputs(loc);
  for (auto [slot, cell] : llvm::zip_equal(places.slots, slotCells))
    leave(*slot.second, cell->state.content,
          cell->writer ? cell->writer->getLoc() : loc);
  finish(loc);
  return std::move(made);
}

void FunctionRewriter::addArguments(ArrayRef<BlockArgument> arguments) {
  for (BlockArgument argument : arguments) {
    NamedAttrList attrs(
        function_interface_impl::getArgAttrs(old, argument.getArgNumber()));
    Type type = freeze(argument.getType());
    // The bound says that an optional argument is there.
    auto bound = dyn_cast_if_present<TypeAttr>(attrs.get(kTypeBoundAttr));
    if (bound && isSubtype(freeze(bound.getValue()), type)) {
      type = freeze(bound.getValue());
      attrs.erase(kTypeBoundAttr);
    }
    Object *object = interpreter.wrap(
        entry.addArgument(type, argument.getLoc()), argument.getType());
    interpreter.bind(argument, object);
    argumentAttrs.push_back(attrs.getDictionary(old.getContext()));
    if (object->cell)
      inputCells.insert(object->cell);
  }
}

/// The object that `place` holds when the function starts.
Object *FunctionRewriter::enter(Place &place) {
  if (places.follows(place)) {
    Entry first = entries.lookup(place.tiedTo);
    entries[&place] = first;
    return first.object;
  }
  Operation *maker = place.initial.getDefiningOp();
  Object *object = nullptr;
  if (place.isState) {
    object = interpreter.wrap(
        entry.addArgument(getStateType(place.initial), maker->getLoc()),
        place.initial.getType());
    argumentAttrs.push_back(
        heap.builder.getDictionaryAttr(getStateAttrs(place)));
  } else {
    SmallVector<Object *> parts = llvm::map_to_vector(
        place.parts, [&](Place *part) { return enter(*part); });
    object = interpreter.run(maker, parts);
  }
  entries[&place] = {object,
                     object->cell ? object->cell->state.content : nullptr};
  if (Cell *cell = object->cell) {
    cell->slotName = place.name;
    cell->maker = nullptr;
    entryPlaces[cell] = &place;
  }
  return object;
}

void FunctionRewriter::refuse(Place &place, Location loc, const Twine &cause,
                              StringRef workaround) {
  findings.refusals.push_back(
      {loc,
       ("cannot keep '" + place.name.getValue() + "' as state: " + cause).str(),
       workaround.str()});
}

void FunctionRewriter::noteSharing(Place &place, Object *object) {
  Cells cells;
  cells.insert(object->cell);
  for (Cell *cell : addSources(std::move(cells))) {
    if (isa<ValueTensorType>(cell->type) != isa<ValueTensorType>(object->type))
      continue;
    if (auto [first, isNew] = lastHolders.try_emplace(cell, &place); !isNew)
      share(place, *first->second);
    if (inputCells.contains(cell))
      place.sharedWith = "an input";
    if (object->repeats || cell->repeats)
      place.sharedWith = "itself, as expand does";
    if (Place *from = entryPlaces.lookup(cell); from && from != &place)
      from->heirs.push_back(&place);
  }
}

/// Accounts for `place` holding `object` when the function returns. `loc` is
/// where its slot was assigned to.
void FunctionRewriter::leave(Place &place, Object *object, Location loc) {
  auto [first, firstContent] = entries.lookup(&place);
  bool isRebound = object != first;
  if (isRebound && isa<NonValueTensorType>(place.initial.getType()))
    findings.revised |= places.untied.insert(place.initial).second;
  if (places.follows(place))
    return;
  Operation *writer = first->cell ? first->cell->writer : nullptr;
  if (writer)
    place.writer = writer;
  if (object->cell)
    noteSharing(place, object);
  if (!isRebound && writer)
    loc = writer->getLoc();

  Type type = getStateType(place.initial);
  if (!type)
    return leaveContainer(place, object, loc);
  if (!isRebound &&
      (!first->cell || (first->cell->state.content == firstContent &&
                        !first->cell->state.staleAfter)))
    return;
  if (!object->type || object->type.getTypeID() != type.getTypeID())
    return refuse(place, loc, "it may get a value of another type, or None",
                  "keep a value of one type, and a bool that says whether it "
                  "is set");
  findings.revised |= !std::exchange(place.isState, true);
  addResult(heap.read(object, old.front().back().getLoc()),
            getStateAttrs(place));
}

/// The same for a place that cannot itself be state.
void FunctionRewriter::leaveContainer(Place &place, Object *object,
                                      Location loc) {
  Object *first = entries.lookup(&place).object;
  if (first->kind == Object::Tuple || first->kind == Object::List) {
    if (object->kind != first->kind ||
        heap.getParts(object, loc).size() != place.parts.size())
      return refuse(place, loc, "its length may change",
                    "keep a tensor of a fixed size, and an int that counts its "
                    "entries");
    for (auto [part, last] :
         llvm::zip_equal(place.parts, heap.getParts(object, loc)))
      leave(*part, last, loc);
    return;
  }

  if (object != first && isa<NoneType>(first->type))
    return refuse(place, loc, "it starts as None, and may get a value",
                  "start with a value of the final shape, such as zeros, and "
                  "keep a bool that says whether it is set");
  if (object != first || (first->cell && first->cell->writer))
    return refuse(place, loc, llvm::formatv("it is a {0}", first->type),
                  "keep tensors, ints, floats and bools, or tuples and lists "
                  "of those");
  // It is read as a whole, so it must not hold what has changed.
  if (first->cell && first->cell->state.staleAfter)
    heap.read(first, loc);
  for (Place *part : place.parts)
    leave(*part, entries.lookup(part).object, loc);
}

void FunctionRewriter::addResult(Value value, ArrayRef<NamedAttribute> attrs) {
  results.push_back(value);
  resultAttrs.push_back(heap.builder.getDictionaryAttr(attrs));
}

void FunctionRewriter::returnInputs(Location loc) {
  for (BlockArgument input : old.getArguments()) {
    Object *object = interpreter.lookup(input);
    if (!object->cell || !object->cell->writer)
      continue;
    if (isa<ValueTensorType>(object->type))
      addResult(heap.read(object, loc),
                {{kWritesBackAttr,
                  heap.builder.getI64IntegerAttr(input.getArgNumber())}});
    else
      findings.refusals.push_back({object->cell->writer->getLoc(),
                                   "cannot change a container that is an input",
                                   "return a new one"});
  }
  // A tensor inside a container has no input to go back to.
  for (Cell *cell : inputCells)
    if (!isa<ValueTensorType>(cell->type) && cell->state.staleAfter)
      findings.refusals.push_back(
          {cell->state.staleAfter->getLoc(),
           "cannot change a tensor that came in a container or an optional",
           "pass it as an input of its own"});
}

void FunctionRewriter::finish(Location loc) {
  func::ReturnOp::create(heap.builder, loc, results);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(entry)))
    if (isOpTriviallyDead(&op))
      op.erase();

  unsigned numInputs = getNumInputs(old, old.getNumArguments());
  unsigned numStates = entry.getNumArguments() - old.getNumArguments();
  BitVector unused(entry.getNumArguments());
  SmallVector<DictionaryAttr> keptAttrs;
  for (auto [index, argument] : llvm::enumerate(entry.getArguments())) {
    unused[index] = index >= numInputs && index < numInputs + numStates &&
                    argument.use_empty();
    if (!unused[index])
      keptAttrs.push_back(argumentAttrs[index]);
  }
  entry.eraseArguments(unused);
  updateFunctionType(*made);
  made->setAllArgAttrs(keptAttrs);
  made->setAllResultAttrs(resultAttrs);
  if ((*made)->hasAttr(kNumInputsAttr))
    (*made)->setAttr(
        kNumInputsAttr,
        heap.builder.getI64IntegerAttr(numInputs + numStates - unused.count()));
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static void addInitializer(ModuleOp module, Places &places, Location loc) {
  MLIRContext *context = module.getContext();
  auto function = func::FuncOp::create(loc, "initialize",
                                       FunctionType::get(context, {}, {}));
  Findings findings;
  Heap heap(context, findings);
  heap.builder.setInsertionPointToEnd(function.addEntryBlock());
  Interpreter interpreter(heap, function.front());
  SmallVector<Value> values;
  SmallVector<DictionaryAttr> attrs;
  for (Place &place : places.all) {
    if (!place.isState)
      continue;
    values.push_back(
        heap.read(interpreter.run(place.initial.getDefiningOp(), {}), loc));
    attrs.push_back(DictionaryAttr::get(context, getStateAttrs(place)));
  }
  func::ReturnOp::create(heap.builder, loc, values);
  updateFunctionType(function);
  function.setAllResultAttrs(attrs);
  function->setAttr(kInitializerAttr, UnitAttr::get(context));
  SymbolTable(module).insert(function);
}

static void report(ArrayRef<Refusal> refusals) {
  DenseSet<std::pair<Location, StringRef>> seen;
  for (const Refusal &refusal : refusals) {
    // One write may leave many tensors in doubt, and the first says enough.
    StringRef key = refusal.notes.empty() ? refusal.cause : refusal.workaround;
    if (!seen.insert({refusal.loc, key}).second)
      continue;
    InFlightDiagnostic diag = emitModelError(refusal.loc) << refusal.cause;
    for (const auto &[loc, text] : refusal.notes)
      diag.attachNote(loc) << text;
    diag.attachNote() << refusal.workaround;
  }
}

/// Whether all that can happen to the module's objects is in sight. If not,
/// `--torch-verify-flattened` says why.
static bool isClosed(ModuleOp module) {
  bool isInitialized = getSlotInitialization(module);
  return !containsOp(module, [&](Operation *op) {
    auto slot = dyn_cast<GlobalSlotOp>(op);
    auto function = dyn_cast<func::FuncOp>(op);
    return isa<ClassTypeOp, PrimGetAttrOp, PrimSetAttrOp, PrimCallMethodOp,
               func::CallOp, func::ConstantOp>(op) ||
           (slot && (slot.isPublic() || !isInitialized)) ||
           (isa<GlobalSlotGetOp, GlobalSlotSetOp>(op) &&
            !op->getParentOfType<func::FuncOp>()) ||
           (isa<ModuleOp>(op) && op != module) ||
           (function && !function.isExternal() &&
            !(function.getBody().hasOneBlock() &&
              isa<func::ReturnOp>(function.front().back())));
  });
}

static bool needsRewriting(func::FuncOp function) {
  auto holdsTensor = holds<NonValueTensorType>;
  bool found = containsOp(function, [&](Operation *op) {
    return isa<GlobalSlotGetOp, GlobalSlotSetOp, PrimIfOp, PrimLoopOp>(op) ||
           llvm::any_of(op->getResultTypes(), holdsTensor);
  });
  return !function.isExternal() &&
         (found || holdsTensor(function.getFunctionType()));
}

namespace {
struct FunctionalizePass : impl::FunctionalizeBase<FunctionalizePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (getPhase(module) == Phase::Torch && isClosed(module) &&
        failed(rewrite(module)))
      signalPassFailure();
  }

  static LogicalResult rewrite(ModuleOp module) {
    auto functions =
        llvm::filter_to_vector(module.getOps<func::FuncOp>(), needsRewriting);
    Findings findings;
    Places places;
    if (failed(places.collect(module, findings)))
      return failure();

    SmallVector<OwningOpRef<func::FuncOp>> rewritten;
    do {
      findings.revised = false;
      findings.refusals.clear();
      places.startRound();
      rewritten.clear();
      for (func::FuncOp function : functions) {
        rewritten.push_back(FunctionRewriter(function, places, findings).run());
        if (findings.outOfBudget)
          return failure();
      }
    } while (findings.revised);
    places.checkSharing(findings);
    report(findings.refusals);
    if (!findings.refusals.empty())
      return failure();

    for (auto [old, made] : llvm::zip_equal(functions, rewritten)) {
      OpBuilder(old).insert(made.release());
      old.erase();
    }
    if (InitializeGlobalSlotsOp initialization =
            getSlotInitialization(module)) {
      if (llvm::any_of(places.all, std::mem_fn(&Place::isState)))
        addInitializer(module, places, initialization.getLoc());
      initialization->getParentOp()->erase();
    }
    for (auto [slot, place] : places.slots)
      slot.erase();
    return success();
  }
};
} // namespace

} // namespace ingle::torch
