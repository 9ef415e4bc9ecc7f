//===- Kernel.h - A kernel that the driver has compiled ---------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_KERNEL_H
#define INGLE_LIB_RUNTIME_CUDA_KERNEL_H

#include "Context.h"
#include "ingle/Runtime/ABI.h"

namespace ingle::runtime::cuda {

struct Kernel {
  Kernel(const Context &context, const abi::Kernel &source);

  Owned<CUmod_st, &Driver::unloadModule> module;
  CUfunc_st *function = nullptr;
  unsigned threads, sharedBytes;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_KERNEL_H
