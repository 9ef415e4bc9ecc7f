//===- Target.cpp - What passes know about a machine ----------------------===//

#include "ingle/Backend/Target.h"

#include "CPU/CPUBackend.h"
#include "CPU/Machines.h"
#include "NVIDIA/NVIDIABackend.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace ingle;

static std::unique_ptr<Backend> createBackend(const TargetSpec &spec) {
  switch (spec.architecture) {
  case Architecture::X86:
  case Architecture::AArch64:
    return std::make_unique<CPUBackend>(spec);
  case Architecture::NVPTX:
    return std::make_unique<NVIDIABackend>(spec);
  }
  llvm_unreachable("unknown architecture");
}

static const Backend *findBackend(StringRef name) {
  static const auto backends = llvm::map_to_vector(kTargets, createBackend);
  const TargetSpec *spec = findTargetSpec(name);
  if (!spec)
    spec = findBestTargetForCPU(name);
  return spec ? backends[spec - kTargets].get() : nullptr;
}

const Target &Target::getHost() const { return backend->getHost(); }

std::optional<Target> ingle::lookupTarget(StringRef name) {
  const Backend *backend = findBackend(name);
  return backend ? std::optional(backend->getTarget()) : std::nullopt;
}

FailureOr<Target> ingle::lookupTarget(StringRef name, Location loc) {
  if (std::optional<Target> target = lookupTarget(name))
    return *target;
  bool meansGPU = name.starts_with_insensitive("cuda") ||
                  name.starts_with("sm_") || name.equals_insensitive("gpu");
  SmallVector<StringRef> known;
  for (const TargetSpec &spec : kTargets)
    if ((spec.architecture == Architecture::NVPTX) == meansGPU)
      known.push_back(spec.name);
  InFlightDiagnostic diag = emitError(loc) << "unknown target '" << name << "'";
  if (meansGPU)
    diag.attachNote() << "for a GPU, use one of " << llvm::join(known, ", ");
  else
    diag.attachNote()
        << "use host, " << llvm::join(known, ", ")
        << ", or LLVM's name of a CPU, such as haswell or neoverse-n1";
  return diag;
}

FailureOr<Target> ingle::getTarget(Operation *function) {
  if (auto name = function->getAttrOfType<StringAttr>(kTargetAttr))
    return lookupTarget(name, function->getLoc());
  InFlightDiagnostic diag = emitError(function->getLoc())
                            << "@"
                            << SymbolTable::getSymbolName(function).getValue()
                            << " has no " << kTargetAttr << " string";
  diag.attachNote() << "--ingle-set-target gives each function one";
  return diag;
}

FailureOr<Target> ingle::getTargetOrHost(Operation *function) {
  return function->hasAttr(kTargetAttr)
             ? getTarget(function)
             : lookupTarget("host", function->getLoc());
}

const Backend &ingle::getBackend(Operation *function) {
  auto name = function->getAttrOfType<StringAttr>(kTargetAttr);
  const Backend *backend = name ? findBackend(name) : nullptr;
  return backend ? *backend : *findBackend("host");
}

bool ingle::runsOn(const Target &code, const Target &machine) {
  return machine.getHost().features.contains(code.getHost().features);
}
