//===- WeightFinder.cpp - Match a model's weights to a source's -----------===//

#include "WeightFinder.h"

#include "FloatConversion.h"
#include "PrefixChange.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>
#include <ranges>

using namespace ingle::runtime;

/// An error shows this many of a checkpoint's names.
static constexpr size_t kMaxKeysShown = 5;

static std::string describeMisfit(const TensorInfo &info,
                                  const std::string &found) {
  return "is " + found + ", expected " + info.formatType();
}

static std::string findMisfit(const TensorInfo &info, const WeightData &data) {
  if (data.dtype != info.dtype->name || data.shape != info.shape)
    return describeMisfit(info, formatType(data.dtype, data.shape));
  return !data.data && info.byteSize() > 0 ? "has no data" : "";
}

static std::string findMisfit(const TensorInfo &info,
                              const StoredTensor &tensor) {
  bool converts = isFloat(tensor.dtype) && isFloat(info.dtype->name);
  if ((converts || tensor.dtype == info.dtype->name) &&
      tensor.shape == info.shape)
    return "";
  return describeMisfit(info, formatType(tensor.dtype, tensor.shape));
}

static std::string describeConflict(const std::string &first,
                                    const std::string &second, bool isTied) {
  return "is ambiguous: the model has one tensor for " + first + " and " +
         second + ", which differ" +
         (isTied
              ? "; to use both, give each its own nn.Parameter before compiling"
              : "");
}

std::vector<std::string> WeightFinder::getNames(const std::string &name) const {
  auto listed = description.checkpointNames.find(name);
  if (listed == description.checkpointNames.end() || listed->second.empty())
    return {name};
  return listed->second;
}

std::string WeightFinder::findOwn(const TensorInfo &info) {
  if (auto found = own.find(info.name); found != own.end()) {
    places[info.name].own = found->second;
    return findMisfit(info, *found->second);
  }
  if (auto found = saved.find(info.name); found != saved.end()) {
    places[info.name].stored = found->second;
    return findMisfit(info, *found->second.tensor);
  }
  std::string fault = describeMisfit(info, "missing");
  if (description.isConstant(info.name))
    fault += "; it is in no state_dict, and the model came without its value, "
             "so build the module under ingle.empty_weights(), which keeps "
             "buffers";
  return fault;
}

std::string WeightFinder::findInCheckpoint(const TensorInfo &info,
                                           std::span<const std::string> keys) {
  std::optional<FileTensor> &chosen = places[info.name].stored;
  std::string chosenKey, chosenPlace;
  for (const std::string &key : keys) {
    auto [begin, end] = checkpoint->tensors().equal_range(key);
    for (const auto &[_, found] : std::ranges::subrange(begin, end)) {
      if (std::string fault = findMisfit(info, *found.tensor); !fault.empty())
        return key == info.name ? fault
                                : fault.insert(0, "(as '" + key + "') ");
      std::string place = "'" + key + "'";
      if (std::next(begin) != end)
        place += " in " + found.file->path();
      if (chosen && !haveSameElements(*chosen, found))
        return describeConflict(chosenPlace, place, chosenKey != key);
      chosen = found;
      chosenKey = key;
      chosenPlace = place;
    }
  }
  return "";
}

/// The names of a tensor that `keys` has, after a change of prefix.
static std::vector<std::string> findKeys(std::span<const std::string> names,
                                         const PrefixChange &change,
                                         const std::set<std::string> &keys) {
  std::vector<std::string> found;
  for (const std::string &name : names)
    if (auto key = change.apply(name); key && keys.contains(*key))
      found.push_back(*key);
  return found;
}

/// Says what each change would take for a tensor, if they do not agree.
static std::string findAmbiguity(std::span<const std::string> names,
                                 std::span<const PrefixChange> changes,
                                 const std::set<std::string> &keys) {
  constexpr size_t kMaxShown = 4;
  std::set<std::string> choices;
  for (const PrefixChange &change : changes) {
    std::vector<std::string> found = findKeys(names, change, keys);
    choices.insert(found.empty() ? "missing" : "'" + found.front() + "'");
    if (choices.size() == kMaxShown)
      break;
  }
  if (choices.size() == 1)
    return "";
  std::string list;
  for (const std::string &choice : choices)
    list += (list.empty() ? "" : " or ") + choice;
  return "is ambiguous: it could be " + list;
}

/// The keys under the checkpoint's prefix that the module has no place for.
static std::set<std::string> findExtraKeys(const StateDict &stateDict,
                                           const PrefixChange &change,
                                           const std::set<std::string> &keys) {
  std::set<std::string> names, extras;
  for (const std::string &key : keys)
    if (std::optional<std::string> name = change.invert().apply(key))
      names.insert(*name);
  stateDict.removeExpected(names);
  for (const std::string &name : names)
    extras.insert(*change.apply(name));
  return extras;
}

/// The runtime has no Python, so it would load other values than PyTorch does.
static void refuseLoadHooks(const StateDict &stateDict) {
  if (!stateDict.hooks.empty())
    throw Error("the model cannot take a checkpoint, since loading one runs "
                "Python: " +
                stateDict.hooks.front() +
                "; call load_state_dict on the module, and compile it without "
                "weights=");
}

