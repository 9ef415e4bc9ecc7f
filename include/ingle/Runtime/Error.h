//===- Error.h - What the runtime throws ------------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_ERROR_H
#define INGLE_RUNTIME_ERROR_H

#include <optional>
#include <stdexcept>
#include <string>

namespace ingle::runtime {

/// A refusal, in words for the user.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Runs `body`, and puts "`context`: " before the message of its Error.
template <typename Body>
decltype(auto) withContext(const std::string &context, Body &&body) {
  try {
    return body();
  } catch (const Error &error) {
    throw Error(context + ": " + error.what());
  }
}

/// For callers that have no exceptions. Runs `body`, and returns the message of
/// its exception, or nothing.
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

#endif // INGLE_RUNTIME_ERROR_H
