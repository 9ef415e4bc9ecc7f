//===- Interpreter.cpp - Runs code on objects, and writes it anew ---------===//

#include "Interpreter.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace ingle::torch {

Object *Interpreter::lookup(Value old) const {
  // A value lacks one only after the budget has run out.
  return objects.lookup_or(old, heap.getUnset());
}

SmallVector<Object *> Interpreter::lookup(ValueRange old) const {
  return llvm::map_to_vector(old, [&](Value value) { return lookup(value); });
}

Object *Interpreter::wrap(Value value, Type oldType, ArrayRef<Cell *> sources) {
  return isMutable(oldType) ? heap.makeOpaque(value, sources)
                            : heap.makePlain(value);
}

Value Interpreter::read(Value old, Location loc) {
  return heap.read(lookup(old), loc, freeze(old.getType()));
}

std::optional<bool> Interpreter::getBool(Value old) const {
  Value value = lookup(old)->value;
  if (auto constant = value ? value.getDefiningOp<ConstantBoolOp>() : nullptr)
    return constant.getValue();
  return std::nullopt;
}

std::optional<size_t> Interpreter::getIndex(Value old, size_t size) const {
  Value value = lookup(old)->value;
  std::optional<int64_t> index = value ? getConstantInt(value) : std::nullopt;
  auto count = static_cast<int64_t>(size);
  if (!index || *index < -count || *index >= count)
    return std::nullopt;
  return (*index + count) % count;
}

static bool isTensor(Object *object) {
  return object->cell && isa<ValueTensorType>(object->type);
}

//===----------------------------------------------------------------------===//
// Single ops
//===----------------------------------------------------------------------===//

void Interpreter::run(Block &block) {
  for (Operation &op : block.without_terminator())
    run(&op);
}

Object *Interpreter::run(Operation *op, ArrayRef<Object *> operands) {
  for (auto [old, object] : llvm::zip_equal(op->getOperands(), operands))
    bind(old, object);
  run(op);
  return lookup(op->getResult(0));
}

void Interpreter::run(Operation *op) {
  Location loc = op->getLoc();
  if (!heap.findings.spend(loc))
    return;
  if (auto branch = dyn_cast<PrimIfOp>(op))
    return runIf(branch);
  if (auto loop = dyn_cast<PrimLoopOp>(op))
    return runLoop(loop);
  if (auto get = dyn_cast<GlobalSlotGetOp>(op))
    return runSlotGet(get);
  if (auto set = dyn_cast<GlobalSlotSetOp>(op)) {
    Cell *slot = slots.lookup(set.getSlotAttr().getAttr());
    slot->writer = op;
    return heap.setContent(slot, lookup(set.getValue()));
  }
  if (isa<ConstantNoneOp, ConstantStrOp, ConstantDeviceOp>(op))
    return runConstant(op);
  if (getTorchName(op) == "prim.Uninitialized" && op->getNumResults() == 1)
    return bind(op->getResult(0), heap.getUnset());

  if (auto literal = dyn_cast<NonValueTensorLiteralOp>(op)) {
    auto frozen = ValueTensorLiteralOp::create(
        heap.builder, loc, getLiteralType(literal.getValue().getShapedType()),
        literal.getValue());
    frozen->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    return bind(literal, heap.makeOpaque(frozen));
  }
  if (isa<CopyToNonValueTensorOp, CopyToValueTensorOp>(op))
    return bind(op->getResult(0),
                wrap(read(op->getOperand(0), loc), op->getResultTypes()[0]));
  if (isa<OverwriteTensorContentsOp>(op) || changesTensor(op))
    return runInPlace(op);
  if (changesContainer(op))
    return runContainerChange(op);

  if (isa<DerefineOp, PrimUncheckedCastOp, TensorStaticInfoCastOp>(op)) {
    // A read adds the cast that its user needs. Only a tensor or a list that
    // comes out of an optional needs a cell of its own.
    Object *object = lookup(op->getOperand(0));
    if (object->kind != Object::Opaque || isTensor(object) ||
        isa<DerefineOp>(op))
      return bind(op->getResult(0), object);
  }
  if (!foldCondition(op) && !construct(op) && !takeParts(op) && !takePieces(op))
    runOther(op);
}

void Interpreter::runSlotGet(GlobalSlotGetOp op) {
  Cell *slot = slots.lookup(op.getSlotAttr().getAttr());
  Type type = freeze(op.getType());
  if (!isSubtype(slot->type, type) && !isSubtype(type, slot->type))
    heap.findings.refusals.push_back(
        {op.getLoc(),
         llvm::formatv("slot '{0}' holds a {1}, but is read as a {2}",
                       op.getSlot(), slot->type, op.getType()),
         "read it as the type that it is declared with"});
  bind(op, slot->state.content);
}

