// Loads and calls a model on a thread with the least stack, and on a fiber.

#include "ingle-c/Runtime.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

enum { kRows = 64, kColumns = 4096, kFiberBytes = 16 << 10 };

static const char *folder;
static float elements[kRows][kColumns];

static void check(IngleError *error) {
  if (error) {
    puts(ingleErrorMessage(error));
    exit(1);
  }
}

/// `context` is an address on the caller's stack.
static IngleError *take(void *context, size_t index, const DLTensor *output) {
  char here;
  if (labs((char *)context - &here) > kFiberBytes)
    return ingleErrorCreate("the sink is not on the caller's stack");
  for (ptrdiff_t row = 0; row < kRows; ++row)
    if (((const float *)output->data)[row * kColumns] != 1.0F / kColumns)
      return ingleErrorCreate("the result is wrong");
  return NULL;
}

static void useModel(void) {
  IngleProgram *program;
  IngleInstance *instance;
  const IngleMethod *method;
  check(ingleProgramLoad(folder, &program));
  check(ingleProgramFindMethod(program, NULL, &method));
  check(ingleInstanceCreate(program, 3, &instance));
  int64_t shape[] = {kRows, kColumns};
  DLTensor x = {elements, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  IngleError *error =
      ingleInstanceRunWithSink(instance, method, &x, 0, take, &x);
  if (!error)
    exit(2);
  ingleErrorFree(error);
  for (int call = 0; call < 20; ++call)
    check(ingleInstanceRunWithSink(instance, method, &x, 1, take, &x));
  ingleInstanceFree(instance);
  ingleProgramFree(program);
}

static void *startThread(void *unused) {
  useModel();
  return NULL;
}

int main(int argc, char **argv) {
  folder = argv[1];
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  if (pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) != 0 ||
      pthread_create(&thread, &attributes, startThread, NULL) != 0)
    return 3;
  pthread_join(thread, NULL);

  static ucontext_t origin, fiber;
  static char stack[kFiberBytes];
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
  fiber.uc_link = &origin;
  makecontext(&fiber, useModel, 0);
  return swapcontext(&origin, &fiber);
}
