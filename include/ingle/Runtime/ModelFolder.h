//===- ModelFolder.h - The files of a saved model ---------------*- C++ -*-===//
//
// Two files cannot be replaced at once. So the old library stays under another
// name until the new weights are in place, and a folder holds a whole model at
// every moment. The compiler calls the functions that are noexcept.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_MODELFOLDER_H
#define INGLE_RUNTIME_MODELFOLDER_H

#include <optional>
#include <string>
#include <system_error>

namespace ingle::runtime {

inline constexpr const char *kLibraryFileName = "model.so";
inline constexpr const char *kWeightsFileName = "weights.safetensors";
/// A build of `prepare` for this CPU, beside a library that is for another.
inline constexpr const char *kHostPrepareFileName = "prepare.so";

/// The path of the folder's library: model.so, unless a save was cut short.
std::string findLibrary(const std::string &folder);

/// The digest of the library that the folder's weights were packed for, if they
/// can be read and say so.
std::optional<std::string> findWantedDigest(const std::string &folder);

/// Between these, rename a new library into the folder, and then its weights.
[[nodiscard]] std::error_code
beginReplacing(const std::string &folder) noexcept;
void endReplacing(const std::string &folder) noexcept;

/// Finds the digest by which weights name a library. Returns why it failed, or
/// nothing.
[[nodiscard]] std::optional<std::string>
readDigest(const std::string &libraryPath, std::string &digest) noexcept;

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_MODELFOLDER_H