void Interpreter::runConstant(Operation *op) {
  // Only equal objects stay known past a branch, and these cannot be passed.
  Object *&object = constants[{op->getResultTypes()[0], op->getAttr("value")}];
  if (!object)
    object = heap.makePlain(
        OpBuilder::atBlockBegin(&entry).clone(*op)->getResult(0));
  bind(op->getResult(0), object);
}

bool Interpreter::foldCondition(Operation *op) {
  StringRef name = getTorchName(op);
  std::optional<bool> result;
  if (op->getNumResults() != 1)
    return false;
  if (name == "aten.__not__" && op->getNumOperands() == 1) {
    if (std::optional<bool> operand = getBool(op->getOperand(0)))
      result = !*operand;
  } else if ((name == "aten.__is__" || name == "aten.__isnot__") &&
             op->getNumOperands() == 2) {
    Type none = heap.builder.getType<NoneType>();
    Type first = lookup(op->getOperand(0))->type;
    Type second = lookup(op->getOperand(1))->type;
    Type other = first == none ? second : second == none ? first : nullptr;
    if (other && (other == none || !isSubtype(none, other)))
      result = (other == none) == (name == "aten.__is__");
  }
  if (result)
    bind(op->getResult(0),
         heap.makePlain(ConstantBoolOp::create(
             heap.builder, op->getLoc(), heap.builder.getType<BoolType>(),
             heap.builder.getBoolAttr(*result))));
  return result.has_value();
}

void Interpreter::runInPlace(Operation *op) {
  bool overwrites = isa<OverwriteTensorContentsOp>(op);
  Object *target = lookup(op->getOperand(overwrites ? 1 : 0));
  for (Value result : op->getResults())
    bind(result, target);
  if (changesLayout(op))
    return heap.findings.refusals.push_back(
        {op->getLoc(),
         llvm::formatv("cannot compile {0}: it changes a tensor's shape or "
                       "storage in place",
                       getTorchName(op)),
         "make a new tensor, as in x = x.unsqueeze(0)"});
  // None, cast to a tensor on a path that never runs.
  if (!isTensor(target))
    return;
  Location loc = op->getLoc();
  if (overwrites)
    return heap.write(target, read(op->getOperand(0), loc), op);
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value old) { return read(old, loc); });
  heap.write(target, createFunctionalTwin(heap.builder, op, operands), op);
}

/// Copies `op`, with the present values of all that it uses.
Operation *Interpreter::copy(Operation *op) {
  IRMapping mapping;
  op->walk([&](Operation *inner) {
    if (inner != op && isa<GlobalSlotGetOp, GlobalSlotSetOp>(inner))
      heap.findings.refusals.push_back(
          {op->getLoc(),
           llvm::formatv("cannot follow slots into {0}", getTorchName(op)),
           "branch with torch.prim.If and torch.prim.Loop"});
    for (Value operand : inner->getOperands())
      if (!op->isAncestor(operand.getParentBlock()->getParentOp()) &&
          !mapping.contains(operand))
        mapping.map(operand, read(operand, op->getLoc()));
  });
  Operation *made = heap.builder.clone(*op, mapping);
  for (Value result : made->getResults())
    result.setType(freeze(result.getType()));
  return made;
}

void Interpreter::runOther(Operation *op) {
  Operation *made = copy(op);
  SmallVector<Object *> operands = lookup(op->getOperands());
  View view = View::of(made);
  if (view.kind != View::None && isTensor(operands[0]) &&
      operands[0]->depth < kMaxDepth) {
    Value result = op->getResult(0);
    if (view.kind == View::Identity) {
      made->erase();
      return bind(result, operands[0]);
    }
    // The op runs again after each write, and needs its operands as they were.
    bool canRepeat =
        view.kind == View::Reshape ||
        llvm::none_of(operands, [](Object *operand) {
          return operand->kind == Object::Opaque && !isTensor(operand);
        });
    if (canRepeat && (view.kind == View::Split || view.kind == View::Unbind))
      splits[result] = {operands[0], view};
    else if (canRepeat)
      return bind(result, heap.makeView(operands[0], view, made->getResult(0)));
    else
      splits.erase(result);
  }

  ArrayRef<Object *> shared = operands;
  if (copiesOnlyIfNeeded(op) || view.kind != View::None)
    shared = shared.take_front();
  // For an equation such as "ij->ji", einsum gives a view.
  else if (op->hasTrait<ValueSemantics>() &&
           getTorchName(op) != "aten.einsum" &&
           !holds<ListType, DictType, TupleType>(
               FunctionType::get(op->getContext(), {}, op->getResultTypes())))
    shared = {};
  for (auto [old, value] :
       llvm::zip_equal(op->getResults(), made->getResults())) {
    Cells sources;
    // A list of numbers, such as a shape, holds on to no tensor.
    bool isFlat = !holds<NonValueTensorType, AnyType>(old.getType());
    for (Object *operand : shared)
      if (isMutable(old.getType()) && !(isFlat && isTensor(operand)))
        heap.collectCells(operand, sources,
                          !isa<BaseTensorType>(old.getType()));
    bind(old, wrap(value, old.getType(), sources.getArrayRef()));
  }
}

