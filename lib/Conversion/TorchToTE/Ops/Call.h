//===- Call.h - Ops that are written as other ops ---------------*- C++ -*-===//
//
//   call(te, "aten.sum", {call(te, "aten.diagonal", {self, 0, 0, 1}), kNone})
//
// Each call checks its arguments as the op's own lowering does, and reports a
// refusal as one of the op being lowered. A call that is given a refused value
// fails too, and says nothing more.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_CALL_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_CALL_H

#include "ingle/Conversion/TorchToTE/Arguments.h"

namespace ingle::lowering {

/// Python's None.
inline constexpr std::nullopt_t kNone = std::nullopt;

/// An argument of a call: anything that a lowering takes or gives.
class Given {
public:
  Given(std::nullopt_t) {}
  Given(const TorchValue &value) : value(value) {}
  Given(Tensor tensor) : value(tensor) {}
  Given(Scalar number) : value(TorchValue::of(number)) {}
  Given(Number number) : value(number) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Given(T number) : value(Number(number)) {}
  Given(const Operand &operand);
  Given(const Size &size) : size(size) {}
  Given(Axis axis) : Given(axis.value) {}
  Given(DType dtype) : Given(getCode(dtype)) {}
  Given(StringRef text) : value(text) {}
  Given(const char *text) : value(StringRef(text)) {}
  template <typename T>
  Given(const optional<T> &other) : Given(other ? Given(*other) : kNone) {}
  template <typename T>
  Given(const FailureOr<T> &other)
      : Given(llvm::succeeded(other) ? Given(*other) : kNone) {
    isRefused |= failed(other);
  }
  template <typename T, unsigned N>
  Given(const SmallVector<T, N> &list)
      : elements(list.begin(), list.end()), isList(true) {}

  FailureOr<TorchValue> toValue(Lowering &te) const;

private:
  TorchValue value;
  optional<Size> size;
  std::vector<Given> elements;
  bool isList = false, isRefused = false;
};

/// Lowers the op of this name, such as "aten.add.Tensor".
FailureOr<TorchValue> callWith(Lowering &te, StringRef name,
                               ArrayRef<TorchValue> arguments);

/// For an op that gives tensors: all of them, or the first.
FailureOr<Tensors> callForAll(Lowering &te, StringRef name,
                              std::initializer_list<Given> arguments);
FailureOr<Tensor> call(Lowering &te, StringRef name,
                       std::initializer_list<Given> arguments);

/// These pass on a refusal.
FailureOr<Tensor> getFirst(const FailureOr<Tensors> &results);
FailureOr<Tensor> getSecond(const FailureOr<Tensors> &results);
FailureOr<Tensors> makePair(FailureOr<Tensor> first, FailureOr<Tensor> second);

/// Adds `name` as the op `target`, whose arguments are its own without the last
/// `dropped`, and then `appended`.
void addVariant(Lowerings &table, StringRef name, StringRef target,
                size_t dropped = 0, std::vector<TorchValue> appended = {});

/// Fails the call unless `holds` is true for each element of `x`.
void checkEach(Lowering &te, Tensor x, function_ref<Scalar(Scalar)> holds,
               StringRef message);

/// Refuses a tensor with fewer dimensions than `least`, or more than `most`.
LogicalResult requireRank(Lowering &te, Tensor x, int64_t least,
                          int64_t most = kMaxRank);

inline Tensor flattenAll(Lowering &te, Tensor x) {
  return te.reshape(x, {getProduct(x.extents())});
}

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_CALL_H
