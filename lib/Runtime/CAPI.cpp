//===- CAPI.cpp - Run saved models from C ---------------------------------===//

#include "ingle-c/Linked.h"
#include "ingle-c/Runtime.h"

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/Instance.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"
#include "ingle/Runtime/Platform/StackSwitching.h"

#include <algorithm>
#include <cstring>

using namespace ingle::runtime;

static_assert(INGLE_DL_BOOL == kDLPackBool);

struct IngleError {
  std::string message;
};

struct IngleLinkedModel : ingle::abi::Linked {};

struct IngleMethod {
  const Program *program;
  size_t index;
  std::vector<IngleTensorInfo> inputs;
  std::vector<IngleTensorInfo> outputs;
};

static IngleTensorInfo wrap(const TensorInfo &info) {
  return {info.name.c_str(), info.dtype->dlpack, int(info.shape.size()),
          info.shape.data(), /*isWritten=*/0};
}

static std::vector<IngleTensorInfo> wrap(std::span<const TensorInfo> tensors) {
  std::vector<IngleTensorInfo> infos;
  for (const TensorInfo &info : tensors)
    infos.push_back(wrap(info));
  return infos;
}

namespace {

/// What a program's handle and its instances keep alive.
struct LoadedModel {
  LoadedModel(const IngleLinkedModel *linked, const char *folder,
              const OriginalWeights &originals, size_t budget)
      : linked(linked), program(linked ? Program(*linked, folder, originals)
                                       : Program(folder, originals)),
        state(wrap(program.description().state)) {
    if (budget != 0)
      LeastBudget(program).check(this->budget.emplace(budget));
    for (const Function &method : program.description().methods) {
      methods.push_back({&program, methods.size(), wrap(method.inputs),
                         wrap(method.outputs)});
      for (const Result &result : method.results)
        if (result.writesBack)
          methods.back().inputs[*result.writesBack].isWritten = 1;
    }
  }

  /// Null if the code is the folder's.
  const IngleLinkedModel *linked;
  Program program;
  std::vector<IngleTensorInfo> state;
  std::vector<IngleMethod> methods;
  std::optional<size_t> budget;
};

struct ManagedResult {
  explicit ManagedResult(Tensor result)
      : tensor(std::move(result)), managed{tensor.view(), this, destroy} {}

  static void destroy(DLManagedTensor *self) {
    delete static_cast<ManagedResult *>(self->manager_ctx);
  }

  Tensor tensor;
  DLManagedTensor managed;
};

} // namespace

struct IngleProgram {
  std::shared_ptr<const LoadedModel> model;
};

struct IngleInstance {
  const LoadedModel &model;
  Instance instance;
  std::atomic<void *> stream = nullptr;
};

/// The one error that needs no memory.
static IngleError outOfMemory{"out of memory"};