//===----------------------------------------------------------------------===//
// Tuples and lists
//===----------------------------------------------------------------------===//

/// Whether values of this type nest at most `levels` deep, and so stay small.
static bool isShallow(Type type, unsigned levels) {
  bool result = levels != 0 && !isa<AnyType>(type);
  if (!isa<BaseTensorType>(type))
    type.walkImmediateSubElements(
        [](Attribute) {},
        [&](Type part) { result = result && isShallow(part, levels - 1); });
  return result;
}

bool Interpreter::construct(Operation *op) {
  constexpr unsigned kMaxNesting = 6;
  if (!isa<PrimTupleConstructOp, PrimListConstructOp>(op) ||
      !isShallow(op->getResultTypes()[0], kMaxNesting) ||
      heap.findings.opaqueLists.contains(op))
    return false;
  Type type = freeze(op->getResultTypes()[0]);
  SmallVector<Object *> parts = lookup(op->getOperands());
  Object *object = isa<TupleType>(type)
                       ? heap.makeTuple(type, parts)
                       : heap.makeList(type, parts, op->getLoc());
  if (object->cell)
    object->cell->maker = op;
  bind(op->getResult(0), object);
  return true;
}

bool Interpreter::takeParts(Operation *op) {
  StringRef name = getTorchName(op);
  bool unpacks = isa<PrimTupleUnpackOp, PrimListUnpackOp>(op);
  bool indexes = op->getNumOperands() == 2 && op->getNumResults() == 1 &&
                 (isa<PrimTupleIndexOp>(op) || name == "aten.__getitem__.t");
  bool counts = op->getNumOperands() == 1 && op->getNumResults() == 1 &&
                name == "aten.len.t";
  Object *object = unpacks || indexes || counts ? lookup(op->getOperand(0))
                                                : heap.getUnset();
  if (object->kind != Object::Tuple && object->kind != Object::List)
    return false;

  ArrayRef<Object *> parts = heap.getParts(object, op->getLoc());
  if (counts) {
    bind(op->getResult(0),
         heap.makePlain(ConstantIntOp::create(
             heap.builder, op->getLoc(), heap.builder.getType<IntType>(),
             heap.builder.getI64IntegerAttr(std::ssize(parts)))));
    return true;
  }
  if (indexes) {
    std::optional<size_t> index = getIndex(op->getOperand(1), parts.size());
    parts = index ? parts.slice(*index, 1) : ArrayRef<Object *>();
  }
  if (parts.size() != op->getNumResults())
    return false;
  for (auto [result, part] : llvm::zip_equal(op->getResults(), parts))
    bind(result, part);
  return true;
}

/// `a, b = x.chunk(2)` gives two views that do not overlap.
bool Interpreter::takePieces(Operation *op) {
  if (!isa<PrimListUnpackOp>(op) || !op->getOperand(0).hasOneUse())
    return false;
  auto [base, view] = splits.lookup(op->getOperand(0));
  if (!base)
    return false;
  view.numPieces = op->getNumResults();
  auto pieces = PrimListUnpackOp::create(
      heap.builder, op->getLoc(),
      llvm::map_to_vector(op->getResultTypes(), freeze), view.op->getResult(0));
  for (OpResult result : op->getResults()) {
    view.piece = result.getResultNumber();
    bind(result, heap.makeView(base, view, pieces->getResult(view.piece)));
  }
  return true;
}

