//===- LibraryDescription.h - What a library says of itself -----*- C++ -*-===//

#ifndef INGLE_PROGRAM_LIBRARYDESCRIPTION_H
#define INGLE_PROGRAM_LIBRARYDESCRIPTION_H

#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"

#include "llvm/Support/JSON.h"

namespace ingle {

/// The description's keys for `ingle.checkpoint_names` and `ingle.state_dict`,
/// if the module has them.
llvm::json::Object describeCheckpoints(mlir::ModuleOp module);

/// The JSON by which a library describes itself. `gpu` is empty if it has none.
std::string getDescription(llvm::ArrayRef<FunctionInfo> functions,
                           llvm::StringRef cpu, llvm::StringRef gpu = "",
                           llvm::json::Object checkpoints = {});

} // namespace ingle

#endif // INGLE_PROGRAM_LIBRARYDESCRIPTION_H
