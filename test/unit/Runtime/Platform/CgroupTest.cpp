//===- CgroupTest.cpp - A container's share of the CPUs -------------------===//

#include "Platform/AvailableCPUs.h"

#include <gtest/gtest.h>

#include <sstream>

TEST(CPUQuota, IsRoundedUpOrIgnored) {
  auto read = [](const char *text) {
    std::istringstream file(text);
    return ingle::runtime::readCPUQuota(file);
  };
  EXPECT_EQ(read("1000 100000\n"), 1);
  EXPECT_EQ(read("200000 100000\n"), 2);
  EXPECT_EQ(read("200001 100000\n"), 3);
  EXPECT_EQ(read("9223372036854775807 9223372036854775807"), 1);
  for (const char *text : {"max 100000\n", "", "5", "0 1", "-1 100000", "1 0"})
    EXPECT_EQ(read(text), std::nullopt) << text;
}
