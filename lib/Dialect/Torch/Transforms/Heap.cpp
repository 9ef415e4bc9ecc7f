//===- Heap.cpp - Python's objects, as they are at compile time -----------===//

#include "Heap.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace ingle::torch {

Type freeze(Type type) {
  return type.replace([](NonValueTensorType tensor) -> Type {
    return tensor.withValueSemantics();
  });
}

bool isMutable(Type type) {
  return holds<NonValueTensorType, ListType, DictType, AnyType,
               LinearParamsType>(type);
}

Cells addSources(Cells cells) {
  for (size_t i = 0; i < cells.size(); ++i)
    cells.insert_range(cells[i]->sources);
  return cells;
}

static Cells withSources(Cell *cell) {
  Cells cells;
  cells.insert(cell);
  return addSources(std::move(cells));
}

static void link(Cell *taker, ArrayRef<Cell *> sources) {
  for (Cell *source : sources)
    if (taker->sources.insert(source))
      source->takers.push_back(taker);
}

/// A tensor's cell takes any vtensor, since not every op says what it knows.
static Type forgetShape(Type type) {
  if (!isa<ValueTensorType>(type))
    return type;
  return ValueTensorType::get(type.getContext(), false, {}, nullptr, nullptr);
}

//===----------------------------------------------------------------------===//
// Making objects
//===----------------------------------------------------------------------===//

Object *Heap::make(Object object) {
  object.birth = time++;
  return &objects.emplace_back(std::move(object));
}

Cell *Heap::makeCell(Object *content, Type type, Location loc) {
  return &cells.emplace_back(Cell{{content, nullptr}, type, loc, time++});
}

Object *Heap::makePlain(Value value) {
  return make({.kind = Object::Plain, .type = value.getType(), .value = value});
}

Object *Heap::makeOpaque(Value value, ArrayRef<Cell *> sources) {
  Type type = forgetShape(value.getType());
  Cell *cell = makeCell(makePlain(value), type, value.getLoc());
  link(cell, sources);
  return make({.kind = Object::Opaque, .type = type, .cell = cell});
}

Object *Heap::makeView(Object *base, const View &view, Value value) {
  return make({.kind = Object::Viewed,
               .type = base->type,
               .value = value,
               .cell = base->cell,
               .base = base,
               .view = view,
               .depth = base->depth + 1,
               .repeats = base->repeats || view.repeatsElements()});
}

Object *Heap::makeTuple(Type type, ArrayRef<Object *> parts) {
  return make({.kind = Object::Tuple,
               .type = type,
               .parts = SmallVector<Object *, 0>(parts)});
}

Object *Heap::makeList(Type type, ArrayRef<Object *> parts, Location loc) {
  Cell *cell = makeCell(makeTuple(type, parts), type, loc);
  cell->isList = true;
  return make({.kind = Object::List, .type = type, .cell = cell});
}

//===----------------------------------------------------------------------===//
// Reading and writing
//===----------------------------------------------------------------------===//

Object *Heap::getContent(Cell *cell, Location loc) {
  if (Operation *writer = cell->state.staleAfter) {
    std::string other = cell->slotName ? "'" + cell->slotName.str() + "'"
                        : isa<ValueTensorType>(cell->type) ? "another tensor"
                                                           : "a container";
    findings.refusals.push_back(
        {writer->getLoc(),
         llvm::formatv("cannot tell whether {0} changes {1} too: that depends "
                       "on strides, dtypes, a container's contents or the "
                       "path that was taken",
                       getTorchName(writer), other),
         "change a copy (.clone()), compute a new value instead, or write "
         "through a slice or .view() of the original",
         {{loc, "it is needed here afterwards"}}});
  }
  return cell->state.content;
}

ArrayRef<Object *> Heap::getParts(Object *object, Location loc) {
  return object->kind == Object::List ? getContent(object->cell, loc)->parts
                                      : object->parts;
}

void Heap::collectCells(Object *object, Cells &found, bool withLists) {
  bool isList = object->kind == Object::List;
  if (object->cell && (withLists || !isList))
    found.insert(object->cell);
  for (Object *part : (isList ? object->cell->state.content : object)->parts)
    collectCells(part, found, withLists);
}

/// The type of element `index` of a list or a tuple.
static Type getPartType(Type type, size_t index) {
  if (auto list = dyn_cast<ListType>(type))
    return list.getContainedType();
  return cast<TupleType>(type).getContainedTypes()[index];
}

