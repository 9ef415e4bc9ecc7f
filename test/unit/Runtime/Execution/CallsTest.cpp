//===- CallsTest.cpp - Running methods, from C++ and from C ---------------===//

#include "Platform/ThreadPool.h"
#include "SavedModel.h"
#include "ingle-c/Runtime.h"

#include <cfloat>
#include <random>
#include <sched.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace ingle::runtime;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

class Calls : public SavedModel {
protected:
  std::string getRunError(std::string_view method,
                          std::vector<DLTensor> inputs) {
    Instance instance(load(), 2);
    std::string error = getError(
        [&] { instance.run(instance.program().findMethod(method), inputs); });
    EXPECT_EQ(forward(instance), y) << "after " << error;
    return error;
  }
};

} // namespace

using Threads = SavedModel;
using CApi = SavedModel;

TEST_F(Calls, RefuseWrongInputs) {
  DLTensor good = makeView(x, "float32", matrix);
  EXPECT_EQ(getRunError("forward", {good, good}),
            "forward: expected 1 input (x: float32[2, 3]), but got 2");
  Shape flat = {6};
  EXPECT_EQ(getRunError("forward", {makeView(x, "float32", flat)}),
            "forward: input 0 ('x') is float32[6], but the model was compiled "
            "for float32[2, 3]; reshape it, or compile the model for such a "
            "tensor");

  std::pair<void (*)(DLTensor &), const char *> cases[] = {
      {[](DLTensor &t) { t.dtype.code = kDLUInt; }, "is uint32[2, 3], but"},
      {[](DLTensor &t) { t.dtype.bits = 64; }, "is float64[2, 3], but"},
      {[](DLTensor &t) { t.dtype.lanes = 4; }, "is float32x4[2, 3], but"},
      {[](DLTensor &t) { t.dtype.code = 99; }, "is DLPack type 99[2, 3]"},
      {[](DLTensor &t) { t.device.device_type = kDLCUDA; }, "to the CPU"},
      {[](DLTensor &t) { t.ndim = -1; }, "has no valid shape"},
      {[](DLTensor &t) { t.shape = nullptr; }, "has no valid shape"},
      {[](DLTensor &t) { t.data = nullptr; }, "has no data"}};
  for (auto [spoil, cause] : cases) {
    DLTensor input = good;
    spoil(input);
    EXPECT_THAT(getRunError("forward", {input}), HasSubstr(cause));
  }
}

