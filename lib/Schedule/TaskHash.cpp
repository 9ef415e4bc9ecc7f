//===- TaskHash.cpp - What identifies a task ------------------------------===//

#include "TaskHash.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

// MLIR's own hashes differ from one process to the next, so this takes text.
std::string ingle::hashTask(func::FuncOp task) {
  OwningOpRef<func::FuncOp> bare = func::FuncOp::create(
      task.getLoc(), /*name=*/"task", task.getFunctionType());
  IRMapping mapping;
  task.getBody().cloneInto(&bare->getBody(), mapping);
  std::string text;
  llvm::raw_string_ostream stream(text);
  // Flags of the command line, such as one that elides constants, must not
  // count.
  bare->print(stream, OpPrintingFlags()
                          .printGenericOpForm()
                          .useLocalScope()
                          .enableDebugInfo(false)
                          .printNameLocAsPrefix(false)
                          .elideLargeElementsAttrs(INT64_MAX));
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true,
                         /*Width=*/16);
}
