//===- ModelFolder.h - The files of a saved model ---------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_FORMATS_MODELFOLDER_H
#define INGLE_RUNTIME_FORMATS_MODELFOLDER_H

namespace ingle::runtime {

inline constexpr const char *kLibraryFileName = "model.so";
inline constexpr const char *kWeightsFileName = "weights.safetensors";
inline constexpr const char *kPreviousLibraryFileName = "model.so.previous";
/// A build of `prepare` for this CPU, beside a library that is for another.
inline constexpr const char *kHostPrepareFileName = "prepare.so";

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_MODELFOLDER_H
