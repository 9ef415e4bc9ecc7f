//===- TuningRecords.h - Schedules that tuning found ------------*- C++ -*-===//
//
// docs/formats.md describes the file, and python/ingle/_tuning writes it.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_TUNING_TUNINGRECORDS_H
#define INGLE_LIB_BACKEND_TUNING_TUNINGRECORDS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace ingle {

class TuningRecords {
public:
  /// Reports the first line that is no record. An empty path gives no records.
  mlir::LogicalResult read(llvm::StringRef path, mlir::MLIRContext *context);

  /// Gives `task` the schedule of its best record, and returns whether it did.
  /// Warns of one that does not fit.
  bool apply(mlir::func::FuncOp task, llvm::StringRef target) const;

private:
  struct Accepted {
    double speedup;
    mlir::Location loc;
  };

  mlir::LogicalResult readLine(llvm::StringRef line, bool mayBeTorn,
                               mlir::Location loc);

  /// By the task's hash and target, and then by the schedule's text.
  std::map<std::pair<std::string, std::string>, std::map<std::string, Accepted>>
      accepted;
};

} // namespace ingle

#endif // INGLE_LIB_BACKEND_TUNING_TUNINGRECORDS_H
