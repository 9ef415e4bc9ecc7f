//===- Error.h - What the runtime throws ------------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_ERROR_H
#define INGLE_RUNTIME_ERROR_H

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

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_ERROR_H
