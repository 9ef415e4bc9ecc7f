// Calls a model of one float32 input and output until standard input ends. Both
// streams hold raw elements.

#include "ingle-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

static void check(IngleError *error) {
  if (!error)
    return;
  fprintf(stderr, "run_steps: %s\n", ingleErrorMessage(error));
  exit(1);
}

static size_t getBytes(int ndim, const int64_t *shape) {
  size_t bytes = sizeof(float);
  for (int axis = 0; axis < ndim; ++axis)
    bytes *= shape[axis];
  return bytes;
}

int main(int argc, char **argv) {
  IngleProgram *program;
  const IngleMethod *method;
  IngleInstance *instance;
  check(ingleProgramLoad(argv[argc - 1], &program));
  check(ingleProgramFindMethod(program, NULL, &method));
  check(ingleInstanceCreate(program, /*threads=*/2, &instance));

  const IngleTensorInfo *info = ingleMethodInput(method, 0);
  size_t bytes = getBytes(info->ndim, info->shape);
  DLTensor input = {.data = malloc(bytes),
                    .device = {kDLCPU, 0},
                    .ndim = info->ndim,
                    .dtype = info->dtype,
                    .shape = (int64_t *)info->shape};
  while (!feof(stdin) && !ferror(stdin) &&
         fread(input.data, bytes, 1, stdin) == 1) {
    DLManagedTensor *output;
    check(ingleInstanceRun(instance, method, &input, 1, &output, 1));
    const DLTensor *tensor = &output->dl_tensor;
    fwrite(tensor->data, getBytes(tensor->ndim, tensor->shape), 1, stdout);
    output->deleter(output);
  }

  free(input.data);
  ingleInstanceFree(instance);
  ingleProgramFree(program);
  return 0;
}
