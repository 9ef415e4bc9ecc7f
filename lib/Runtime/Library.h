//===- Library.h - A loaded model.so ----------------------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_LIBRARY_H
#define INGLE_LIB_RUNTIME_LIBRARY_H

#include "ingle/Runtime/Description.h"
#include "ingle/Runtime/File.h"

namespace ingle::runtime {

/// Loads a private copy of a library. The loader knows libraries by path and by
/// inode, so given the file itself it would hand back the old code after an
/// overwrite, and crash when that code's file changed.
class Library {
public:
  /// Runs none of the library's functions, so any target will do. One for
  /// another architecture is only read, and has no entry points. So is one that
  /// lacks the `wanted` digest, since the loader may die on a damaged file.
  explicit Library(const std::string &path,
                   const std::optional<std::string> &wanted = std::nullopt);
  /// Only reads it.
  static Library read(const std::string &path) { return Library(path, ""); }
  /// Stands for code that is part of this process.
  explicit Library(const abi::Linked &linked);

  const Description &description() const { return parsed; }
  /// Throws unless this CPU can run the code. It asks nothing of a GPU.
  void checkRunnable() const;
  /// Only for a GPU's library that is runnable.
  std::span<const abi::Kernel> getKernels() const;
  /// Tells libraries apart by their code and data. `strip` does not change it.
  const std::string &digest() const { return image.digest; }
  /// The file as it was when it was loaded. A linked library has none.
  MappedFile mapImage() const { return MappedFile(image.path); }

private:
  struct Image {
    Image() = default;
    Image(const std::string &originalPath,
          const std::optional<std::string> &wanted);
    ~Image();

    Descriptor copy;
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

#endif // INGLE_LIB_RUNTIME_LIBRARY_H
