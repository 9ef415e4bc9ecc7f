//===- Sweeps.h - The loops of a sweep --------------------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_CPU_SWEEPS_H
#define INGLE_LIB_BACKEND_CPU_SWEEPS_H

#include "ingle/Backend/Common/BodyEmitter.h"

#include "SweepPlan.h"

namespace ingle::te {

/// One of `count` nearly equal shares of some work.
struct Share {
  IndexExpr number = 0;
  Size count = 1;
};

/// Emits a share of the elements that `plan` is for.
void emitSweep(KernelBuilder &builder, BodyEmitter &emitter,
               const SweepPlan &plan, StageAttr stage, const Target &target,
               const Share &share = {});

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_SWEEPS_H
