//===- FloatConversion.cpp - Conversion between float types ---------------===//

#include "FloatConversion.h"

#include <algorithm>
#include <bit>
#include <cmath>

using namespace ingle::runtime;

namespace {

struct BFloat16 {
  explicit BFloat16(float value) {
    auto wide = std::bit_cast<uint32_t>(value);
    // To the nearest, and to the even one from halfway.
    bits =
        std::isnan(value) ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  explicit operator float() const {
    return std::bit_cast<float>(uint32_t(bits) << 16);
  }

  uint16_t bits;
};

struct Float16 {
  explicit Float16(float value)
      : bits(std::bit_cast<uint16_t>(_Float16(value))) {}
  explicit operator float() const {
    // The baseline x86-64 has no instruction for this, and a call is slow.
    // The table is never freed, since a thread may be loading during exit.
    static const float *values = [] {
      static float table[1 << 16];
      for (size_t each = 0; each < std::size(table); ++each)
        table[each] = float(std::bit_cast<_Float16>(uint16_t(each)));
      return table;
    }();
    return values[bits];
  }

  uint16_t bits;
};

} // namespace

/// Calls `body` with a null pointer to the C++ type of `dtype`.
template <typename Body>
static void withFloatType(const DType &dtype, Body &&body) {
  if (dtype.dlpack.code == kDLBfloat)
    body(static_cast<BFloat16 *>(nullptr));
  else if (dtype.size() == sizeof(Float16))
    body(static_cast<Float16 *>(nullptr));
  else if (dtype.size() == sizeof(float))
    body(static_cast<float *>(nullptr));
  else
    body(static_cast<double *>(nullptr));
}

bool ingle::runtime::isFloat(std::string_view dtype) {
  return std::ranges::any_of(DType::all(), [&](const DType &each) {
    return each.name == dtype &&
           (each.dlpack.code == kDLFloat || each.dlpack.code == kDLBfloat);
  });
}

void ingle::runtime::convertFloats(const DType &fromType, const std::byte *from,
                                   const DType &toType, std::byte *to,
                                   size_t count) {
  withFloatType(fromType, [&]<typename From>(From *) {
    withFloatType(toType, [&]<typename To>(To *) {
      const auto *source = reinterpret_cast<const From *>(from);
      std::transform(source, source + count, reinterpret_cast<To *>(to),
                     [](From value) { return To(float(value)); });
    });
  });
}
