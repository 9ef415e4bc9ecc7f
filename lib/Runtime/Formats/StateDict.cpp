//===- StateDict.cpp - Which checkpoints a module would load --------------===//

#include "ingle/Runtime/Formats/StateDict.h"

#include <regex>

using namespace ingle::runtime;

/// std::regex recurses for each character, and no real name comes near this.
static constexpr size_t kMaxMatchedLength = 512;

void StateDict::removeExpected(std::set<std::string> &found) const {
  std::erase_if(found,
                [&](const std::string &name) { return names.contains(name); });
  for (const auto &[prefix, pattern] : ignored) {
    if (found.empty())
      return;
    try {
      std::regex expression(pattern);
      std::erase_if(found, [&](const std::string &name) {
        return name.starts_with(prefix) && name.size() <= kMaxMatchedLength &&
               std::regex_search(name.substr(prefix.size()), expression);
      });
    } catch (const std::regex_error &) {
      // Syntax that only Python knows excuses nothing, which is the safe side.
      continue;
    }
  }
}
