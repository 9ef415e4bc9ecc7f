//===- ModelWriter.h - Writing the files of a saved model -------*- C++ -*-===//
//
// Two files cannot be replaced at once. So the old library stays under another
// name until the new weights are in place, and a folder holds a whole model at
// every moment.
//
// The compiler calls these functions, so they throw nothing. Each returns why
// it failed, or nothing.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_FORMATS_MODELWRITER_H
#define INGLE_RUNTIME_FORMATS_MODELWRITER_H

#include "ingle/Runtime/Formats/ModelFolder.h"
#include "ingle/Runtime/Platform/File.h"

#include <optional>

namespace ingle::runtime {

/// Fails if a model would replace a file in `folder` that Ingle did not write.
/// `companions` name its files other than the library and the weights.
[[nodiscard]] std::optional<std::string>
checkReplaceable(const std::string &folder,
                 std::span<const std::string> companions = {}) noexcept;

/// A model that is written into a scratch folder, and moves from there into its
/// own once it is whole.
class PendingModel {
public:
  explicit PendingModel(std::string folder) : target(std::move(folder)) {}
  ~PendingModel();

  /// Removes what killed saves left in the folder, which must exist, and makes
  /// the scratch folder.
  [[nodiscard]] std::optional<std::string> begin() noexcept;
  /// Moves in the companions, the library and the weights. If the scratch
  /// folder has no weights, the old ones are removed. Several writers take
  /// turns.
  [[nodiscard]] std::optional<std::string>
  commit(std::span<const std::string> companions = {}) noexcept;

  const std::string &folder() const { return target; }
  /// An absolute path.
  const std::string &scratch() const { return scratchPath; }
  /// Another, which has no character of the user's.
  std::string getScratchAlias() const { return lock.getAlias(); }

private:
  std::string target;
  std::string scratchPath;
  Descriptor lock;
};

/// Finds the digest by which weights name a library.
[[nodiscard]] std::optional<std::string>
readDigest(const std::string &libraryPath, std::string &digest) noexcept;

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_MODELWRITER_H
