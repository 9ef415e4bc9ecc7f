//===- Footprint.cpp - Whether tensors share memory -----------------------===//

#include "Footprint.h"

#include <algorithm>

using namespace ingle;
using namespace ingle::runtime;

Footprint::Footprint(const DLTensor &tensor) : runBytes(getDenseSize(tensor)) {
  if (runBytes == 0)
    return;
  runs.push_back(reinterpret_cast<uintptr_t>(getFirstElement(tensor)));
  if (isRowMajor(tensor))
    return;

  // Neither the order of the axes nor their direction matters.
  runBytes = tensor.dtype.bits / 8;
  std::vector<std::pair<size_t, int64_t>> axes;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    int64_t extent = tensor.shape[axis];
    int64_t step = extent == 1 ? 0 : tensor.strides[axis] * int64_t(runBytes);
    runs[0] += std::min<int64_t>(step, 0) * (extent - 1);
    axes.emplace_back(std::abs(step), extent);
  }
  std::ranges::sort(axes);
  for (auto [step, extent] : axes) {
    if (step == runBytes) {
      runBytes *= extent;
      continue;
    }
    size_t count = runs.size();
    runs.resize(count * extent);
    for (size_t i = count; i < runs.size(); ++i)
      runs[i] = runs[i - count] + step;
  }
  if (!std::ranges::is_sorted(runs))
    std::ranges::sort(runs);
}

bool Footprint::overlapsItself() const {
  return std::ranges::adjacent_find(runs, [&](uintptr_t run, uintptr_t next) {
           return next - run < runBytes;
         }) != runs.end();
}

bool Footprint::overlaps(const Footprint &other) const {
  for (size_t i = 0, j = 0; i < runs.size() && j < other.runs.size();) {
    if (runs[i] + runBytes <= other.runs[j])
      ++i;
    else if (other.runs[j] + other.runBytes <= runs[i])
      ++j;
    else
      return true;
  }
  return false;
}
