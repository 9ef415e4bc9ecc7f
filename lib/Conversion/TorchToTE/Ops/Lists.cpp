//===- Lists.cpp - Lists, tuples, dicts and strings, at compile time ------===//

#include "Families.h"
#include "Views.h"

namespace ingle::lowering {

using Items = std::vector<TorchValue>;

/// Of a list or a string. Each op could double one.
static LogicalResult requireShort(Lowering &te, size_t length) {
  constexpr size_t kMaxLength = 1 << 16;
  if (length > kMaxLength)
    return te.refuse("use a tensor")
           << "its result is longer than " << kMaxLength;
  return success();
}

//===----------------------------------------------------------------------===//
// Lists
//===----------------------------------------------------------------------===//

static FailureOr<TorchValue> getItem(Lowering &te, List *list, int64_t index) {
  FailureOr<Slice> at = Slice::get(te, std::ssize(list->elements), index);
  if (failed(at))
    return failure();
  return list->elements[at->start];
}

static FailureOr<TorchValue> setItem(Lowering &te, List *list, int64_t index,
                                     const TorchValue &value) {
  FailureOr<Slice> at = Slice::get(te, std::ssize(list->elements), index);
  if (failed(at) || failed(te.willChange(list)))
    return failure();
  list->elements[at->start] = value;
  return TorchValue(list);
}

static FailureOr<TorchValue> pop(Lowering &te, List *list, int64_t index) {
  FailureOr<Slice> at = Slice::get(te, std::ssize(list->elements), index);
  if (failed(at) || failed(te.willChange(list)))
    return failure();
  TorchValue value = list->elements[at->start];
  list->elements.erase(list->elements.begin() + at->start);
  return value;
}

/// Gives `result`, once the list has the elements before position `index`.
static FailureOr<TorchValue> insert(Lowering &te, List *list, int64_t index,
                                    const Items &more, TorchValue result) {
  if (failed(te.willChange(list)) ||
      failed(requireShort(te, list->elements.size() + more.size())))
    return failure();
  int64_t size = std::ssize(list->elements);
  index = std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  list->elements.insert(list->elements.begin() + index, more.begin(),
                        more.end());
  return result;
}

static FailureOr<TorchValue> extend(Lowering &te, List *list, List *more,
                                    TorchValue result) {
  return insert(te, list, INT64_MAX, Items(more->elements), result);
}

static FailureOr<TorchValue> repeatList(Lowering &te, List *list,
                                        int64_t times) {
  int64_t length =
      countElements({std::ssize(list->elements), std::max<int64_t>(times, 0)});
  if (failed(requireShort(te, length)))
    return failure();
  Items result;
  while (std::ssize(result) < length)
    llvm::append_range(result, list->elements);
  return TorchValue(te.makeList(std::move(result)));
}

static FailureOr<TorchValue> sliceList(Lowering &te, List *list,
                                       optional<int64_t> start,
                                       optional<int64_t> end, int64_t step) {
  Items source = list->elements, result;
  // Position p from the start is position -1 - p of the reversed list.
  if (step < 0) {
    std::ranges::reverse(source);
    step = -std::max(step, -INT64_MAX);
    start = start ? optional(~*start) : start;
    end = end ? optional(~*end) : end;
  }
  FailureOr<Slice> part = Slice::get(te, std::ssize(source), start, end, step);
  if (failed(part))
    return failure();
  result.reserve(part->length);
  for (int64_t index = 0; index < part->length; ++index)
    result.push_back(source[part->start + index * part->step]);
  return TorchValue(te.makeList(std::move(result)));
}

//===----------------------------------------------------------------------===//
// Comparisons
//===----------------------------------------------------------------------===//

static FailureOr<Scalar> isEqual(Lowering &te, const TorchValue &a,
                                 const TorchValue &b) {
  if (a.is<StringRef>() && b.is<StringRef>())
    return te.constant(std::get<StringRef>(a) == std::get<StringRef>(b),
                       DType::Bool);
  if (!a.isNumber() || !b.isNumber())
    return te.refuse() << "it compares only numbers and constant strings";
  Scalar x = te.toScalar(a), y = te.toScalar(b);
  DType dtype = std::max(x.dtype, y.dtype);
  return x.to(dtype) == y.to(dtype);
}

static auto comparing(bool wantsEqual) {
  return [=](Lowering &te, const TorchValue &a,
             const TorchValue &b) -> FailureOr<TorchValue> {
    ArrayRef<TorchValue> left = a, right = b;
    if (a.getList() && b.getList()) {
      left = a.getList()->elements;
      right = b.getList()->elements;
    }
    Scalar all = te.constant(left.size() == right.size(), DType::Bool);
    for (auto [x, y] : llvm::zip(left, right)) {
      FailureOr<Scalar> same = isEqual(te, x, y);
      if (failed(same))
        return failure();
      all = all & *same;
    }
    return TorchValue::of(wantsEqual ? all : ~all);
  };
}

static FailureOr<TorchValue> contains(Lowering &te, List *list,
                                      const TorchValue &value) {
  Scalar any = te.constant(false, DType::Bool);
  for (const TorchValue &element : list->elements) {
    FailureOr<Scalar> same = isEqual(te, element, value);
    if (failed(same))
      return failure();
    any = any | *same;
  }
  return TorchValue::of(any);
}

static auto identity(bool wantsSame) {
  return [=](Lowering &te, const TorchValue &a,
             const TorchValue &b) -> FailureOr<TorchValue> {
    if (a.isNone() || b.isNone())
      return TorchValue(Number((a.isNone() == b.isNone()) == wantsSame));
    auto isBool = [&](const TorchValue &x) {
      return x.isNumber() && te.toScalar(x).dtype == DType::Bool;
    };
    if (!isBool(a) || !isBool(b))
      return te.refuse("compare the values with ==")
             << "`is` works only with None and bools";
    return comparing(wantsSame)(te, a, b);
  };
}

//===----------------------------------------------------------------------===//
// Dicts
//===----------------------------------------------------------------------===//
//
// A dict is held as the list of its items, each a tuple of a key and a value.

static FailureOr<const List *> asItem(Lowering &te, const TorchValue &value) {
  const List *item = value.getList();
  if (!item || item->elements.size() != 2)
    return te.refuse() << "expected a dict, or pairs of a key and a value";
  return item;
}

/// Where the dict has this key, or its length if it has not.
static FailureOr<int64_t> findKey(Lowering &te, const List *dict,
                                  const TorchValue &key) {
  for (auto [position, element] : llvm::enumerate(dict->elements)) {
    FailureOr<const List *> item = asItem(te, element);
    if (failed(item))
      return failure();
    FailureOr<Scalar> same = isEqual(te, (*item)->elements.front(), key);
    if (failed(same))
      return failure();
    optional<Number> known = same->getConstant();
    if (!known)
      return te.refuse("index a tensor instead")
             << "a dict's keys must be known at compile time";
    if (known->is(1))
      return static_cast<int64_t>(position);
  }
  return std::ssize(dict->elements);
}

static FailureOr<TorchValue> getValue(Lowering &te, const List *dict,
                                      const TorchValue &key,
                                      optional<TorchValue> ifAbsent) {
  FailureOr<int64_t> position = findKey(te, dict, key);
  if (failed(position))
    return failure();
  if (*position < std::ssize(dict->elements))
    return dict->elements[*position].getList()->elements.back();
  if (ifAbsent)
    return *ifAbsent;
  const auto *name = std::get_if<StringRef>(&key);
  return te.refuse() << "the dict has no "
                     << (name ? "key '" + name->str() + "'" : "such key");
}

static FailureOr<TorchValue> popValue(Lowering &te, List *dict,
                                      const TorchValue &key) {
  FailureOr<TorchValue> value = getValue(te, dict, key, std::nullopt);
  if (failed(value) ||
      failed(pop(te, dict, findKey(te, dict, key).value_or(0))))
    return failure();
  return value;
}

/// A key that the dict has already keeps its place.
static FailureOr<TorchValue> addItems(Lowering &te, List *dict,
                                      const Items &items) {
  for (const TorchValue &element : items) {
    FailureOr<const List *> item = asItem(te, element);
    if (failed(item))
      return failure();
    FailureOr<int64_t> position = findKey(te, dict, (*item)->elements.front());
    if (failed(position) ||
        failed(*position < std::ssize(dict->elements)
                   ? setItem(te, dict, *position, element)
                   : insert(te, dict, *position, {element}, {})))
      return failure();
  }
  return TorchValue();
}

static FailureOr<TorchValue> makeDict(Lowering &te, const Items &items) {
  List *dict = te.makeList({});
  if (failed(addItems(te, dict, items)))
    return failure();
  return TorchValue(dict);
}

/// The operands are the keys, and then the values.
static FailureOr<TorchValue> constructDict(Lowering &te,
                                           ArrayRef<TorchValue> operands) {
  size_t count = operands.size() / 2;
  Items items;
  for (auto [key, value] :
       llvm::zip(operands.take_front(count), operands.take_back(count)))
    items.emplace_back(te.makeList({key, value}, /*isTuple=*/true));
  return makeDict(te, items);
}

static auto listParts(size_t which) {
  return [=](Lowering &te, List *dict) -> FailureOr<TorchValue> {
    Items parts;
    for (const TorchValue &element : dict->elements) {
      FailureOr<const List *> item = asItem(te, element);
      if (failed(item))
        return failure();
      parts.push_back((*item)->elements[which]);
    }
    return TorchValue(te.makeList(std::move(parts)));
  };
}

static void addDicts(Lowerings &table) {
  table.addVariadic("prim.DictConstruct", constructDict);
  table.add({"aten.dict.str", "aten.dict.int"}, [](Lowering &te, List *items) {
    return makeDict(te, items->elements);
  });
  table.add({"aten.__getitem__.Dict_str", "aten.__getitem__.Dict_int"},
            [](Lowering &te, List *dict, const TorchValue &key) {
              return getValue(te, dict, key, std::nullopt);
            });
  table.add({"aten.get.str", "aten.get.int"},
            [](Lowering &te, List *dict, const TorchValue &key) {
              return getValue(te, dict, key, TorchValue());
            });
  table.add(
      {"aten.get.default_str", "aten.get.default_int"},
      [](Lowering &te, List *dict, const TorchValue &key,
         const TorchValue &other) { return getValue(te, dict, key, other); });
  table.add({"aten.__contains__.str", "aten.__contains__.int"},
            [](Lowering &te, List *dict,
               const TorchValue &key) -> FailureOr<TorchValue> {
              FailureOr<TorchValue> keys = listParts(0)(te, dict);
              return failed(keys) ? keys : contains(te, keys->getList(), key);
            });
  table.add({"aten._set_item.str", "aten._set_item.int"},
            [](Lowering &te, List *dict, const TorchValue &key,
               const TorchValue &value) {
              return addItems(te, dict,
                              {te.makeList({key, value}, /*isTuple=*/true)});
            });
  table.add({"aten.update.str", "aten.update.int"},
            [](Lowering &te, List *dict, List *more) {
              return addItems(te, dict, Items(more->elements));
            });
  table.add({"aten.pop.Dict_str", "aten.pop.Dict_int"}, popValue);
  table.add({"aten.keys.str", "aten.keys.int"}, listParts(0));
  table.add({"aten.values.str", "aten.values.int"}, listParts(1));
}

//===----------------------------------------------------------------------===//
// Text
//===----------------------------------------------------------------------===//

namespace {

/// Gives a string if the text is exactly TorchScript's, and else a message.
class Writer {
public:
  explicit Writer(Lowering &te) : te(te) {}

