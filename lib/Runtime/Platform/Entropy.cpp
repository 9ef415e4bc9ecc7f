//===- Entropy.cpp - Random bits from the system --------------------------===//

#include "Entropy.h"

#include "ingle/Runtime/Platform/File.h"

#include <unistd.h>

uint64_t ingle::runtime::readEntropy() {
  uint64_t bits = 0;
  if (getentropy(&bits, sizeof(bits)) != 0)
    throwSystemError("cannot get a seed from the system");
  return bits;
}
