//===- StateTest.cpp - State, forks and inputs that are written -----------===//

#include "Execution/Footprint.h"
#include "SavedModel.h"
#include "ingle-c/Runtime.h"

#include <random>
#include <set>
#include <sys/socket.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace ingle::runtime;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

using Floats = std::vector<float>;

/// An instance of StatefulLibrary.cpp, whose sum starts at 1, 10, 100.
class State : public SavedModel {
protected:
  static constexpr size_t kUsed = 0, kSum = 1, kCount = 2;

  State() { source = STATEFUL_LIBRARY; }

  void SetUp() override {
    SavedModel::SetUp();
    model = std::make_unique<Instance>(load(), 2);
    file = folder + "/state.safetensors";
  }

  Floats add(Instance &instance, Floats values) {
    DLTensor input = makeView(values.data(), "float32", vector);
    return getValues<float>(instance.run(0, {&input, 1}).at(0));
  }
  static Floats getSum(Instance &instance) {
    return getValues<float>(instance.getState(kSum));
  }
  static int64_t getCount(Instance &instance) {
    return getValues<int64_t>(instance.getState(kCount)).at(0);
  }

  std::unique_ptr<Instance> model;
  std::string file;
  Shape scalar, vector = {3};
};

/// Holds a call in the middle of writing state for as long as it lives.
class StalledCall {
public:
  explicit StalledCall(Instance &instance) {
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    caller = std::thread([&] {
      Shape scalar;
      DLTensor input = makeView(&ends[1], "int32", scalar);
      instance.run(instance.program().findMethod("state"), {&input, 1});
    });
    EXPECT_EQ(read(ends[0], &byte, 1), 1);
  }
  ~StalledCall() {
    EXPECT_EQ(write(ends[0], &byte, 1), 1);
    caller.join();
    close(ends[0]);
    close(ends[1]);
  }

private:
  int ends[2];
  char byte = 0;
  std::thread caller;
};

} // namespace

TEST_F(State, LastsUntilAReset) {
  Tensor before = model->getState(kSum);
  Floats first = add(*model, {1, 2, 3});
  EXPECT_THAT(add(*model, {1, 2, 3}), ElementsAre(3, 14, 106));
  EXPECT_THAT(first, ElementsAre(2, 12, 103));
  EXPECT_THAT(getValues<float>(before), ElementsAre(1, 10, 100));
  EXPECT_EQ(getCount(*model), 2);
  model->reset();
  EXPECT_THAT(getSum(*model), ElementsAre(1, 10, 100));
  EXPECT_EQ(getCount(*model), 0);
}

TEST_F(State, IsCheckedAndCopiedWhenSet) {
  int64_t everyOther = 2;
  model->setState(kSum, makeView(x, "float32", vector, &everyOther));
  x[0] = 0;
  EXPECT_THAT(
      getError([&] { model->setState(kSum, makeView(x, "int32", vector)); }),
      HasSubstr("state 'cell.sum' is int32[3], but"));
  EXPECT_THAT(getSum(*model), ElementsAre(1, 3, 5));

  uint8_t flag = 7;
  Shape one = {1};
  model->setState(kUsed, makeView(&flag, "bool", one));
  EXPECT_THAT(getValues<uint8_t>(model->getState(kUsed)), ElementsAre(1));
}

TEST_F(State, SurvivesAFailureBeforeTheFirstWrite) {
  EXPECT_EQ(getError([&] { add(*model, {-1, 0, 0}); }), "forward: too early");
  EXPECT_THAT(add(*model, {1, 1, 1}), ElementsAre(2, 11, 101));
}

TEST_F(State, IsLostInAFailureAfterIt) {
  model->saveState(file);
  Instance intact(*model, 0);
  auto setOne = [&](size_t index) {
    Tensor value = intact.getState(index);
    model->setState(
        index, makeView(value.memory.data(), value.dtype->name, value.shape));
  };
  std::function<void()> uses[] = {
      [&] { add(*model, {0, 0, 0}); }, [&] { model->getState(kCount); },
      [&] { Instance fork(*model, 0); }, [&] { model->saveState(file); }};
  std::function<void()> cures[] = {[&] { model->reset(); },
                                   [&] { model->loadState(file); },
                                   [&] { setOne(kCount); }};
  for (const auto &cure : cures) {
    EXPECT_EQ(getError([&] { add(*model, {0, -1, 0}); }), "forward: too late");
    setOne(kUsed);
    setOne(kSum);
    for (const auto &use : uses)
      EXPECT_THAT(getError(use), HasSubstr("state 'count' was lost"));
    cure();
    EXPECT_THAT(add(*model, {1, 1, 1}), ElementsAre(2, 11, 101));
    EXPECT_EQ(getCount(*model), 1);
  }
}

