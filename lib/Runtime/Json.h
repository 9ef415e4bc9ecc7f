//===- Json.h - Reading JSON that may be malformed --------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_JSON_H
#define INGLE_LIB_RUNTIME_JSON_H

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Tensor.h"

#include <nlohmann/json.hpp>

namespace ingle::runtime {

using Json = nlohmann::json;

/// Gives `text`, parsed, to `read`. Any fault of either is an Error.
template <typename Read>
auto readJson(std::string_view text, const std::string &context, Read &&read) {
  return withContext(context, [&] {
    try {
      return read(Json::parse(text));
    } catch (const Json::exception &error) {
      throw Error(error.what());
    }
  });
}

/// Unlike Json::get, these do not round a fraction or wrap a negative number.
inline int64_t getSize(const Json &value) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > INT64_MAX)
    throw Error("a size is not an integer from 0 to 2^63 - 1");
  return value.get<int64_t>();
}

inline const Json::array_t &getArray(const Json &value) {
  return value.get_ref<const Json::array_t &>();
}

inline Shape getShape(const Json &value) {
  Shape shape;
  for (const Json &extent : getArray(value))
    shape.push_back(getSize(extent));
  return shape;
}

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_JSON_H
