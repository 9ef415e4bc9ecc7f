//===- Json.h - Reading JSON that may be malformed --------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_JSON_H
#define INGLE_LIB_RUNTIME_FORMATS_JSON_H

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Formats/JsonOutline.h"
#include "ingle/Runtime/Formats/Tensor.h"

#include <nlohmann/json.hpp>

namespace ingle::runtime {

using Json = nlohmann::json;

/// The reference implementation's limit for a header of safetensors.
inline constexpr uint64_t kMaxJsonBytes = 100'000'000;

/// Gives `text`, parsed, to `read`. Any fault of either is an Error.
template <typename Read>
auto readJson(std::string_view text, const std::string &context, Read &&read) {
  return withContext(context, [&] {
    if (JsonOutline outline(text); !outline.fault.empty())
      throw Error(outline.fault);
    try {
      return read(Json::parse(text));
    } catch (const Json::exception &error) {
      // Without the label, "[json.exception.parse_error.101]".
      std::string message = error.what();
      throw Error(message.substr(message.find(' ') + 1));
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

#endif // INGLE_LIB_RUNTIME_FORMATS_JSON_H
