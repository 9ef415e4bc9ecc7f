//===- Library.cpp - A loaded model.so ------------------------------------===//

#include "Library.h"

#include "ingle/Runtime/Error.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

using namespace ingle::runtime;

/// The loader maps segments without looking at the file's size, and so dies of
/// a signal on a truncated one.
static void checkElf(std::span<const std::byte> file) {
  auto require = [&](uint64_t offset, uint64_t size) {
    if (offset > file.size() || size > file.size() - offset)
      throw Error("truncated at " + std::to_string(file.size()) +
                  " bytes; copy or compile the model again");
  };
  require(0, SELFMAG);
  if (std::memcmp(file.data(), ELFMAG, SELFMAG) != 0)
    throw Error("not a shared library");
  Elf64_Ehdr header;
  require(0, sizeof(header));
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
    throw Error("not a library for x86-64; compile the model for this machine");
  require(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  require(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, &file[header.e_phoff + i * sizeof(segment)],
                sizeof(segment));
    require(segment.p_offset, segment.p_filesz);
  }
}

Library::Image::Image(const std::string &originalPath) {
  MappedFile original(originalPath);
  withContext(originalPath, [&] { checkElf(original.bytes()); });
  copy.reset(memfd_create("model.so", MFD_CLOEXEC));
  if (copy.get() < 0)
    throwSystemError(originalPath + ": cannot load");
  copy.write(originalPath, 0, original.bytes());
  // No other library has this path for as long as `copy` stays open.
  path = "/proc/self/fd/" + std::to_string(copy.get());
  handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    std::string cause = dlerror();
    if (cause.starts_with(path + ": "))
      cause.erase(0, path.size() + 2);
    throw Error(originalPath + ": cannot load: " + cause);
  }
}

Library::Image::~Image() {
  dlclose(handle);
  // A library that does not unload keeps its path, which no other may get.
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD))
    copy.leak();
}

Library::Library(const std::string &path) : image(path) {
  const auto *symbol = static_cast<const abi::Library *>(
      dlsym(image.handle, abi::kLibrarySymbol));
  if (!symbol)
    throw Error(path + ": not a library that Ingle compiled: it has no " +
                abi::kLibrarySymbol);
  parsed = withContext(path, [&] { return readDescription(*symbol); });
}
