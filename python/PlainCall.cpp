//===- PlainCall.cpp - The shortest way from Python to a method -----------===//

#include "PlainCall.h"

#include "Arrays.h"
#include "Gil.h"
#include "ingle/Runtime/Execution/InputChecks.h"

#include <algorithm>

namespace nb = nanobind;
using namespace ingle::python;
using namespace ingle::runtime;

namespace {
/// The parts of torch that a call uses, since looking them up takes longer.
struct Torch {
  explicit Torch(const nb::object &torch)
      : tensor(torch.attr("Tensor")),
        toDLPack(torch.attr("utils").attr("dlpack").attr("to_dlpack")),
        fromDLPack(torch.attr("from_dlpack")), isNegated(tensor.attr("is_neg")),
        isConjugated(tensor.attr("is_conj")),
        storageOffset(tensor.attr("storage_offset")),
        isGradEnabled(torch.attr("is_grad_enabled")),
        unpackDual(
            torch.attr("autograd").attr("forward_ad").attr("unpack_dual")),
        isAutocastEnabled(torch.attr("is_autocast_enabled")),
        isTracing(torch.attr("jit").attr("is_tracing")) {}

  /// Null unless `value` is exactly a torch.Tensor. This imports nothing.
  static const Torch *findFor(nb::handle value);

  /// Null if autograd tracks `value`, or its elements are not plain memory.
  nb::object exportTensor(nb::handle value) const;

  nb::object tensor, toDLPack, fromDLPack, isNegated, isConjugated,
      storageOffset, isGradEnabled, unpackDual, isAutocastEnabled, isTracing;
  nb::str requiresGrad{"requires_grad"}, cpu{"cpu"};
};
} // namespace

static bool isTrue(const nb::object &value) { return value.ptr() == Py_True; }

const Torch *Torch::findFor(nb::handle value) {
  // The GIL guards it. It is never freed, since Python may be gone by then.
  static const Torch *known = nullptr;
  if (!known) {
    nb::object torch = nb::steal(PyImport_GetModule(nb::str("torch").ptr()));
    if (!torch || !value.type().is(nb::getattr(torch, "Tensor", nb::none())))
      return nullptr;
    known = new Torch(torch);
  }
  return value.type().is(known->tensor) ? known : nullptr;
}

nb::object Torch::exportTensor(nb::handle value) const {
  if (!value.type().is(tensor) || isTrue(callPython(isNegated, value)) ||
      (isTrue(value.attr(requiresGrad)) && isTrue(callPython(isGradEnabled))) ||
      !nb::borrow<nb::tuple>(callPython(unpackDual, value))[1].is_none())
    return {};
  try {
    return callPython(toDLPack, value);
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    return {};
  }
}

static bool isNumPyArray(nb::handle value) {
  return std::string_view(Py_TYPE(value.ptr())->tp_name) == "numpy.ndarray";
}

nb::object ingle::python::runIfPlain(Instance &instance, size_t method,
                                     const nb::tuple &inputs) {
  const Function &function = instance.program().description().methods[method];
  if (inputs.empty() || inputs.size() != function.inputs.size())
    return nb::none();
  const Torch *torch =
      isNumPyArray(inputs[0]) ? nullptr : Torch::findFor(inputs[0]);
  if (torch && (isTrue(callPython(torch->isAutocastEnabled, torch->cpu)) ||
                isTrue(callPython(torch->isTracing))))
    return nb::none();
  auto isBFloat16 = [](const TensorInfo &info) {
    return info.dtype->dlpack.code == kDLBfloat;
  };
  if (!torch && std::ranges::any_of(function.outputs, isBFloat16))
    return nb::none();

  std::vector<Array> arrays(inputs.size());
  for (size_t index = 0; index < arrays.size(); ++index) {
    nb::handle input = inputs[index];
    nb::object source = torch                 ? torch->exportTensor(input)
                        : isNumPyArray(input) ? nb::borrow(input)
                                              : nb::object();
    if (!source || !nb::try_cast(source, arrays[index], /*convert=*/false) ||
        !findFault(function.inputs[index], toDLTensor(arrays[index]),
                   kHostDevice)
             .empty())
      return nb::none();
    // DLPack cannot say that a view is conjugated.
    if (torch && arrays[index].dtype().code == kDLComplex &&
        isTrue(callPython(torch->isConjugated, input)))
      return nb::none();
    // A view of a tensor that has no memory has its offset for an address.
    if (torch && reinterpret_cast<uintptr_t>(arrays[index].data()) ==
                     nb::cast<size_t>(callPython(torch->storageOffset, input)) *
                         arrays[index].itemsize())
      return nb::none();
  }

  std::vector<DLTensor> tensors = toDLTensors(arrays);
  std::vector<Tensor> results;
  withoutGil([&] { results = instance.run(method, tensors); });
  nb::list outputs;
  for (Tensor &result : results) {
    DLDataType type = result.dtype->dlpack;
    outputs.append(
        torch ? callPython(torch->fromDLPack, toArray(std::move(result), type))
              : nb::cast(toNumPy(std::move(result))));
  }
  return outputs;
}
