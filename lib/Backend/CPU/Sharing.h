//===- Sharing.h - How several computes run in one task ---------*- C++ -*-===//
//
// Outlining keeps a task only if its computes can share it, and the default
// schedule runs them in the way that is chosen here. So each task has one.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_SHARING_H
#define INGLE_LIB_BACKEND_CPU_SHARING_H

#include "Patches.h"
#include "ingle/Backend/Common/RowStages.h"

#include <variant>

namespace ingle::te {

/// Products that do not read one another share out their columns.
struct SideBySide {};
/// All stages run in turn for each value of their first `axes` indices.
struct ByRows {
  int64_t axes;
};
/// All stages run in turn for each patch of the last.
struct ByPatches {
  PatchAnalysis::Patch patch;
};
using Sharing = std::variant<SideBySide, ByRows, ByPatches>;

/// Whether vectors run along the columns of a sum of products.
bool isTiledProduct(ComputeOp compute, const Target &target);

/// The number of the first stage that another reads, or that has an unused
/// result.
std::optional<size_t> findStageThatIsNoOutput(llvm::ArrayRef<ComputeOp> stages);
inline bool canRunSideBySide(llvm::ArrayRef<ComputeOp> stages) {
  return !findStageThatIsNoOutput(stages);
}

/// The best way for a CPU to run the stages of a task, if there is any. A lone
/// stage is one row.
std::optional<Sharing> chooseSharing(llvm::ArrayRef<ComputeOp> stages,
                                     const Target &target);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_SHARING_H
