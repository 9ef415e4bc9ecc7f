//===- WeightsFormat.h - What ties weights to their library -----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_WEIGHTSFORMAT_H
#define INGLE_LIB_RUNTIME_FORMATS_WEIGHTSFORMAT_H

#include <string_view>

namespace ingle::runtime {

/// Keys in the metadata of a saved model's weights.safetensors.
inline constexpr const char *kFormatKey = "ingle.format";
inline constexpr const char *kFingerprintKey = "ingle.fingerprint";
inline constexpr const char *kLibraryKey = "ingle.library";
/// Present if the file has the model's constants, and no packed weights yet.
inline constexpr const char *kUnpackedKey = "ingle.unpacked";

inline constexpr const char *kFormatVersion = "1";

/// Before the name of a constant that packing other weights will need again.
inline constexpr const char *kConstantPrefix = "__constant__.";
/// Before the name of a state whose first value came from a checkpoint.
inline constexpr const char *kStatePrefix = "__state__.";

/// The last tensor and its bytes. A copy that set the file's length and then
/// stopped has zeros there.
inline constexpr const char *kEndName = "__padding__.end";
inline constexpr std::string_view kEndMark = "IngleEnd";

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FORMATS_WEIGHTSFORMAT_H
