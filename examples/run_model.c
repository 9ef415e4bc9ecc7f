// Runs a saved model that takes one tensor and gives float32 ones.
//
//   cc examples/run_model.c -Iinclude -Lbuild/lib -lingle-runtime -o run_model
//   LD_LIBRARY_PATH=build/lib ./run_model FOLDER < input.bin
//
// The input is raw elements, as NumPy's `tofile` writes them. Each output is
// printed on a line of its own.

#include "ingle-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

static void fail(const char *message) {
  fprintf(stderr, "run_model: %s\n", message);
  exit(1);
}

static void check(IngleError *error) {
  if (error)
    fail(ingleErrorMessage(error));
}

static size_t countElements(int ndim, const int64_t *shape) {
  size_t count = 1;
  for (int axis = 0; axis < ndim; ++axis)
    count *= shape[axis];
  return count;
}

static DLTensor readInput(const IngleTensorInfo *info) {
  for (int axis = 0; axis < info->ndim; ++axis)
    if (info->shape[axis] < 0)
      fail("this example needs an input of a fixed shape");
  size_t size = countElements(info->ndim, info->shape) * info->dtype.bits / 8;
  void *data = malloc(size + 1);
  if (!data || fread(data, 1, size + 1, stdin) != size)
    fail("standard input is not the size of the model's input");
  return (DLTensor){.data = data,
                    .device = {kDLCPU, 0},
                    .ndim = info->ndim,
                    .dtype = info->dtype,
                    .shape = (int64_t *)info->shape};
}

static void print(const DLTensor *tensor) {
  if (tensor->dtype.code != kDLFloat || tensor->dtype.bits != 32)
    fail("this example prints only float32");
  const float *values = tensor->data;
  for (size_t i = 0; i < countElements(tensor->ndim, tensor->shape); ++i)
    printf(i ? " %.9g" : "%.9g", values[i]);
  printf("\n");
}

int main(int argc, char **argv) {
  if (argc != 2)
    fail("usage: run_model FOLDER < input.bin");

  IngleProgram *program;
  const IngleMethod *method;
  IngleInstance *instance;
  check(ingleProgramLoad(argv[1], &program));
  check(ingleProgramFindMethod(program, NULL, &method));
  check(ingleInstanceCreate(program, /*threads=*/0, &instance));
  if (ingleMethodInputCount(method) != 1)
    fail("this example needs a model with one input");

  DLTensor input = readInput(ingleMethodInput(method, 0));
  size_t count = ingleMethodOutputCount(method);
  DLManagedTensor **outputs =
      (DLManagedTensor **)calloc(count, sizeof *outputs);
  check(ingleInstanceRun(instance, method, &input, 1, outputs, count));
  for (size_t i = 0; i < count; ++i) {
    print(&outputs[i]->dl_tensor);
    outputs[i]->deleter(outputs[i]);
  }

  free((void *)outputs);
  free(input.data);
  ingleInstanceFree(instance);
  ingleProgramFree(program);
  return 0;
}
