//===- Loader.h - Loading shared libraries ----------------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_LOADER_H
#define INGLE_LIB_RUNTIME_PLATFORM_LOADER_H

#include "ElfFile.h"
#include "ingle/Runtime/Platform/File.h"

namespace ingle::runtime {

/// A library that stays loaded until the process ends.
class SystemLibrary {
public:
  /// Searches for `name` as the loader does. Throws an Error with its words.
  explicit SystemLibrary(const std::string &name);

  /// Null if there is none of this name.
  void *findSymbol(const char *name) const;

private:
  void *handle;
};

/// Loads a private copy of a library. The loader knows libraries by path and by
/// inode, so given the file itself it would hand back the old code after an
/// overwrite, and crash when that code's file changed.
class LibraryCopy {
public:
  /// Copies `elf`, which was read from `original`. Profilers look for symbols
  /// in that file. Throws an Error that names `originalPath`.
  LibraryCopy(const ElfFile &elf, const Descriptor &original,
              const std::string &originalPath);
  LibraryCopy(const LibraryCopy &) = delete;
  ~LibraryCopy();

  /// One for another architecture is only copied.
  bool isLoaded() const { return handle != nullptr; }
  /// Only for one that is loaded. Null if there is none of this name.
  void *findSymbol(const char *name) const;
  /// A path that opens the copy.
  std::string getAlias() const { return copy.getAlias(); }

private:
  Descriptor copy;
  /// What the loader calls it.
  std::string path;
  void *handle = nullptr;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_LOADER_H
