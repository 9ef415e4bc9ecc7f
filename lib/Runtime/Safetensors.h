//===- Safetensors.h - Reading and writing safetensors ----------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_SAFETENSORS_H
#define INGLE_LIB_RUNTIME_SAFETENSORS_H

#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/File.h"
#include "ingle/Runtime/Tensor.h"

#include <map>

namespace ingle::runtime {

using Metadata = std::map<std::string, std::string>;

/// A dense tensor in memory that something else owns.
struct StoredTensor {
  /// Ingle's name, or the file's for a type that Ingle does not have.
  std::string dtype;
  Shape shape;
  std::span<const std::byte> bytes;
};

using StoredTensors = std::map<std::string, StoredTensor>;

/// A line, after a line break, for each of `wanted` that `found` lacks or has
/// with another type.
std::string listMisfits(std::span<const TensorInfo> wanted,
                        const StoredTensors &found);

/// A mapped file, whose tensors are known to lie within it and to fill it.
struct SafetensorsFile {
  explicit SafetensorsFile(const std::string &path);

  MappedFile file;
  Metadata metadata;
  StoredTensors tensors;
};

/// Writes tensors in any order, each at a multiple of `alignment`, which
/// divides the ABI's. Tensors of padding fill the gaps.
class SafetensorsWriter {
public:
  SafetensorsWriter(const PendingFile &file,
                    std::span<const TensorInfo> tensors,
                    const Metadata &metadata,
                    uint64_t alignment = abi::kAlignment);

  /// `offset` counts from the start of the tensor.
  void write(size_t index, std::span<const std::byte> bytes,
             size_t offset = 0) const;

private:
  const PendingFile &file;
  uint64_t dataStart;
  std::vector<uint64_t> offsets;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_SAFETENSORS_H
