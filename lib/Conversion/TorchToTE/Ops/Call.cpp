//===- Call.cpp - Ops that are written as other ops -----------------------===//

#include "Call.h"

namespace ingle::lowering {

Given::Given(const Operand &operand) {
  if (const auto *tensor = std::get_if<Tensor>(&operand))
    value = *tensor;
  else if (const auto *number = std::get_if<Number>(&operand))
    value = *number;
  else
    value = TorchValue::of(std::get<Scalar>(operand));
}

static FailureOr<std::vector<TorchValue>> toValues(Lowering &te,
                                                   ArrayRef<Given> arguments) {
  std::vector<TorchValue> values;
  for (const Given &argument : arguments) {
    FailureOr<TorchValue> value = argument.toValue(te);
    if (failed(value))
      return failure();
    values.push_back(*value);
  }
  return values;
}

FailureOr<TorchValue> Given::toValue(Lowering &te) const {
  FailureOr<std::vector<TorchValue>> values = toValues(te, elements);
  if (isRefused || failed(values))
    return failure();
  if (isList)
    return TorchValue(te.makeList(std::move(*values)));
  return size ? TorchValue::of(te.size(*size)) : value;
}

FailureOr<TorchValue> callWith(Lowering &te, StringRef name,
                               ArrayRef<TorchValue> arguments) {
  static const Lowerings lowerings;
  const Lowerings::Function *lowering = lowerings.find(name);
  assert(lowering && "a lowering calls an op that has none");
  return (*lowering)(te, arguments);
}

FailureOr<Tensors> callForAll(Lowering &te, StringRef name,
                              std::initializer_list<Given> arguments) {
  FailureOr<std::vector<TorchValue>> values = toValues(te, arguments);
  if (failed(values))
    return failure();
  FailureOr<TorchValue> result = callWith(te, name, *values);
  if (failed(result))
    return failure();
  if (!result->getList())
    return Tensors{std::get<Tensor>(*result)};
  Tensors tensors;
  for (const TorchValue &element : result->getList()->elements)
    tensors.push_back(std::get<Tensor>(element));
  return tensors;
}

FailureOr<Tensor> call(Lowering &te, StringRef name,
                       std::initializer_list<Given> arguments) {
  return getFirst(callForAll(te, name, arguments));
}

FailureOr<Tensor> getFirst(const FailureOr<Tensors> &results) {
  if (failed(results))
    return failure();
  return (*results)[0];
}

FailureOr<Tensor> getSecond(const FailureOr<Tensors> &results) {
  if (failed(results))
    return failure();
  return (*results)[1];
}

FailureOr<Tensors> makePair(FailureOr<Tensor> first, FailureOr<Tensor> second) {
  if (failed(first) || failed(second))
    return failure();
  return Tensors{*first, *second};
}

void addVariant(Lowerings &table, StringRef name, StringRef target,
                size_t dropped, std::vector<TorchValue> appended) {
  table.addVariadic(name, [target, dropped, appended = std::move(appended)](
                              Lowering &te, ArrayRef<TorchValue> given) {
    std::vector<TorchValue> arguments =
        given.drop_back(std::min(dropped, given.size()));
    llvm::append_range(arguments, appended);
    return callWith(te, target, arguments);
  });
}

void checkEach(Lowering &te, Tensor x, function_ref<Scalar(Scalar)> holds,
               StringRef message) {
  Tensor all = Reduction(x, Axes::all())
                   .apply(te, ReduceKind::And,
                          [&](const Indices &i) { return holds(x[i]); });
  te.check(all[{}], message);
}

LogicalResult requireRank(Lowering &te, Tensor x, int64_t least, int64_t most) {
  if (x.rank() >= least && x.rank() <= most)
    return success();
  bool isLow = x.rank() < least;
  return te.refuse() << "it takes a tensor of "
                     << (least == most ? ""
                         : isLow       ? "at least "
                                       : "at most ")
                     << (isLow ? least : most)
                     << " dimensions, not one of shape " << show(x.shape());
}

} // namespace ingle::lowering
