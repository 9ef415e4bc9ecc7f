//===- RepeatedErrors.cpp - One error for many equal ones -----------------===//

#include "ingle/Support/RepeatedErrors.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace {
/// It is an instrumentation only so that the pass manager owns it.
class ErrorCounter : public PassInstrumentation {
public:
  explicit ErrorCounter(MLIRContext *context)
      : engine(context->getDiagEngine()),
        handler(engine.registerHandler(
            [this](Diagnostic &diag) { return hold(diag); })) {}
  ~ErrorCounter() override;

private:
  LogicalResult hold(Diagnostic &diag);

  /// Up to this many equal errors are each worth reading, for their places.
  static constexpr size_t kMaxRepeats = 5;

  DiagnosticEngine &engine;
  DiagnosticEngine::HandlerID handler;
  std::vector<Diagnostic> errors;
  llvm::StringMap<size_t> counts;
};
} // namespace

LogicalResult ErrorCounter::hold(Diagnostic &diag) {
  if (diag.getSeverity() != DiagnosticSeverity::Error)
    return failure();
  if (++counts[diag.str()] <= kMaxRepeats)
    errors.push_back(std::move(diag));
  return success();
}

ErrorCounter::~ErrorCounter() {
  engine.eraseHandler(handler);
  for (Diagnostic &error : errors) {
    size_t &count = counts[error.str()];
    if (count == 0)
      continue;
    if (count > kMaxRepeats)
      error.attachNote() << std::exchange(count, 0) - 1
                         << " more places have the same error";
    engine.emit(std::move(error));
  }
}

void ingle::countRepeatedErrors(PassManager &passes) {
  passes.addInstrumentation(
      std::make_unique<ErrorCounter>(passes.getContext()));
}
