//===- Progress.h - How far packing has come --------------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_WEIGHTS_PROGRESS_H
#define INGLE_RUNTIME_WEIGHTS_PROGRESS_H

#include <cstdint>
#include <functional>

namespace ingle::runtime {

/// Hears how many bytes of the packed weights have been written. It may throw.
using Progress = std::function<void(uint64_t done, uint64_t total)>;

/// Shows on standard error the progress of packing that takes a while.
Progress printProgress();

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_WEIGHTS_PROGRESS_H
