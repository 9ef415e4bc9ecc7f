//===- LibraryDescription.cpp - What a library says of itself -------------===//

#include "LibraryDescription.h"

#include "ingle/Support/Conventions.h"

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

static llvm::json::Array toJSON(ArrayRef<LoanInfo> loans) {
  llvm::json::Array list;
  for (const LoanInfo &loan : loans) {
    llvm::json::Object entry{{"weight", loan.weight}, {"until", loan.until}};
    if (loan.rows)
      entry["rows"] = *loan.rows;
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

FailureOr<llvm::json::Object> ingle::getCheckpointNames(ModuleOp module) {
  llvm::json::Object object;
  Attribute attr = module->getAttr(kCheckpointNamesAttr);
  if (!attr)
    return object;
  auto listsStrings = [](NamedAttribute entry) {
    auto names = dyn_cast<ArrayAttr>(entry.getValue());
    return names && llvm::all_of(names, llvm::IsaPred<StringAttr>);
  };
  auto entries = dyn_cast<DictionaryAttr>(attr);
  if (!entries || !llvm::all_of(entries, listsStrings))
    return emitError(module.getLoc())
           << kCheckpointNamesAttr
           << " is not a dictionary of lists of strings";
  for (NamedAttribute entry : entries) {
    llvm::json::Array names;
    for (StringRef name :
         cast<ArrayAttr>(entry.getValue()).getAsValueRange<StringAttr>())
      names.push_back(toUTF8(name));
    object[toUTF8(entry.getName())] = std::move(names);
  }
  return object;
}

std::string ingle::getDescription(ArrayRef<FunctionInfo> functions,
                                  StringRef cpu, StringRef gpu,
                                  llvm::json::Object checkpointNames) {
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
      list.back().getAsObject()->try_emplace("loans", toJSON(info.loans));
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
  if (!checkpointNames.empty())
    library["checkpoint_names"] = std::move(checkpointNames);
  std::string text;
  llvm::raw_string_ostream(text) << llvm::json::Value(std::move(library));
  return text;
}
