//===- Library.cpp - A loaded model.so ------------------------------------===//

#include "Library.h"

#include "ingle/Runtime/Error.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <tuple>
#include <unistd.h>

using namespace ingle::runtime;

namespace {

/// A part of the file that the loader maps.
struct Segment {
  uint64_t offset;
  uint64_t size;
  uint64_t address;
  bool isCode;
};

} // namespace

/// The segments, less the headers that the first one holds. Checks them, since
/// the loader does not look at the file's size, and dies of a signal on a
/// truncated one.
static std::vector<Segment> readSegments(std::span<const std::byte> file) {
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
  uint64_t headersEnd = header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr);
  std::vector<Segment> segments;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, &file[header.e_phoff + i * sizeof(segment)],
                sizeof(segment));
    require(segment.p_offset, segment.p_filesz);
    uint64_t skip =
        segment.p_offset == 0 ? std::min(headersEnd, segment.p_filesz) : 0;
    if (segment.p_type == PT_LOAD)
      segments.push_back({segment.p_offset + skip, segment.p_filesz - skip,
                          segment.p_vaddr + skip,
                          segment.p_flags == (PF_R | PF_X)});
  }
  return segments;
}

/// 64-bit FNV-1a, in decimal. It guards against accidents only.
static std::string getDigest(std::span<const std::byte> file,
                             std::span<const Segment> segments) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const Segment &segment : segments)
    for (std::byte byte : file.subspan(segment.offset, segment.size))
      hash = (hash ^ uint8_t(byte)) * 0x100000001b3;
  return std::to_string(hash);
}

/// Makes `perf record` look for the symbols of `code` in the original file. It
/// goes by the last mmap of an address, and is not told of an mremap. So the
/// original is mapped there for a moment, and then the copy moves back in.
static void showToProfilers(void *handle, const Segment &code, int original,
                            int copy) {
  const link_map *library = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&library)) != 0)
    return;
  uint64_t intoPage = code.offset % getpagesize();
  uint64_t offset = code.offset - intoPage, size = code.size + intoPage;
  uintptr_t address = library->l_addr + code.address - intoPage;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto *start = reinterpret_cast<void *>(address);
  constexpr int kAccess = PROT_READ | PROT_EXEC;
  void *spare = mmap(nullptr, size, kAccess, MAP_PRIVATE, copy, offset);
  if (spare == MAP_FAILED)
    return;
  // This fails on a file system that forbids code, which costs only the names.
  std::ignore =
      mmap(start, size, kAccess, MAP_PRIVATE | MAP_FIXED, original, offset);
  if (mremap(spare, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) ==
      MAP_FAILED)
    throwSystemError("cannot load");
}

Library::Image::Image(const std::string &originalPath) {
  MappedFile original(originalPath);
  std::vector<Segment> segments =
      withContext(originalPath, [&] { return readSegments(original.bytes()); });
  digest = getDigest(original.bytes(), segments);
  copy.reset(memfd_create("model.so", MFD_CLOEXEC));
  if (copy.get() < 0)
    throwSystemError(originalPath + ": cannot load");
  copy.write(originalPath, 0, original.bytes());
  // No other library has this path for as long as `copy` stays open.
  path = copy.getAlias();
  handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    std::string cause = dlerror();
    if (cause.starts_with(path + ": "))
      cause.erase(0, path.size() + 2);
    throw Error(originalPath + ": cannot load: " + cause);
  }
  for (const Segment &segment : segments)
    if (segment.isCode)
      withContext(originalPath, [&] {
        showToProfilers(handle, segment, original.number(), copy.get());
      });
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
