//===- PackedWeights.h - What ties weights to their library -----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PACKEDWEIGHTS_H
#define INGLE_LIB_RUNTIME_PACKEDWEIGHTS_H

namespace ingle::runtime {

/// Keys in the metadata of a saved model's weights.safetensors.
inline constexpr const char *kFormatKey = "ingle.format";
inline constexpr const char *kFingerprintKey = "ingle.fingerprint";
inline constexpr const char *kLibraryKey = "ingle.library";

inline constexpr const char *kFormatVersion = "1";

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PACKEDWEIGHTS_H
