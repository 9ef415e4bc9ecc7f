//===- HostTargetTest.cpp - Which code a CPU runs -------------------------===//

#include "Platform/HostTarget.h"
#include "ingle/Runtime/Error.h"

#include <gmock/gmock.h>

using namespace ingle;
using namespace ingle::runtime;

/// The refusal of `target` by a CPU that has just the features of `host`.
static std::string check(std::string_view target, std::string_view host) {
  return catchFailure(
             [&] { checkTarget(target, findTargetSpec(host)->features); })
      .value_or("no error");
}

TEST(Target, MustNotBeAboveTheCPU) {
  EXPECT_EQ(check("x86-64-v3", "x86-64-v3"), "no error");
  EXPECT_EQ(check("x86-64", "x86-64-v4+bf16"), "no error");
  EXPECT_EQ(check("x86-64-v4", "x86-64-v3"),
            "compiled for x86-64-v4, but this CPU is x86-64-v3; compile the "
            "model again with the target x86-64-v3");
  EXPECT_EQ(check("x86-64-v4+bf16", "x86-64-v4"),
            "compiled for x86-64-v4+bf16, but this CPU is x86-64-v4; compile "
            "the model again with the target x86-64-v4");
}

TEST(Target, NeedsItsOwnEncodingOfVNNI) {
  EXPECT_EQ(check("x86-64-v4+vnni", "x86-64-v4+bf16"), "no error");
  EXPECT_THAT(check("x86-64-v3+vnni", "x86-64-v4+vnni"),
              testing::StartsWith("compiled for x86-64-v3+vnni, but"));
  EXPECT_EQ(getBestTarget(kX86V4VNNI + Feature::AVXVNNI), "x86-64-v4+vnni");
}

TEST(Target, MustBeOfTheSameArchitecture) {
  EXPECT_EQ(check("aarch64", "aarch64"), "no error");
  EXPECT_THAT(check("aarch64", "x86-64-v4+bf16"),
              testing::StartsWith("compiled for aarch64, but this CPU is x86"));
  EXPECT_THAT(
      check("x86-64", "aarch64"),
      testing::StartsWith("compiled for x86-64, but this CPU is aarch64"));
}

TEST(Target, IsTheBestForItsOwnFeatures) {
  for (const TargetSpec &spec : kTargets) {
    if (spec.architecture == Architecture::NVPTX)
      continue;
    EXPECT_EQ(getBestTarget(spec.features), spec.name);
  }
  // A feature is of no use without the others of its target.
  EXPECT_EQ(getBestTarget(kX86V3 + Feature::AVX512BF16), "x86-64-v3");
}
