//===- Driver.cpp - NVIDIA's driver, loaded when first needed -------------===//

#include "Driver.h"

#include "Platform/Loader.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Platform/Process.h"

#include <atomic>
#include <cstdlib>
#include <mutex>

using namespace ingle::runtime;

static cuda::Driver loadedDriver;
/// The process that started the driver, or 0.
static std::atomic<int> driverOwner = 0;

static constexpr const char *kForkAdvice =
    "start the process with multiprocessing's \"spawn\" method, or load the "
    "model only after the fork";

const cuda::Driver &cuda::driver() { return loadedDriver; }

bool cuda::isForkedChild() {
  int owner = driverOwner;
  return owner != 0 && owner != getProcessId();
}

void cuda::checkNotForkedChild() {
  if (isForkedChild())
    throw Error(std::string("a forked child cannot use the GPU once its parent "
                            "has; ") +
                kForkAdvice);
}

static std::string describeStatus(cuda::Status status) {
  const char *name = nullptr, *text = nullptr;
  loadedDriver.getErrorName.unchecked(status, &name);
  loadedDriver.getErrorString.unchecked(status, &text);
  if (!name || !text)
    return "error " + std::to_string(unsigned(status));
  return std::string(name) + ": " + text;
}

void cuda::throwDriverError(Status status, const char *symbol) {
  std::string cause = describeStatus(status);
  switch (status) {
  case Status::OutOfMemory:
    throw Error(std::string("out of memory in ") + symbol +
                "; free some of the GPU's, or give the model a memory budget");
  case Status::IllegalAddress:
  case Status::LaunchTimeout:
  case Status::Assert:
  case Status::HardwareStackError:
  case Status::IllegalInstruction:
  case Status::MisalignedAddress:
  case Status::InvalidAddressSpace:
  case Status::InvalidProgramCounter:
  case Status::LaunchFailed:
    throw Error("a kernel faulted on the GPU, in this call or before it (" +
                cause +
                "); CUDA cannot go on in this process, so restart it, under "
                "compute-sanitizer to learn whose kernel it was");
  default:
    throw Error(std::string("the CUDA driver failed in ") + symbol + " (" +
                cause + ")");
  }
}

std::string cuda::formatDriverVersion() {
  int version = 0;
  loadedDriver.getVersion(&version);
  return "CUDA " + std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

static void findDriverFunctions() {
  const char *chosen = std::getenv("INGLE_CUDA_DRIVER");
  std::string path = chosen && *chosen ? chosen : "libcuda.so.1";
  std::string advice = "; install NVIDIA's driver, or give its path in "
                       "INGLE_CUDA_DRIVER";
  std::optional<SystemLibrary> library;
  if (auto fault = catchFailure([&] { library.emplace(path); }))
    throw Error("the CUDA driver cannot be loaded (" + *fault + ")" + advice);
  const char *missing = nullptr;
  auto find = [&](auto &function) {
    function.unchecked = reinterpret_cast<decltype(function.unchecked)>(
        library->findSymbol(function.symbol));
    if (!function.unchecked && !missing)
      missing = function.symbol;
  };
#define INGLE_FIND(name, ...) find(loadedDriver.name);
  INGLE_CUDA_FUNCTIONS(INGLE_FIND)
#undef INGLE_FIND

  int version = 0;
  if (auto *getVersion = loadedDriver.getVersion.unchecked;
      getVersion && getVersion(&version) == cuda::Status::Success &&
      version < cuda::kLeastDriverVersion)
    throw Error("the driver is that of " + cuda::formatDriverVersion() +
                ", and Ingle needs 12.0 or later; upgrade NVIDIA's driver");
  if (missing)
    throw Error(path + " is no CUDA driver: it has no " + missing + advice);
}

void cuda::loadDriver() {
  checkNotForkedChild();
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  if (driverOwner != 0)
    return;
  findDriverFunctions();
  int devices = 0;
  Status status = loadedDriver.init.unchecked(0);
  if (status == Status::Success)
    loadedDriver.countDevices(&devices);
  else if (status != Status::NoDevice)
    throw Error("the CUDA driver does not start (" + describeStatus(status) +
                "); " +
                // As when it was PyTorch that started it, before a fork.
                (status == Status::NotInitialized
                     ? std::string("in a forked child, ") + kForkAdvice
                     : "see whether nvidia-smi works"));
  if (devices == 0)
    throw Error("the CUDA driver finds no GPU; check CUDA_VISIBLE_DEVICES, and "
                "that nvidia-smi lists one");
  driverOwner = getProcessId();
}
