// Uses test_leaks.py's model many times through the C API, as soak.py does from
// Python: soak FOLDER BUDGET, in a folder that has original.safetensors.

#include "ingle-c/Runtime.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

static const char *folder;
static size_t budget;

static void succeed(IngleError *error) {
  if (!error)
    return;
  fprintf(stderr, "soak: %s\n", ingleErrorMessage(error));
  exit(1);
}

static void fail(IngleError *error) {
  if (!error)
    succeed(ingleErrorCreate("a call that should fail did not"));
  ingleErrorFree(error);
}

/// Waits while the test takes its counts, and then adds the heap's bytes.
static void report(void) {
  puts("ready");
  fflush(stdout);
  if (getchar() == EOF)
    exit(0);
  struct mallinfo2 heap = mallinfo2();
  printf("%zu\n", heap.uordblks + heap.hblkhd);
  fflush(stdout);
}

typedef struct {
  IngleInstance *instance;
  const IngleMethod *method;
} Model;

static Model load(size_t memoryBudget, const char *weights) {
  IngleLoadOptions options = INGLE_LOAD_OPTIONS_INIT;
  options.memoryBudget = memoryBudget;
  options.weights = weights;
  IngleProgram *program;
  Model model;
  succeed(ingleProgramLoadWithOptions(folder, &options, &program));
  succeed(ingleProgramFindMethod(program, NULL, &model.method));
  succeed(ingleInstanceCreate(program, /*threads=*/2, &model.instance));
  ingleProgramFree(program);
  return model;
}

static IngleError *refuseOutput(void *context, size_t index,
                                const DLTensor *output) {
  return ingleErrorCreate("no, thank you");
}

static void call(Model model, int step) {
  int64_t ids[16] = {0}, stride = 1 + step % 2;
  int64_t length = step % 101 && step % 107 ? 1 + step % 7 : 8;
  DLTensor input = {ids, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &length, &stride, 0};
  DLManagedTensor *tensor;
  switch (step % 50) {
  case 1:
    ids[0] = -1;
    fail(ingleInstanceRun(model.instance, model.method, &input, 1, &tensor, 1));
    break;
  case 2:
    input.dtype.code = kDLFloat;
    fail(ingleInstanceRun(model.instance, model.method, &input, 1, &tensor, 1));
    break;
  case 3:
    fail(ingleInstanceRunWithSink(model.instance, model.method, &input, 1,
                                  refuseOutput, NULL));
    succeed(ingleInstanceReset(model.instance));
    break;
  case 4:
    succeed(ingleInstanceGetState(model.instance, "total", &tensor));
    succeed(ingleInstanceSetState(model.instance, "total", &tensor->dl_tensor));
    tensor->deleter(tensor);
    break;
  default:
    break;
  }
  ids[0] = 0;
  input.dtype.code = kDLInt;
  succeed(
      ingleInstanceRun(model.instance, model.method, &input, 1, &tensor, 1));
  tensor->deleter(tensor);
}

static void callOften(Model plain, Model streamed, int count) {
  for (int step = 0; step < count; ++step)
    call(step % 101 && step % 103 ? plain : streamed, step);
}

static void loadOften(int count) {
  for (int step = 0; step < count; ++step) {
    Model model = load(step % 5 < 2 ? budget : 0,
                       step % 6 ? NULL : "original.safetensors");
    Model fork = model;
    succeed(ingleInstanceFork(model.instance, /*threads=*/1, &fork.instance));
    call(model, step);
    call(fork, step);
    succeed(ingleInstanceLoadState(model.instance, "state.safetensors"));
    fail(ingleInstanceLoadState(model.instance, "original.safetensors"));
    ingleInstanceFree(model.instance);
    ingleInstanceFree(fork.instance);

    IngleLoadOptions options = INGLE_LOAD_OPTIONS_INIT;
    options.weights = "state.safetensors";
    IngleProgram *program;
    if (step % 6 == 0)
      fail(ingleProgramLoadWithOptions(folder, &options, &program));
  }
}

int main(int argc, char **argv) {
  if (argc != 3)
    succeed(ingleErrorCreate("usage: soak FOLDER BUDGET"));
  folder = argv[1];
  budget = strtoull(argv[2], NULL, 10);
  Model plain = load(0, NULL), streamed = load(budget, NULL);
  succeed(ingleInstanceSaveState(plain.instance, "state.safetensors"));
  report();
  callOften(plain, streamed, 2000);
  loadOften(20);
  report();
  callOften(plain, streamed, 100000);
  report();
  loadOften(1000);
  report();
  // The leak that the test must notice.
  for (int step = 0; step < 10; ++step)
    call(load(0, NULL), 0);
  report();
  return 0;
}
