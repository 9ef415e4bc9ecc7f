//===- SourceNames.h - Keeping the names that the input has -----*- C++ -*-===//

#ifndef INGLE_TOOLS_INGLE_OPT_SOURCENAMES_H
#define INGLE_TOOLS_INGLE_OPT_SOURCENAMES_H

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/SourceMgr.h"

namespace ingle {

/// Before the first pass, gives each value the name that it has in the text of
/// `sources`, which MLIR's parser forgets.
void keepSourceNames(mlir::PassManager &passes, llvm::SourceMgr &sources);

} // namespace ingle

#endif // INGLE_TOOLS_INGLE_OPT_SOURCENAMES_H
