//===- Target.cpp - What passes know about a machine ----------------------===//

#include "ingle/Backend/Target.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;
using namespace ingle;

static constexpr StringLiteral kX86 = "x86_64-unknown-linux-gnu";
static constexpr StringLiteral kArm = "aarch64-unknown-linux-gnu";
static constexpr int64_t kKiB = 1024;

/// Those of one architecture go from the lowest level to the highest.
static constexpr Target kTargets[] = {
    {"x86-64", 16, 16, 32 * kKiB, 256 * kKiB, /*hasFma=*/false,
     /*hasBF16Dot=*/false, kX86, "x86-64", "", "generic"},
    {"x86-64-v2", 16, 16, 32 * kKiB, 256 * kKiB, /*hasFma=*/false,
     /*hasBF16Dot=*/false, kX86, "x86-64-v2", "", "generic"},
    {"x86-64-v3", 32, 16, 32 * kKiB, 512 * kKiB, /*hasFma=*/true,
     /*hasBF16Dot=*/false, kX86, "x86-64-v3", "", "x86-64-v3"},
    {"x86-64-v4", 64, 32, 32 * kKiB, 1024 * kKiB, /*hasFma=*/true,
     /*hasBF16Dot=*/false, kX86, "x86-64-v4", "", "x86-64-v4"},
    {"x86-64-v4+bf16", 64, 32, 32 * kKiB, 1024 * kKiB, /*hasFma=*/true,
     /*hasBF16Dot=*/true, kX86, "x86-64-v4", "+avx512bf16", "x86-64-v4"},
    {"aarch64", 16, 32, 64 * kKiB, 512 * kKiB, /*hasFma=*/true,
     /*hasBF16Dot=*/false, kArm, "generic", "+neon", "generic"},
};

static constexpr StringLiteral kGPUPrefix = "cuda:";

/// Each with the oldest PTX that has all that kernels use, for older drivers.
static constexpr std::pair<StringLiteral, StringLiteral> kGPUs[] = {
    {"cuda:sm_80", "+ptx78"},  {"cuda:sm_86", "+ptx78"},
    {"cuda:sm_87", "+ptx78"},  {"cuda:sm_89", "+ptx78"},
    {"cuda:sm_90", "+ptx78"},  {"cuda:sm_90a", "+ptx80"},
    {"cuda:sm_100", "+ptx86"}, {"cuda:sm_100a", "+ptx86"},
    {"cuda:sm_103", "+ptx88"}, {"cuda:sm_103a", "+ptx88"},
    {"cuda:sm_110", "+ptx90"}, {"cuda:sm_110a", "+ptx90"},
    {"cuda:sm_120", "+ptx87"}, {"cuda:sm_120a", "+ptx87"},
    {"cuda:sm_121", "+ptx88"}, {"cuda:sm_121a", "+ptx88"},
};

static bool isHostArm() {
  return llvm::Triple(llvm::sys::getProcessTriple()).isAArch64();
}

/// It has little to do, so it is a level that any such machine has.
static Target getDrivingCPU() {
  return *lookupTarget(isHostArm() ? "aarch64" : "x86-64-v2");
}

Target Target::getCPU() const { return isGPU() ? getDrivingCPU() : *this; }

static std::optional<Target> lookupGPU(StringRef name) {
  for (auto [known, ptx] : kGPUs) {
    if (known != name)
      continue;
    Target target = getDrivingCPU();
    target.name = known;
    target.vectorBytes = 128;
    target.hasFma = true;
    target.chip = known.drop_front(kGPUPrefix.size());
    target.ptx = ptx;
    return target;
  }
  return std::nullopt;
}

static llvm::StringMap<bool> getCpuFeatures(StringRef cpu) {
  SmallVector<StringRef> listed;
  llvm::X86::getFeaturesForCPU(cpu, listed);
  llvm::StringMap<bool> features;
  for (StringRef feature : listed) {
    features[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, features);
  }
  return features;
}

static llvm::StringMap<bool> getFeatures(const Target &target) {
  llvm::StringMap<bool> features = getCpuFeatures(target.cpu);
  for (StringRef feature : llvm::split(target.features, ','))
    if (feature.consume_front("+"))
      features[feature] = true;
  return features;
}

static bool isSupported(const Target &target,
                        const llvm::StringMap<bool> &cpu) {
  // What the lowest level needs is a given, and is not always listed.
  llvm::StringMap<bool> baseline = getFeatures(kTargets[0]);
  return llvm::all_of(getFeatures(target), [&](const auto &feature) {
    return cpu.lookup(feature.first()) || baseline.contains(feature.first());
  });
}

std::optional<Target> ingle::lookupTarget(StringRef name) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return target;
  if (name.starts_with(kGPUPrefix))
    return lookupGPU(name);

  bool isArm = name == "host"
                   ? isHostArm()
                   : name != "generic" && llvm::AArch64::parseCpu(name);
  if (isArm)
    return lookupTarget("aarch64");

  llvm::StringMap<bool> features;
  if (name == "host")
    features = llvm::sys::getHostCPUFeatures();
  else if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) !=
           llvm::X86::CK_None)
    features = getCpuFeatures(name);
  else
    return std::nullopt;
  return *llvm::find_if(llvm::reverse(kTargets), [&](const auto &target) {
    return target.triple == kX86 && isSupported(target, features);
  });
}

FailureOr<Target> ingle::lookupTarget(StringRef name, Location loc) {
  if (std::optional<Target> target = lookupTarget(name))
    return *target;
  InFlightDiagnostic diag = emitError(loc) << "unknown target '" << name << "'";
  if (name.starts_with_insensitive("cuda") || name.starts_with("sm_") ||
      name.equals_insensitive("gpu")) {
    diag.attachNote() << "for a GPU, use one of "
                      << llvm::join(llvm::make_first_range(kGPUs), ", ");
    return diag;
  }
  Diagnostic &note = diag.attachNote() << "use host, ";
  for (const Target &target : kTargets)
    note << target.name << ", ";
  note << "or LLVM's name of a CPU, such as haswell or neoverse-n1";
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

bool ingle::isForGPU(Operation *function) {
  auto name = function->getAttrOfType<StringAttr>(kTargetAttr);
  return name && name.getValue().starts_with(kGPUPrefix);
}

bool ingle::runsOn(const Target &code, const Target &machine) {
  return code.getCPU().name == machine.getCPU().name ||
         (code.triple == kX86 && machine.triple == kX86 &&
          isSupported(code, getFeatures(machine)));
}
