//===- Description.cpp - What a library says of itself --------------------===//

#include "ingle/Runtime/Formats/Description.h"

#include "Json.h"

#include <set>

using namespace ingle;
using namespace ingle::runtime;

bool Function::writesInput(size_t index) const {
  return std::ranges::any_of(results, [&](const Result &result) {
    return result.writesBack == index;
  });
}

size_t Function::getOutputIndex(size_t result) const {
  return std::ranges::count_if(
      std::span(results).first(result),
      [](const Result &other) { return !other.writesBack; });
}

std::vector<const Function *> Description::getReaders() const {
  std::vector<const Function *> readers;
  readers.reserve(methods.size() + 1);
  for (const Function &method : methods)
    readers.push_back(&method);
  if (initializer)
    readers.push_back(&*initializer);
  return readers;
}

bool Description::isConstant(const std::string &name) const {
  auto listed = checkpointNames.find(name);
  return listed != checkpointNames.end() && listed->second.empty();
}

static TensorInfo readTensor(const Json &entry) {
  TensorInfo info{entry.at("name").get<std::string>(),
                  DType::get(entry.at("dtype").get<std::string>()),
                  getShape(entry.at("shape"))};
  // Refuses now a shape that would be refused at its first use.
  info.byteSize();
  return info;
}

static std::vector<TensorInfo> readTensors(const Json &list) {
  std::vector<TensorInfo> tensors;
  for (const Json &entry : getArray(list))
    tensors.push_back(readTensor(entry));
  return tensors;
}

static bool isDynamicExtent(const Json &value) {
  return !value.is_number_unsigned() && value == abi::kDynamicExtent;
}

/// Only these may have extents that each call decides.
static TensorInfo readInputOrOutput(Json entry) {
  std::vector<size_t> dynamicAxes;
  for (size_t axis = 0; axis < getArray(entry.at("shape")).size(); ++axis)
    if (Json &extent = entry.at("shape")[axis]; isDynamicExtent(extent)) {
      extent = 0U;
      dynamicAxes.push_back(axis);
    }
  TensorInfo info = readTensor(entry);
  for (size_t axis : dynamicAxes)
    info.shape[axis] = abi::kDynamicExtent;
  return info;
}

static bool mayBeAlike(const TensorInfo &first, const TensorInfo &second) {
  return first.dtype == second.dtype &&
         std::ranges::equal(first.shape, second.shape,
                            [](int64_t a, int64_t b) {
                              return a == b || a == abi::kDynamicExtent ||
                                     b == abi::kDynamicExtent;
                            });
}

static void addResult(Function &function, const Json &entry) {
  Result result{readInputOrOutput(entry), std::nullopt};
  if (entry.contains("writes_back")) {
    size_t input = getSize(entry.at("writes_back"));
    if (input >= function.inputs.size() || function.writesInput(input) ||
        !mayBeAlike(function.inputs[input], result.info))
      throw Error("'" + function.name + "' cannot write " +
                  result.info.formatType() + " back to input " +
                  std::to_string(input));
    result.writesBack = input;
  } else {
    function.outputs.push_back(result.info);
  }
  function.results.push_back(std::move(result));
}

static void readLiveRanges(Function &function, const Json &entry) {
  size_t weights = function.weights.size();
  if (!entry.contains("loans")) {
    for (size_t weight = 0; weight < weights; ++weight)
      function.liveRanges.push_back({weight, weights - 1, std::nullopt});
    return;
  }
  const Json::array_t &list = getArray(entry.at("loans"));
  for (const Json &fields : list) {
    LiveRange range{size_t(getSize(fields.at("weight"))),
                    size_t(getSize(fields.at("until"))), std::nullopt};
    if (fields.contains("rows")) {
      range.rowsVary = isDynamicExtent(fields.at("rows"));
      range.rows = range.rowsVary ? 1 : getSize(fields.at("rows"));
    }
    if (range.weight >= weights || range.until < function.liveRanges.size() ||
        range.until >= list.size())
      throw Error("live range " + std::to_string(function.liveRanges.size()) +
                  " of '" + function.name + "' is out of bounds");
    function.liveRanges.push_back(range);
  }
}

static Function readFunction(const Json &entry, abi::EntryPoint entryPoint) {
  Function function{entry.at("name").get<std::string>(),
                    /*inputs=*/{},
                    readTensors(entry.at("weights")),
                    /*results=*/{},
                    /*outputs=*/{},
                    size_t(getSize(entry.at("workspace_bytes"))),
                    entry.value("metadata", ""),
                    entryPoint,
                    /*liveRanges=*/{},
                    /*steps=*/{}};
  for (const Json &input : getArray(entry.at("inputs")))
    function.inputs.push_back(readInputOrOutput(input));
  readLiveRanges(function, entry);
  if (entry.contains("steps"))
    for (const Json &step : getArray(entry.at("steps")))
      function.steps.push_back({step.at("layer"), step.at("kind"),
                                step.at("shape"), step.at("kernel")});
  for (const Json &result : getArray(entry.at("outputs")))
    addResult(function, result);
  return function;
}

static void addFunction(Description &description, const std::string &role,
                        Function function) {
  if (role == "method") {
    description.methods.push_back(std::move(function));
  } else if (role == "prepare") {
    if (description.prepare || !function.inputs.empty())
      throw Error("there can be one 'prepare', and it takes no inputs");
    description.prepare = std::move(function);
  } else if (role == "initializer") {
    if (description.initializer || !function.inputs.empty() ||
        !function.results.empty())
      throw Error("there can be one 'initializer', and it has no inputs or "
                  "outputs");
    description.initializer = std::move(function);
  } else {
    throw Error("unknown role '" + role + "'");
  }
}

static void checkState(const Description &description) {
  if (!description.state.empty() && !description.initializer)
    throw Error("there is state, but no 'initializer'");
  std::set<std::string_view> names;
  for (const TensorInfo &info : description.state)
    if (!names.insert(info.name).second)
      throw Error("two states are named '" + info.name + "'");
}

static StateDict readStateDict(const Json &entry) {
  StateDict stateDict;
  entry.at("names").get_to(stateDict.names);
  stateDict.ignored = entry.value("ignored", stateDict.ignored);
  for (const Json &pair : entry.value("renamings", Json::array_t()))
    stateDict.renamings[pair.at(0)] = pair.at(1);
  stateDict.hooks = entry.value("hooks", stateDict.hooks);
  return stateDict;
}

Description runtime::readDescription(const abi::Library &library) {
  if (library.version != abi::kVersion)
    throw Error("has ABI version " + std::to_string(library.version) +
                ", but this runtime reads version " +
                std::to_string(abi::kVersion) +
                "; upgrade Ingle or compile the model again");
  auto read = [&](const Json &json) {
    Description description;
    json.at("target").get_to(description.target);
    description.host = json.value("host", description.target);
    json.at("fingerprint").get_to(description.fingerprint);
    const abi::EntryPoint *entryPoint = library.entryPoints;
    for (const Json &entry : getArray(json.at("functions")))
      addFunction(description, entry.at("role").get<std::string>(),
                  readFunction(entry, entryPoint ? *entryPoint++ : nullptr));
    if (json.contains("state"))
      description.state = readTensors(json.at("state"));
    checkState(description);
    if (json.contains("checkpoint_names"))
      json.at("checkpoint_names").get_to(description.checkpointNames);
    if (json.contains("state_dict"))
      description.stateDict = readStateDict(json.at("state_dict"));
    return description;
  };
  return readJson(library.description, "malformed description", read);
}