template <typename Body>
static IngleError *catchError(Body &&body) noexcept {
  try {
    try {
      body();
      return nullptr;
    } catch (const std::exception &error) {
      return new IngleError{error.what()};
    }
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}

/// Throwing takes stack too, so errors are caught before it is switched back.
template <typename Body>
static IngleError *guard(Body &&body) noexcept {
  IngleError *error = nullptr;
  IngleError *noStack =
      catchError([&] { withEnoughStack([&] { error = catchError(body); }); });
  return noStack ? noStack : error;
}

template <typename T>
static T &require(T *pointer, const char *name) {
  if (!pointer)
    throw Error(std::string("'") + name + "' is NULL");
  return *pointer;
}

static Instance &unwrap(IngleInstance *instance) {
  return require(instance, "instance").instance;
}

template <typename T>
static const T *getOrNull(const std::vector<T> &items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

const char *ingleErrorMessage(const IngleError *error) {
  return error->message.c_str();
}

void ingleErrorFree(IngleError *error) {
  if (error != &outOfMemory)
    delete error;
}

IngleError *ingleErrorCreate(const char *message) {
  return guard([&] { throw Error(message ? message : "no reason given"); });
}

/// Throws what a user's callback has returned, if anything.
static void rethrow(IngleError *error, const std::string &context) {
  std::unique_ptr<IngleError, void (*)(IngleError *)> owner(error,
                                                            ingleErrorFree);
  if (error)
    throw Error(context + ": " + error->message);
}

static std::optional<WeightData> askSource(const IngleLoadOptions &options,
                                           const TensorInfo &wanted) {
  IngleTensorInfo info = wrap(wanted);
  DLManagedTensor *weight = nullptr;
  IngleError *error = nullptr;
  onCallersStack(
      [&] { error = options.source(options.sourceContext, &info, &weight); });
  std::shared_ptr<DLManagedTensor> owner(weight, [](DLManagedTensor *tensor) {
    if (tensor && tensor->deleter)
      onCallersStack([&] { tensor->deleter(tensor); });
  });
  rethrow(error, "the source failed for '" + wanted.name + "'");
  if (!weight)
    return std::nullopt;
  return WeightData::from(wanted.name, weight->dl_tensor, owner);
}

static constexpr IngleLoadOptions kDefaultOptions = INGLE_LOAD_OPTIONS_INIT;

/// A program has the fields of the header that it was built with.
static IngleLoadOptions readOptions(const IngleLoadOptions &given) {
  if (given.size != sizeof(IngleLoadOptions) &&
      given.size != offsetof(IngleLoadOptions, ignoreExtraWeights))
    throw Error("'options' has a size that this runtime does not know; start "
                "from INGLE_LOAD_OPTIONS_INIT, or upgrade Ingle");
  IngleLoadOptions options = kDefaultOptions;
  std::memcpy(&options, &given, given.size);
  return options;
}

static IngleProgram *loadProgram(const IngleLinkedModel *linked,
                                 const char *folder,
                                 const IngleLoadOptions *given) {
  require(folder, "folder");
  IngleLoadOptions options = readOptions(require(given, "options"));
  if (options.weights && (options.source || !*options.weights))
    throw Error("'weights' must be NULL if there is a 'source', and must not "
                "be empty");
  OriginalWeights originals;
  if (options.weights)
    originals.checkpoint = options.weights;
  if (options.source)
    originals.callback = std::bind_front(askSource, options);
  originals.isStrict = options.ignoreExtraWeights == 0;
  return new IngleProgram{std::make_shared<LoadedModel>(
      linked, folder, originals, options.memoryBudget)};
}

IngleError *ingleProgramLoad(const char *folder, IngleProgram **program) {
  return ingleProgramLoadWithOptions(folder, &kDefaultOptions, program);
}

IngleError *ingleProgramLoadWithOptions(const char *folder,
                                        const IngleLoadOptions *options,
                                        IngleProgram **program) {
  return guard([&] {
    require(program, "program") = nullptr;
    *program = loadProgram(/*linked=*/nullptr, folder, options);
  });
}

IngleError *ingleProgramLoadLinked(const IngleLinkedModel *model,
                                   const char *folder,
                                   const IngleLoadOptions *options,
                                   IngleProgram **program) {
  return guard([&] {
    require(program, "program") = nullptr;
    *program = loadProgram(&require(model, "model"), folder,
                           options ? options : &kDefaultOptions);
  });
}

void ingleProgramFree(IngleProgram *program) { delete program; }

size_t ingleProgramMethodCount(const IngleProgram *program) {
  return program->model->methods.size();
}

const IngleMethod *ingleProgramMethod(const IngleProgram *program,
                                      size_t index) {
  return getOrNull(program->model->methods, index);
}

IngleError *ingleProgramFindMethod(const IngleProgram *program,
                                   const char *name,
                                   const IngleMethod **method) {
  return guard([&] {
    require(method, "method") = nullptr;
    const LoadedModel &model = *require(program, "program").model;
    *method = &model.methods[name ? model.program.findMethod(name)
                                  : model.program.findDefaultMethod()];
  });
}

const char *ingleMethodName(const IngleMethod *method) {
  return method->program->description().methods[method->index].name.c_str();
}

size_t ingleMethodInputCount(const IngleMethod *method) {
  return method->inputs.size();
}

size_t ingleMethodOutputCount(const IngleMethod *method) {
  return method->outputs.size();
}

const IngleTensorInfo *ingleMethodInput(const IngleMethod *method,
                                        size_t index) {
  return getOrNull(method->inputs, index);
}

const IngleTensorInfo *ingleMethodOutput(const IngleMethod *method,
                                         size_t index) {
  return getOrNull(method->outputs, index);
}

size_t ingleProgramStateCount(const IngleProgram *program) {
  return program->model->state.size();
}

const IngleTensorInfo *ingleProgramState(const IngleProgram *program,
                                         size_t index) {
  return getOrNull(program->model->state, index);
}

IngleError *ingleInstanceCreate(const IngleProgram *program, int threads,
                                IngleInstance **instance) {
  return guard([&] {
    require(instance, "instance") = nullptr;
    const auto &model = require(program, "program").model;
    *instance = new IngleInstance{
        *model, Instance({model, &model->program}, threads, model->budget)};
  });
}

IngleError *ingleInstanceFork(IngleInstance *instance, int threads,
                              IngleInstance **fork) {
  return guard([&] {
    require(fork, "fork") = nullptr;
    *fork = new IngleInstance{require(instance, "instance").model,
                              Instance(instance->instance, threads)};
  });
}

void ingleInstanceFree(IngleInstance *instance) { delete instance; }

IngleError *ingleInstanceSetStream(IngleInstance *instance, void *stream) {
  return guard([&] { require(instance, "instance").stream = stream; });
}

static void checkCall(IngleInstance *instance, const IngleMethod *method,
                      const DLTensor *inputs, size_t inputCount) {
  if (inputCount > 0)
    require(inputs, "inputs");
  const Program &program = unwrap(instance).program();
  if (require(method, "method").program != &program)
    throw Error("the method is of another program than the instance");
}

IngleError *ingleInstanceRun(IngleInstance *instance, const IngleMethod *method,
                             const DLTensor *inputs, size_t inputCount,
                             DLManagedTensor **outputs, size_t outputCount) {
  return guard([&] {
    if (outputCount > 0)
      std::fill_n(&require(outputs, "outputs"), outputCount, nullptr);
    checkCall(instance, method, inputs, inputCount);
    if (outputCount != method->outputs.size())
      throw Error(std::string(ingleMethodName(method)) + ": outputCount is " +
                  std::to_string(outputCount) + ", expected " +
                  std::to_string(method->outputs.size()));

    std::vector<std::unique_ptr<ManagedResult>> results;
    for (Tensor &result : unwrap(instance).run(
             method->index, {inputs, inputCount}, /*onOutput=*/nullptr,
             /*observer=*/nullptr, {instance->stream}))
      results.push_back(std::make_unique<ManagedResult>(std::move(result)));
    for (size_t index = 0; index < outputCount; ++index)
      outputs[index] = &results[index].release()->managed;
  });
}

IngleError *ingleInstanceRunWithSink(IngleInstance *instance,
                                     const IngleMethod *method,
                                     const DLTensor *inputs, size_t inputCount,
                                     IngleSink sink, void *sinkContext) {
  return guard([&] {
    checkCall(instance, method, inputs, inputCount);
    require(sink, "sink");
    auto onOutput = [&](size_t index, const Tensor &output) {
      DLTensor view = output.view();
      IngleError *error = nullptr;
      onCallersStack([&] { error = sink(sinkContext, index, &view); });
      rethrow(error, "the sink failed for output " + std::to_string(index));
    };
    unwrap(instance).run(method->index, {inputs, inputCount}, onOutput,
                         /*observer=*/nullptr, {instance->stream});
  });
}

/// Makes tensors of the arguments of a typed function. `shapes` holds theirs.
static std::vector<DLTensor>
viewInputs(const Function &method, const void *const *inputs,
           const int64_t *extents, std::vector<std::vector<int64_t>> &shapes) {
  std::vector<DLTensor> views;
  for (const TensorInfo &info : method.inputs) {
    std::vector<int64_t> &shape =
        shapes.emplace_back(info.shape.begin(), info.shape.end());
    for (int64_t &extent : shape)
      if (extent == ingle::abi::kDynamicExtent)
        extent = *extents++;
    views.push_back({const_cast<void *>(*inputs++), kHostDevice,
                     int(shape.size()), info.dtype->dlpack, shape.data(),
                     /*strides=*/nullptr,
                     /*byte_offset=*/0});
  }
  return views;
}

IngleError *ingleInstanceRunLinked(IngleInstance *instance,
                                   const IngleLinkedModel *model,
                                   uint64_t signature, size_t method,
                                   const void *const *inputs,
                                   const int64_t *extents,
                                   void *const *outputs) {
  return guard([&] {
    if (require(model, "model").signature != signature)
      throw Error("the model's header and its static library were not written "
                  "together; build the program again with the newer of each");
    if (require(instance, "instance").model.linked != model)
      throw Error("the instance is of another model than this function");
    const Function &function =
        instance->model.program.description().methods.at(method);
    for (size_t index = 0; index < function.outputs.size(); ++index) {
      const TensorInfo &info = function.outputs[index];
      if (!outputs[index] && (info.isDynamic() || info.byteSize() != 0))
        throw Error(function.name + ": output " + std::to_string(index) +
                    " is NULL");
      if (info.isDynamic())
        *static_cast<DLManagedTensor **>(outputs[index]) = nullptr;
    }

    std::vector<std::vector<int64_t>> shapes;
    std::vector<std::unique_ptr<ManagedResult>> results;
    for (Tensor &result : instance->instance.run(
             method, viewInputs(function, inputs, extents, shapes)))
      results.push_back(std::make_unique<ManagedResult>(std::move(result)));
    for (size_t index = 0; index < results.size(); ++index) {
      const TensorInfo &info = function.outputs[index];
      if (info.isDynamic())
        *static_cast<DLManagedTensor **>(outputs[index]) =
            &results[index].release()->managed;
      else if (outputs[index])
        std::memcpy(outputs[index], results[index]->managed.dl_tensor.data,
                    info.byteSize());
    }
  });
}

IngleError *ingleInstanceReset(IngleInstance *instance) {
  return guard([&] { unwrap(instance).reset(); });
}

IngleError *ingleInstanceSeed(IngleInstance *instance, uint64_t seed) {
  return guard([&] { unwrap(instance).seed(seed); });
}

IngleError *ingleInstanceGetState(IngleInstance *instance, const char *name,
                                  DLManagedTensor **value) {
  return guard([&] {
    require(value, "value") = nullptr;
    size_t index = unwrap(instance).program().findState(&require(name, "name"));
    auto copy =
        std::make_unique<ManagedResult>(unwrap(instance).getState(index));
    *value = &copy.release()->managed;
  });
}

IngleError *ingleInstanceSetState(IngleInstance *instance, const char *name,
                                  const DLTensor *value) {
  return guard([&] {
    size_t index = unwrap(instance).program().findState(&require(name, "name"));
    unwrap(instance).setState(index, require(value, "value"), instance->stream);
  });
}

IngleError *ingleInstanceSaveState(IngleInstance *instance, const char *path) {
  return guard([&] { unwrap(instance).saveState(&require(path, "path")); });
}

IngleError *ingleInstanceLoadState(IngleInstance *instance, const char *path) {
  return guard([&] { unwrap(instance).loadState(&require(path, "path")); });
}
