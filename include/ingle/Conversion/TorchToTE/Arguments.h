//===- Arguments.h - From an op's operands to its lowering ------*- C++ -*-===//
//
// A lowering is a plain function that takes a `Lowering &` and then the op's
// arguments in the order of its schema. The type of each parameter says what it
// accepts, and anything else is refused before the function runs.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_CONVERSION_TORCHTOTE_ARGUMENTS_H
#define INGLE_CONVERSION_TORCHTOTE_ARGUMENTS_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

#include "llvm/ADT/StringMap.h"

#include <functional>

namespace ingle::lowering {

/// A tensor of floats.
struct FloatTensor : Tensor {};

/// An axis of the op's first tensor, counted from the start.
struct Axis {
  operator int64_t() const { return value; }
  int64_t value = 0;
};

/// The CPU.
struct Device {};

/// The four arguments dtype, layout, device and pin_memory.
struct TensorOptions {
  optional<DType> dtype;
};

/// An argument on which no result of inference depends, such as a memory format
/// or an option for gradients.
struct NoEffect {};

/// An int, which may be known only at run time. A `Scalar` is any such number.
struct Integer : Scalar {};

/// Whether one of the values is complex, or is a list with a complex element.
bool holdComplex(ArrayRef<TorchValue> values);

/// Reads an op's operands in order.
class Arguments {
public:
  Arguments(Lowering &te, ArrayRef<TorchValue> values)
      : te(te), values(values) {}

  template <typename T>
  LogicalResult read(T &result) {
    if (position == values.size())
      return te.refuse() << "it has too few arguments";
    return decode(values[position++], result);
  }
  LogicalResult read(TensorOptions &result);
  LogicalResult finish();

private:
  LogicalResult decode(const TorchValue &value, Tensor &result);
  LogicalResult decode(const TorchValue &value, FloatTensor &result);
  LogicalResult decode(const TorchValue &value, ComplexTensor &result);
  LogicalResult decode(const TorchValue &value, Operand &result);
  LogicalResult decode(const TorchValue &value, Number &result);
  LogicalResult decode(const TorchValue &value, Scalar &result);
  LogicalResult decode(const TorchValue &value, Integer &result);
  LogicalResult decode(const TorchValue &value, Size &result);
  LogicalResult decode(const TorchValue &value, List *&result);
  LogicalResult decode(const TorchValue &value, TorchValue &result) {
    result = value;
    return success();
  }
  LogicalResult decode(const TorchValue &value, bool &result);
  LogicalResult decode(const TorchValue &value, int64_t &result);
  LogicalResult decode(const TorchValue &value, double &result);
  LogicalResult decode(const TorchValue &value, StringRef &result);
  LogicalResult decode(const TorchValue &value, DType &result);
  LogicalResult decode(const TorchValue &value, Device &result);
  LogicalResult decode(const TorchValue &value, Axis &result);
  /// One dimension of the first tensor, a list of them, or None for all.
  LogicalResult decode(const TorchValue &value, Axes &result);
  LogicalResult decode(const TorchValue &, NoEffect &) { return success(); }

  template <typename T>
  LogicalResult decode(const TorchValue &value, optional<T> &result) {
    return value.isNone() ? success() : decode(value, result.emplace());
  }

  template <typename T, unsigned N>
  LogicalResult decode(const TorchValue &value, SmallVector<T, N> &result) {
    const List *list = value.getList();
    if (!list)
      return expect("a list");
    for (const TorchValue &element : list->elements)
      if (failed(decode(element, result.emplace_back())))
        return failure();
    return success();
  }

  LogicalResult expect(StringRef kind);
  LogicalResult expectConstant(const TorchValue &value, StringRef kind);

  Lowering &te;
  ArrayRef<TorchValue> values;
  size_t position = 0;
  optional<int64_t> firstRank;
};

/// The lowering of each supported op, by its name: "aten.add.Tensor".
class Lowerings {
public:
  /// Gives the op's result, or a list if it has none or several.
  using Function =
      std::function<FailureOr<TorchValue>(Lowering &, ArrayRef<TorchValue>)>;

  struct Entry {
    Function function;
    /// The name of the file in Ops/ that added it, or "" for an extension's.
    StringRef family;
    /// For an op on numbers alone, its name without the overload.
    std::string opOnNumbers;
  };

  Lowerings();

  /// `lowering` returns a TorchValue or Tensors, or a FailureOr of either.
  template <typename F>
  void add(std::initializer_list<StringRef> names, F lowering) {
    constexpr size_t kCount = llvm::function_traits<F>::num_args - 1;
    for (StringRef name : names)
      addVariadic(name, adapt(lowering, std::make_index_sequence<kCount>()));
  }
  template <typename F>
  void add(StringRef name, F lowering) {
    add({name}, lowering);
  }

  /// Adds overloads, such as ".int", of an op on numbers alone. None needs a
  /// record in the torch dialect, since it can neither alias nor mutate.
  template <typename F>
  void addOnNumbers(StringRef name, ArrayRef<StringRef> overloads, F lowering) {
    for (StringRef overload : overloads) {
      std::string fullName = (name + overload).str();
      add(fullName, lowering);
      entries[fullName].opOnNumbers = name;
    }
  }

  void addVariadic(StringRef name, Function lowering);

  /// Gives ops that have a lowering another one, for the calls in which an
  /// operand is complex, or is a list with a complex element.
  template <typename F>
  void addForComplex(std::initializer_list<StringRef> names, F lowering) {
    constexpr size_t kCount = llvm::function_traits<F>::num_args - 1;
    for (StringRef name : names)
      overload(name, holdComplex,
               adapt(lowering, std::make_index_sequence<kCount>()));
  }
  /// The same, for the calls whose operands `applies` picks.
  void overload(StringRef name,
                std::function<bool(ArrayRef<TorchValue>)> applies,
                Function lowering);

  /// Null if the op is not supported.
  const Function *find(StringRef name) const;
  const llvm::StringMap<Entry> &getEntries() const { return entries; }

private:
  template <typename F, size_t... Position>
  static Function adapt(F lowering, std::index_sequence<Position...>) {
    return [=](Lowering &te,
               ArrayRef<TorchValue> values) -> FailureOr<TorchValue> {
      std::tuple<std::remove_cvref_t<
          typename llvm::function_traits<F>::template arg_t<Position + 1>>...>
          parameters;
      Arguments arguments(te, values);
      if ((failed(arguments.read(std::get<Position>(parameters))) || ...) ||
          failed(arguments.finish()))
        return failure();
      return toValue(te, lowering(te, std::get<Position>(parameters)...));
    };
  }

  static TorchValue toValue(Lowering &te, const TorchValue &result) {
    const auto *tensor = std::get_if<Tensor>(&result);
    return tensor ? te.round(*tensor) : result;
  }
  static TorchValue toValue(Lowering &te, Tensors results) {
    for (Tensor &result : results)
      result = te.round(result);
    return te.makeList(std::vector<TorchValue>(results.begin(), results.end()));
  }
  template <typename T>
  static FailureOr<TorchValue> toValue(Lowering &te,
                                       const FailureOr<T> &result) {
    if (failed(result))
      return failure();
    return toValue(te, *result);
  }

  llvm::StringMap<Entry> entries;
  /// The one that is adding its ops.
  StringRef family;
};

/// Has `--convert-torch-to-te` call `extend`, to add lowerings or replace
/// Ingle's own. As with passes, register before any pass runs.
void registerLowerings(std::function<void(Lowerings &)> extend);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_ARGUMENTS_H
