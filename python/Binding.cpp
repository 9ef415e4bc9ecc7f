//===- Binding.cpp - The runtime as ingle._model._runtime -----------------===//
//
// Private to the package: model.py turns the user's arguments into tensors.
//
//===----------------------------------------------------------------------===//

#include "Arrays.h"
#include "Gil.h"
#include "PlainCall.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/InputChecks.h"
#include "ingle/Runtime/Execution/Instance.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"
#include "ingle/Runtime/Formats/Hash.h"
#include "ingle/Runtime/Profile/Profile.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

namespace nb = nanobind;
using namespace ingle::python;
using namespace ingle::runtime;

static void raiseIngleError(const std::exception_ptr &exception, void *) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error &error) {
    // A message may quote a path, which need not be UTF-8.
    nb::object message = nb::steal(PyUnicode_DecodeUTF8(
        error.what(), std::strlen(error.what()), "backslashreplace"));
    nb::object type = nb::module_::import_("ingle._errors").attr("Error");
    PyErr_SetObject(type.ptr(), message.ptr());
  }
}

/// An output on the device stays a Tensor.
static nb::object toPython(Tensor tensor) {
  return tensor.deviceMemory ? nb::cast(std::move(tensor))
                             : nb::cast(toNumPy(std::move(tensor)));
}

static nb::ndarray<> toCapsule(const Tensor &tensor) {
  auto [code, bits, lanes] = tensor.dtype->dlpack;
  std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return {
      tensor.deviceMemory->data,  shape.size(),        shape.data(),
      nb::find(tensor),
      /*strides=*/nullptr,        {code, bits, lanes}, nb::device::cuda::value,
      tensor.deviceMemory->device};
}

/// Python has streams and addresses as integers.
static void *fromInteger(uintptr_t value) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void *>(value);
}

/// The method may go on reading an output on the host, and the sink may write
/// to it.
static Tensor copyForSink(const Tensor &output) {
  Tensor copy{output.dtype, output.shape, Memory(), output.deviceMemory};
  if (!output.deviceMemory) {
    copy.memory = Memory(getByteSize(output.shape, output.dtype->size()));
    copyToDense(output.view(), copy.memory.data());
  }
  return copy;
}

static void callSink(nb::handle sink, size_t index, Tensor output) {
  // Inside the sink, what a handler raises would pass for the sink's failure.
  runSignalHandlers();
  try {
    callPython(sink, index, toPython(std::move(output)));
  } catch (const nb::python_error &error) {
    if (error.matches(PyExc_Exception))
      throw;
    throw Interrupted{std::current_exception()};
  }
}

static nb::list run(Instance &instance, size_t method,
                    const std::vector<Array> &arrays,
                    const std::optional<nb::callable> &sink, uintptr_t stream,
                    const std::optional<nb::callable> &allocate,
                    const std::vector<size_t> &hostOutputs) {
  OutputCallback onOutput;
  if (sink)
    onOutput = [&](size_t index, const Tensor &output) {
      Tensor copy = copyForSink(output);
      withGil([&] { callSink(*sink, index, std::move(copy)); });
    };
  DeviceOptions options{.stream = fromInteger(stream),
                        .hostOutputs = hostOutputs};
  if (allocate)
    options.allocateOutput = [&](size_t index, std::span<const int64_t> shape) {
      uintptr_t address = 0;
      withGil([&] {
        address = nb::cast<uintptr_t>(
            callPython(*allocate, index, Shape(shape.begin(), shape.end())));
      });
      return fromInteger(address);
    };
  std::vector<DLTensor> inputs = toDLTensors(arrays);
  std::vector<Tensor> results;
  withoutGil([&] {
    results =
        instance.run(method, inputs, onOutput, /*observer=*/nullptr, options);
  });
  nb::list outputs;
  for (Tensor &result : results)
    outputs.append(toPython(std::move(result)));
  return outputs;
}

