//===- PrefixChange.h - Match a checkpoint's names to a model's -*- C++ -*-===//
//
// A checkpoint is often that of a model's wrapper, or of a part of it, so its
// names have a prefix more or less. One change of prefix serves for all
// weights. Were each matched alone, a missing one could be filled from another
// layer.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_PREFIXCHANGE_H
#define INGLE_LIB_RUNTIME_WEIGHTS_PREFIXCHANGE_H

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace ingle::runtime {

struct PrefixChange {
  /// Nothing if `name` does not have the model's prefix.
  std::optional<std::string> apply(const std::string &name) const;
  /// The change from the checkpoint's names to the model's.
  PrefixChange invert() const { return {inCheckpoint, inModel}; }
  auto operator<=>(const PrefixChange &) const = default;

  /// Each is empty, or ends with a dot.
  std::string inModel;
  std::string inCheckpoint;
};

/// The changes that find the most weights among `keys`; several are ambiguous.
/// Each of `weights` lists the names of one. If any is there as it is, or no
/// change helps, the answer is the one that changes nothing.
///
/// A change adds a prefix, removes one, or is among `renamings`. Any other
/// would be a guess: an actor and a critic have the same names below the top.
std::vector<PrefixChange>
findPrefixChanges(std::span<const std::vector<std::string>> weights,
                  const std::set<std::string> &keys,
                  const std::map<std::string, std::string> &renamings);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_PREFIXCHANGE_H