bool Interpreter::changeList(Operation *op) {
  StringRef name = getTorchName(op);
  Object *list = lookup(op->getOperand(0));
  Object *result = list;
  SmallVector<Object *> parts(heap.getParts(list, op->getLoc()));
  unsigned numOperands = op->getNumOperands();
  std::optional<size_t> index = numOperands > 1
                                    ? getIndex(op->getOperand(1), parts.size())
                                    : std::nullopt;
  // Each change copies the elements, so a long list is better left opaque.
  constexpr size_t kMaxLength = 1024;
  if (name == "aten.append.t" && numOperands == 2 &&
      parts.size() < kMaxLength) {
    parts.push_back(lookup(op->getOperand(1)));
  } else if (name == "aten._set_item.t" && numOperands == 3 && index) {
    parts[*index] = lookup(op->getOperand(2));
  } else if (name == "aten.pop.t" && numOperands == 2 && index) {
    result = parts[*index];
    parts.erase(parts.begin() + *index);
  } else {
    return false;
  }
  heap.write(list, parts, op);
  for (Value old : op->getResults())
    bind(old, result);
  return true;
}

void Interpreter::runContainerChange(Operation *op) {
  Object *container = lookup(op->getOperand(0));
  if (container->kind == Object::List) {
    if (changeList(op))
      return;
    heap.giveUpOnList(container->cell, op->getLoc(),
                      "it can only be changed by append, and at constant "
                      "indices");
  }
  runOther(op);
  if (container->kind != Object::Opaque)
    return;
  Cells added;
  for (Object *operand : lookup(op->getOperands().drop_front()))
    heap.collectCells(operand, added);
  heap.noteChange(container, added, op);
}

//===----------------------------------------------------------------------===//
// Branches and loops
//===----------------------------------------------------------------------===//

/// Results and carried values pass in cells too, and need no code of their own.
struct Interpreter::Flow {
  /// Notes the cells that `changes` gives another content, or makes stale.
  bool add(const CellStates &changes) {
    size_t known = changing.size() + stale.size();
    for (const auto &[cell, state] : changes) {
      if (state.content != cell->state.content && changing.insert(cell))
        joins.try_emplace(cell);
      if (state.staleAfter && !cell->state.staleAfter)
        stale.try_emplace(cell, state.staleAfter);
    }
    return changing.size() + stale.size() != known;
  }

  /// Fits the joins to the contents that cells have after either set of
  /// changes.
  bool widen(const CellStates &first, const CellStates &second) {
    bool changed = false;
    for (auto &[cell, join] : joins) {
      changed |= heap.widen(join, getContent(cell, first),
                            getContent(cell, second), cell->type, changing);
      if (cell->isList && join.kind == Join::Whole)
        resized.insert(cell);
    }
    return changed;
  }

  SmallVector<Value> pass(CellStates &changes) {
    SmallVector<Value> values;
    Heap::toggle(changes);
    for (auto &[cell, join] : joins)
      if (!resized.contains(cell))
        heap.pass(join, cell->state.content, loc, values);
    Heap::toggle(changes);
    return values;
  }

  SmallVector<Type> getTypes() const {
    SmallVector<Type> types;
    for (const auto &[cell, join] : joins)
      if (!resized.contains(cell))
        Heap::getTypes(join, types);
    return types;
  }

  void receive(ValueRange values, const CellStates &first) {
    for (auto &[cell, join] : joins)
      if (!resized.contains(cell))
        heap.setContent(
            cell, heap.receive(join, getContent(cell, first), loc, values));
    for (auto [cell, writer] : stale)
      heap.setState(cell, {cell->state.content, writer});
  }

  void giveUpOnResized() {
    for (Cell *list : resized)
      heap.giveUpOnList(list, loc, "its length changes in a branch or a loop");
  }

  static Object *getContent(Cell *cell, const CellStates &changes) {
    auto changed = changes.find(cell);
    return (changed == changes.end() ? cell->state : changed->second).content;
  }

  Heap &heap;
  Location loc;
  Cells changing = {};
  Cells resized = {};
  llvm::MapVector<Cell *, Join> joins = {};
  llvm::MapVector<Cell *, Operation *> stale = {};
};

/// Runs a block, puts the last values that it yields into `variables`, and
/// leaves the frame that the caller has entered.
CellStates Interpreter::runRegion(Block &block, ArrayRef<Cell *> variables) {
  run(block);
  for (auto [variable, value] : llvm::zip_equal(
           variables, block.back().getOperands().take_back(variables.size())))
    heap.setContent(variable, lookup(value));
  return heap.leave();
}

