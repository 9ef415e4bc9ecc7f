//===- CudaApiTest.cpp - Our declarations against NVIDIA's header ---------===//

#include "Cuda/Api.h"
#include "Cuda/StridedCopier.h"

#include <gtest/gtest.h>

#include <cstdio>
#include <unistd.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

#if CUDA_VERSION >= 12000

using namespace ingle::runtime::cuda;

/// NVIDIA's type for one of ours.
template <typename T>
struct Theirs : std::type_identity<T> {};
template <typename T>
struct Theirs<T *> : std::type_identity<typename Theirs<T>::type *> {};
template <>
struct Theirs<const KernelNodeParams>
    : std::type_identity<const CUDA_KERNEL_NODE_PARAMS_v2> {};
template <>
struct Theirs<Status> : std::type_identity<CUresult> {};
template <>
struct Theirs<DeviceAttribute> : std::type_identity<CUdevice_attribute> {};
template <>
struct Theirs<FunctionAttribute> : std::type_identity<CUfunction_attribute> {};
template <>
struct Theirs<CaptureStatus> : std::type_identity<CUstreamCaptureStatus> {};
template <>
struct Theirs<JitOption> : std::type_identity<CUjit_option> {};

template <typename... Parameters>
using Signature = CUresult(typename Theirs<Parameters>::type...);

// The header renames a symbol that has a later version, so the second of these
// holds only for the one that it documents.
#define INGLE_SPELL(symbol) #symbol
#define INGLE_COMPARE(name, symbol, ...)                                       \
  static_assert(std::is_same_v<decltype(symbol), Signature<__VA_ARGS__>>);     \
  static_assert(std::string_view(#symbol) == INGLE_SPELL(symbol));
INGLE_CUDA_FUNCTIONS(INGLE_COMPARE)

template <typename Ours>
constexpr bool isSame(Ours ours, typename Theirs<Ours>::type theirs) {
  return sizeof(ours) == sizeof(theirs) && unsigned(ours) == unsigned(theirs);
}

static_assert(isSame(Status::Success, CUDA_SUCCESS));
static_assert(isSame(Status::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY));
static_assert(isSame(Status::NotInitialized, CUDA_ERROR_NOT_INITIALIZED));
static_assert(isSame(Status::NoDevice, CUDA_ERROR_NO_DEVICE));
static_assert(isSame(Status::UnsupportedPtxVersion,
                     CUDA_ERROR_UNSUPPORTED_PTX_VERSION));
static_assert(isSame(Status::IllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS));
static_assert(isSame(Status::LaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT));
static_assert(isSame(Status::Assert, CUDA_ERROR_ASSERT));
static_assert(isSame(Status::HardwareStackError,
                     CUDA_ERROR_HARDWARE_STACK_ERROR));
static_assert(isSame(Status::IllegalInstruction,
                     CUDA_ERROR_ILLEGAL_INSTRUCTION));
static_assert(isSame(Status::MisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS));
static_assert(isSame(Status::InvalidAddressSpace,
                     CUDA_ERROR_INVALID_ADDRESS_SPACE));
static_assert(isSame(Status::InvalidProgramCounter, CUDA_ERROR_INVALID_PC));
static_assert(isSame(Status::LaunchFailed, CUDA_ERROR_LAUNCH_FAILED));
static_assert(isSame(DeviceAttribute::CapabilityMajor,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(isSame(DeviceAttribute::CapabilityMinor,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
static_assert(isSame(DeviceAttribute::MaxSharedBytes,
                     CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
static_assert(isSame(FunctionAttribute::MaxDynamicSharedBytes,
                     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
static_assert(isSame(CaptureStatus::None, CU_STREAM_CAPTURE_STATUS_NONE));
static_assert(isSame(JitOption::ErrorLog, CU_JIT_ERROR_LOG_BUFFER));
static_assert(isSame(JitOption::ErrorLogBytes,
                     CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES));
static_assert(kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(kUntimedEvent == CU_EVENT_DISABLE_TIMING);

#define INGLE_COMPARE_FIELD(ours, theirs)                                      \
  static_assert(offsetof(KernelNodeParams, ours) ==                            \
                offsetof(CUDA_KERNEL_NODE_PARAMS_v2, theirs))
INGLE_COMPARE_FIELD(function, func);
INGLE_COMPARE_FIELD(grid, gridDimX);
INGLE_COMPARE_FIELD(block, blockDimX);
INGLE_COMPARE_FIELD(sharedBytes, sharedMemBytes);
INGLE_COMPARE_FIELD(parameters, kernelParams);
INGLE_COMPARE_FIELD(extra, extra);
INGLE_COMPARE_FIELD(kernel, kern);
INGLE_COMPARE_FIELD(context, ctx);
static_assert(sizeof(KernelNodeParams) == sizeof(CUDA_KERNEL_NODE_PARAMS_v2));

TEST(CudaApi, MatchesTheToolkit) {
  // The only one that is no constant expression.
  EXPECT_EQ(kPerThreadStream, reinterpret_cast<size_t>(CU_STREAM_PER_THREAD));
}

TEST(CudaApi, TheCopyKernelAssembles) {
  if (access(PTXAS, X_OK) != 0)
    GTEST_SKIP() << "the toolkit has no ptxas";
  // NOLINTNEXTLINE(bugprone-command-processor)
  FILE *ptxas = popen("'" PTXAS "' -arch=sm_80 -o /dev/null -", "w");
  ASSERT_TRUE(ptxas);
  std::fputs(StridedCopier::getPtx().c_str(), ptxas);
  EXPECT_EQ(pclose(ptxas), 0);
}

#else

TEST(CudaApi, MatchesTheToolkit) {
  GTEST_SKIP() << "there is no cuda.h of CUDA 12 or later";
}

#endif
