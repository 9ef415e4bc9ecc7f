//===- Buffers.cpp - Where a buffer lies, and what writes it --------------===//

#include "ingle/Dialect/TE/Analysis/Buffers.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace ingle;

bool te::liesOnHost(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  Operation *maker = buffer.getDefiningOp();
  return maker && (isa<memref::AllocaOp, memref::GetGlobalOp>(maker) ||
                   maker->hasAttr(kHostBufferAttr));
}

te::Written te::findWrites(Value buffer, const SymbolTable &symbols) {
  Written found = Written::Never;
  SetVector<Value> aliases;
  aliases.insert(buffer);
  for (size_t i = 0; i < aliases.size(); ++i) {
    Value alias = aliases[i];
    for (OpOperand &use : alias.getUses()) {
      Operation *user = use.getOwner();
      auto invoke = dyn_cast<InvokeOp>(user);
      if (invoke ? llvm::is_contained(invoke.getOutputs(), alias)
                 : hasEffect<MemoryEffects::Write>(user, alias))
        return Written::ByKnownOp;
      auto call = dyn_cast<func::CallOp>(user);
      auto callee =
          call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
      if (callee && !callee.isExternal() &&
          callee.getFunctionType() == call.getCalleeType())
        aliases.insert(callee.getArgument(use.getOperandNumber()));
      else if (isa<ViewLikeOpInterface>(user))
        aliases.insert_range(user->getResults());
      else if (!isa<InvokeOp, memref::DimOp>(user) &&
               !hasEffect<MemoryEffects::Read>(user, alias))
        found = Written::Perhaps;
    }
  }
  return found;
}
