//===- MemoryBudget.cpp - How much memory an instance may use -------------===//

#include "ingle/Runtime/Execution/MemoryBudget.h"

#include "Device.h"
#include "Weights/PackedWeights.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>
#include <charconv>
#include <cmath>

using namespace ingle::runtime;

static std::optional<double> getUnit(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "bytes")
    return 1;
  size_t power = std::string_view("kmgt").find(unit[0]);
  unit.remove_prefix(1);
  if (power == std::string_view::npos ||
      !(unit.empty() || unit == "b" || unit == "i" || unit == "ib"))
    return std::nullopt;
  return std::pow(unit == "b" ? 1000 : 1024, power + 1);
}

size_t ingle::runtime::parseBudget(std::string_view text) {
  std::string_view rest =
      text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  double number = 0;
  auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
  std::string unitText;
  for (char c : std::string_view(end, rest.end()))
    if (!std::isspace(static_cast<unsigned char>(c)))
      unitText += c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c;
  std::optional<double> unit = getUnit(unitText);
  if (error != std::errc() || !unit || !std::isfinite(number) || number < 0)
    throw Error("'" + std::string(text) +
                "' is no memory budget; give a number of bytes, or a size "
                "such as 128M or 1.5G");
  return size_t(std::min(number * *unit, 0x1p63));
}

size_t ingle::runtime::getWorkspaceSize(const Description &description) {
  size_t size = 0;
  for (const Function *function : description.getReaders())
    size = std::max(size, function->workspaceBytes);
  return size;
}

static size_t getLiveSize(const Program &program, const Function &function,
                          const LiveRange &range) {
  const PackedWeights &weights = program.weights();
  return program.deviceProgram().getWeightSize(
      weights.file(), function.weights[range.weight],
      weights.getParts(function)[range.weight], range.rows);
}

LeastBudget::LeastBudget(const Program &program)
    : workspace(getWorkspaceSize(program.description())) {
  for (const TensorInfo &info : program.description().state)
    state += info.byteSize();
  for (const Function *function : program.description().getReaders()) {
    // Each live range's size and weight, and the ranges that end after each
    // one.
    std::multimap<size_t, size_t> held;
    std::vector<std::vector<decltype(held)::iterator>> ends(
        function->liveRanges.size());
    size_t sum = 0;
    for (size_t now = 0; now < function->liveRanges.size(); ++now) {
      const LiveRange &range = function->liveRanges[now];
      size_t size = getLiveSize(program, *function, range);
      ends[range.until].push_back(held.emplace(size, range.weight));
      sum += size;
      if (sum > weights) {
        weights = sum;
        largestWeight = function->weights[held.rbegin()->second].name;
      }
      for (auto ended : ends[now]) {
        sum -= ended->first;
        held.erase(ended);
      }
    }
  }
}

void LeastBudget::check(size_t budget) const {
  if (budget >= total())
    return;
  std::string cause = "weights such as '" + largestWeight + "'";
  if (std::max(workspace, state) > weights)
    cause = workspace > state ? "the workspace" : "the state";
  throw Error("the memory budget is too small: the least that works is " +
              std::to_string(total()) + " bytes, with the largest part for " +
              cause);
}
