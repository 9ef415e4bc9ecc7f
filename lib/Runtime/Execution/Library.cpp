//===- Library.cpp - A loaded model.so ------------------------------------===//

#include "Library.h"

#include "Platform/HostTarget.h"
#include "ingle/Runtime/Error.h"

using namespace ingle;
using namespace ingle::runtime;

Library::Library(const LibraryFile &file)
    : copy(std::in_place, file.elf, file.file.descriptor(), file.file.path()),
      fileDigest(file.digest) {
  if (!copy->isLoaded()) {
    parsed = file.describe();
    return;
  }
  parsed = withContext(file.file.path(), [&] {
    loaded = static_cast<const abi::Library *>(
        copy->findSymbol(abi::kLibrarySymbol));
    if (!loaded)
      throwNotIngles();
    return readDescription(*loaded);
  });
}

Library::Library(const abi::Linked &linked)
    : fileDigest(linked.digest), loaded(linked.library),
      parsed(readDescription(*loaded)) {}

void Library::checkRunnable() const {
  try {
    checkTarget(parsed.host);
  } catch (const Error &) {
    if (!parsed.hasSeparateHost())
      throw;
    throw Error("compiled for " + parsed.target + " with " + parsed.host +
                " as its host, but this CPU is " +
                std::string(getBestTarget()) +
                "; compile the model again on a machine like this one");
  }
  if (!loaded)
    throw Error("its code is not for " + parsed.host +
                ", as it claims; compile the model again");
}

std::span<const abi::Kernel> Library::getKernels() const {
  return {loaded->kernels, size_t(loaded->kernelCount)};
}
