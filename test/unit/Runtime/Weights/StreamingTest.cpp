//===- StreamingTest.cpp - Sources, sinks and budgets ---------------------===//

#include "SavedModel.h"
#include "Weights/FloatConversion.h"
#include "Weights/PrefixChange.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"

#include <unistd.h>

using namespace ingle::runtime;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

class Streaming : public SavedModel {
protected:
  void TearDown() override {
    ingleInstanceFree(instance);
    ingleProgramFree(program);
    SavedModel::TearDown();
  }

  /// Gives `scale` and `bias`, with the shape that is asked for.
  static IngleError *give(void *context, const IngleTensorInfo *wanted,
                          DLManagedTensor **weight) {
    auto &self = *static_cast<Streaming *>(context);
    float *data = wanted->name == std::string("scale") ? self.scale : self.bias;
    self.given = {{data,
                   {self.device, 0},
                   wanted->ndim,
                   wanted->dtype,
                   const_cast<int64_t *>(wanted->shape),
                   nullptr,
                   0},
                  &self,
                  [](DLManagedTensor *tensor) {
                    ++static_cast<Streaming *>(tensor->manager_ctx)->returned;
                  }};
    self.given.dl_tensor.dtype.bits = self.bits;
    *weight = &self.given;
    return nullptr;
  }

  std::string loadWithOptions() {
    return takeMessage(
        ingleProgramLoadWithOptions(folder.c_str(), &options, &program));
  }

  std::string runWithSink(IngleSink sink) {
    const IngleMethod *method = ingleProgramMethod(program, 0);
    if (!instance)
      ingleErrorFree(ingleInstanceCreate(program, 2, &instance));
    DLTensor input = makeView(x, "float32", matrix);
    return takeMessage(
        ingleInstanceRunWithSink(instance, method, &input, 1, sink, &received));
  }

  static IngleError *receive(void *context, size_t, const DLTensor *output) {
    const auto *values = static_cast<const float *>(output->data);
    static_cast<std::vector<float> *>(context)->assign(values, values + 6);
    return nullptr;
  }

  IngleLoadOptions options = INGLE_LOAD_OPTIONS_INIT;
  IngleProgram *program = nullptr;
  IngleInstance *instance = nullptr;
  DLManagedTensor given;
  DLDeviceType device = kDLCPU;
  uint8_t bits = 32;
  int returned = 0;
  std::vector<float> received;
};

} // namespace

TEST_F(Streaming, TakesWeightsFromASourceAndGivesOutputsToASink) {
  scale[0] = scale[1] = scale[2] = 0;
  options.source = give;
  options.sourceContext = this;
  options.memoryBudget = 1 << 20;
  ASSERT_EQ(loadWithOptions(), "no error");
  EXPECT_EQ(returned, 2);
  ASSERT_EQ(runWithSink(receive), "no error");
  EXPECT_THAT(received, testing::ElementsAreArray(bias));
  EXPECT_EQ(forward(load()), y);
  EXPECT_EQ(countFiles(), 2);
}

TEST_F(Streaming, ChecksWhatASourceGives) {
  options.source = give;
  options.sourceContext = this;
  bits = 16;
  EXPECT_THAT(loadWithOptions(),
              HasSubstr("'bias' is float16[2, 3], expected float32[2, 3]"));
  device = kDLCUDA;
  EXPECT_THAT(loadWithOptions(), HasSubstr("'bias' is on GPU 0"));
  EXPECT_EQ(returned, 2);
  options.source = [](void *, const IngleTensorInfo *, DLManagedTensor **) {
    return ingleErrorCreate("no network");
  };
  EXPECT_THAT(loadWithOptions(),
              HasSubstr("the source failed for 'bias': no network"));
  EXPECT_EQ(program, nullptr);
}

TEST_F(Streaming, ChecksOptions) {
  options.memoryBudget = 1;
  EXPECT_THAT(loadWithOptions(), HasSubstr("the least that works"));
  options.weights = "";
  EXPECT_THAT(loadWithOptions(), HasSubstr("must not be empty"));
  options.size = 0;
  EXPECT_THAT(loadWithOptions(), HasSubstr("INGLE_LOAD_OPTIONS_INIT"));
}

