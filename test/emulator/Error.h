//===- Error.h - Why a call, a module or a kernel fails ---------*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_ERROR_H
#define INGLE_TEST_EMULATOR_ERROR_H

#include <cstdint>
#include <sstream>
#include <stdexcept>

namespace ingle::emulator {

/// The driver's CUresult.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidContext = 201,
  InvalidPtx = 218,
  InvalidHandle = 400,
  NotFound = 500,
  IllegalAddress = 700,
  ContextIsDestroyed = 709,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
};

struct Hex {
  uint64_t value;
  friend std::ostream &operator<<(std::ostream &stream, Hex hex) {
    return stream << "0x" << std::hex << hex.value << std::dec;
  }
};

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

struct Error : std::runtime_error {
  Error(Status status, const std::string &message)
      : std::runtime_error(message), status(status) {}
  Status status;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status,
                                                 const Parts &...parts) {
  throw Error(status, concat(parts...));
}

inline void require(bool condition, Status status = Status::InvalidValue) {
  if (!condition)
    fail(status, "");
}

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_ERROR_H
