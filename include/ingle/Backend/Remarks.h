//===- Remarks.h - Why an optimization was missed ---------------*- C++ -*-===//
//
// Passes explain themselves through MLIR's remark engine, which
// `--remarks-filter` turns on. The layers of a model miss the same things at
// the same source lines, so such remarks are merged. The first layer stands
// for all, and `Count` says how many there are:
//
//   model.py:9: remark: [Missed] NotFused | Category:fusion | Function=forward
//     | Count=12, Module=layers.0.fc, Reader="...", Reason="...", Result=...
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_REMARKS_H
#define INGLE_BACKEND_REMARKS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

#include <string>

namespace ingle {

/// Why a compute is not substituted into its reader.
inline constexpr llvm::StringLiteral kFusionRemarks = "fusion";
/// Why a compute and its reader are in different tasks.
inline constexpr llvm::StringLiteral kGroupingRemarks = "grouping";
/// Why large work has no register tile, no vectors or no threads.
inline constexpr llvm::StringLiteral kScheduleRemarks = "schedule";
inline constexpr llvm::StringLiteral kRemarkCategories[] = {
    kFusionRemarks, kGroupingRemarks, kScheduleRemarks};

/// Collects the remarks of one category, and emits them when it is destroyed.
class MissedRemarks {
public:
  MissedRemarks(mlir::MLIRContext *context, llvm::StringLiteral category);
  MissedRemarks(const MissedRemarks &) = delete;
  ~MissedRemarks();

  /// Whether the user asked for this category.
  bool isEnabled() const { return enabled; }

  /// Remarks on the ops of a task now name the layer that made this call of it.
  /// With null, they name the ops' own locations.
  void setCall(mlir::Operation *op) { call = op; }

  /// Notes that `op`, or the compute whose body has it, missed what `name`
  /// says, unless `reason` is empty. Work that runs only once is not worth a
  /// remark, and gets none. The op may be erased afterwards.
  void add(llvm::StringLiteral name, mlir::Operation *op, std::string reason,
           mlir::Operation *reader = nullptr);

private:
  struct Remark {
    llvm::StringRef name;
    llvm::StringRef function;
    mlir::Location loc;
    mlir::LocationAttr reader;
    mlir::Type result;
    std::string reason;
    int64_t count = 0;
  };

  llvm::StringRef category;
  bool enabled;
  mlir::Operation *call = nullptr;
  /// By what they say, apart from the layers' names and types.
  llvm::MapVector<std::string, Remark, llvm::StringMap<unsigned>> remarks;
};

} // namespace ingle

#endif // INGLE_BACKEND_REMARKS_H
