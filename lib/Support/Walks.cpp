//===- Walks.cpp - Searching, pruning and printing ops --------------------===//

#include "ingle/Support/Walks.h"

#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

bool ingle::containsOp(Operation *root,
                       function_ref<bool(Operation *)> matches) {
  auto visit = [&](Operation *op) {
    return matches(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk<WalkOrder::PreOrder>(visit).wasInterrupted();
}

void ingle::eraseUnused(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      op->erase();
  });
}

std::string ingle::printForHash(Operation *op) {
  OpPrintingFlags flags;
  flags.printGenericOpForm()
      .useLocalScope()
      .enableDebugInfo(false)
      .printNameLocAsPrefix(false)
      .printUniqueSSAIDs(false)
      .printValueUsers(false)
      .skipRegions(false)
      .elideLargeElementsAttrs(INT64_MAX)
      .printLargeElementsAttrWithHex();
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, flags);
  return text;
}
