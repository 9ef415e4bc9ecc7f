//===- Description.h - What a library says of itself ------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_FORMATS_DESCRIPTION_H
#define INGLE_RUNTIME_FORMATS_DESCRIPTION_H

#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/Formats/StateDict.h"
#include "ingle/Runtime/Formats/Tensor.h"

#include <map>
#include <optional>

namespace ingle::runtime {

/// Something that a function hands to its sink.
struct Result {
  TensorInfo info;
  /// The input whose new value this is, if it is not an output.
  std::optional<size_t> writesBack;
};

/// The stretch of a function from a request for a weight to its release.
/// Indices are those of the function's lists.
struct LiveRange {
  size_t weight;
  /// The last range that begins before this one ends.
  size_t until;
  /// How many rows it asks for, unless it takes the whole weight.
  std::optional<size_t> rows;
  /// Whether each call decides how many. Then `rows` is 1.
  bool rowsVary = false;
};

/// A place in a function where a kernel runs.
struct Step {
  /// The path of the module, which is empty for the root.
  std::string layer;
  /// Such as "contraction" and "128x768 over 3072".
  std::string kind, shape;
  /// Its symbol in the library, unless it is a part of the function.
  std::string kernel;
};

struct Function {
  bool writesInput(size_t index) const;
  /// The place in `outputs` of a result that is not written back.
  size_t getOutputIndex(size_t result) const;

  std::string name;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> weights;
  /// As the library numbers them.
  std::vector<Result> results;
  /// The results that the caller gets: those that are not written back.
  std::vector<TensorInfo> outputs;
  size_t workspaceBytes;
  /// The frontend's text, which the runtime does not read.
  std::string metadata;
  abi::EntryPoint entryPoint;
  /// In the order of the code. A call may skip some, and repeat others.
  std::vector<LiveRange> liveRanges;
  std::vector<Step> steps;
};

struct Description {
  /// The methods, and the initializer: all that reads the stored weights.
  std::vector<const Function *> getReaders() const;
  /// Whether no checkpoint is meant to have this weight or state.
  bool isConstant(const std::string &name) const;
  bool hasSeparateHost() const { return host != target; }

  std::string target;
  /// The target of the CPU's code, which is `target` unless that is a GPU.
  std::string host;
  /// Stands for what `prepare` computes.
  std::string fingerprint;
  std::vector<Function> methods;
  std::optional<Function> prepare;
  /// Their names are distinct.
  std::vector<TensorInfo> state;
  /// Present if there is state.
  std::optional<Function> initializer;
  /// The names that a checkpoint may have for an original weight or a state.
  /// There are none for a constant of the model's. A weight that is not listed
  /// goes by its own name.
  std::map<std::string, std::vector<std::string>> checkpointNames;
  /// Absent if the frontend did not say.
  std::optional<StateDict> stateDict;
};

/// Throws if the library is of another ABI version, or its JSON is malformed.
Description readDescription(const abi::Library &library);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_DESCRIPTION_H
