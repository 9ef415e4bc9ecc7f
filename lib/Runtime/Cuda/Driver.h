//===- Driver.h - NVIDIA's driver, loaded when first needed -----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_DRIVER_H
#define INGLE_LIB_RUNTIME_CUDA_DRIVER_H

#include "Api.h"

#include <cstdint>
#include <string>

namespace ingle::runtime::cuda {

/// Throws an Error that says what `status`, from `symbol`, means for the user.
[[noreturn]] void throwDriverError(Status status, const char *symbol);

/// Calling it throws unless it succeeds.
template <typename... Parameters>
struct DriverFunction {
  void operator()(Parameters... arguments) const {
    check(unchecked(arguments...));
  }
  void check(Status status) const {
    if (status != Status::Success)
      throwDriverError(status, symbol);
  }

  const char *symbol;
  Status (*unchecked)(Parameters...) = nullptr;
};

struct Driver {
#define INGLE_DECLARE(name, symbol, ...)                                       \
  DriverFunction<__VA_ARGS__> name{#symbol};
  INGLE_CUDA_FUNCTIONS(INGLE_DECLARE)
#undef INGLE_DECLARE
};

/// Loads and starts the driver, unless that is done. Throws if it is missing or
/// too old, or has no device. It is never unloaded.
void loadDriver();

/// `loadDriver` must have returned.
const Driver &driver();

/// Such as "CUDA 12.4".
std::string formatDriverVersion();

/// Whether this process was forked from the one that loaded the driver. Then it
/// must not call the driver at all.
bool isForkedChild();
/// Throws in such a process.
void checkNotForkedChild();

inline Address toAddress(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

inline void *toPointer(Address address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void *>(address);
}

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_DRIVER_H