  void write(const TorchValue &value, bool isInList = false) {
    isExact &= !isInList;
    if (const auto *string = std::get_if<StringRef>(&value))
      return add(*string, string->size());
    const auto *number = std::get_if<Number>(&value);
    if (number && getScalarDType(*number) == DType::Int64)
      return write(te.save(show(*number)));
    isExact = false;
    if (number)
      return write(number->isFloat()
                       ? te.save(show(*number))
                       : StringRef(number->is(1) ? "True" : "False"));
    if (value.is<Scalar>() && std::get<Scalar>(value).dtype == DType::Int64)
      return add(value, 1);
    if (const auto *message = std::get_if<Message>(&value)) {
      for (const TorchValue &piece : message->pieces->elements)
        write(piece);
      return;
    }
    if (!value.getList() || isInList)
      return write(StringRef(value.isNone() ? "None" : "..."));
    write(StringRef("["));
    for (auto [position, element] :
         llvm::enumerate(value.getList()->elements)) {
      write(StringRef(position == 0 ? "" : ", "));
      write(element, /*isInList=*/true);
    }
    write(StringRef("]"));
  }

  FailureOr<TorchValue> finish() {
    if (failed(requireShort(te, length)))
      return failure();
    if (!isExact)
      return TorchValue(Message{te.makeList(std::move(pieces))});
    std::string text;
    for (const TorchValue &piece : pieces)
      text += std::get<StringRef>(piece);
    return TorchValue(te.save(text));
  }

private:
  void add(const TorchValue &piece, size_t size) {
    length += size;
    if (size != 0)
      pieces.push_back(piece);
  }

