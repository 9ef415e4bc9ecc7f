//===- ScalarReader.cpp - Read many scalars with one wait -----------------===//

#include "ScalarReader.h"

#include <algorithm>

namespace ingle::runtime::cuda {

/// A loop may read at ever new places.
static constexpr size_t kMaxRuns = 256, kMaxRunLength = 64;

void ScalarReader::read(std::span<std::byte> to, Address from, Queue &queue) {
  Range range(from, to.size());
  size_t known = values.size();
  auto fetch = [&](Range wanted) {
    if (auto [value, isNew] = values.try_emplace(wanted); isNew)
      queue.download({value->second.data(), wanted.second}, wanted.first);
  };
  if (!run) {
    if (runs.size() == kMaxRuns)
      runs.clear();
    run = &runs[range];
    std::ranges::for_each(*run, fetch);
    run->clear();
  }
  fetch(range);
  if (values.size() > known)
    queue.wait();
  if (run->size() < kMaxRunLength)
    run->push_back(range);
  std::ranges::copy_n(values[range].begin(), to.size(), to.begin());
}

void ScalarReader::endRun() {
  run = nullptr;
  values.clear();
}

} // namespace ingle::runtime::cuda
