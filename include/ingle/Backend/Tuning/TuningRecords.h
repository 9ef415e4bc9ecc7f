//===- TuningRecords.h - Schedules that tuning found ------------*- C++ -*-===//
//
// The only reader of the file that docs/formats.md describes. `ingle.tune`
// appends to it, and learns what it holds from `ingle-compile --print-records`.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_TUNING_TUNINGRECORDS_H
#define INGLE_BACKEND_TUNING_TUNINGRECORDS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

#include <map>

namespace ingle {

class TuningRecords {
public:
  /// Reports the first line that is no record. An empty path gives no records.
  /// The context must have loaded the `te` dialect.
  static mlir::FailureOr<TuningRecords> read(llvm::StringRef path,
                                             mlir::MLIRContext *context);

  /// The schedule of the best record for `task`, or null. Warns of one that
  /// does not fit.
  mlir::Attribute findSchedule(mlir::func::FuncOp task,
                               llvm::StringRef target) const;

  /// The `records` that no later line replaces, and the `cut_bytes` of a last
  /// line that is cut short.
  llvm::json::Value toJSON() const;

private:
  struct Record {
    mlir::Location loc;
    std::string schedule;
    /// What the compiler goes by. It is 0 unless the record is accepted.
    double speedup;
    /// The other keys of the format, where their values are valid.
    llvm::json::Object fields;
  };

  mlir::LogicalResult readLine(llvm::StringRef line, bool mayBeCut,
                               mlir::Location loc);
  static std::vector<Record> keepLatest(llvm::ArrayRef<Record> lines);

  /// By the task's hash and target, in the order of the file.
  std::map<std::pair<std::string, std::string>, std::vector<Record>> records;
  size_t cutBytes = 0;
};

} // namespace ingle

#endif // INGLE_BACKEND_TUNING_TUNINGRECORDS_H
