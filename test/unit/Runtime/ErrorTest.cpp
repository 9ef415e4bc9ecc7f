//===- ErrorTest.cpp - The words of errors --------------------------------===//

#include "ingle/Runtime/Error.h"

#include <gtest/gtest.h>

#include <vector>

TEST(ListNames, CountsThoseThatItLeavesOut) {
  using ingle::runtime::listNames;
  std::vector<std::string> names;
  EXPECT_EQ(listNames(names, 2), "none");
  names = {"a", "", "c"};
  EXPECT_EQ(listNames(names, 3), "'a', '', 'c'");
  EXPECT_EQ(listNames(names, 1), "'a' and 2 more");
}
