//===- PeakRates.h - The peak rates of this machine -------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_PLATFORM_PEAKRATES_H
#define INGLE_RUNTIME_PLATFORM_PEAKRATES_H

#include "ingle/Runtime/Targets.h"

namespace ingle::runtime {

/// The most that a number of threads get out of this machine.
struct PeakRates {
  /// Of float32 multiply-adds, in the vectors of one target.
  double flopsPerSecond;
  /// Of reads from memory that no cache holds.
  double bytesPerSecond;
};

/// Takes a few tenths of a second. This CPU must have the `features`, which
/// choose the vectors.
PeakRates measurePeakRates(FeatureSet features, int threads);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_PLATFORM_PEAKRATES_H
