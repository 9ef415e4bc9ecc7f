//===- InputChecks.cpp - Checks on a caller's tensors ---------------------===//

#include "ingle/Runtime/Execution/InputChecks.h"

#include "Footprint.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>

using namespace ingle;
using namespace ingle::runtime;

/// "input 0 ('x')".
static std::string nameInput(const Function &method, size_t index) {
  const std::string &name = method.inputs[index].name;
  return "input " + std::to_string(index) +
         (name.empty() ? "" : " ('" + name + "')");
}

void runtime::checkInputCount(const Function &method, size_t count) {
  if (count == method.inputs.size())
    return;
  std::string list;
  for (const TensorInfo &info : method.inputs)
    list += (list.empty() ? " (" : ", ") + info.name +
            (info.name.empty() ? "" : ": ") + info.formatType();
  throw Error("expected " + std::to_string(method.inputs.size()) +
              (method.inputs.size() == 1 ? " input" : " inputs") + list +
              (list.empty() ? "" : ")") + ", but got " + std::to_string(count));
}

std::string runtime::findFault(const TensorInfo &info, const DLTensor &tensor,
                               DLDevice device) {
  if (std::string fault = findMemoryFault(tensor, device); !fault.empty())
    return fault;
  std::span<const int64_t> shape(tensor.shape, tensor.ndim);
  bool hasShape = info.admits(shape);
  if (!hasShape || !info.dtype->matches(tensor.dtype))
    return "is " + formatType(formatDType(tensor.dtype), shape) +
           ", but the model was compiled for " + info.formatType() + "; " +
           (hasShape ? "convert" : "reshape") +
           " it, or compile the model for such a tensor";
  return getDenseSize(tensor) > 0 && !tensor.data ? "has no data" : "";
}

void runtime::checkInput(const Function &method, size_t index,
                         const DLTensor &tensor, DLDevice device) {
  if (std::string fault = findFault(method.inputs[index], tensor, device);
      !fault.empty())
    throw Error(nameInput(method, index) + " " + fault);
}

void runtime::checkInputs(const Function &method,
                          std::span<const DLTensor> inputs, DLDevice device) {
  checkInputCount(method, inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index)
    checkInput(method, index, inputs[index], device);
}

// The method was compiled for inputs that are apart, so it would not show a
// write through one of them in another, as eager does.
void runtime::checkWrittenInputs(const Function &method,
                                 std::span<const DLTensor> inputs) {
  if (method.results.size() == method.outputs.size())
    return;
  std::vector<Footprint> footprints(inputs.begin(), inputs.end());
  for (const Result &result : method.results) {
    if (!result.writesBack)
      continue;
    size_t index = *result.writesBack;
    auto refuse = [&](const std::string &fault) {
      throw Error(nameInput(method, index) + " is written by the method, but " +
                  fault + "; pass a copy");
    };
    if (footprints[index].overlapsItself())
      refuse("some of its elements share memory");
    for (size_t other = 0; other < inputs.size(); ++other)
      if (other != index && footprints[index].overlaps(footprints[other]))
        refuse("shares memory with " + nameInput(method, other));
  }
}
void runtime::checkNewValues(const Function &method,
                             std::span<const DLTensor> inputs,
                             std::span<const Tensor> results) {
  for (size_t index = 0; index < results.size(); ++index) {
    std::optional<size_t> input = method.results[index].writesBack;
    if (!input)
      continue;
    const Tensor &value = results[index];
    if (!std::ranges::equal(
            value.shape, std::span(inputs[*input].shape, inputs[*input].ndim)))
      throw Error("the new value of " + nameInput(method, *input) + " is " +
                  formatType(value.dtype->name, value.shape) +
                  ", but an input cannot change its shape");
  }
}
