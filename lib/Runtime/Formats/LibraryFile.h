//===- LibraryFile.h - Reading a model.so without loading it ----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_LIBRARYFILE_H
#define INGLE_LIB_RUNTIME_FORMATS_LIBRARYFILE_H

#include "Platform/ElfFile.h"
#include "ingle/Runtime/Formats/Description.h"
#include "ingle/Runtime/Formats/MappedFile.h"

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

/// For a library that lacks abi::kLibrarySymbol.
[[noreturn]] void throwNotIngles();

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FORMATS_LIBRARYFILE_H
