//===- NVIDIABackend.cpp - The back end for NVIDIA's GPUs -----------------===//

#include "NVIDIABackend.h"

#include "DefaultSchedules.h"
#include "ScheduleLimits.h"
#include "ingle/Backend/MatrixInstruction.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

NVIDIABackend::NVIDIABackend(const TargetSpec &spec)
    : Backend(spec, getInstructionTable()),
      llvmFeatures("+ptx" + std::to_string(spec.ptxVersion)) {
  target.vectorBytes = kWarpThreads * int64_t{sizeof(float)};
  // Only the estimates that all back ends share read these.
  target.vectorRegisters = 16;
  target.l1Bytes = 32 << 10;
  target.l2Bytes = 256 << 10;
  target.codegen = {"nvptx64-nvidia-cuda", target.name.split(':').second,
                    llvmFeatures, /*tuneCpu=*/""};
}

/// It has little to do, so it is a level that any such machine has.
const Target &NVIDIABackend::getHost() const {
  static const Target host =
      *lookupTarget(lookupTarget("host")->architecture == Architecture::AArch64
                        ? "aarch64"
                        : "x86-64-v2");
  return host;
}

Operation *NVIDIABackend::findUnsupportedOp(Operation *root) const {
  return findCPUOnlyOp(root);
}

bool NVIDIABackend::canShareTask(ArrayRef<ComputeOp> stages) const {
  if (std::optional<Attention> attention = Attention::match(stages))
    return chooseAttentionSchedule(*attention) != nullptr;
  return fitRowsSchedule(stages, kMaxRowTeam, /*lanes=*/1) != nullptr;
}

Attribute NVIDIABackend::getDefaultSchedule(ArrayRef<ComputeOp> stages) const {
  return scheduleForGPU(stages, target);
}

std::string NVIDIABackend::findMisfit(func::FuncOp task,
                                      Attribute schedule) const {
  return findGPUMisfit(task, schedule);
}
