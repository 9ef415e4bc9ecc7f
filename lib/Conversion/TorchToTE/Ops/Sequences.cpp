//===- Sequences.cpp - Packed sequences -----------------------------------===//

#include "Families.h"

namespace ingle::lowering {

void addSequences(Lowerings &table) {}

} // namespace ingle::lowering
