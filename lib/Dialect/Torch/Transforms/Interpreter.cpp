//===- Interpreter.cpp - Runs code on objects, and writes it anew ---------===//

#include "Interpreter.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace ingle::torch {

/// Each change to a list copies its elements, so a longer one is left opaque.
constexpr size_t kMaxLength = 1024;

static std::optional<int64_t> getInt(Object *object) {
  return object->value ? getConstantInt(object->value) : std::nullopt;
}

/// Whether `op` makes a new list of the elements of others.
static bool copiesList(Operation *op) {
  return op->getNumResults() == 1 && isa<ListType>(op->getResultTypes()[0]) &&
         llvm::is_contained<StringRef>({"aten.add.t", "aten.copy.t",
                                        "aten.list.t", "aten.mul.left_t",
                                        "aten.slice.t"},
                                       getTorchName(op));
}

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
  std::optional<int64_t> index = getInt(lookup(old));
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
  size_t numRefusals = heap.findings.refusals.size();
  Operation *made = copy(op);
  // No write changes a shape, so a stale tensor still has its own.
  if (readsNoElements(op))
    heap.findings.refusals.truncate(numRefusals);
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

  for (auto [old, value] :
       llvm::zip_equal(op->getResults(), made->getResults()))
    bind(old, wrap(value, old.getType(), findSources(old).getArrayRef()));
}

/// The cells that a result of the old code may be, be a part of, or hold.
Cells Interpreter::findSources(OpResult result) {
  Operation *op = result.getOwner();
  Type type = result.getType();
  bool isOneTensor = isa<BaseTensorType>(type);
  // For an equation such as "ij->ji", einsum gives a view.
  if (!isMutable(type) || (isOneTensor && op->hasTrait<ValueSemantics>() &&
                           getTorchName(op) != "aten.einsum"))
    return {};
  bool isNewList =
      copiesList(op) && !holds<ListType, DictType, AnyType>(
                            cast<ListType>(type).getContainedType());
  // A list of numbers, such as a shape, holds on to no tensor.
  bool holdsTensors = holds<NonValueTensorType, AnyType>(type);
  ValueRange shared = op->getOperands();
  if (copiesOnlyIfNeeded(op) || View::of(op).kind != View::None)
    shared = shared.take_front();
  // It will be refused as unsupported, which says more than a doubt on aliases.
  else if (isa<OperatorOp>(op) && isOneTensor &&
           llvm::none_of(op->getOperandTypes(),
                         holds<ListType, DictType, AnyType>))
    return {};
  bool mayBeList = !isNewList && holds<ListType, DictType, AnyType>(type);
  Cells sources;
  for (Object *operand : lookup(shared))
    if (holdsTensors || (!isTensor(operand) && !isNewList))
      heap.collectCells(operand, sources, mayBeList);
  return sources;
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

/// The elements of a list that `op` makes of other lists, if they are known.
std::optional<SmallVector<Object *>> Interpreter::copyParts(Operation *op) {
  SmallVector<Object *> operands = lookup(op->getOperands());
  SmallVector<Object *> parts;
  bool slices = getTorchName(op) == "aten.slice.t" && operands.size() == 4;
  for (Object *list : ArrayRef(operands).drop_back(slices ? 3 : 0)) {
    if (list->kind != Object::List)
      return std::nullopt;
    llvm::append_range(parts, heap.getParts(list, op->getLoc()));
  }
  if (parts.size() > kMaxLength)
    return std::nullopt;
  if (!slices)
    return parts;

  int64_t size = std::ssize(parts);
  auto getBound = [&](Object *bound, int64_t ifNone) -> std::optional<int64_t> {
    if (isa_and_present<NoneType>(bound->type))
      return ifNone;
    std::optional<int64_t> index = getInt(bound);
    if (!index)
      return std::nullopt;
    return std::clamp<int64_t>(*index < 0 ? *index + size : *index, 0, size);
  };
  std::optional<int64_t> start = getBound(operands[1], 0);
  std::optional<int64_t> end = getBound(operands[2], size);
  if (!start || !end || getInt(operands[3]) != 1)
    return std::nullopt;
  return SmallVector<Object *>(parts.begin() + *start,
                               parts.begin() + std::max(*start, *end));
}

bool Interpreter::construct(Operation *op) {
  constexpr unsigned kMaxNesting = 6;
  bool copies = copiesList(op);
  if (!(copies || isa<PrimTupleConstructOp, PrimListConstructOp>(op)) ||
      !isShallow(op->getResultTypes()[0], kMaxNesting) ||
      heap.findings.opaqueLists.contains(op))
    return false;
  std::optional<SmallVector<Object *>> parts =
      copies ? copyParts(op) : lookup(op->getOperands());
  if (!parts)
    return false;
  Type type = freeze(op->getResultTypes()[0]);
  Object *object = isa<TupleType>(type)
                       ? heap.makeTuple(type, *parts)
                       : heap.makeList(type, *parts, op->getLoc());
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

} // namespace ingle::torch