  Lowering &te;
  Items pieces;
  size_t length = 0;
  bool isExact = true;
};

} // namespace

static FailureOr<TorchValue> concatenate(Lowering &te,
                                         ArrayRef<TorchValue> values) {
  Writer writer(te);
  for (const TorchValue &value : values)
    writer.write(value);
  return writer.finish();
}

static FailureOr<TorchValue> format(Lowering &te, ArrayRef<TorchValue> values) {
  if (values.empty() || !values.front().is<StringRef>())
    return te.refuse() << "expected a constant string in argument 1";
  SmallVector<StringRef> parts;
  std::get<StringRef>(values.front()).split(parts, "{}");
  if (parts.size() > values.size())
    return te.refuse() << "it has too few arguments";
  Items pieces = {parts.front()};
  for (size_t position = 1; position < parts.size(); ++position)
    pieces.insert(pieces.end(), {values[position], parts[position]});
  return concatenate(te, pieces);
}

void addLists(Lowerings &table) {
  table.add({"aten.__getitem__.t", "prim.TupleIndex"}, getItem);
  table.add("aten._set_item.t", setItem);
  table.add("aten.pop.t", pop);
  table.add(
      {"aten.len.t", "aten.len.Dict_str", "aten.len.Dict_int"},
      [](Lowering &, List *list) { return Number(list->elements.size()); });
  table.add({"aten.list.t", "aten.copy.t", "aten.copy.Dict_str",
             "aten.copy.Dict_int", "aten.items.str", "aten.items.int"},
            [](Lowering &te, List *list) {
              return TorchValue(te.makeList(list->elements));
            });
  table.add("aten.append.t",
            [](Lowering &te, List *list, const TorchValue &value) {
              return insert(te, list, INT64_MAX, {value}, list);
            });
  table.add("aten.insert.t", [](Lowering &te, List *list, int64_t index,
                                const TorchValue &value) {
    return insert(te, list, index, {value}, {});
  });
  table.add("aten.extend.t", [](Lowering &te, List *list, List *more) {
    return extend(te, list, more, {});
  });
  table.add("aten.add_.t", [](Lowering &te, List *list, List *more) {
    return extend(te, list, more, list);
  });
  table.add("aten.add.t", [](Lowering &te, List *list, List *more) {
    List *sum = te.makeList(list->elements);
    return extend(te, sum, more, sum);
  });
  table.add("aten.mul.left_t", repeatList);
  table.add("aten.slice.t", sliceList);
  addDicts(table);

  table.add({"aten.eq.int_list", "aten.eq.float_list", "aten.eq.str",
             "aten.eq.device"},
            comparing(true));
  table.add({"aten.ne.int_list", "aten.ne.float_list", "aten.ne.str",
             "aten.ne.device"},
            comparing(false));
  table.add({"aten.__contains__.int_list", "aten.__contains__.str_list"},
            contains);
  table.add("prim.type", [](Lowering &, Device) { return StringRef("cpu"); });
  table.add("aten.__is__", identity(true));
  table.add("aten.__isnot__", identity(false));
  table.add("prim.Uninitialized",
            [](Lowering &) { return TorchValue(Undefined()); });

  table.addVariadic("aten.format", format);
  table.addVariadic("aten.add.str", concatenate);
  table.addVariadic("aten.str", concatenate);
  for (StringRef name : {"aten.warn", "prim.Print"})
    table.addVariadic(
        name, [](Lowering &, ArrayRef<TorchValue>) { return TorchValue(); });
}

} // namespace ingle::lowering
