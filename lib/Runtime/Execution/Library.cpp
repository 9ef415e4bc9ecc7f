//===- Library.cpp - A loaded model.so ------------------------------------===//

#include "Library.h"

#include "Platform/HostTarget.h"
#include "ingle/Runtime/Error.h"

#include <cstddef>
#include <dlfcn.h>
#include <filesystem>
#include <link.h>
#include <sys/mman.h>
#include <tuple>
#include <unistd.h>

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

/// A path of `file` under which no library is loaded. The loader would hand
/// back such a library, even though the descriptor that named it was closed.
static std::string findUnusedPath(const Descriptor &file) {
  // A debugger opens this path too, and /proc/self would give it a descriptor
  // of its own. In a PID namespace, /proc may not know the result of getpid.
  std::error_code error;
  std::string self = std::filesystem::read_symlink("/proc/self", error);
  if (error)
    throw Error("cannot load: /proc is not mounted");
  for (std::string folder = "/proc/" + self + "/fd/./";; folder += "./") {
    std::string path = folder + std::to_string(file.get());
    void *other = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (!other)
      return path;
    dlclose(other);
  }
}

Library::Image::Image(const LibraryFile &original) : digest(original.digest) {
  const std::string &originalPath = original.file.path();
  copy.reset(memfd_create("model.so", MFD_CLOEXEC));
  if (copy.get() < 0)
    throwSystemError(originalPath + ": cannot load");
  copy.write(originalPath, 0, std::as_bytes(std::span(original.content)));
  if (!original.elf.isNative())
    return;
  path = withContext(originalPath, [&] { return findUnusedPath(copy); });
  handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    std::string cause = dlerror();
    if (cause.starts_with(path + ": "))
      cause.erase(0, path.size() + 2);
    throw Error(originalPath + ": cannot load: " + cause);
  }
  for (const Segment &segment : original.elf.segments())
    if (segment.isCode)
      withContext(originalPath, [&] {
        showToProfilers(handle, segment, original.file.descriptor().get(),
                        copy.get());
      });
}

Library::Image::~Image() {
  if (!handle)
    return;
  dlclose(handle);
  // A library that does not unload keeps its path, which a debugger may open.
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD))
    copy.leak();
}

[[noreturn]] static void throwNotIngles() {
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

Library::Library(const LibraryFile &file) : image(file) {
  parsed = withContext(file.file.path(), [&] {
    if (!image.handle)
      return describeUnloaded(file.elf);
    loaded = static_cast<const abi::Library *>(
        dlsym(image.handle, abi::kLibrarySymbol));
    if (!loaded)
      throwNotIngles();
    return readDescription(*loaded);
  });
}

Library::Library(const abi::Linked &linked)
    : loaded(linked.library), parsed(readDescription(*loaded)) {
  image.digest = linked.digest;
}

void Library::checkRunnable() const {
  try {
    checkTarget(parsed.host);
  } catch (const Error &) {
    if (!parsed.gpu)
      throw;
    throw Error("compiled for " + parsed.target + " with " + parsed.host +
                " as its host, but this CPU is " +
                std::string(getHostTarget()) +
                "; compile the model again on a machine like this one");
  }
  if (!loaded)
    throw Error("its code is not for " + parsed.host +
                ", as it claims; compile the model again");
}

std::span<const abi::Kernel> Library::getKernels() const {
  return {loaded->kernels, size_t(loaded->kernelCount)};
}
