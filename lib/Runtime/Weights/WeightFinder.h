//===- WeightFinder.h - Find and read original weights ----------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTFINDER_H
#define INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTFINDER_H

#include "Formats/Checkpoint.h"
#include "ingle/Runtime/Formats/Description.h"
#include "ingle/Runtime/Weights/OriginalWeights.h"

#include <set>

namespace ingle::runtime {

/// One weight, in memory or in a file, that is known to fit.
class Original {
public:
  Original(const TensorInfo &wanted, WeightData data);
  Original(const TensorInfo &wanted, FileTensor stored);

  /// Gives the elements in order: dense, aligned, and of the wanted type. A
  /// file is read a few megabytes at a time.
  using Visit =
      std::function<void(size_t offset, std::span<const std::byte> piece)>;
  void forEachPiece(const Visit &visit) const;
  /// The same all at once. They last as long as this and `staging` do.
  const void *getData(Memory &staging) const;
  /// The same in memory of their own.
  Memory copy() const;

private:
  const TensorInfo *wanted;
  WeightData data;
  std::optional<FileTensor> stored;
};

class OriginalReader {
public:
  /// Throws one Error that lists each of `weights` that is missing, misshapen
  /// or ambiguous. `saved` has the constants that an earlier packing kept.
  OriginalReader(const Description &description, const Originals &originals,
                 const std::map<std::string, FileTensor> &saved,
                 std::span<const TensorInfo> weights);

  Original read(const TensorInfo &weight) const;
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
  const Originals &originals;
  std::optional<Checkpoint> checkpoint;
  std::map<std::string, const WeightData *> own;
  const std::map<std::string, FileTensor> &saved;
  std::map<std::string, Place> places;
  std::set<std::string> replacedStates;
  bool isSourceUsed = false;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_WEIGHTFINDER_H
