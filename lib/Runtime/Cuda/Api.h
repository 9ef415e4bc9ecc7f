//===- Api.h - The part of the CUDA driver's API that we use ----*- C++ -*-===//
//
// Declared here so that building needs no toolkit. Where there is one,
// test/unit/Runtime/CudaApiTest.cpp compares all of this with its cuda.h.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_CUDA_API_H
#define INGLE_LIB_RUNTIME_CUDA_API_H

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming)
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUkern_st;
struct CUmod_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace ingle::runtime::cuda {

/// Of the device's memory. The host cannot read through it.
using Address = unsigned long long;
/// Null is the context's default stream.
using Stream = CUstream_st *;

enum class Status : unsigned {
  Success = 0,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  UnsupportedPtxVersion = 222,
  IllegalAddress = 700,
  LaunchTimeout = 702,
  Assert = 710,
  HardwareStackError = 714,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  InvalidAddressSpace = 717,
  InvalidProgramCounter = 718,
  LaunchFailed = 719,
};

enum class DeviceAttribute : unsigned {
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  MaxSharedBytes = 97,
};

enum class CaptureStatus : unsigned { None = 0 };
enum class FunctionAttribute : unsigned { MaxDynamicSharedBytes = 8 };
enum class JitOption : unsigned { ErrorLog = 5, ErrorLogBytes = 6 };

inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kUntimedEvent = 2;
/// The handle that stands for another stream in each thread.
inline constexpr size_t kPerThreadStream = 2;

struct KernelNodeParams {
  CUfunc_st *function;
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  void **parameters;
  void **extra;
  CUkern_st *kernel;
  CUctx_st *context;
};

/// CUDA 12.0, the first with all of the functions below.
inline constexpr int kLeastDriverVersion = 12000;

/// Our name, the symbol and the parameters of each. All return a Status.
#define INGLE_CUDA_FUNCTIONS(X)                                                \
  X(init, cuInit, unsigned)                                                    \
  X(getVersion, cuDriverGetVersion, int *)                                     \
  X(getErrorName, cuGetErrorName, Status, const char **)                       \
  X(getErrorString, cuGetErrorString, Status, const char **)                   \
  X(countDevices, cuDeviceGetCount, int *)                                     \
  X(getDevice, cuDeviceGet, int *, int)                                        \
  X(getDeviceName, cuDeviceGetName, char *, int, int)                          \
  X(getDeviceAttribute, cuDeviceGetAttribute, int *, DeviceAttribute, int)     \
  X(retainContext, cuDevicePrimaryCtxRetain, CUctx_st **, int)                 \
  X(releaseContext, cuDevicePrimaryCtxRelease_v2, int)                         \
  X(pushContext, cuCtxPushCurrent_v2, CUctx_st *)                              \
  X(popContext, cuCtxPopCurrent_v2, CUctx_st **)                               \
  X(getCurrentContext, cuCtxGetCurrent, CUctx_st **)                           \
  X(getCurrentDevice, cuCtxGetDevice, int *)                                   \
  X(loadModule, cuModuleLoadDataEx, CUmod_st **, const void *, unsigned,       \
    JitOption *, void **)                                                      \
  X(unloadModule, cuModuleUnload, CUmod_st *)                                  \
  X(getFunction, cuModuleGetFunction, CUfunc_st **, CUmod_st *, const char *)  \
  X(setFunctionAttribute, cuFuncSetAttribute, CUfunc_st *, FunctionAttribute,  \
    int)                                                                       \
  X(allocate, cuMemAlloc_v2, Address *, size_t)                                \
  X(free, cuMemFree_v2, Address)                                               \
  X(allocateInStream, cuMemAllocAsync, Address *, size_t, Stream)              \
  X(freeInStream, cuMemFreeAsync, Address, Stream)                             \
  X(getMemoryInfo, cuMemGetInfo_v2, size_t *, size_t *)                        \
  X(allocatePinned, cuMemHostAlloc, void **, size_t, unsigned)                 \
  X(freePinned, cuMemFreeHost, void *)                                         \
  X(copyToDevice, cuMemcpyHtoDAsync_v2, Address, const void *, size_t, Stream) \
  X(copyToHost, cuMemcpyDtoHAsync_v2, void *, Address, size_t, Stream)         \
  X(copyOnDevice, cuMemcpyDtoDAsync_v2, Address, Address, size_t, Stream)      \
  X(createStream, cuStreamCreate, Stream *, unsigned)                          \
  X(destroyStream, cuStreamDestroy_v2, Stream)                                 \
  X(waitForStream, cuStreamSynchronize, Stream)                                \
  X(getCaptureStatus, cuStreamIsCapturing, Stream, CaptureStatus *)            \
  X(makeStreamWait, cuStreamWaitEvent, Stream, CUevent_st *, unsigned)         \
  X(createEvent, cuEventCreate, CUevent_st **, unsigned)                       \
  X(recordEvent, cuEventRecord, CUevent_st *, Stream)                          \
  X(waitForEvent, cuEventSynchronize, CUevent_st *)                            \
  X(destroyEvent, cuEventDestroy_v2, CUevent_st *)                             \
  X(launchKernel, cuLaunchKernel, CUfunc_st *, unsigned, unsigned, unsigned,   \
    unsigned, unsigned, unsigned, unsigned, Stream, void **, void **)          \
  X(createGraph, cuGraphCreate, CUgraph_st **, unsigned)                       \
  X(addKernelNode, cuGraphAddKernelNode_v2, CUgraphNode_st **, CUgraph_st *,   \
    CUgraphNode_st *const *, size_t, const KernelNodeParams *)                 \
  X(instantiateGraph, cuGraphInstantiateWithFlags, CUgraphExec_st **,          \
    CUgraph_st *, unsigned long long)                                          \
  X(updateKernelNode, cuGraphExecKernelNodeSetParams_v2, CUgraphExec_st *,     \
    CUgraphNode_st *, const KernelNodeParams *)                                \
  X(launchGraph, cuGraphLaunch, CUgraphExec_st *, Stream)                      \
  X(destroyExecutableGraph, cuGraphExecDestroy, CUgraphExec_st *)              \
  X(destroyGraph, cuGraphDestroy, CUgraph_st *)

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_API_H
