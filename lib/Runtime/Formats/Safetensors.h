//===- Safetensors.h - Reading and writing safetensors ----------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_SAFETENSORS_H
#define INGLE_LIB_RUNTIME_FORMATS_SAFETENSORS_H

#include "Platform/PendingFile.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/Formats/MappedFile.h"
#include "ingle/Runtime/Formats/Tensor.h"

#include <map>
#include <optional>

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

/// A mapped file, whose tensors are known to fill it and not to overlap.
struct SafetensorsFile {
  explicit SafetensorsFile(const std::string &path);

  /// If Ingle gave the file checksums, checks the header now and has the data
  /// checked as it is read. `advice` ends the message of a failure.
  void useChecksums(const std::string &advice);

  MappedFile file;
  Metadata metadata;
  StoredTensors tensors;
};

/// Writes tensors in any order, each at a multiple of `alignment`, which
/// divides the ABI's. Tensors of padding fill the gaps. The metadata gets
/// the checksums.
class SafetensorsWriter {
public:
  SafetensorsWriter(const PendingFile &file,
                    std::span<const TensorInfo> tensors,
                    const Metadata &metadata,
                    uint64_t alignment = abi::kAlignment);

  /// `offset` counts from the start of the tensor.
  void write(size_t index, std::span<const std::byte> bytes, size_t offset = 0);
  /// Call this once all tensors are written.
  void finish();

private:
  struct Entry {
    std::string dtype;
    Shape shape;
    /// From the start of the data.
    uint64_t offset, size;
    /// Known for each block that one `write` has covered.
    std::vector<std::optional<uint32_t>> sums = {};
  };

  std::string formatHeader() const;
  void writeHeader(std::string text) const;

  const PendingFile &file;
  Metadata metadata;
  std::map<std::string, Entry> entries;
  std::vector<Entry *> byIndex;
  uint64_t blockSize, dataStart;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FORMATS_SAFETENSORS_H
