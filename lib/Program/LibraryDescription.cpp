//===- LibraryDescription.cpp - What a library says of itself -------------===//

#include "ingle/Program/LibraryDescription.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"

using namespace mlir;
using namespace ingle;

static std::string toUTF8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

static llvm::json::Array toJSON(ArrayRef<TensorInfo> tensors) {
  llvm::json::Array list;
  for (const TensorInfo &tensor : tensors) {
    llvm::json::Object entry{{"name", toUTF8(tensor.name)},
                             {"dtype", tensor.dtype},
                             {"shape", llvm::json::Array(tensor.shape)}};
    if (tensor.writesBack)
      entry["writes_back"] = *tensor.writesBack;
    list.push_back(std::move(entry));
  }
  return list;
}

static llvm::json::Array toJSON(ArrayRef<LiveRangeInfo> liveRanges) {
  llvm::json::Array list;
  for (const LiveRangeInfo &range : liveRanges) {
    llvm::json::Object entry{{"weight", range.weight}, {"until", range.until}};
    if (range.rows)
      entry["rows"] = *range.rows;
    list.push_back(std::move(entry));
  }
  return list;
}

static llvm::json::Array toJSON(ArrayRef<StepInfo> steps) {
  llvm::json::Array list;
  for (const StepInfo &step : steps)
    list.push_back(llvm::json::Object{{"layer", toUTF8(step.layer)},
                                      {"kind", toUTF8(step.kind)},
                                      {"shape", toUTF8(step.shape)},
                                      {"kernel", toUTF8(step.kernel)}});
  return list;
}

/// For strings, and lists and dictionaries of them.
static llvm::json::Value toJSON(Attribute attr) {
  if (auto text = dyn_cast<StringAttr>(attr))
    return toUTF8(text);
  if (auto list = dyn_cast<ArrayAttr>(attr)) {
    llvm::json::Array items;
    for (Attribute item : list)
      items.push_back(toJSON(item));
    return items;
  }
  llvm::json::Object object;
  for (NamedAttribute entry : cast<DictionaryAttr>(attr))
    object[toUTF8(entry.getName())] = toJSON(entry.getValue());
  return object;
}

llvm::json::Object ingle::describeCheckpoints(ModuleOp module) {
  llvm::json::Object keys;
  if (Attribute attr = module->getAttr(kCheckpointNamesAttr))
    keys["checkpoint_names"] = toJSON(attr);
  if (Attribute attr = module->getAttr(kStateDictAttr))
    keys["state_dict"] = toJSON(attr);
  return keys;
}

std::string ingle::getDescription(ArrayRef<FunctionInfo> functions,
                                  StringRef cpu, StringRef gpu,
                                  llvm::json::Object checkpoints) {
  std::string fingerprint = "0";
  llvm::json::Array list;
  for (const FunctionInfo &info : functions) {
    if (info.isPrepare)
      fingerprint = toUTF8(info.fingerprint);
    list.push_back(llvm::json::Object{{"name", toUTF8(info.name)},
                                      {"role", info.getRole()},
                                      {"inputs", toJSON(info.inputs)},
                                      {"weights", toJSON(info.weights)},
                                      {"outputs", toJSON(info.outputs)},
                                      {"workspace_bytes", info.workspaceBytes},
                                      {"metadata", toUTF8(info.metadata)}});
    if (!info.isPrepare && !info.weights.empty())
      list.back().getAsObject()->try_emplace("loans", toJSON(info.liveRanges));
    if (!info.steps.empty())
      list.back().getAsObject()->try_emplace("steps", toJSON(info.steps));
  }
  llvm::json::Object library{{"target", gpu.empty() ? cpu : gpu},
                             {"fingerprint", fingerprint},
                             {"functions", std::move(list)}};
  if (!gpu.empty())
    library["host"] = cpu;
  if (ArrayRef<TensorInfo> state = getState(functions); !state.empty())
    library["state"] = toJSON(state);
  for (auto &[key, value] : checkpoints)
    library[key] = std::move(value);
  std::string text;
  llvm::raw_string_ostream(text) << llvm::json::Value(std::move(library));
  return text;
}
