//===- LibraryFile.cpp - Reading a model.so without loading it ------------===//

#include "LibraryFile.h"

#include "ingle/Runtime/Error.h"

#include <cstddef>

using namespace ingle;
using namespace ingle::runtime;

/// 64-bit FNV-1a, in decimal. It guards against accidents only.
static std::string getDigest(std::span<const std::byte> file,
                             std::span<const Segment> segments) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const Segment &segment : segments)
    for (std::byte byte : file.subspan(segment.offset, segment.size))
      hash = (hash ^ uint8_t(byte)) * 0x100000001b3;
  return std::to_string(hash);
}

void runtime::throwNotIngles() {
  throw Error(std::string("not a library that Ingle compiled: it has no ") +
              abi::kLibrarySymbol);
}

static Description describeUnloaded(const ElfFile &file) {
  std::optional<uint64_t> address = file.findSymbol(abi::kLibrarySymbol);
  if (!address)
    throwNotIngles();
  abi::Library library{file.readWord(*address), "", /*entryPoints=*/nullptr};
  // Another version may have another layout, and is refused unread.
  if (library.version == abi::kVersion)
    library.description = file.readString(
        file.readPointer(*address + offsetof(abi::Library, description)));
  return readDescription(library);
}

LibraryFile::LibraryFile(const std::string &path)
    : file(path), content(file.readText(file.bytes())),
      elf(withContext(
          path, [&] { return ElfFile(std::as_bytes(std::span(content))); })),
      digest(getDigest(std::as_bytes(std::span(content)), elf.segments())) {}

Description LibraryFile::describe() const {
  return withContext(file.path(), [&] { return describeUnloaded(elf); });
}
