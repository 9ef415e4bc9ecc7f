//===- StateDict.h - Which checkpoints a module would load ------*- C++ -*-===//

#ifndef INGLE_RUNTIME_FORMATS_STATEDICT_H
#define INGLE_RUNTIME_FORMATS_STATEDICT_H

#include <map>
#include <set>
#include <string>
#include <vector>

namespace ingle::runtime {

/// What the frontend knew of the module's `load_state_dict`. A prefix is a
/// submodule's path and a dot, or is empty for the root.
struct StateDict {
  /// Leaves those of `found` that the module neither has nor ignores.
  void removeExpected(std::set<std::string> &found) const;

  /// Every name of every tensor, whether or not a method reads it.
  std::set<std::string> names;
  /// Each is a prefix, and a regular expression for the names after it that a
  /// checkpoint may have in addition.
  std::vector<std::pair<std::string, std::string>> ignored;
  /// For a submodule's prefix, the one that its own checkpoints have.
  std::map<std::string, std::string> renamings;
  /// If loading runs Python that changes the module: what runs it.
  std::vector<std::string> hooks;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_STATEDICT_H
