//===- Error.h - What the runtime throws ------------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_ERROR_H
#define INGLE_RUNTIME_ERROR_H

#include <functional>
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

/// "'a', 'b' and 3 more", or "none". `getName` gives the name of an item.
template <typename Items, typename GetName = std::identity>
std::string listNames(const Items &items, size_t maxShown,
                      GetName getName = {}) {
  std::string list;
  size_t shown = 0;
  for (auto item = items.begin(); item != items.end() && shown < maxShown;
       ++item)
    list += (shown++ ? ", '" : "'") + std::invoke(getName, *item) + "'";
  if (shown < items.size())
    list += " and " + std::to_string(items.size() - shown) + " more";
  return list.empty() ? "none" : list;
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
