//===- PrefixChange.cpp - Match a checkpoint's names to a model's ---------===//

#include "PrefixChange.h"

#include <algorithm>
#include <unordered_map>

using namespace ingle::runtime;

std::optional<std::string> PrefixChange::apply(const std::string &name) const {
  if (!name.starts_with(inModel))
    return std::nullopt;
  return inCheckpoint + name.substr(inModel.size());
}

/// Each way to cut `name` into a prefix and the rest.
static std::vector<std::pair<std::string_view, std::string_view>>
getSplits(std::string_view name) {
  std::vector<std::pair<std::string_view, std::string_view>> splits;
  for (size_t dot = 0; dot < name.size(); ++dot)
    if (name[dot] == '.')
      splits.emplace_back(name.substr(0, dot + 1), name.substr(dot + 1));
  return splits;
}

std::vector<PrefixChange> ingle::runtime::findPrefixChanges(
    std::span<const std::vector<std::string>> weights,
    const std::set<std::string> &keys,
    const std::map<std::string, std::string> &renamings) {
  for (const std::vector<std::string> &names : weights)
    for (const std::string &name : names)
      if (keys.contains(name))
        return {{}};

  // The prefixes that the checkpoint has before each ending.
  std::unordered_map<std::string_view, std::vector<std::string_view>> prefixes;
  for (const std::string &key : keys)
    for (auto [prefix, rest] : getSplits(key))
      prefixes[rest].push_back(prefix);

  std::map<PrefixChange, size_t> votes;
  size_t most = 0;
  for (const std::vector<std::string> &names : weights) {
    std::set<PrefixChange> changes;
    for (const std::string &name : names) {
      for (std::string_view added : prefixes[name])
        changes.insert({"", std::string(added)});
      for (auto [prefix, rest] : getSplits(name)) {
        std::string removed(prefix);
        if (keys.contains(std::string(rest)))
          changes.insert({removed, ""});
        if (auto other = renamings.find(removed);
            other != renamings.end() &&
            keys.contains(other->second + std::string(rest)))
          changes.insert({removed, other->second});
      }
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
