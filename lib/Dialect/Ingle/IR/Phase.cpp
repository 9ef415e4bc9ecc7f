//===- Phase.cpp - How far IR has been compiled ---------------------------===//

#include "ingle/Dialect/Ingle/IR/Phase.h"

#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Types.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace ingle;

bool ingle::isLibrary(Operation *root) {
  auto module = dyn_cast<ModuleOp>(root);
  Operation *symbol =
      module ? module.lookupSymbol(abi::kLibrarySymbol) : nullptr;
  return symbol && symbol->getName().getStringRef() == "llvm.mlir.global";
}

namespace {
/// What a walk has seen. It knows the other dialects by name alone, since they
/// depend on this one.
struct PhaseEvidence {
  void add(TypeRange types) {
    for (Type type : types) {
      hasTorch |= isTorchType(type);
      hasTensors |= isa<TensorType>(type);
    }
  }

  void add(Operation *op) {
    StringRef name = op->getName().getStringRef();
    hasTorch |= name.starts_with("torch.");
    hasRelease |= name == "lazy.release";
    add(op->getOperandTypes());
    add(op->getResultTypes());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        add(block.getArgumentTypes());
    // A declaration has no block to show its types.
    if (op->getNumRegions() == 1 && op->getRegion(0).empty())
      if (auto function = dyn_cast<FunctionOpInterface>(op)) {
        add(function.getArgumentTypes());
        add(function.getResultTypes());
      }
  }

  bool hasTorch = false, hasTensors = false, hasRelease = false;
  bool hasKernel = false;
};
} // namespace

Phase ingle::getPhase(Operation *root) {
  if (isLibrary(root))
    return Phase::Library;
  PhaseEvidence seen;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getName().getStringRef() == "te.kernel") {
      seen.hasKernel = true;
      return WalkResult::skip();
    }
    seen.add(op);
    return seen.hasTorch ? WalkResult::interrupt() : WalkResult::advance();
  });
  if (seen.hasTorch)
    return Phase::Torch;
  if (seen.hasTensors)
    return seen.hasRelease ? Phase::Lazy : Phase::Tensors;
  return seen.hasKernel ? Phase::Buffers : Phase::Loops;
}
