//===- Walks.h - Searching, pruning and printing ops ------------*- C++ -*-===//

#ifndef INGLE_SUPPORT_WALKS_H
#define INGLE_SUPPORT_WALKS_H

#include "mlir/IR/Operation.h"

#include <string>

namespace ingle {

/// Whether `root`, or any op in it, matches.
bool containsOp(mlir::Operation *root,
                llvm::function_ref<bool(mlir::Operation *)> matches);

template <typename... Ops>
bool containsOp(mlir::Operation *root) {
  return containsOp(root, llvm::IsaPred<Ops...>);
}

/// Erases the pure ops in `root` whose results nothing needs.
void eraseUnused(mlir::Operation *root);

/// The text of `op`, without locations and whatever the command line's flags.
/// MLIR's own hashes differ from one process to the next.
std::string printForHash(mlir::Operation *op);

} // namespace ingle

#endif // INGLE_SUPPORT_WALKS_H