TEST_F(Calls, TakeAnyLayout) {
  uint8_t flags[] = {0, 1, 2, 255};
  int16_t transposed[] = {1, 4, 2, 5, 3, 6};
  double reversed[] = {1, 2};
  Shape shapes[] = {{4}, {2, 3}, {2, 1, 2}, {2, 0}};
  int64_t byColumn[] = {1, 2}, repeatedBackwards[] = {0, 99, -1};
  std::vector inputs = {
      makeView(flags, "bool", shapes[0]),
      makeView(transposed, "int16", shapes[1], byColumn),
      makeView(&reversed[1], "float64", shapes[2], repeatedBackwards),
      makeView(nullptr, "float32", shapes[3])};
  Instance instance(load(), 1);
  std::vector<Tensor> results = instance.run(1, inputs);
  EXPECT_THAT(getValues<uint8_t>(results[0]), ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(getValues<int16_t>(results[1]), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(getValues<double>(results[2]), ElementsAre(2, 1, 2, 1));
  EXPECT_EQ(results[3].shape, shapes[3]);
  EXPECT_THAT(flags, ElementsAre(0, 1, 2, 255));

  int64_t twice = 0;
  inputs[0] = makeView(&flags[2], "bool", shapes[0], &twice);
  EXPECT_THAT(getValues<uint8_t>(instance.run(1, inputs)[0]), Each(1));
}

TEST_F(Calls, CopyOnlyWhatTheyMust) {
  EXPECT_EQ(findDenseData(makeView(x, "float32", matrix)), x);

  alignas(float) char bytes[sizeof(x) + 1];
  std::memcpy(bytes + 1, x, sizeof(x));
  DLTensor misaligned = makeView(bytes, "float32", matrix);
  misaligned.byte_offset = 1;
  EXPECT_EQ(findDenseData(misaligned), nullptr);
  Instance instance(load(), 1);
  EXPECT_EQ(getValues<float>(instance.run(0, {&misaligned, 1})[0]), y);
}

TEST_F(Calls, ReportWhatTheLibraryDid) {
  const char *causes[] = {
      "index -7 is not below 3, in module '{}' (model.py:4)",
      "the library failed and gave no reason",
      "the library did not deliver result 0",
      "the library asked for weight 0, which it does not describe",
      "the library gave result 0 another shape than it describes",
      "the library gave result 0 out of turn"};
  Shape scalar;
  for (int64_t how = 0; how < std::ssize(causes); ++how)
    EXPECT_EQ(getRunError("misbehave", {makeView(&how, "int64", scalar)}),
              std::string("misbehave: ") + causes[how]);
}

// The sanitizer ends the process at such an allocation.
#ifndef THREAD_SANITIZER
TEST_F(Calls, ReportAWorkspaceThatDoesNotFit) {
  editDescription("24", "1000000000000000000");
  EXPECT_THAT(getError([&] { Instance instance(load(), 1); }),
              HasSubstr("the workspace: out of memory"));
}
#endif

TEST_F(Threads, AreCountedFromTheAffinity) {
  cpu_set_t all, one;
  sched_getaffinity(0, sizeof(all), &all);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  EXPECT_EQ(Instance(load(), 0).threads(), 1);
  sched_setaffinity(0, sizeof(all), &all);
  for (int threads : {-1, 1025})
    EXPECT_THAT(getError([&] { Instance instance(load(), threads); }),
                HasSubstr("threads; choose from 1 to 1024"));
}

TEST_F(Threads, ShareTheWorkAndKeepDenormals) {
  Instance instance(load(), 2);
  size_t survey = instance.program().findMethod("survey");
  bool wait = true;
  Shape scalar;
  std::vector inputs = {makeView(&wait, "bool", scalar)};
  std::vector<Tensor> results = instance.run(survey, inputs);
  EXPECT_THAT(getValues<int32_t>(results[0]),
              testing::Contains(testing::Ne(gettid())));
  EXPECT_THAT(getValues<float>(results[1]), Each(FLT_MIN / 2));
  wait = false;
  EXPECT_THAT(getValues<int32_t>(Instance(load(), 1).run(survey, inputs)[0]),
              Each(gettid()));
}

TEST(ThreadPool, RunsEachItemOnce) {
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed)
  auto increment = [](void *counts, int64_t item, void *) {
    ++static_cast<int *>(counts)[item];
  };
  for (int threads : {1, 2, 3, 8}) {
    ThreadPool pool(threads);
    for (int launch = 0; launch < 3000; ++launch) {
      std::vector<int> counts(random() % (launch % 10 ? 12 : 3000));
      pool.parallelFor(increment, counts.data(), counts.size());
      ASSERT_THAT(counts, Each(1));
      // Long enough for the threads to fall asleep.
      if (launch % 300 == 0)
        usleep(2000);
    }
  }
}

TEST(ThreadPool, WaitsForASlowThread) {
  ThreadPool pool(2);
  static std::atomic<int> stage;
  stage = 0;
  auto work = [](void *, int64_t item, void *) {
    if (item == 0) {
      while (stage == 0)
        usleep(100);
      return;
    }
    stage = 1;
    usleep(20000);
    stage = 2;
  };
  pool.parallelFor(work, nullptr, 2);
  EXPECT_EQ(stage, 2);
}

TEST_F(Threads, TakeTurnsOnOneInstance) {
  auto program = load();
  Instance shared(program, 1);
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller)
    callers.emplace_back([&, caller] {
      Instance own(program, 1);
      std::vector<float> values(6, caller);
      DLTensor input = makeView(values.data(), "float32", matrix);
      auto expected = getValues<float>(own.run(0, {&input, 1})[0]);
      for (int call = 0; call < 3000; ++call)
        ASSERT_EQ(getValues<float>(shared.run(0, {&input, 1})[0]), expected);
    });
}

