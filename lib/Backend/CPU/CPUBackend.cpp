//===- CPUBackend.cpp - The back end for x86-64 and AArch64 ---------------===//

#include "CPUBackend.h"

#include "DefaultSchedules.h"
#include "Machines.h"
#include "Sharing.h"
#include "ingle/Backend/MatrixInstruction.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

CPUBackend::CPUBackend(const TargetSpec &spec)
    : Backend(spec, getInstructionTable()) {
  describeCPU(target, llvmFeatures);
}

bool CPUBackend::canShareTask(ArrayRef<ComputeOp> stages) const {
  return chooseSharing(stages, target).has_value();
}

Attribute CPUBackend::getDefaultSchedule(ArrayRef<ComputeOp> stages) const {
  return scheduleForCPU(stages, target);
}
