//===- HostTarget.h - Which code this CPU runs ------------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H
#define INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H

#include "ingle/Runtime/Targets.h"

namespace ingle::runtime {

FeatureSet getHostFeatures();

/// The name of the best target that a CPU with these features runs.
std::string_view getBestTarget(FeatureSet host = getHostFeatures());

/// Throws unless a CPU with these features runs code for `target`.
void checkTarget(std::string_view target, FeatureSet host = getHostFeatures());

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_HOSTTARGET_H
