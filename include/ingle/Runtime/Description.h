//===- Description.h - What a library says of itself ------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_DESCRIPTION_H
#define INGLE_RUNTIME_DESCRIPTION_H

#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/Tensor.h"

#include <optional>

namespace ingle::runtime {

struct Function {
  std::string name;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> weights;
  std::vector<TensorInfo> outputs;
  size_t workspaceBytes;
  /// The frontend's text, which the runtime does not read.
  std::string metadata;
  abi::EntryPoint entryPoint;
};

struct Description {
  std::string target;
  /// Stands for what `prepare` computes.
  std::string fingerprint;
  std::vector<Function> methods;
  std::optional<Function> prepare;
};

/// Throws if the library is of another ABI version, or its JSON is malformed.
Description readDescription(const abi::Library &library);

/// The highest x86-64 level, from 1 to 4, that this CPU runs.
int getHostLevel();

/// Throws unless a CPU of `hostLevel` runs code for `target`.
void checkTarget(std::string_view target, int hostLevel);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_DESCRIPTION_H
