//===- HostTarget.h - Which code this CPU runs ------------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H
#define INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H

#include <string_view>

namespace ingle::runtime {

/// The highest target that this CPU runs.
std::string_view getHostTarget();

/// Throws unless a CPU whose highest target is `host` runs code for `target`.
void checkTarget(std::string_view target,
                 std::string_view host = getHostTarget());

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H
