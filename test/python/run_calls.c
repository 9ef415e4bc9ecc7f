// Makes the calls that standard input asks for, each from the initial state:
// run_calls FOLDER. It serves cpu_targets.py, under qemu too.
//
// A request is a line with a method's name, and then the shape and the elements
// of each input. The answer is the outputs, the inputs as the call left them,
// and the state. Each of those is a line, and then its elements.

#include "ingle-c/Runtime.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(IngleError *error) {
  if (!error)
    return;
  fprintf(stderr, "run_calls: %s\n", ingleErrorMessage(error));
  exit(1);
}

static void *readBytes(size_t count) {
  void *bytes = malloc(count + 1);
  if (fread(bytes, 1, count, stdin) != count)
    check(ingleErrorCreate("a request ends early"));
  return bytes;
}

static size_t getBytes(const DLTensor *tensor) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

static void writeTensor(const char *role, const char *name,
                        const DLTensor *tensor) {
  printf("%s%s %d %d", role, name, tensor->dtype.code, tensor->dtype.bits);
  for (int axis = 0; axis < tensor->ndim; ++axis)
    printf(" %" PRId64, tensor->shape[axis]);
  putchar('\n');
  fwrite(tensor->data, 1, getBytes(tensor), stdout);
}

static void call(IngleInstance *instance, const IngleMethod *method) {
  size_t inputCount = ingleMethodInputCount(method);
  size_t outputCount = ingleMethodOutputCount(method);
  DLTensor inputs[inputCount + 1];
  DLManagedTensor *outputs[outputCount + 1];
  for (size_t i = 0; i < inputCount; ++i) {
    const IngleTensorInfo *info = ingleMethodInput(method, i);
    inputs[i] = (DLTensor){.device = {kDLCPU, 0},
                           .ndim = info->ndim,
                           .dtype = info->dtype,
                           .shape = readBytes(info->ndim * sizeof(int64_t))};
    inputs[i].data = readBytes(getBytes(&inputs[i]));
  }
  check(ingleInstanceRun(instance, method, inputs, inputCount, outputs,
                         outputCount));
  for (size_t i = 0; i < outputCount; ++i) {
    writeTensor("output", "", &outputs[i]->dl_tensor);
    outputs[i]->deleter(outputs[i]);
  }
  for (size_t i = 0; i < inputCount; ++i) {
    writeTensor("input", "", &inputs[i]);
    free(inputs[i].data);
    free(inputs[i].shape);
  }
}

int main(int argc, char **argv) {
  IngleProgram *program;
  IngleInstance *instance;
  check(ingleProgramLoad(argv[argc - 1], &program));
  check(ingleInstanceCreate(program, /*threads=*/3, &instance));
  char line[256];
  while (fgets(line, sizeof line, stdin)) {
    line[strcspn(line, "\n")] = '\0';
    const IngleMethod *method;
    check(ingleProgramFindMethod(program, line, &method));
    check(ingleInstanceReset(instance));
    call(instance, method);
    for (size_t i = 0; i < ingleProgramStateCount(program); ++i) {
      const char *name = ingleProgramState(program, i)->name;
      DLManagedTensor *value;
      check(ingleInstanceGetState(instance, name, &value));
      writeTensor("state:", name, &value->dl_tensor);
      value->deleter(value);
    }
    putchar('\n');
  }
  ingleInstanceFree(instance);
  ingleProgramFree(program);
  return 0;
}
