//===- AvailableCPUs.cpp - How many threads are worth having --------------===//

#include "AvailableCPUs.h"

#include <algorithm>
#include <fstream>
#include <sched.h>
#include <thread>

using namespace ingle;
using namespace ingle::runtime;

std::optional<int64_t> runtime::readCPUQuota(std::istream &file) {
  // With no limit, the quota is "max".
  int64_t quota = 0, period = 0;
  if (file >> quota >> period && quota > 0 && period > 0)
    return (quota - 1) / period + 1;
  return std::nullopt;
}

int runtime::getAvailableCPUs() {
  cpu_set_t allowed;
  int64_t count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : std::thread::hardware_concurrency();
  // A container sees its own cgroup here.
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  return std::max<int64_t>(std::min(count, readCPUQuota(limit).value_or(count)),
                           1);
}
