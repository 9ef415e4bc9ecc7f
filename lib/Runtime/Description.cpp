//===- Description.cpp - What a library says of itself --------------------===//

#include "ingle/Runtime/Description.h"

#include "Json.h"

using namespace ingle;
using namespace ingle::runtime;

static std::vector<TensorInfo> readTensors(const Json &list) {
  std::vector<TensorInfo> tensors;
  for (const Json &entry : getArray(list)) {
    tensors.push_back({entry.at("name").get<std::string>(),
                       DType::get(entry.at("dtype").get<std::string>()),
                       getShape(entry.at("shape"))});
    // Refuses now a shape that would be refused at its first use.
    tensors.back().byteSize();
  }
  return tensors;
}

static Function readFunction(const Json &entry, abi::EntryPoint entryPoint) {
  return {entry.at("name").get<std::string>(),
          readTensors(entry.at("inputs")),
          readTensors(entry.at("weights")),
          readTensors(entry.at("outputs")),
          size_t(getSize(entry.at("workspace_bytes"))),
          entry.value("metadata", ""),
          entryPoint};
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
    json.at("fingerprint").get_to(description.fingerprint);
    const abi::EntryPoint *entryPoint = library.entryPoints;
    for (const Json &entry : getArray(json.at("functions"))) {
      Function function = readFunction(entry, *entryPoint++);
      auto role = entry.at("role").get<std::string>();
      if (role == "method")
        description.methods.push_back(std::move(function));
      else if (role != "prepare")
        throw Error("unknown role '" + role + "'");
      else if (description.prepare || !function.inputs.empty())
        throw Error("there can be one 'prepare', and it takes no inputs");
      else
        description.prepare = std::move(function);
    }
    return description;
  };
  return readJson(library.description, "malformed description", read);
}

int runtime::getHostLevel() {
  if (__builtin_cpu_supports("x86-64-v4"))
    return 4;
  if (__builtin_cpu_supports("x86-64-v3"))
    return 3;
  return __builtin_cpu_supports("x86-64-v2") ? 2 : 1;
}

void runtime::checkTarget(std::string_view target, int hostLevel) {
  static constexpr std::string_view levels[] = {"x86-64", "x86-64-v2",
                                                "x86-64-v3", "x86-64-v4"};
  const auto *found = std::ranges::find(levels, target);
  if (found == std::end(levels))
    throw Error("compiled for '" + std::string(target) +
                "', a target that this runtime does not know; upgrade Ingle");
  std::string host(levels[hostLevel - 1]);
  if (found - levels >= hostLevel)
    throw Error("compiled for " + std::string(target) + ", but this CPU is " +
                host + "; compile the model again with the target " + host);
}
