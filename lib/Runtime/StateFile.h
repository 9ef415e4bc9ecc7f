//===- StateFile.h - What a file of saved state must hold -------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_STATEFILE_H
#define INGLE_LIB_RUNTIME_STATEFILE_H

#include "Safetensors.h"
#include "ingle/Runtime/Error.h"

namespace ingle::runtime {

/// In the file's metadata.
inline constexpr const char *kStateVersionKey = "ingle.state";
inline constexpr const char *kStateVersion = "1";

/// Throws an Error that names `file`, unless it has exactly these tensors.
inline void checkStateFile(const SafetensorsFile &file,
                           std::span<const TensorInfo> state) {
  auto version = file.metadata.find(kStateVersionKey);
  if (version != file.metadata.end() && version->second != kStateVersion)
    throw Error(file.file.path() + ": has state of version " + version->second +
                ", but this runtime reads version " + kStateVersion +
                "; upgrade Ingle");
  std::string faults = listMisfits(state, file.tensors);
  StoredTensors others = file.tensors;
  for (const TensorInfo &info : state)
    others.erase(info.name);
  for (const auto &[name, tensor] : others)
    faults += "\n  '" + name + "' is no state of the model";
  if (!faults.empty())
    throw Error(file.file.path() +
                ": the state does not fit the model:" + faults);
}

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_STATEFILE_H
