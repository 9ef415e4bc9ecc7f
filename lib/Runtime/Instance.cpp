//===- Instance.cpp - What it takes to run a program ----------------------===//

#include "ingle/Runtime/Instance.h"

#include "Call.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>
#include <mutex>
#include <unistd.h>

using namespace ingle;
using namespace ingle::runtime;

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

void runtime::checkInput(const Function &method, size_t index,
                         const DLTensor &tensor) {
  auto refuse = [&](const std::string &fault) {
    throw Error(nameInput(method, index) + " " + fault);
  };
  if (tensor.device.device_type != kDLCPU &&
      tensor.device.device_type != kDLCUDAHost)
    refuse("is on DLPack device type " +
           std::to_string(tensor.device.device_type) + "; move it to the CPU");
  if (size_t(tensor.ndim) > kMaxRank || (tensor.ndim > 0 && !tensor.shape))
    refuse("has no valid shape");

  const TensorInfo &info = method.inputs[index];
  std::span<const int64_t> shape(tensor.shape, tensor.ndim);
  bool hasShape = std::ranges::equal(shape, info.shape);
  if (!hasShape || !info.dtype->matches(tensor.dtype))
    refuse("is " + formatType(formatDType(tensor.dtype), shape) +
           ", but the model was compiled for " + info.formatType() + "; " +
           (hasShape ? "convert" : "reshape") +
           " it, or compile the model for such an input");
  if (!tensor.data && info.byteSize() > 0)
    refuse("has no data");
}

/// What a forked child cannot take over: the threads are gone, and one of them
/// may have been in the middle of a call.
struct Instance::Resources {
  Resources(const Description &description, int threads) : pool(threads) {
    for (const Function &method : description.methods) {
      buffers.resize(std::max(buffers.size(), method.inputs.size()));
      staging.emplace_back(method.inputs.size());
    }
  }

  pid_t owner = getpid();
  std::mutex turn;
  ThreadPool pool;
  std::vector<abi::Buffer> buffers;
  /// For each method and input, room for a dense copy once one was needed.
  std::vector<std::vector<Memory>> staging;
};

Instance::Instance(std::shared_ptr<const Program> program, int threads)
    : code(std::move(program)),
      threadCount(threads ? threads
                          : std::min(getAvailableCPUs(), kMaxThreads)) {
  if (threads < 0 || threads > kMaxThreads)
    throw Error("cannot use " + std::to_string(threads) +
                " threads; choose from 1 to " + std::to_string(kMaxThreads));
  size_t size = 0;
  for (const Function &method : code->description().methods)
    size = std::max(size, method.workspaceBytes);
  workspace = withContext("the workspace", [&] { return Memory(size); });
}

Instance::~Instance() {
  if (Resources *own = resources; own && own->owner == getpid())
    delete own;
}

Instance::Resources &Instance::getResources() {
  Resources *current = resources;
  if (current && current->owner == getpid())
    return *current;
  // A parent's are left as they are, since joining its threads would hang.
  auto fresh = std::make_unique<Resources>(code->description(), threadCount);
  if (resources.compare_exchange_strong(current, fresh.get()))
    return *fresh.release();
  return *current;
}

namespace {

class MappedSource : public WeightSource {
public:
  explicit MappedSource(std::span<const void *const> weights)
      : weights(weights) {}
  const void *get(size_t index) override { return weights[index]; }

private:
  std::span<const void *const> weights;
};

class AllocatingSink : public ResultSink {
public:
  explicit AllocatingSink(std::span<const TensorInfo> outputs)
      : results(outputs.size()), outputs(outputs) {}

  void *reserve(size_t index) override {
    const TensorInfo &info = outputs[index];
    results[index] = {info.dtype, info.shape, Memory(info.byteSize())};
    return results[index].memory.data();
  }

  std::vector<Tensor> results;

private:
  std::span<const TensorInfo> outputs;
};

} // namespace

std::vector<Tensor> Instance::run(size_t method,
                                  std::span<const DLTensor> inputs) {
  const Function &function = code->description().methods.at(method);
  return withContext(function.name, [&] {
    checkInputCount(function, inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index)
      checkInput(function, index, inputs[index]);

    Resources &own = getResources();
    std::scoped_lock lock(own.turn);
    for (size_t index = 0; index < inputs.size(); ++index) {
      const void *data =
          getDenseData(inputs[index], own.staging[method][index]);
      own.buffers[index] = {const_cast<void *>(data),
                            function.inputs[index].shape.data()};
    }
    MappedSource source(code->getWeights(method));
    AllocatingSink sink(function.outputs);
    call(function, own.buffers.data(), workspace.data(), own.pool, source,
         sink);
    return std::move(sink.results);
  });
}
