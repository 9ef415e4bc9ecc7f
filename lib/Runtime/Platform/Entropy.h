//===- Entropy.h - Random bits from the system ------------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_ENTROPY_H
#define INGLE_LIB_RUNTIME_PLATFORM_ENTROPY_H

#include <cstdint>

namespace ingle::runtime {

uint64_t readEntropy();

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_ENTROPY_H
