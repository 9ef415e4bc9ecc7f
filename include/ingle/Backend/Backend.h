//===- Backend.h - All that depends on a kind of machine --------*- C++ -*-===//
//
// A pass outside lib/Backend does not know which kind of machine it compiles
// for. It reads the data of a Target, and asks these questions of the target's
// back end. Each target has one such object, which lives as long as the
// process and never changes.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_BACKEND_H
#define INGLE_BACKEND_BACKEND_H

#include "ingle/Backend/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <vector>

namespace ingle {

class MissedRemarks;
struct TaskGroup;
namespace te {
class AttentionOp;
class ComputeOp;
struct Contraction;
struct ContractionPlan;
class Size;
class KernelBuilder;
class ScatterOp;
class SortOp;
} // namespace te

class Backend {
public:
  Backend(const Backend &) = delete;
  virtual ~Backend();

  const Target &getTarget() const { return target; }

  //===--------------------------------------------------------------------===//
  // The machine
  //===--------------------------------------------------------------------===//

  /// The CPU that runs a method's control flow, its checks and `prepare`.
  virtual const Target &getHost() const = 0;

  /// Whether kernels work in memory that the host cannot read or write, so
  /// that a value gets from one to the other only by a transfer.
  virtual bool hasOwnMemory() const = 0;

  /// The first op in `root` that no kernel can hold, or null. A task with such
  /// an op runs on the host.
  virtual mlir::Operation *findUnsupportedOp(mlir::Operation *root) const = 0;

  //===--------------------------------------------------------------------===//
  // Rewrites and layouts
  //===--------------------------------------------------------------------===//

  /// Whether Winograd's transforms can take less time than the products that
  /// they save.
  virtual bool canGainFromWinograd() const = 0;

  /// Whether it has a kernel for `attention`, which must else become computes.
  virtual bool hasKernelFor(te::AttentionOp attention) const = 0;

  /// How many of its columns a packed weight has side by side, where a vector
  /// holds `lanes` sums.
  virtual int64_t getPanelWidth(const te::Size &columns,
                                int64_t lanes) const = 0;

  /// How to lay a contraction out, given the tensors that no input affects.
  /// Nothing if it had better be laid out as any other reduction.
  virtual std::optional<te::ContractionPlan>
  planContraction(const te::Contraction &contraction,
                  const llvm::DenseSet<mlir::Value> &constants) const = 0;

  //===--------------------------------------------------------------------===//
  // Tasks and their schedules
  //===--------------------------------------------------------------------===//

  /// Puts each of a function's computes and scans, given in order, in the group
  /// that is to become its task.
  virtual std::vector<TaskGroup>
  groupIntoTasks(llvm::ArrayRef<mlir::Operation *> ops) const = 0;

  /// Whether some schedule runs several computes as one task.
  virtual bool canShareTask(llvm::ArrayRef<te::ComputeOp> stages) const = 0;

  /// The schedule for a task of these computes, or null for plain loops.
  virtual mlir::Attribute
  getDefaultSchedule(llvm::ArrayRef<te::ComputeOp> stages) const = 0;

  /// Why `schedule` does not fit `task`, or "" if it does.
  virtual std::string findMisfit(mlir::func::FuncOp task,
                                 mlir::Attribute schedule) const = 0;

  /// The tuner's candidates: the schedules that fit `task`, and are one step
  /// from `schedule`, which fits too.
  virtual llvm::SmallVector<mlir::Attribute>
  findNeighbours(mlir::func::FuncOp task, mlir::Attribute schedule) const = 0;

  /// Says which large work in `function` has no tile, no vectors or no threads.
  /// If the function has a schedule, that fits.
  virtual void explainSchedules(mlir::func::FuncOp function,
                                MissedRemarks &remarks) const = 0;

  //===--------------------------------------------------------------------===//
  // Kernels
  //===--------------------------------------------------------------------===//

  // --ingle-emit-loops calls these where the code is to go. The builder's
  // mapping has the buffer of each tensor that has one.

  /// Emits all computes of a task whose schedule fits it. A result that has no
  /// buffer is kept in scratch memory, a part at a time.
  virtual void emitTask(te::KernelBuilder &builder,
                        mlir::func::FuncOp task) const = 0;

  /// Emits a compute or a scan that has no schedule, as scalar code.
  virtual void emitPlain(te::KernelBuilder &builder,
                         mlir::Operation *op) const = 0;

  /// Emits the writes of a scatter that is not empty. The buffer of its result
  /// holds the destination already.
  virtual void emitScatter(te::KernelBuilder &builder,
                           te::ScatterOp scatter) const = 0;

  /// Emits a sort, or reports that the target has none.
  virtual mlir::LogicalResult emitSort(te::KernelBuilder &builder,
                                       te::SortOp sort) const = 0;

  /// Emits attention that it has a kernel for.
  virtual void emitAttention(te::KernelBuilder &builder,
                             te::AttentionOp attention) const = 0;

  /// Copies between two dense buffers of one type, both in the kernels' memory.
  virtual void emitCopy(te::KernelBuilder &builder, mlir::Value from,
                        mlir::Value to) const = 0;

  /// Compiles the kernels that are not the host's code, and leaves them in the
  /// library as data for the runtime to load.
  virtual mlir::LogicalResult embedKernels(mlir::ModuleOp library) const = 0;

protected:
  /// Takes the rows of `table` whose features `spec` has. A back end fills in
  /// the rest of `target`.
  Backend(const TargetSpec &spec, llvm::ArrayRef<MatrixInstruction> table);

  Target target;

private:
  std::vector<MatrixInstruction> instructions;
};

/// Reports a task whose `te.schedule` does not fit it.
mlir::LogicalResult verifySchedule(mlir::func::FuncOp task);

/// Starts the remark that work leaves a device, for the cause to follow.
mlir::InFlightDiagnostic remarkOnMoveToHost(mlir::Location loc);

} // namespace ingle

#endif // INGLE_BACKEND_BACKEND_H