static std::string toString(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

static Profile profileMethod(Instance &instance, size_t method,
                             const std::vector<Array> &arrays,
                             uintptr_t stream) {
  std::vector<DLTensor> inputs = toDLTensors(arrays);
  Profile result{};
  withoutGil(
      [&] { result = profile(instance, method, inputs, fromInteger(stream)); });
  return result;
}

/// The fields of ingle._model.profile.Row, in order.
static nb::list getRows(const Profile &profile) {
  nb::list rows;
  for (const ProfileRow &row : profile.rows)
    rows.append(nb::make_tuple(
        row.step.layer, row.step.kind, row.step.shape, row.step.kernel,
        row.runs, row.seconds, row.flops, row.bytes,
        row.getGigaflopsPerSecond(), row.getGigabytesPerSecond(),
        row.getShareOf(profile.limits)));
  return rows;
}

static WeightData toWeight(const std::string &name, const Array &array) {
  std::shared_ptr<Array> owner(
      new Array(array), [](Array *kept) { withGil([&] { delete kept; }); });
  return WeightData::from(name, toDLTensor(array), std::move(owner));
}

static std::shared_ptr<Instance>
load(const nb::bytes &folder, int threads, std::optional<size_t> budget,
     const nb::bytes &checkpoint, const std::optional<nb::callable> &source,
     std::optional<std::vector<std::string>> names,
     const std::map<std::string, Array> &own, const nb::callable &progress,
     bool mayBeForeign, bool isStrict) {
  std::string path = toString(folder);
  OriginalWeights originals{
      toString(checkpoint), nullptr, std::move(names), {}, isStrict};
  for (const auto &[name, array] : own)
    originals.own.push_back(toWeight(name, array));
  if (source)
    originals.callback =
        [&](const TensorInfo &wanted) -> std::optional<WeightData> {
      std::optional<WeightData> weight;
      withGil([&] {
        nb::object given = callPython(*source, TensorInfo(wanted));
        if (!given.is_none())
          weight = toWeight(wanted.name, nb::cast<Array>(given));
      });
      return weight;
    };
  auto report = [&](uint64_t done, uint64_t total) {
    withGil([&] { callPython(progress, done, total); });
  };
  std::shared_ptr<Instance> instance;
  withoutGil([&] {
    instance = std::make_shared<Instance>(
        std::make_shared<Program>(path, originals, report, mayBeForeign),
        threads, budget);
  });
  return instance;
}

static std::shared_ptr<Instance> forkInstance(Instance &parent, int threads) {
  std::shared_ptr<Instance> fork;
  withoutGil([&] { fork = std::make_shared<Instance>(parent, threads); });
  return fork;
}

static std::optional<int> getGpuIndex(const Instance &instance) {
  DLDevice device = instance.program().location();
  return device.device_type == kDLCUDA ? std::optional(device.device_id)
                                       : std::nullopt;
}

static void reset(Instance &instance) {
  withoutGil([&] { instance.reset(); });
}

static void seed(Instance &instance, std::optional<uint64_t> value) {
  withoutGil([&] { instance.seed(value); });
}

static void save(const Instance &instance, const nb::bytes &folder) {
  std::string path = toString(folder);
  withoutGil([&] { instance.program().save(path); });
}

static nb::ndarray<nb::numpy> getState(Instance &instance, size_t index) {
  Tensor copy;
  withoutGil([&] { copy = instance.getState(index); });
  return toNumPy(std::move(copy));
}

static void setState(Instance &instance, size_t index, const Array &array,
                     uintptr_t stream) {
  DLTensor tensor = toDLTensor(array);
  withoutGil([&] { instance.setState(index, tensor, fromInteger(stream)); });
}

static void saveState(Instance &instance, const nb::bytes &file) {
  std::string path = toString(file);
  withoutGil([&] { instance.saveState(path); });
}

static void loadState(Instance &instance, const nb::bytes &file) {
  std::string path = toString(file);
  withoutGil([&] { instance.loadState(path); });
}

/// Each span is an address and a number of bytes.
static std::vector<uint64_t>
digest(const std::vector<std::pair<uintptr_t, size_t>> &spans, int threads) {
  std::vector<std::span<const std::byte>> parts;
  parts.reserve(spans.size());
  for (auto [address, size] : spans)
    parts.emplace_back(static_cast<const std::byte *>(fromInteger(address)),
                       size);
  std::vector<uint64_t> digests;
  auto hash = [&] { digests = hashParts(parts, threads); };
  // Getting the GIL back can take longer than hashing a little.
  if (std::ranges::all_of(parts,
                          [](auto part) { return part.size() < 1 << 20; }))
    hash();
  else
    withoutGil(hash);
  return digests;
}

NB_MODULE(_runtime, module) {
  // A model in a global of the user's may outlive the module.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raiseIngleError);
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function(keepDaemonsFromAborting));
  module.attr("MAX_THREADS") = kMaxThreads;
  module.attr("GENERATOR") = ingle::kGeneratorName;

  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_prop_ro(
          "dtype",
          [](const TensorInfo &info) { return std::string(info.dtype->name); })
      .def_prop_ro("type", &TensorInfo::formatType);

  nb::class_<Tensor>(module, "DeviceTensor")
      .def_prop_ro("type",
                   [](const Tensor &tensor) {
                     return formatType(tensor.dtype->name, tensor.shape);
                   })
      .def_prop_ro(
          "device",
          [](const Tensor &tensor) { return tensor.deviceMemory->device; })
      .def("share_with",
           [](const Tensor &tensor, uintptr_t stream) {
             tensor.deviceMemory->shareWith(fromInteger(stream));
           })
      .def("to_capsule", toCapsule);

  nb::class_<Function>(module, "Function")
      .def_ro("name", &Function::name)
      .def_ro("inputs", &Function::inputs)
      .def_ro("outputs", &Function::outputs)
      .def_ro("metadata", &Function::metadata)
      .def("writes_input", &Function::writesInput)
      .def("check_input_count", checkInputCount);

  nb::class_<Profile>(module, "Profile")
      .def("get_rows", getRows)
      .def("format_table", &Profile::formatTable)
      .def("write_trace", [](const Profile &profile, const nb::bytes &path) {
        profile.writeTrace(toString(path));
      });

  nb::class_<Instance>(module, "Instance")
      .def_prop_ro("methods",
                   [](const Instance &instance) {
                     return instance.program().description().methods;
                   })
      .def_prop_ro("state",
                   [](const Instance &instance) {
                     return instance.program().description().state;
                   })
      .def_prop_ro("device", getGpuIndex)
      .def_prop_ro("is_foreign",
                   [](const Instance &instance) {
                     return instance.program().getRefusal().has_value();
                   })
      .def("find_default_method",
           [](const Instance &instance) {
             return instance.program().findDefaultMethod();
           })
      .def("find_method",
           [](const Instance &instance, std::string_view name) {
             return instance.program().findMethod(name);
           })
      .def("explain_missing_state",
           [](const Instance &instance, std::string_view shown) {
             return instance.program().explainMissingState(shown);
           })
      .def("run", run)
      .def("run_if_plain", runIfPlain)
      .def("profile", profileMethod)
      .def("save", save)
      .def("fork", forkInstance)
      .def("reset", reset)
      .def("seed", seed, nb::arg("value").none())
      .def_prop_ro("is_seeded", &Instance::isSeeded)
      .def("get_state", getState)
      .def("set_state", setState)
      .def("save_state", saveState)
      .def("load_state", loadState);

  module.def("digest", digest);
  module.def("load", load);
  module.def("parse_budget", parseBudget);
}