TEST_F(State, IsLostInAChildForkedDuringACall) {
  Instance single(*model, 1);
  StalledCall call(single);
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::string error = getError([&] { getCount(single); });
    single.reset();
    _exit(error.find("was lost") == std::string::npos || getCount(single));
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(State, IsCopiedByAForkThatStartsNoThread) {
  auto listThreads = [] {
    std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::set<std::filesystem::path>(begin(tasks), end(tasks));
  };
  add(*model, {1, 1, 1});
  auto threads = listThreads();
  Instance fork(*model, 0);
  EXPECT_EQ(getCount(fork), 1);
  EXPECT_TRUE(std::ranges::includes(threads, listThreads()));
  EXPECT_EQ(fork.threads(), 2);
  EXPECT_EQ(&fork.program(), &model->program());
  add(*model, {5, 5, 5});
  model.reset();
  EXPECT_THAT(add(fork, {1, 1, 1}), ElementsAre(3, 12, 102));
}

TEST_F(State, DoesNotHoldUpAnotherInstance) {
  Instance fork(*model, 0);
  StalledCall call(*model);
  fork.reset();
  EXPECT_THAT(add(fork, {1, 1, 1}), ElementsAre(2, 11, 101));
}

TEST_F(State, IsEachForksOwnAndSharedInTurns) {
  constexpr int kThreads = 8, kCalls = 200;
  auto work = [&](int thread) {
    Instance fork(*model, 1 + thread % 2);
    fork.reset();
    std::string path = file + std::to_string(thread);
    for (int call = 1; call <= kCalls; ++call) {
      ASSERT_EQ(add(fork, {float(thread), 0, 0})[0], 1 + thread * call);
      add(*model, {1, 1, 1});
      Floats sum = getSum(*model);
      ASSERT_EQ(sum[2] - sum[0], 99);
    }
    model->saveState(path);
    fork.loadState(path);
    ASSERT_EQ(getSum(fork)[0], 1 + getCount(fork));
  };
  std::vector<std::jthread> callers(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    callers[thread] = std::jthread(work, thread);
  callers.clear();
  EXPECT_EQ(getCount(*model), kThreads * kCalls);
}

TEST_F(State, RefusesAFileThatDoesNotFit) {
  model->saveState(file);
  add(*model, {1, 1, 1});
  std::string good = readFile(file);
  std::pair<std::string, std::string> cases[] = {
      {replaced(replaced(good, "used", "user"), "I64", "F64"),
       "the state does not fit the model:\n"
       "  'used' is missing, expected bool[1]\n"
       "  'count' is float64[], expected int64[]\n"
       "  'user' is no state of the model"},
      {replaced(good, R"(state":"1")", R"(state":"2")"), "of version 2"},
      {good.substr(0, good.size() - 1), "truncated"}};
  for (const auto &[bytes, cause] : cases) {
    writeFile(file, bytes);
    EXPECT_THAT(getError([&] { model->loadState(file); }),
                testing::AllOf(testing::StartsWith(file), HasSubstr(cause)));
    EXPECT_THAT(getSum(*model), ElementsAre(2, 11, 101));
  }
}

TEST_F(State, MustBeDescribedSoundly) {
  std::string good = readFile(library);
  std::array<std::string, 3> cases[] = {
      {R"("initializer")", R"("method")", "but no 'initializer'"},
      {R"("method")", R"("initializer")", "has no inputs or outputs"},
      {R"("used")", R"("count")", "two states are named 'count'"},
      {R"(back": 1)", R"(back": 2)", "back to input 2"},
      {R"([2, 3], "writes)", R"([6], "writes)", "cannot write float32[6]"}};
  for (const auto &[from, to, cause] : cases) {
    writeFile(library, good);
    editDescription(from, to);
    EXPECT_THAT(getLoadError(), HasSubstr(cause));
  }
}

TEST_F(State, IsWrittenBackToAnInputOnSuccess) {
  // The term and the total are the even and the odd elements.
  float both[] = {1, 10, 2, 20, 3, 30, 4, 40, 5, 50, 6, 60};
  int64_t strides[] = {6, 2}, repeated[] = {0, 2};
  std::vector inputs = {makeView(both, "float32", matrix, strides),
                        makeView(both + 1, "float32", matrix, strides)};
  auto run = [&] { return model->run(2, inputs); };
  std::vector<Tensor> outputs = run();
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_THAT(getValues<float>(outputs[0]),
              ElementsAre(10, 20, 30, 40, 50, 60));

  both[0] = -1;
  EXPECT_EQ(getError(run), "accumulate: negative");
  inputs[1].strides = repeated;
  EXPECT_THAT(getError(run), HasSubstr("some of its elements share memory"));
  inputs[1].strides = nullptr;
  EXPECT_EQ(getError(run),
            "accumulate: input 1 ('total') is written by the method, but "
            "shares memory with input 0 ('term'); pass a copy");
  EXPECT_THAT(both, ElementsAre(-1, 11, 2, 22, 3, 33, 4, 44, 5, 55, 6, 66));
}

TEST(Footprint, AgreesWithAListOfBytes) {
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed)
  char memory[400];
  auto draw = [&] {
    Shape shape(3);
    int64_t strides[3];
    for (int axis = 0; axis < 3; ++axis) {
      shape[axis] = random() % 30 ? 1 + random() % 3 : 0;
      strides[axis] = int64_t(random() % 19) - 9;
    }
    int64_t start = 190 + random() % 20, count = getByteSize(shape, 2);
    std::set<int64_t> bytes;
    for (int64_t byte = 0; byte < count; ++byte) {
      int64_t offset = start + byte % 2, rest = byte / 2;
      for (int axis = 0; axis < 3; rest /= shape[axis++])
        offset += rest % shape[axis] * strides[axis] * 2;
      bytes.insert(offset);
    }
    Footprint footprint(makeView(memory + start, "int16", shape, strides));
    EXPECT_EQ(footprint.overlapsItself(), bytes.size() < count);
    return std::pair(footprint, bytes);
  };
  for (int round = 0; round < 2000; ++round) {
    auto [first, firstBytes] = draw();
    auto [second, secondBytes] = draw();
    // Only the bytes that both have stay behind.
    firstBytes.merge(secondBytes);
    ASSERT_EQ(first.overlaps(second), !secondBytes.empty());
  }
}

TEST_F(State, IsThereFromC) {
  IngleProgram *program;
  IngleInstance *instance, *fork;
  ASSERT_EQ(ingleProgramLoad(folder.c_str(), &program), nullptr);
  ASSERT_EQ(ingleProgramStateCount(program), 3);
  EXPECT_EQ(ingleProgramState(program, 3), nullptr);
  EXPECT_STREQ(ingleProgramState(program, kCount)->name, "count");
  const IngleMethod *accumulate = ingleProgramMethod(program, 2);
  EXPECT_EQ(ingleMethodInput(accumulate, 0)->isWritten, 0);
  EXPECT_EQ(ingleMethodInput(accumulate, 1)->isWritten, 1);
  EXPECT_EQ(ingleMethodOutputCount(accumulate), 1);

  DLManagedTensor *copy = nullptr;
  auto readCount = [&](IngleInstance *owner) {
    EXPECT_EQ(ingleInstanceGetState(owner, "count", &copy), nullptr);
    int64_t count = *static_cast<int64_t *>(copy->dl_tensor.data);
    copy->deleter(copy);
    return count;
  };
  int64_t seven = 7;
  DLTensor value = makeView(&seven, "int64", scalar);
  ASSERT_EQ(ingleInstanceCreate(program, 1, &instance), nullptr);
  EXPECT_EQ(ingleInstanceSetState(instance, "count", &value), nullptr);
  ASSERT_EQ(ingleInstanceFork(instance, 0, &fork), nullptr);
  EXPECT_EQ(ingleInstanceReset(instance), nullptr);
  EXPECT_EQ(readCount(instance), 0);
  EXPECT_EQ(ingleInstanceSaveState(fork, file.c_str()), nullptr);
  EXPECT_EQ(ingleInstanceLoadState(instance, file.c_str()), nullptr);
  EXPECT_EQ(readCount(instance), 7);
  EXPECT_THAT(takeMessage(ingleInstanceGetState(fork, "sum", &copy)),
              HasSubstr("no state 'sum'; it has 'used', 'cell.sum', 'count'"));
  EXPECT_EQ(copy, nullptr);
  EXPECT_EQ(takeMessage(ingleInstanceSaveState(fork, nullptr)),
            "'path' is NULL");

  // The fork keeps the program's methods alive.
  const IngleMethod *clear = ingleProgramMethod(program, 1);
  ingleProgramFree(program);
  ingleInstanceFree(instance);
  EXPECT_EQ(ingleInstanceRun(fork, clear, nullptr, 0, nullptr, 0), nullptr);
  EXPECT_EQ(readCount(fork), 0);
  ingleInstanceFree(fork);
}
