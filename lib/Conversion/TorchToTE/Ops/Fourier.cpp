//===- Fourier.cpp - Fourier transforms -----------------------------------===//

#include "Families.h"

namespace ingle::lowering {

void addFourier(Lowerings &table) {}

} // namespace ingle::lowering
