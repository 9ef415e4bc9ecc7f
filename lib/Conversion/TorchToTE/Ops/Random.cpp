//===- Random.cpp - Random numbers ----------------------------------------===//

#include "Families.h"

namespace ingle::lowering {

void addRandom(Lowerings &table) {}

} // namespace ingle::lowering
