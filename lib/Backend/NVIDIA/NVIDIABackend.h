//===- NVIDIABackend.h - The back end for NVIDIA's GPUs ---------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_NVIDIA_NVIDIABACKEND_H
#define INGLE_LIB_BACKEND_NVIDIA_NVIDIABACKEND_H

#include "ingle/Backend/Backend.h"

namespace ingle {

/// Kernels are PTX, which the library holds as text and its host launches.
class NVIDIABackend final : public Backend {
public:
  explicit NVIDIABackend(const TargetSpec &spec);

  const Target &getHost() const override;
  bool hasOwnMemory() const override { return true; }
  mlir::Operation *findUnsupportedOp(mlir::Operation *root) const override;
  /// NVIDIA's comes only with its toolkit.

  bool canGainFromWinograd() const override { return false; }
  /// Terms come last, since shared memory takes them either way round.
  bool hasKernelFor(te::AttentionOp attention) const override;
  int64_t getPanelWidth(const te::Size &columns, int64_t lanes) const override {
    return 1;
  }
  std::optional<te::ContractionPlan>
  planContraction(const te::Contraction &contraction,
                  const llvm::DenseSet<mlir::Value> &constants) const override;

  std::vector<TaskGroup>
  groupIntoTasks(llvm::ArrayRef<mlir::Operation *> ops) const override;
  bool canShareTask(llvm::ArrayRef<te::ComputeOp> stages) const override;
  mlir::Attribute
  getDefaultSchedule(llvm::ArrayRef<te::ComputeOp> stages) const override;
  std::string findMisfit(mlir::func::FuncOp task,
                         mlir::Attribute schedule) const override;
  llvm::SmallVector<mlir::Attribute>
  findNeighbours(mlir::func::FuncOp task,
                 mlir::Attribute schedule) const override;
  void explainSchedules(mlir::func::FuncOp function,
                        MissedRemarks &remarks) const override;

  void emitTask(te::KernelBuilder &builder,
                mlir::func::FuncOp task) const override;
  void emitPlain(te::KernelBuilder &builder,
                 mlir::Operation *op) const override;
  void emitScatter(te::KernelBuilder &builder,
                   te::ScatterOp scatter) const override;
  mlir::LogicalResult emitSort(te::KernelBuilder &builder,
                               te::SortOp sort) const override;
  void emitAttention(te::KernelBuilder &builder,
                     te::AttentionOp attention) const override;
  void emitCopy(te::KernelBuilder &builder, mlir::Value from,
                mlir::Value to) const override;
  mlir::LogicalResult embedKernels(mlir::ModuleOp library) const override;

private:
  static llvm::ArrayRef<MatrixInstruction> getInstructionTable();

  std::string llvmFeatures;
};

} // namespace ingle

#endif // INGLE_LIB_BACKEND_NVIDIA_NVIDIABACKEND_H
