//===- Polls.h - Letting the runtime end a long loop ------------*- C++ -*-===//

#ifndef INGLE_LIB_PROGRAM_POLLS_H
#define INGLE_LIB_PROGRAM_POLLS_H

#include "ABIBuilder.h"

namespace ingle {

/// Has each loop of `function` that may run for long poll the runtime, about
/// once a millisecond. `getInstance` is called only if there is such a loop.
void addPolls(ABIBuilder &builder, mlir::func::FuncOp function,
              llvm::function_ref<mlir::Value()> getInstance);

} // namespace ingle

#endif // INGLE_LIB_PROGRAM_POLLS_H