TEST_F(Streaming, GoesOnAfterASinkHasFailed) {
  options.memoryBudget = LeastBudget(*load()).total();
  ASSERT_EQ(loadWithOptions(), "no error");
  EXPECT_EQ(runWithSink([](void *, size_t, const DLTensor *) {
              return ingleErrorCreate("full");
            }),
            "forward: the sink failed for output 0: full");
  EXPECT_EQ(runWithSink(nullptr), "'sink' is NULL");
  ASSERT_EQ(runWithSink(receive), "no error");
  EXPECT_EQ(received, y);
}

TEST_F(Streaming, KeepsToItsBudgetWhateverTheLibrarySays) {
  EXPECT_EQ(LeastBudget(*load()).total(), 24 + 2 * getpagesize());
  editDescription(R"("workspace_bytes": 24,)", R"("workspace_bytes": 24,
      "loans": [{"weight": 0, "until": 0}, {"weight": 1, "until": 1}],)");
  Instance small(load(), 1, 24 + getpagesize());
  for (int round = 0; round < 2; ++round)
    EXPECT_THAT(getError([&] { forward(small); }),
                HasSubstr("holds more weights at once than it describes"));
  editDescription(R"("until": 1)", R"("until": 2)");
  EXPECT_THAT(getLoadError(),
              HasSubstr("live range 1 of 'forward' is out of bounds"));
}

TEST(Budgets, AreReadAsUsersTypeThem) {
  for (const char *text : {"128M", "128m", "128MiB", " 128 mib\r\n", "128Mi",
                           "0.125G", "131072k", "134217728", "134217728 bytes"})
    EXPECT_EQ(parseBudget(text), 128 << 20) << text;
  EXPECT_EQ(parseBudget("128MB"), 128'000'000);
  EXPECT_EQ(parseBudget("1e9"), 1'000'000'000);
  EXPECT_EQ(parseBudget("1e30T"), size_t(1) << 63);
  EXPECT_THAT(getError([] { parseBudget("1,5G"); }),
              HasSubstr("'1,5G' is no memory budget"));
}

static std::vector<PrefixChange>
findChanges(const std::vector<std::string> &names,
            const std::set<std::string> &keys) {
  std::vector<std::vector<std::string>> weights;
  weights.reserve(names.size());
  for (const std::string &name : names)
    weights.push_back({name});
  return findPrefixChanges(weights, keys, {{"text.", "bert."}});
}

TEST(Prefixes, AreAddedRemovedAndRenamed) {
  EXPECT_THAT(findChanges({"a.w", "b.w"}, {"bert.a.w", "bert.b.w", "cls.a.w"}),
              ElementsAre(PrefixChange{"", "bert."}));
  EXPECT_THAT(findChanges({"0.net.a.w", "0.net.b.w"}, {"a.w", "b.w"}),
              ElementsAre(PrefixChange{"0.net.", ""}));
  EXPECT_THAT(
      findChanges({"text.h.0.w", "text.h.1.w"}, {"bert.h.0.w", "bert.h.1.w"}),
      ElementsAre(PrefixChange{"text.", "bert."}));
}

TEST(Prefixes, NeverFillALayerFromAnother) {
  EXPECT_THAT(findChanges({"actor.fc.w"}, {"critic.fc.w"}),
              ElementsAre(PrefixChange{}));
  EXPECT_THAT(findChanges({"norm.w", "key.fc.w"}, {"norm.w", "query.fc.w"}),
              ElementsAre(PrefixChange{}));
  EXPECT_THAT(findChanges({"key.w"}, {"query.w"}), ElementsAre(PrefixChange{}));
  EXPECT_THAT(findChanges({"h.0.fc.w"}, {"h.1.fc.w"}),
              ElementsAre(PrefixChange{}));
}

TEST(Floats, RoundToTheNearestEven) {
  const float values[] = {0x1.01p0F, 0x1.03p0F, 0x1.002p0F, 0x1.006p0F, 1e6F};
  auto narrow = [&](std::string_view dtype) {
    std::vector<uint16_t> bits(std::size(values));
    convertFloats(*DType::get("float32"),
                  reinterpret_cast<const std::byte *>(values),
                  *DType::get(dtype),
                  reinterpret_cast<std::byte *>(bits.data()), bits.size());
    return bits;
  };
  EXPECT_THAT(narrow("bfloat16"),
              ElementsAre(0x3F80, 0x3F82, 0x3F80, 0x3F80, 0x4974));
  EXPECT_THAT(narrow("float16"),
              ElementsAre(0x3C04, 0x3C0C, 0x3C00, 0x3C02, 0x7C00));
}