WeightFinder::WeightFinder(const Description &description,
                           const OriginalWeights &originals,
                           const std::map<std::string, FileTensor> &saved,
                           std::span<const TensorInfo> weights)
    : description(description), originals(originals), saved(saved) {
  const std::optional<StateDict> &stateDict = description.stateDict;
  if (stateDict && originals.hasSource())
    refuseLoadHooks(*stateDict);
  for (const WeightData &weight : originals.own)
    own.emplace(weight.name, &weight);
  std::set<std::string> keys;
  if (!originals.checkpoint.empty())
    for (const auto &entry : checkpoint.emplace(originals.checkpoint).tensors())
      keys.insert(entry.first);
  else if (originals.callbackNames)
    keys = {originals.callbackNames->begin(), originals.callbackNames->end()};
  bool areKeysKnown = !originals.callback || originals.callbackNames;

  auto isSettled = [&](const std::string &name) {
    return description.isConstant(name) &&
           (own.contains(name) || saved.contains(name));
  };
  // The code has these first values, but loading a checkpoint replaces them.
  std::set<std::string_view> needed;
  for (const TensorInfo &info : weights)
    needed.insert(info.name);
  std::vector<const TensorInfo *> replaceable;
  for (const TensorInfo &info : description.state)
    if (description.checkpointNames.contains(info.name) &&
        !description.isConstant(info.name) && !needed.contains(info.name))
      replaceable.push_back(&info);

  std::vector<std::vector<std::string>> allNames;
  for (const TensorInfo &info : weights)
    if (!isSettled(info.name))
      allNames.push_back(getNames(info.name));
  // Only if there is nothing else, since a wrapper may have the state.
  if (allNames.empty())
    for (const TensorInfo *info : replaceable)
      allNames.push_back(getNames(info->name));
  std::vector<PrefixChange> changes = findPrefixChanges(
      allNames, keys, stateDict ? stateDict->renamings : StateDict().renamings);

  // If several changes tie, they either agree on every weight or are refused.
  std::set<std::string> extras;
  if (stateDict && originals.isStrict)
    extras = findExtraKeys(*stateDict, changes.front(), keys);

  auto find = [&](const TensorInfo &info, bool isNeeded) -> std::string {
    if (isSettled(info.name))
      return findOwn(info);
    std::vector<std::string> names = getNames(info.name);
    if (areKeysKnown) {
      if (auto fault = findAmbiguity(names, changes, keys); !fault.empty())
        return fault;
      names = findKeys(names, changes.front(), keys);
    } else if (!isNeeded && !ask(info, names)) {
      names.clear();
    }
    if (names.empty())
      return isNeeded ? findOwn(info) : "";
    isSourceUsed = true;
    // A constant that came without its value is in no state_dict.
    for (const std::string &key : names)
      extras.erase(key);
    if (checkpoint)
      return findInCheckpoint(info, names);
    places[info.name].keys = std::move(names);
    return "";
  };
  std::string faults;
  auto report = [&](const TensorInfo &info, const std::string &fault) {
    if (!fault.empty())
      faults += "\n  '" + info.name + "' " + fault;
  };
  for (const TensorInfo &info : weights)
    report(info, find(info, /*isNeeded=*/true));
  for (const TensorInfo *info : replaceable) {
    report(*info, find(*info, /*isNeeded=*/false));
    if (places.contains(info->name))
      replacedStates.insert(info->name);
  }
  if (isSourceUsed && !extras.empty())
    faults += "\n  the module does not have " +
              listNames(extras, kMaxKeysShown) +
              "; to ignore such tensors, give strict=False or --strict=false";
  if (!isSourceUsed && !faults.empty() && !keys.empty())
    faults += "\n  the checkpoint has only other names: " +
              listNames(keys, kMaxKeysShown);
  if (!faults.empty())
    throw Error((checkpoint ? originals.checkpoint + ": " : "") +
                "the weights do not fit the model:" + faults);
}

std::optional<WeightData>
WeightFinder::ask(const TensorInfo &info,
                  std::span<const std::string> keys) const {
  std::optional<WeightData> chosen;
  for (const std::string &key : keys) {
    std::optional<WeightData> given =
        originals.callback({key, info.dtype, info.shape});
    if (!given)
      continue;
    if (std::string fault = findMisfit(info, *given); !fault.empty())
      throw Error(fault.insert(0, "the source's '" + key + "' "));
    // A source that lists no names may give the same for any that it is asked.
    if (!originals.callbackNames)
      return given;
    if (chosen && !haveSameElements(info, *chosen, *given))
      throw Error("'" + info.name + "' " +
                  describeConflict("'" + chosen->name + "'", "'" + key + "'",
                                   /*isTied=*/true));
    chosen = std::move(given);
  }
  return chosen;
}

OriginalTensor WeightFinder::read(const TensorInfo &weight) const {
  const Place &place = places.at(weight.name);
  if (place.stored)
    return {weight, *place.stored};
  if (place.own)
    return {weight, *place.own};
  if (std::optional<WeightData> given = ask(weight, place.keys))
    return {weight, std::move(*given)};
  if (auto found = saved.find(weight.name);
      found != saved.end() && findMisfit(weight, *found->second.tensor).empty())
    return {weight, found->second};
  throw Error("the source has no '" + weight.name + "', which is " +
              weight.formatType());
}

void WeightFinder::checkUnchanged() const {
  if (checkpoint)
    checkpoint->checkUnchanged();
}
