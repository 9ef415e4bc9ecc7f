//===- CAPI.cpp - Run saved models from C ---------------------------------===//

#include "ingle-c/Runtime.h"

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Instance.h"

#include <algorithm>

using namespace ingle::runtime;

static_assert(INGLE_DL_BOOL == kDLPackBool);

struct IngleError {
  std::string message;
};

struct IngleMethod {
  const Program *program;
  size_t index;
  std::vector<IngleTensorInfo> inputs;
  std::vector<IngleTensorInfo> outputs;
};

static std::vector<IngleTensorInfo> wrap(std::span<const TensorInfo> tensors) {
  std::vector<IngleTensorInfo> infos;
  for (const TensorInfo &info : tensors)
    infos.push_back({info.name.c_str(), info.dtype->dlpack,
                     int(info.shape.size()), info.shape.data(),
                     /*isWritten=*/0});
  return infos;
}

namespace {

/// What a program's handle and its instances keep alive.
struct LoadedModel {
  explicit LoadedModel(const char *folder)
      : program(folder), state(wrap(program.description().state)) {
    for (const Function &method : program.description().methods) {
      methods.push_back({&program, methods.size(), wrap(method.inputs),
                         wrap(method.outputs)});
      for (const Result &result : method.results)
        if (result.writesBack)
          methods.back().inputs[*result.writesBack].isWritten = 1;
    }
  }

  Program program;
  std::vector<IngleTensorInfo> state;
  std::vector<IngleMethod> methods;
};

struct ManagedResult {
  explicit ManagedResult(Tensor result)
      : tensor(std::move(result)), managed{{tensor.memory.data(),
                                            {kDLCPU, 0},
                                            int(tensor.shape.size()),
                                            tensor.dtype->dlpack,
                                            tensor.shape.data(),
                                            /*strides=*/nullptr,
                                            /*byte_offset=*/0},
                                           this,
                                           destroy} {}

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
  Instance instance;
};

/// The one error that needs no memory.
static IngleError outOfMemory{"out of memory"};

template <typename Body>
static IngleError *guard(Body &&body) noexcept {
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

IngleError *ingleProgramLoad(const char *folder, IngleProgram **program) {
  return guard([&] {
    require(program, "program") = nullptr;
    require(folder, "folder");
    *program = new IngleProgram{std::make_shared<LoadedModel>(folder)};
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
    *instance = new IngleInstance{Instance({model, &model->program}, threads)};
  });
}

IngleError *ingleInstanceFork(IngleInstance *instance, int threads,
                              IngleInstance **fork) {
  return guard([&] {
    require(fork, "fork") = nullptr;
    *fork = new IngleInstance{Instance(unwrap(instance), threads)};
  });
}

void ingleInstanceFree(IngleInstance *instance) { delete instance; }

IngleError *ingleInstanceRun(IngleInstance *instance, const IngleMethod *method,
                             const DLTensor *inputs, size_t inputCount,
                             DLManagedTensor **outputs, size_t outputCount) {
  return guard([&] {
    if (outputCount > 0)
      std::fill_n(&require(outputs, "outputs"), outputCount, nullptr);
    if (inputCount > 0)
      require(inputs, "inputs");
    Instance &runner = unwrap(instance);
    if (require(method, "method").program != &runner.program())
      throw Error("the method is of another program than the instance");
    if (outputCount != method->outputs.size())
      throw Error(std::string(ingleMethodName(method)) + ": outputCount is " +
                  std::to_string(outputCount) + ", expected " +
                  std::to_string(method->outputs.size()));

    std::vector<std::unique_ptr<ManagedResult>> results;
    for (Tensor &result : runner.run(method->index, {inputs, inputCount}))
      results.push_back(std::make_unique<ManagedResult>(std::move(result)));
    for (size_t index = 0; index < outputCount; ++index)
      outputs[index] = &results[index].release()->managed;
  });
}

IngleError *ingleInstanceReset(IngleInstance *instance) {
  return guard([&] { unwrap(instance).reset(); });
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
    unwrap(instance).setState(index, require(value, "value"));
  });
}

IngleError *ingleInstanceSaveState(IngleInstance *instance, const char *path) {
  return guard([&] { unwrap(instance).saveState(&require(path, "path")); });
}

IngleError *ingleInstanceLoadState(IngleInstance *instance, const char *path) {
  return guard([&] { unwrap(instance).loadState(&require(path, "path")); });
}