void Interpreter::runIf(PrimIfOp op) {
  if (std::optional<bool> taken = getBool(op.getCondition())) {
    Block &block = op->getRegion(*taken ? 0 : 1).front();
    run(block);
    for (auto [result, value] :
         llvm::zip_equal(op.getResults(), block.back().getOperands()))
      bind(result, lookup(value));
    return;
  }

  Location loc = op.getLoc();
  OpBuilder &builder = heap.builder;
  Value condition = read(op.getCondition(), loc);
  OpBuilder::InsertPoint after = builder.saveInsertionPoint();
  Flow flow{heap, loc};
  SmallVector<Cell *> results;
  for (Type type : op.getResultTypes()) {
    results.push_back(heap.makeCell(heap.getUnset(), freeze(type), loc));
    flow.joins.try_emplace(results.back());
  }

  unsigned start = heap.getTime();
  std::array<Region, 2> regions;
  std::array<CellStates, 2> changes;
  for (unsigned i : {0, 1}) {
    builder.createBlock(&regions[i]);
    heap.enter(start);
    changes[i] = runRegion(op->getRegion(i).front(), results);
    flow.add(changes[i]);
  }
  // Where one side has no value, an object from before serves for both.
  for (Cell *result : results)
    for (unsigned i : {0, 1})
      if (changes[i][result].content->kind == Object::Unset &&
          changes[1 - i][result].content->birth < start)
        changes[i][result] = changes[1 - i][result];

  flow.widen(changes[0], changes[1]);
  flow.giveUpOnResized();
  for (unsigned i : {0, 1}) {
    builder.setInsertionPointToEnd(&regions[i].front());
    PrimIfYieldOp::create(builder, op->getRegion(i).front().back().getLoc(),
                          flow.pass(changes[i]));
  }
  builder.restoreInsertionPoint(after);
  auto made = PrimIfOp::create(builder, loc, flow.getTypes(), condition);
  for (unsigned i : {0, 1})
    made->getRegion(i).takeBody(regions[i]);
  flow.receive(made.getResults(), changes[0]);
  for (auto [result, cell] : llvm::zip_equal(op.getResults(), results))
    bind(result, cell->state.content);
}

/// Assumes that the body changes nothing, and runs it again with what it did
/// change, until it holds no surprise.
void Interpreter::runLoop(PrimLoopOp op) {
  Location loc = op.getLoc();
  OpBuilder &builder = heap.builder;
  Block &body = op.getRegion().front();
  Value count = read(op.getMaxTripCount(), loc);
  Value enters = read(op.getInitialCondition(), loc);
  OpBuilder::InsertPoint after = builder.saveInsertionPoint();
  Flow flow{heap, loc};
  SmallVector<Cell *> carried;
  for (auto [initial, type] :
       llvm::zip_equal(op.getInitialValues(), op.getResultTypes())) {
    carried.push_back(heap.makeCell(lookup(initial), freeze(type), loc));
    flow.joins.try_emplace(carried.back());
  }

  unsigned start = heap.getTime();
  size_t numRefusals = heap.findings.refusals.size();
  CellStates unchanged;
  SmallVector<Value> initialValues;
  Region region;
  for (bool knowsAliases = false; !heap.findings.outOfBudget;) {
    auto &refusals = heap.findings.refusals;
    refusals.erase(refusals.begin() + static_cast<ptrdiff_t>(numRefusals),
                   refusals.end());
    builder.restoreInsertionPoint(after);
    initialValues = flow.pass(unchanged);

    Region attempt;
    SmallVector<Type> types = flow.getTypes();
    types.insert(types.begin(), builder.getType<IntType>());
    Block *block = builder.createBlock(
        &attempt, {}, types, SmallVector<Location>(types.size(), loc));
    heap.enter(start);
    flow.receive(block->getArguments().drop_front(), unchanged);
    bind(body.getArgument(0), heap.makePlain(block->getArgument(0)));
    for (auto [argument, cell] :
         llvm::zip_equal(body.getArguments().drop_front(), carried))
      bind(argument, cell->state.content);
    unsigned numWrites = heap.getNumWrites();
    CellStates changes = runRegion(body, carried);

    bool surprised = flow.add(changes);
    if (flow.widen(unchanged, changes) || surprised) {
      knowsAliases = false;
      continue;
    }
    Value goesOn = read(body.back().getOperand(0), loc);
    PrimLoopConditionOp::create(builder, body.back().getLoc(), goesOn,
                                flow.pass(changes));
    // Only now is it known what one iteration hands to the next.
    if (knowsAliases || heap.getNumWrites() == numWrites) {
      region.takeBody(attempt);
      break;
    }
    knowsAliases = true;
  }

  builder.restoreInsertionPoint(after);
  if (heap.findings.outOfBudget)
    return;
  flow.giveUpOnResized();
  auto made = PrimLoopOp::create(builder, loc, flow.getTypes(), count, enters,
                                 initialValues);
  made.getRegion().takeBody(region);
  flow.receive(made.getResults(), unchanged);
  for (auto [result, cell] : llvm::zip_equal(op.getResults(), carried))
    bind(result, cell->state.content);
}

} // namespace ingle::torch
