//===- MemoryBudget.h - How much memory an instance may use -----*- C++ -*-===//

#ifndef INGLE_RUNTIME_EXECUTION_MEMORYBUDGET_H
#define INGLE_RUNTIME_EXECUTION_MEMORYBUDGET_H

#include "ingle/Runtime/Execution/Program.h"

namespace ingle::runtime {

/// Reads a size such as "4096", "128M", "128 MiB", "128MB" or "1.5g". As for
/// GNU tools, only the units that end in a plain "B" are powers of 1,000.
size_t parseBudget(std::string_view text);

/// The least memory in which an instance can run every method.
struct LeastBudget {
  explicit LeastBudget(const Program &program);

  size_t total() const { return workspace + state + weights; }
  /// Throws an Error that gives the total, if `budget` is below it.
  void check(size_t budget) const;

  size_t workspace = 0;
  size_t state = 0;
  /// The most that a function holds at once, and the largest part of that.
  size_t weights = 0;
  std::string largestWeight;
};

/// The workspace that serves every method, and the initializer.
size_t getWorkspaceSize(const Description &description);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_EXECUTION_MEMORYBUDGET_H
