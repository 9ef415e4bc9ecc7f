//===- WeightFinder.h - Match a model's weights to a source's ---*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTFINDER_H
#define INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTFINDER_H

#include "OriginalTensor.h"
#include "ingle/Runtime/Formats/Description.h"

#include <set>

namespace ingle::runtime {

/// Decides where each weight comes from: a checkpoint, a callback, or the
/// model's own data.
class WeightFinder {
public:
  /// Throws one Error that lists each of `weights` that is missing, misshapen
  /// or ambiguous. `saved` has the constants that an earlier packing kept.
  WeightFinder(const Description &description, const OriginalWeights &originals,
               const std::map<std::string, FileTensor> &saved,
               std::span<const TensorInfo> weights);

  OriginalTensor read(const TensorInfo &weight) const;
  /// Whether the source gives this state its first value, which `read` gets.
  bool replacesFirstValue(const TensorInfo &state) const {
    return replacedStates.contains(state.name);
  }
  /// Whether anything comes from the checkpoint or the callback.
  bool usesSource() const { return isSourceUsed; }
  /// Whether the callback may give the next weight in the last one's memory.
  bool mayReuseMemory() const {
    return originals.callback && !originals.callbackNames;
  }
  void checkUnchanged() const;

private:
  /// Where a tensor is: in the first of these that is set.
  struct Place {
    std::optional<FileTensor> stored;
    const WeightData *own = nullptr;
    /// The names to ask the callback for.
    std::vector<std::string> keys;
  };

  std::vector<std::string> getNames(const std::string &name) const;
  /// These return why the tensor cannot be had, or nothing.
  std::string findOwn(const TensorInfo &info);
  std::string findInCheckpoint(const TensorInfo &info,
                               std::span<const std::string> keys);
  std::optional<WeightData> ask(const TensorInfo &info,
                                std::span<const std::string> keys) const;

  const Description &description;
  const OriginalWeights &originals;
  std::optional<Checkpoint> checkpoint;
  std::map<std::string, const WeightData *> own;
  const std::map<std::string, FileTensor> &saved;
  std::map<std::string, Place> places;
  std::set<std::string> replacedStates;
  bool isSourceUsed = false;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTFINDER_H
