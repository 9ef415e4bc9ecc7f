//===- Library.h - A loaded model.so ----------------------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_LIBRARY_H
#define INGLE_LIB_RUNTIME_EXECUTION_LIBRARY_H

#include "Platform/ElfFile.h"
#include "ingle/Runtime/Formats/Description.h"
#include "ingle/Runtime/Platform/File.h"

namespace ingle::runtime {

/// A library's file as it was at one moment. None of it has met the loader,
/// which may die on a damaged one.
struct LibraryFile {
  /// Throws an Error that names the file, if it is no library or is cut short.
  explicit LibraryFile(const std::string &path);

  /// Works for any architecture.
  Description describe() const;

  MappedFile file;
  std::string content;
  ElfFile elf;
  /// Tells libraries apart by their code and data. `strip` does not change it.
  std::string digest;
};

/// Loads a private copy of a library. The loader knows libraries by path and by
/// inode, so given the file itself it would hand back the old code after an
/// overwrite, and crash when that code's file changed.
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
  /// Only for a GPU's library that is runnable.
  std::span<const abi::Kernel> getKernels() const;
  /// That of its file.
  const std::string &digest() const { return image.digest; }
  /// The file as it was when it was loaded. A linked library has none.
  MappedFile mapImage() const { return MappedFile(image.copy.getAlias()); }

private:
  struct Image {
    Image() = default;
    explicit Image(const LibraryFile &original);
    ~Image();

    Descriptor copy;
    /// What the loader calls it.
    std::string path;
    std::string digest;
    void *handle = nullptr;
  };

  Image image;
  /// Null unless the code is in memory.
  const abi::Library *loaded = nullptr;
  Description parsed;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_LIBRARY_H
