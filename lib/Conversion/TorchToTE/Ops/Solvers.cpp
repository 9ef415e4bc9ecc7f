//===- Solvers.cpp - Small linear algebra ---------------------------------===//

#include "Families.h"

namespace ingle::lowering {

void addSolvers(Lowerings &table) {}

} // namespace ingle::lowering
