//===- Machines.h - What a CPU's features stand for -------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_CPU_MACHINES_H
#define INGLE_LIB_BACKEND_CPU_MACHINES_H

#include "ingle/Backend/Target.h"

#include <string>

namespace ingle {

/// Fills in the vectors, the caches and LLVM's names that go with a target's
/// features. `llvmFeatures` keeps the text that `target` then points to.
void describeCPU(Target &target, std::string &llvmFeatures);

/// The best target that "host" or a CPU that LLVM names runs, or null for
/// another name.
const TargetSpec *findBestTargetForCPU(llvm::StringRef cpu);

} // namespace ingle

#endif // INGLE_LIB_BACKEND_CPU_MACHINES_H