Value Heap::read(Object *object, Location loc, Type type) {
  Value value = object->value;
  if (object->kind == Object::Opaque) {
    value = getContent(object->cell, loc)->value;
  } else if (object->kind == Object::Viewed) {
    value = object->view.apply(builder, read(object->base, loc), value);
  } else if (object->kind == Object::Tuple || object->kind == Object::List) {
    SmallVector<Value> parts;
    for (auto [index, part] : llvm::enumerate(getParts(object, loc)))
      parts.push_back(read(part, loc, getPartType(object->type, index)));
    if (isa<ListType>(object->type))
      value = PrimListConstructOp::create(builder, loc, object->type, parts);
    else
      value = PrimTupleConstructOp::create(builder, loc, object->type, parts);
  }
  if (value && (!type || isSubtype(value.getType(), type)))
    return value;
  if (Value cast = value ? castValue(builder, loc, value, type) : nullptr)
    return cast;
  // Only a path that never runs can ask for None as a tensor.
  return createTorchOp(builder, loc, "prim.Uninitialized", {}, type);
}

void Heap::spoilAliases(Cell *cell, Operation *writer, bool onlyLists) {
  ++numWrites;
  Cells aliases = withSources(cell);
  for (Cell *alias : aliases) {
    // To change a container is not to change the tensors in it, or the reverse.
    if (isa<ValueTensorType>(alias->type) == isa<ValueTensorType>(cell->type))
      alias->writer = writer;
  }
  for (size_t i = 0; i < aliases.size(); ++i)
    aliases.insert_range(aliases[i]->takers);
  for (Cell *alias : llvm::drop_begin(aliases))
    if (!alias->state.staleAfter && (alias->isList || !onlyLists))
      setState(alias, {alias->state.content, writer});
}

void Heap::write(Object *tensor, Value value, Operation *writer) {
  Location loc = writer->getLoc();
  for (; tensor->kind == Object::Viewed; tensor = tensor->base) {
    value = tensor->view.invert(builder, loc, read(tensor->base, loc), value);
    if (!value)
      return findings.refusals.push_back(
          {loc,
           llvm::formatv("cannot write through a view that {0} made",
                         getTorchName(tensor->view.op)),
           "write to the original tensor, or to a slice of it",
           {{tensor->view.op->getLoc(), "the view is made here"}}});
  }
  setContent(tensor->cell, makePlain(value));
  spoilAliases(tensor->cell, writer, /*onlyLists=*/false);
}

void Heap::write(Object *list, ArrayRef<Object *> parts, Operation *writer) {
  setContent(list->cell, makeTuple(list->type, parts));
  spoilAliases(list->cell, writer, /*onlyLists=*/false);
}

void Heap::noteChange(Object *container, const Cells &added,
                      Operation *writer) {
  // Opaque containers are still objects in the new code, and see the change.
  spoilAliases(container->cell, writer, /*onlyLists=*/true);
  for (Cell *alias : withSources(container->cell))
    if (!isa<ValueTensorType>(alias->type))
      link(alias, added.getArrayRef());
}

void Heap::giveUpOnList(Cell *list, Location loc, StringRef what) {
  bool canRetry = false;
  std::string name = "a list";
  for (Cell *origin : withSources(list)) {
    if (origin->maker) {
      canRetry = true;
      findings.revised |= findings.opaqueLists.insert(origin->maker).second;
    } else if (origin->isList && origin->slotName) {
      name = "the list '" + origin->slotName.str() + "'";
    }
  }
  if (!canRetry)
    findings.refusals.push_back(
        {loc, llvm::formatv("cannot keep {0} as state: {1}", name, what),
         "keep a tensor of a fixed size, and an int that counts its entries"});
}

//===----------------------------------------------------------------------===//
// Code that may not run
//===----------------------------------------------------------------------===//

void Heap::setState(Cell *cell, Cell::State state) {
  if (!frames.empty() && cell->birth < frames.back().start)
    frames.back().saved.try_emplace(cell, cell->state);
  cell->state = state;
}

CellStates Heap::leave() {
  CellStates changes = std::move(frames.back().saved);
  frames.pop_back();
  toggle(changes);
  return changes;
}

void Heap::toggle(CellStates &changes) {
  for (auto &[cell, state] : changes)
    std::swap(cell->state, state);
}

static bool isSame(Object *first, Object *second) {
  return first == second ||
         (first->kind == Object::Plain && second->kind == Object::Plain &&
          first->value == second->value);
}

