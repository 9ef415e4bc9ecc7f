//===- RunPrepare.h - Running the code that packs weights -------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_RUNPREPARE_H
#define INGLE_LIB_RUNTIME_EXECUTION_RUNPREPARE_H

#include "Library.h"
#include "Weights/WeightPacking.h"

namespace ingle::runtime {

/// `packer` must outlive the result. Call that only if `packer` is runnable and
/// has a `prepare`.
PrepareRunner getPrepareRunner(const Library &packer);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_RUNPREPARE_H
