//===- Checkpoint.h - The files of a checkpoint -----------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_CHECKPOINT_H
#define INGLE_LIB_RUNTIME_FORMATS_CHECKPOINT_H

#include "Safetensors.h"

#include <deque>

namespace ingle::runtime {

/// A tensor, and the file that it is in.
struct FileTensor {
  const MappedFile *file;
  const StoredTensor *tensor;
};

class Checkpoint {
public:
  /// Opens a safetensors file, an index of shards, or a folder as Hugging Face
  /// lays them out. Only the headers are read.
  explicit Checkpoint(const std::string &path);

  /// In a folder with no index, several files may have one name.
  const std::multimap<std::string, FileTensor> &tensors() const {
    return byName;
  }
  void checkUnchanged() const;

private:
  const SafetensorsFile &open(const std::string &path);
  void addFile(const std::string &path);
  void addIndex(const std::string &path);
  void addFolder(const std::string &path);

  std::deque<SafetensorsFile> files;
  std::multimap<std::string, FileTensor> byName;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FORMATS_CHECKPOINT_H