static size_t getNumParts(Object *object) {
  return (object->kind == Object::List ? object->cell->state.content : object)
      ->parts.size();
}

Object *Heap::getPart(Object *object, size_t index) {
  if (object->kind == Object::Unset)
    return unset;
  return (object->kind == Object::List ? object->cell->state.content : object)
      ->parts[index];
}

/// A type that holds both, and says no less than `declared`. Null is no type.
static Type getCommonType(Type first, Type second, Type declared) {
  if (!first || !second || first == second)
    return first ? first : second;
  if (isa<ValueTensorType>(first) && isa<ValueTensorType>(second))
    return forgetShape(first);
  return declared;
}

bool Heap::widen(Join &join, Object *first, Object *other, Type declared,
                 const Cells &changing) {
  if (join.kind == Join::Same && isSame(first, other))
    return false;

  Object *model = first->kind == Object::Unset ? other : first;
  bool isList = model->kind == Object::List;
  size_t size =
      join.kind == Join::Parts ? join.parts.size() : getNumParts(model);
  Type type = join.kind == Join::Parts ? join.type : model->type;
  if (auto optional = dyn_cast<OptionalType>(declared);
      optional && join.kind == Join::Same && isa<TupleType>(type))
    type = optional.getContainedType();
  else if (isa<TupleType>(declared))
    type = declared;
  auto splits = [&](Object *object) {
    return object->kind == Object::Unset ||
           ((object->kind == Object::Tuple || object->kind == Object::List) &&
            getNumParts(object) == size && isSubtype(object->type, type) &&
            !changing.contains(object->cell));
  };
  if (join.kind != Join::Whole && isa<TupleType, ListType>(type) &&
      splits(first) && splits(other)) {
    bool changed = join.kind == Join::Same;
    if (changed)
      join = {Join::Parts, type, isList, nullptr, std::vector<Join>(size)};
    for (auto [index, part] : llvm::enumerate(join.parts))
      changed |= widen(part, getPart(first, index), getPart(other, index),
                       getPartType(type, index), changing);
    return changed;
  }

  auto isObject = [](Object *object) {
    return object->kind != Object::Unset && object->kind != Object::Plain;
  };
  type = getCommonType(join.kind == Join::Same ? first->type : join.type,
                       other->type, declared);
  bool isMutable = join.kind == Join::Parts || join.isMutable ||
                   isObject(first) || isObject(other);
  bool changed = join.kind != Join::Whole || join.type != type ||
                 join.isMutable != isMutable;
  join = {Join::Whole, type, isMutable, join.origins};
  return changed;
}

Cell *Heap::getOrigins(Join &join, Location loc) {
  if (!join.origins)
    join.origins = makeCell(unset, forgetShape(join.type), loc);
  return join.origins;
}

void Heap::pass(Join &join, Object *object, Location loc,
                SmallVectorImpl<Value> &values) {
  if (join.kind == Join::Whole) {
    values.push_back(read(object, loc, join.type));
    if (!join.isMutable)
      return;
    Cells origins;
    collectCells(object, origins);
    link(getOrigins(join, loc), origins.getArrayRef());
    join.origins->repeats |= object->repeats;
  } else if (join.kind == Join::Parts) {
    if (object->kind == Object::List) {
      getContent(object->cell, loc);
      link(getOrigins(join, loc), object->cell);
    }
    for (auto [index, part] : llvm::enumerate(join.parts))
      pass(part, getPart(object, index), loc, values);
  }
}

void Heap::getTypes(const Join &join, SmallVectorImpl<Type> &types) {
  if (join.kind == Join::Whole)
    types.push_back(join.type);
  for (const Join &part : join.parts)
    getTypes(part, types);
}

Object *Heap::receive(Join &join, Object *first, Location loc,
                      ValueRange &values) {
  if (join.kind == Join::Same)
    return first;
  if (join.kind == Join::Whole) {
    Value value = values.front();
    values = values.drop_front();
    return join.isMutable ? makeOpaque(value, getOrigins(join, loc))
                          : makePlain(value);
  }
  SmallVector<Object *> parts;
  for (auto [index, part] : llvm::enumerate(join.parts))
    parts.push_back(receive(part, getPart(first, index), loc, values));
  if (!join.isMutable)
    return makeTuple(join.type, parts);
  Object *list = makeList(join.type, parts, loc);
  link(list->cell, getOrigins(join, loc));
  return list;
}

} // namespace ingle::torch
