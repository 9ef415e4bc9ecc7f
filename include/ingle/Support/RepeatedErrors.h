//===- RepeatedErrors.h - One error for many equal ones ---------*- C++ -*-===//

#ifndef INGLE_SUPPORT_REPEATEDERRORS_H
#define INGLE_SUPPORT_REPEATEDERRORS_H

#include "mlir/Pass/PassManager.h"

namespace ingle {

/// Holds back the context's errors until `passes` is destroyed. Where more than
/// a few have the same message, only the first is reported, with their number.
void countRepeatedErrors(mlir::PassManager &passes);

} // namespace ingle

#endif // INGLE_SUPPORT_REPEATEDERRORS_H
