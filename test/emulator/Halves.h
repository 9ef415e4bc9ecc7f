//===- Halves.h - The floats of 16 bits -------------------------*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_HALVES_H
#define INGLE_TEST_EMULATOR_HALVES_H

#include <bit>
#include <cstdint>

namespace ingle::emulator {

inline constexpr uint16_t kHalfNaN = 0x7fff;

struct F16 {
  static float widen(uint16_t bits) { return std::bit_cast<_Float16>(bits); }
  /// Rounds to the nearest, and a tie to even.
  static uint16_t narrow(float value) {
    return value != value ? kHalfNaN : std::bit_cast<uint16_t>(_Float16(value));
  }
};

struct BF16 {
  static float widen(uint16_t bits) {
    return std::bit_cast<float>(uint32_t(bits) << 16);
  }
  static uint16_t narrow(float value) {
    auto bits = std::bit_cast<uint32_t>(value);
    return value != value ? kHalfNaN : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_HALVES_H
