//===- Library.h - A loaded model.so ----------------------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_LIBRARY_H
#define INGLE_LIB_RUNTIME_EXECUTION_LIBRARY_H

#include "Formats/LibraryFile.h"
#include "Platform/Loader.h"

namespace ingle::runtime {

/// A model's code in this process, which outlives any change to its file.
class Library {
public:
  /// Runs none of the library's functions, so any target will do. One for
  /// another architecture is only read, and has no entry points.
  explicit Library(const LibraryFile &file);
  /// Stands for code that is part of this process.
  explicit Library(const abi::Linked &linked);

  const Description &description() const { return parsed; }
  /// Throws unless this CPU can run the code. It asks nothing of a GPU.
  void checkRunnable() const;
  /// Only for a runnable library whose target has kernels.
  std::span<const abi::Kernel> getKernels() const;
  /// That of its file.
  const std::string &digest() const { return fileDigest; }
  /// The file as it was when it was loaded. A linked library has none.
  MappedFile mapImage() const { return MappedFile(copy->getAlias()); }

private:
  /// Absent for a linked library.
  std::optional<LibraryCopy> copy;
  std::string fileDigest;
  /// Null unless the code is in memory.
  const abi::Library *loaded = nullptr;
  Description parsed;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_LIBRARY_H
