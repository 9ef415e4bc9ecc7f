//===- Kernel.cpp - A kernel that the driver has compiled -----------------===//

#include "Kernel.h"

#include "ingle/Runtime/Error.h"

namespace ingle::runtime::cuda {

/// What follows ".version", such as "8.0".
static std::string getPtxVersion(std::string_view ptx) {
  size_t start = ptx.find_first_of("0123456789", ptx.find(".version"));
  if (start == std::string_view::npos)
    return "?";
  size_t end = ptx.find_first_not_of("0123456789.", start);
  return std::string(ptx.substr(start, end - start));
}

static CUmod_st *loadPtx(const abi::Kernel &source) {
  char log[1024] = "";
  JitOption options[] = {JitOption::ErrorLog, JitOption::ErrorLogBytes};
  void *values[] = {log, toPointer(sizeof(log) - 1)};
  CUmod_st *module = nullptr;
  Status status = driver().loadModule.unchecked(
      &module, source.ptx, std::size(options), options, values);
  if (status == Status::UnsupportedPtxVersion)
    throw Error("the driver is that of " + formatDriverVersion() +
                ", which is too old for PTX " + getPtxVersion(source.ptx) +
                "; upgrade NVIDIA's driver");
  try {
    driver().loadModule.check(status);
  } catch (const Error &error) {
    throw Error(std::string("kernel '") + source.name +
                "' does not load: " + error.what() + (*log ? ": " : "") + log);
  }
  return module;
}

Kernel::Kernel(const Context &context, const abi::Kernel &source)
    : module(loadPtx(source), {&context}), threads(source.threads),
      sharedBytes(source.sharedBytes) {
  driver().getFunction(&function, module.get(), source.name);
  if (sharedBytes > 0)
    driver().setFunctionAttribute(
        function, FunctionAttribute::MaxDynamicSharedBytes, sharedBytes);
}

} // namespace ingle::runtime::cuda
