//===- Loader.cpp - Loading shared libraries ------------------------------===//

#include "Loader.h"

#include "ingle/Runtime/Error.h"

#include <dlfcn.h>
#include <filesystem>
#include <link.h>
#include <sys/mman.h>
#include <tuple>
#include <unistd.h>

using namespace ingle;
using namespace ingle::runtime;

SystemLibrary::SystemLibrary(const std::string &name)
    : handle(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (!handle)
    throw Error(dlerror());
}

void *SystemLibrary::findSymbol(const char *name) const {
  return dlsym(handle, name);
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

LibraryCopy::LibraryCopy(const ElfFile &elf, const Descriptor &original,
                         const std::string &originalPath) {
  copy.reset(memfd_create("model.so", MFD_CLOEXEC));
  if (copy.get() < 0)
    throwSystemError(originalPath + ": cannot load");
  copy.write(originalPath, 0, elf.content());
  if (!elf.isNative())
    return;
  path = withContext(originalPath, [&] { return findUnusedPath(copy); });
  handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    std::string cause = dlerror();
    if (cause.starts_with(path + ": "))
      cause.erase(0, path.size() + 2);
    throw Error(originalPath + ": cannot load: " + cause);
  }
  for (const Segment &segment : elf.segments())
    if (segment.isCode)
      withContext(originalPath, [&] {
        showToProfilers(handle, segment, original.get(), copy.get());
      });
}

LibraryCopy::~LibraryCopy() {
  if (!handle)
    return;
  dlclose(handle);
  // A library that does not unload keeps its path, which a debugger may open.
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD))
    copy.leak();
}

void *LibraryCopy::findSymbol(const char *name) const {
  return dlsym(handle, name);
}
