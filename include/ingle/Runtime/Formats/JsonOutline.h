//===- JsonOutline.h - A look at JSON before it is parsed -------*- C++ -*-===//
//
// Parsing and copying JSON recurse, so deep nesting would end in a signal. The
// compiler and the runtime have different parsers, and both look here first.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_FORMATS_JSONOUTLINE_H
#define INGLE_RUNTIME_FORMATS_JSONOUTLINE_H

#include <string>
#include <string_view>

namespace ingle::runtime {

struct JsonOutline {
  static constexpr int kMaxDepth = 64;

  explicit JsonOutline(std::string_view text) {
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
      fault = "it is UTF-16; save it as UTF-8";
    int depth = 0;
    bool isInString = false;
    for (size_t i = 0; i < text.size() && fault.empty(); ++i) {
      char c = text[i];
      if (c == '"')
        isInString = !isInString;
      else if (isInString)
        i += c == '\\';
      else if (c == '[' || c == '{')
        ++depth;
      else if ((c == ']' || c == '}') && depth > 0)
        isClosed |= --depth == 0;
      if (depth > kMaxDepth)
        fault = "it nests more than " + std::to_string(kMaxDepth) + " deep";
    }
  }

  /// Why no parser should be given the text, or nothing.
  std::string fault;
  /// Whether its first bracket closes, which that of a cut text does not.
  bool isClosed = false;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_JSONOUTLINE_H
