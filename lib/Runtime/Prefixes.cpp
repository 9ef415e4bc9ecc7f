//===- Prefixes.cpp - Match a checkpoint's names to a model's -------------===//

#include "Prefixes.h"

#include <algorithm>
#include <map>
#include <unordered_map>

using namespace ingle::runtime;

std::optional<std::string> PrefixChange::apply(const std::string &name) const {
  if (!name.starts_with(inModel))
    return std::nullopt;
  return inCheckpoint + name.substr(inModel.size());
}

namespace {
struct Split {
  std::string_view prefix;
  std::string_view rest;

  /// Whether the prefix could be what a wrapper calls a whole model. A numbered
  /// layer is not, nor is what holds only a "weight" and a "bias".
  bool mayBeRenamed() const {
    auto startsWithDigit = [](std::string_view text) {
      return !text.empty() && text[0] >= '0' && text[0] <= '9';
    };
    for (std::string_view left = prefix; !left.empty();
         left.remove_prefix(left.find('.') + 1))
      if (startsWithDigit(left))
        return false;
    return rest.find('.') != std::string_view::npos;
  }
};
} // namespace

static std::vector<Split> getSplits(std::string_view name) {
  std::vector<Split> splits = {{"", name}};
  for (size_t dot = 0; dot < name.size(); ++dot)
    if (name[dot] == '.')
      splits.push_back({name.substr(0, dot + 1), name.substr(dot + 1)});
  return splits;
}

static std::string_view getLastPart(std::string_view prefix) {
  prefix.remove_suffix(!prefix.empty());
  return prefix.substr(prefix.rfind('.') + 1);
}

std::vector<PrefixChange> ingle::runtime::findPrefixChanges(
    std::span<const std::vector<std::string>> weights,
    const std::set<std::string> &keys) {
  for (const std::vector<std::string> &names : weights)
    for (const std::string &name : names)
      if (keys.contains(name))
        return {{}};

  // The prefixes that the checkpoint has before each ending.
  std::unordered_map<std::string_view, std::vector<std::string_view>> all,
      renamed;
  for (const std::string &key : keys)
    for (Split split : getSplits(key)) {
      all[split.rest].push_back(split.prefix);
      if (split.mayBeRenamed())
        renamed[split.rest].push_back(split.prefix);
    }

  std::map<PrefixChange, size_t> votes;
  size_t most = 0;
  for (const std::vector<std::string> &names : weights) {
    std::set<PrefixChange> changes;
    for (const std::string &name : names)
      for (Split split : getSplits(name)) {
        // Prefixes that end alike say the same as shorter ones.
        auto add = [&](std::string_view other) {
          if (getLastPart(split.prefix) != getLastPart(other))
            changes.insert({std::string(split.prefix), std::string(other)});
        };
        if (split.prefix.empty())
          std::ranges::for_each(all[split.rest], add);
        else if (split.mayBeRenamed())
          std::ranges::for_each(renamed[split.rest], add);
        else if (keys.contains(std::string(split.rest)))
          add("");
      }
    for (const PrefixChange &change : changes)
      most = std::max(most, ++votes[change]);
  }

  std::vector<PrefixChange> best;
  for (const auto &[change, count] : votes)
    if (count == most)
      best.push_back(change);
  return best.empty() ? std::vector<PrefixChange>(1) : best;
}
