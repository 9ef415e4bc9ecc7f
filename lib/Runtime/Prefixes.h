//===- Prefixes.h - Match a checkpoint's names to a model's -----*- C++ -*-===//
//
// A checkpoint is often that of a model's wrapper, or of a part of it, so its
// names have another prefix. One change of prefix serves for all weights. Were
// each matched alone, a missing one could be filled from another layer.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_PREFIXES_H
#define INGLE_LIB_RUNTIME_PREFIXES_H

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace ingle::runtime {

struct PrefixChange {
  /// Nothing if `name` does not have the model's prefix.
  std::optional<std::string> apply(const std::string &name) const;
  auto operator<=>(const PrefixChange &) const = default;

  /// Each is empty, or ends with a dot.
  std::string inModel;
  std::string inCheckpoint;
};

/// The changes that find the most weights among `keys`; several are ambiguous.
/// Each of `weights` lists the names of one. If any is there as it is, or no
/// change helps, the answer is the one that changes nothing.
std::vector<PrefixChange>
findPrefixChanges(std::span<const std::vector<std::string>> weights,
                  const std::set<std::string> &keys);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PREFIXES_H
