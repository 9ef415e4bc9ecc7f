//===- HostTarget.h - Which code this CPU runs ------------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H
#define INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H

#include "ingle/Runtime/Formats/Description.h"

namespace ingle::runtime {

/// The highest target that this CPU runs.
std::string_view getHostTarget();

/// Throws unless a CPU whose highest target is `host` runs code for `target`.
void checkTarget(std::string_view target,
                 std::string_view host = getHostTarget());

/// Nothing unless `target` is "cuda:sm_" and a number, with or without an "a".
std::optional<GpuTarget> parseGpuTarget(std::string_view target);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H
