//===- DynamicTest.cpp - Inputs whose sizes vary --------------------------===//

#include "Execution/DynamicBuffers.h"
#include "SavedModel.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"

#include <algorithm>

using namespace ingle::runtime;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

class DynamicSizes : public SavedModel {
protected:
  DynamicSizes() { source = DYNAMIC_LIBRARY; }

  /// Looks up row 1 `count` times, and returns the address of the buffer.
  int64_t lookUp(Instance &instance, int64_t count, int64_t buffer = 0) {
    // With no stride it takes a staging copy, which must grow too.
    int64_t row = 1, repeated[] = {0, 0};
    Shape shape = {count, 1};
    std::vector<Tensor> results =
        instance.run(0, std::vector{makeView(&row, "int64", shape, repeated),
                                    makeView(&buffer, "int64", scalar)});
    EXPECT_THAT(results[0].shape, ElementsAre(count, 3));
    EXPECT_EQ(std::ranges::count(getValues<float>(results[0]), bias[5]), count);
    return getValues<int64_t>(results[1])[0];
  }

  Shape scalar;
};

} // namespace

TEST_F(DynamicSizes, ReuseBuffersThatOnlyGrow) {
  Instance instance(load(), 1);
  for (int64_t count : {0, 1, 7, 100})
    EXPECT_EQ(lookUp(instance, count) % ingle::abi::kAlignment, 0);
  int64_t address = lookUp(instance, 100'000);
  for (int64_t count : {0, 3, 100'000})
    EXPECT_EQ(lookUp(instance, count), address);
  EXPECT_NE(lookUp(instance, 3, /*buffer=*/5), address);
  EXPECT_THAT(getError([&] { lookUp(instance, 3, /*buffer=*/-1); }),
              HasSubstr("dynamic buffer -1, which is out of range"));
}

TEST_F(DynamicSizes, KeepTheirRankAndOtherExtents) {
  Instance instance(load(), 1);
  int64_t zeros[6] = {};
  auto run = [&](Shape shape) {
    return getError([&] {
      instance.run(0, std::vector{makeView(zeros, "int64", shape),
                                  makeView(zeros, "int64", scalar)});
    });
  };
  EXPECT_THAT(run({3, 2}), HasSubstr("is int64[3, 2], but the model was "
                                     "compiled for int64[?, 1]"));
  EXPECT_THAT(run({3}), HasSubstr("is int64[3], but"));
  EXPECT_THAT(run({-1, 1}), HasSubstr("has no valid shape"));
  EXPECT_THAT(run({INT64_MAX, 1}), HasSubstr("too large"));
}

TEST_F(DynamicSizes, AreWrittenBackOnlyInTheirOwnShape) {
  Instance instance(load(), 1);
  Shape shape = {3};
  int64_t count = 4, everyOther = 2;
  std::vector inputs = {makeView(x, "float32", shape, &everyOther),
                        makeView(&count, "int64", scalar)};
  EXPECT_EQ(getError([&] { instance.run(1, inputs); }),
            "fill: the new value of input 0 ('x') is float32[4], but an input "
            "cannot change its shape");
  count = 3;
  instance.run(1, inputs);
  EXPECT_THAT(x, ElementsAre(1, 2, 1, 4, 1, 6));
}

TEST_F(DynamicSizes, CountAgainstTheBudget) {
  constexpr int64_t kCount = 1000;
  Instance instance(load(), 1, LeastBudget(*load()).total() + kCount * 12);
  for (int round = 0; round < 2; ++round) {
    // There is room for either buffer, but not for both.
    lookUp(instance, kCount, /*buffer=*/0);
    lookUp(instance, kCount, /*buffer=*/1);
    EXPECT_EQ(getError([&] { lookUp(instance, kCount + 1); }),
              "forward: the memory budget is at least 12 bytes too small for a "
              "call of this size; raise it, or pass smaller inputs");
    EXPECT_THAT(getError([&] { lookUp(instance, 100 * kCount); }),
                HasSubstr("too small for a call of this size"));
  }
}

TEST(DynamicBuffers, KeepWhatIsInUseWhenTrimmed) {
  constexpr size_t kUsed = 5000, kTouched = 100'000;
  DynamicBuffers buffers;
  std::fill_n(buffers.allocate(0, kTouched), kTouched, std::byte{1});
  EXPECT_FALSE(buffers.trim());
  std::byte *data = buffers.allocate(0, kUsed);
  EXPECT_EQ(buffers.size(), kTouched);
  EXPECT_TRUE(buffers.trim());
  EXPECT_EQ(buffers.size(), kUsed);
  EXPECT_EQ(std::count(data, data + kUsed, std::byte{1}), kUsed);
  EXPECT_EQ(data[kTouched / 2], std::byte{0});
}
