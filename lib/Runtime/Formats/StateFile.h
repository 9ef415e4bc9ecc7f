//===- StateFile.h - Reading and writing saved state ------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_STATEFILE_H
#define INGLE_LIB_RUNTIME_FORMATS_STATEFILE_H

#include "Safetensors.h"

#include <functional>

namespace ingle::runtime {

/// In the file's metadata.
inline constexpr const char *kStateVersionKey = "ingle.state";
/// For a file that fails its checksums.
inline constexpr const char *kEditedStateAdvice =
    "copy it again, or if you edited it, write it without its old metadata";

/// Throws an Error that names `file`, unless it has exactly these tensors and
/// passes its checksums.
void checkStateFile(SafetensorsFile &file, std::span<const TensorInfo> state);

/// Writes a file whole, or not at all. Indices are those of `state`.
class StateWriter {
public:
  StateWriter(const std::string &path, std::span<const TensorInfo> state);

  void write(size_t index, std::span<const std::byte> bytes);
  /// Call this once each tensor has been written.
  void commit();

private:
  /// Where the file has each tensor.
  std::vector<size_t> places;
  PendingFile file;
  std::optional<SafetensorsWriter> writer;
};

/// A file that has exactly the tensors of `state`.
class StateReader {
public:
  /// Throws if the file is of no use, so the caller can keep its old state.
  StateReader(const std::string &path, std::span<const TensorInfo> state);

  /// Throws if the file changes: before the first tensor, if it already has.
  void forEachTensor(
      const std::function<void(size_t index, const DLTensor &)> &take) const;

private:
  std::span<const TensorInfo> state;
  SafetensorsFile file;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FORMATS_STATEFILE_H