// The sanitizer lets no thread start in the child of a process with threads.
#ifndef THREAD_SANITIZER
TEST_F(Threads, StartAgainInAForkedChild) {
  auto instance = std::make_unique<Instance>(load(), 2);
  ASSERT_EQ(forward(*instance), y);
  // So that the fork mostly comes in the middle of a call.
  std::jthread busy([&](const std::stop_token &stop) {
    while (!stop.stop_requested())
      forward(*instance);
  });
  for (bool childCalls : {false, true, true}) {
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      bool isRight = !childCalls || forward(*instance) == y;
      instance.reset();
      _exit(isRight ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}
#endif

TEST_F(CApi, DescribesMethods) {
  IngleProgram *program;
  ASSERT_EQ(ingleProgramLoad(folder.c_str(), &program), nullptr);
  EXPECT_EQ(ingleProgramMethodCount(program), 4);
  EXPECT_EQ(ingleProgramMethod(program, 4), nullptr);
  const IngleMethod *echo;
  ASSERT_EQ(ingleProgramFindMethod(program, "echo", &echo), nullptr);
  EXPECT_EQ(echo, ingleProgramMethod(program, 1));
  EXPECT_STREQ(ingleMethodName(echo), "echo");
  EXPECT_EQ(ingleMethodInputCount(echo), 4);
  EXPECT_EQ(ingleMethodInput(echo, 0)->dtype.code, INGLE_DL_BOOL);
  EXPECT_EQ(ingleMethodInput(echo, 4), nullptr);

  const IngleMethod *first = ingleProgramMethod(program, 0);
  EXPECT_EQ(ingleMethodOutputCount(first), 1);
  const IngleTensorInfo *output = ingleMethodOutput(first, 0);
  EXPECT_STREQ(output->name, "y");
  EXPECT_EQ(Shape(output->shape, output->shape + output->ndim), matrix);
  ingleProgramFree(program);
}

TEST_F(CApi, LetsHandlesGoInAnyOrder) {
  IngleProgram *program;
  const IngleMethod *method;
  IngleInstance *instance;
  ASSERT_EQ(ingleProgramLoad(folder.c_str(), &program), nullptr);
  ASSERT_EQ(ingleProgramFindMethod(program, nullptr, &method), nullptr);
  ASSERT_EQ(ingleInstanceCreate(program, 2, &instance), nullptr);
  ingleProgramFree(program);

  DLTensor input = makeView(x, "float32", matrix);
  DLManagedTensor *output;
  ASSERT_EQ(ingleInstanceRun(instance, method, &input, 1, &output, 1), nullptr);
  ingleInstanceFree(instance);
  const DLTensor &result = output->dl_tensor;
  const auto *values = static_cast<const float *>(result.data);
  EXPECT_EQ(std::vector(values, values + 6), y);
  EXPECT_EQ(Shape(result.shape, result.shape + result.ndim), matrix);
  output->deleter(output);
}

TEST_F(CApi, ReturnsErrors) {
  IngleProgram *program, *other;
  EXPECT_EQ(takeMessage(ingleProgramLoad(nullptr, &program)),
            "'folder' is NULL");
  EXPECT_THAT(takeMessage(ingleProgramLoad(library.c_str(), &program)),
              testing::StartsWith(library));
  EXPECT_EQ(program, nullptr);
  ASSERT_EQ(ingleProgramLoad(folder.c_str(), &program), nullptr);
  ASSERT_EQ(ingleProgramLoad(folder.c_str(), &other), nullptr);
  const IngleMethod *method;
  EXPECT_THAT(takeMessage(ingleProgramFindMethod(program, "prepare", &method)),
              HasSubstr("no method 'prepare'"));

  IngleInstance *instance;
  ASSERT_EQ(ingleInstanceCreate(program, 1, &instance), nullptr);
  DLManagedTensor stale;
  DLManagedTensor *output = &stale;
  auto run = [&](const IngleProgram *owner, size_t outputCount) {
    return takeMessage(ingleInstanceRun(instance, ingleProgramMethod(owner, 0),
                                        nullptr, 0, &output, outputCount));
  };
  EXPECT_THAT(run(program, 1), HasSubstr("forward: expected 1 input"));
  EXPECT_EQ(output, nullptr);
  EXPECT_EQ(run(program, 0), "forward: outputCount is 0, expected 1");
  EXPECT_THAT(run(other, 1), HasSubstr("of another program"));
  ingleInstanceFree(instance);
  ingleProgramFree(program);
  ingleProgramFree(other);
}
