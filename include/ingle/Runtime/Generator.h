//===- Generator.h - The state behind random numbers ------------*- C++ -*-===//
//
// Compiled code advances it, and the runtime seeds it. Saved models and saved
// state depend on the name and the layout.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_GENERATOR_H
#define INGLE_RUNTIME_GENERATOR_H

#include <cstdint>

namespace ingle {

inline constexpr const char *kGeneratorName = "ingle.generator";

/// As a tensor, it is int64[2].
struct GeneratorState {
  uint64_t seed = 0;
  /// How many ops have drawn since it was seeded.
  uint64_t draws = 0;
};

} // namespace ingle

#endif // INGLE_RUNTIME_GENERATOR_H
