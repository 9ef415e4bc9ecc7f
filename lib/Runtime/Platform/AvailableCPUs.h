//===- AvailableCPUs.h - How many threads are worth having ------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_AVAILABLECPUS_H
#define INGLE_LIB_RUNTIME_PLATFORM_AVAILABLECPUS_H

#include <cstdint>
#include <iosfwd>
#include <optional>

namespace ingle::runtime {

/// The CPUs that a cgroup's `cpu.max` allows, rounded up, if it sets a limit.
std::optional<int64_t> readCPUQuota(std::istream &file);

/// The CPUs that this process may use, by its affinity and its cgroup's quota.
int getAvailableCPUs();

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_AVAILABLECPUS_H
