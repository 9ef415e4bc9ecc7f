//===- Complex.cpp - Complex numbers --------------------------------------===//

#include "Families.h"

namespace ingle::lowering {

void addComplex(Lowerings &table) {}

} // namespace ingle::lowering
