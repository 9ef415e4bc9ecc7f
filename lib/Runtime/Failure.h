//===- Failure.h - Errors for callers that have no exceptions ---*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_FAILURE_H
#define INGLE_LIB_RUNTIME_FAILURE_H

#include "ingle/Runtime/Error.h"

#include <optional>

namespace ingle::runtime {

/// Runs `body`. Returns the message of its exception, or nothing.
template <typename Body>
std::optional<std::string> catchFailure(Body &&body) noexcept {
  try {
    body();
    return std::nullopt;
  } catch (const std::exception &error) {
    return error.what();
  }
}

inline void throwIfFailed(const std::optional<std::string> &failure) {
  if (failure)
    throw Error(*failure);
}

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FAILURE_H
