//===- RunPrepare.h - Running the code that packs weights -------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_RUNPREPARE_H
#define INGLE_LIB_RUNTIME_EXECUTION_RUNPREPARE_H

#include "Library.h"
#include "Weights/PackWeights.h"

namespace ingle::runtime {

/// `packer` must outlive the result. It has only to be runnable, and to have a
/// `prepare`, once that is called.
PrepareRunner getPrepareRunner(const Library &packer);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_RUNPREPARE_H
