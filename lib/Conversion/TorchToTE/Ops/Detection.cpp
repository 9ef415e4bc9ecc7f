//===- Detection.cpp - The ops of torchvision -----------------------------===//

#include "Families.h"

namespace ingle::lowering {

void addDetection(Lowerings &table) {}

} // namespace ingle::lowering
