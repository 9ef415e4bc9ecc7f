//===- CPUBackend.h - The back end for x86-64 and AArch64 -------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_CPU_CPUBACKEND_H
#define INGLE_LIB_BACKEND_CPU_CPUBACKEND_H

#include "ingle/Backend/Backend.h"

namespace ingle {

/// Kernels are loops over vectors, in the library's own code.
class CPUBackend final : public Backend {
public:
  explicit CPUBackend(const TargetSpec &spec);

  const Target &getHost() const override { return target; }
  bool hasOwnMemory() const override { return false; }
  mlir::Operation *findUnsupportedOp(mlir::Operation *root) const override {
    return nullptr;
  }

  bool canGainFromWinograd() const override { return true; }
  bool hasKernelFor(te::AttentionOp attention) const override;
  int64_t getPanelWidth(const te::Size &columns, int64_t lanes) const override;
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
  mlir::LogicalResult embedKernels(mlir::ModuleOp library) const override {
    return mlir::success();
  }

private:
  static llvm::ArrayRef<MatrixInstruction> getInstructionTable();

  std::string llvmFeatures;
};

} // namespace ingle

#endif // INGLE_LIB_BACKEND_CPU_CPUBACKEND_H
