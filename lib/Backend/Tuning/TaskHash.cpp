//===- TaskHash.cpp - What identifies a task ------------------------------===//

#include "TaskHash.h"

#include "ingle/Support/Walks.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

std::string ingle::hashTask(func::FuncOp task) {
  OwningOpRef<func::FuncOp> bare = func::FuncOp::create(
      task.getLoc(), /*name=*/"task", task.getFunctionType());
  IRMapping mapping;
  task.getBody().cloneInto(&bare->getBody(), mapping);
  return llvm::utohexstr(llvm::xxh3_64bits(printForHash(*bare)),
                         /*LowerCase=*/true,
                         /*Width=*/16);
}
