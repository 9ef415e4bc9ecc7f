//===- OldDriver.cpp - A driver that is too old for any PTX ---------------===//
//
// Its version is that of OLD_DRIVER_VERSION. It leaves the other calls to the
// emulator, which it links.
//
//===----------------------------------------------------------------------===//

#include "Cuda/Api.h"

#include <cstdlib>

using namespace ingle::runtime::cuda;

extern "C" Status cuDriverGetVersion(int *version) {
  const char *text = std::getenv("OLD_DRIVER_VERSION");
  *version = text ? std::strtol(text, nullptr, 10) : 0;
  return Status::Success;
}

extern "C" Status cuModuleLoadDataEx(CUmod_st **, const void *, unsigned,
                                     JitOption *, void **) {
  return Status::UnsupportedPtxVersion;
}
