//===- Arguments.cpp - From an op's operands to its lowering --------------===//

#include "Arguments.h"

#include "WaysRound.h"

namespace ingle::lowering {

LogicalResult Arguments::expect(StringRef kind) {
  return te.refuse() << "expected " << kind << " in argument " << position;
}

LogicalResult Arguments::finish() {
  if (position != values.size())
    return te.refuse() << "it has too many arguments";
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Tensor &result) {
  const auto *tensor = std::get_if<Tensor>(&value);
  if (!tensor)
    return expect("a tensor");
  result = *tensor;
  firstRank = firstRank.value_or(result.rank());
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, FloatTensor &result) {
  if (failed(decode(value, static_cast<Tensor &>(result))))
    return failure();
  if (!isFloat(result.dtype))
    return te.refuse("convert it with .float() first")
           << "argument " << position << " is a tensor of "
           << show(result.dtype) << ", not of floats";
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Operand &result) {
  if (std::holds_alternative<Number>(value))
    return decode(value, result.emplace<Number>());
  return decode(value, result.emplace<Tensor>());
}

LogicalResult Arguments::decode(const TorchValue &value, Number &result) {
  const auto *number = std::get_if<Number>(&value);
  if (!number)
    return expect("a number");
  // A bool is no `!torch.number`, so frontends write True and False as ints.
  // Only an op that gives bools can tell the difference.
  bool standsForBool =
      te.givesBools() && !number->isFloat() && (number->is(0) || number->is(1));
  result = standsForBool ? Number(number->is(1)) : *number;
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, bool &result) {
  const auto *number = std::get_if<Number>(&value);
  if (!number || !number->isBool())
    return expect("a bool");
  result = !number->is(0);
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, int64_t &result) {
  const auto *number = std::get_if<Number>(&value);
  if (!number || number->isFloat())
    return expect("an int");
  result = number->toInt();
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, double &result) {
  Number number;
  LogicalResult status = decode(value, number);
  result = number.toDouble();
  return status;
}

LogicalResult Arguments::decode(const TorchValue &value, StringRef &result) {
  const auto *string = std::get_if<StringRef>(&value);
  if (!string)
    return expect("a string");
  result = *string;
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, DType &result) {
  int64_t code = 0;
  if (failed(decode(value, code)))
    return failure();
  mlir::Type declared = getDeclaredType(code, te.getContext());
  optional<DType> dtype = declared ? getDType(declared) : std::nullopt;
  if (!dtype)
    return te.refuse(kUseSupportedDType)
           << "dtype "
           << (declared ? showDeclared(declared) : std::to_string(code))
           << " is not supported";
  result = *dtype;
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Axis &result) {
  if (failed(decode(value, result.value)))
    return failure();
  FailureOr<int64_t> axis = te.wrapAxis(result, firstRank.value_or(0));
  result.value = axis.value_or(0);
  return axis;
}

LogicalResult Arguments::decode(const TorchValue &value, Axes &result) {
  if (value.isNone()) {
    result = Axes::all();
    return success();
  }
  Shape dims;
  if (failed(std::holds_alternative<Number>(value)
                 ? decode(value, dims.emplace_back())
                 : decode(value, dims)))
    return failure();
  for (int64_t dim : dims) {
    // PyTorch takes 0 and -1 for a tensor with no axes.
    FailureOr<int64_t> axis =
        te.wrapAxis(dim, std::max<int64_t>(firstRank.value_or(0), 1));
    if (failed(axis))
      return failure();
    if (result.contains(*axis))
      return te.refuse() << "dimension " << *axis << " is listed twice";
    result.insert(*axis);
  }
  return success();
}

LogicalResult Arguments::read(TensorOptions &result) {
  constexpr int64_t kStrided = 0;
  optional<int64_t> layout;
  optional<StringRef> device;
  NoEffect pinMemory;
  if (failed(read(result.dtype)) || failed(read(layout)) ||
      failed(read(device)) || failed(read(pinMemory)))
    return failure();
  if (layout.value_or(kStrided) != kStrided)
    return te.refuse("use a dense tensor")
           << "only the strided layout is supported";
  if (device && device->split(':').first != "cpu")
    return te.refuse("keep the module and its inputs on the CPU")
           << "it makes a tensor on the device '" << *device << "'";
  return success();
}

Lowerings::Lowerings() {
  for (auto addFamily :
       {addArithmetic, addAssembly, addCreation, addEinsum, addFunctions,
        addIndexing, addNormalization, addProducts, addReductions, addResizing,
        addScatter, addViews, addWindows})
    addFamily(*this);
}

const Lowerings::Function *Lowerings::find(StringRef name) const {
  auto entry = functions.find(name);
  return entry == functions.end() ? nullptr : &entry->second;
}

FailureOr<TorchValue> Lowerings::toValue(const FailureOr<Tensor> &result) {
  if (failed(result))
    return failure();
  return TorchValue(*result);
}

FailureOr<TorchValue> Lowerings::toValue(const FailureOr<Tensors> &results) {
  if (failed(results))
    return failure();
  return TorchValue(*results);
}

} // namespace ingle::lowering
