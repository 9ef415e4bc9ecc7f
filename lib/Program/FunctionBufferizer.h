//===- FunctionBufferizer.h - A function's tensors as buffers ---*- C++ -*-===//
//
// Each function gets a new body, in which memrefs take the place of tensors and
// each tensor expression sits in a te.kernel that names its buffers. A buffer
// holds one live tensor at a time.
//
// Upstream's bufferization is not used: only a scatter writes in place, and it
// knows nothing of sinks, or of when a call can still fail.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_PROGRAM_FUNCTIONBUFFERIZER_H
#define INGLE_LIB_PROGRAM_FUNCTIONBUFFERIZER_H

#include "ingle/Backend/Common/KernelBuilder.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ingle::te {

/// The shape of each result of a call that has a dynamic one.
using CallShapes = llvm::DenseMap<mlir::Value, Sizes>;

/// Builds a function's new body beside the old one.
class FunctionBufferizer {
public:
  FunctionBufferizer(mlir::func::FuncOp function, const CallShapes &callShapes)
      : function(function), callShapes(callShapes),
        builder(function.getLoc(), mapping) {}
  mlir::LogicalResult run();

  static bool isDynamicTensor(mlir::Type type);

private:
  static bool isTensor(mlir::Type type) {
    return llvm::isa<mlir::TensorType>(type);
  }
  /// A tensor crosses the edge of a region or a function in a buffer that is
  /// there already, if its shape is known outside. Otherwise it brings its own,
  /// and so goes with the scalars.
  static bool isHeldOutside(mlir::Type type, mlir::Operation *owner);
  static llvm::SmallVector<mlir::Type> getPassedTypes(mlir::TypeRange types,
                                                      mlir::Operation *owner);

  mlir::Value getBufferExtent(mlir::Value buffer, unsigned axis);
  Values getBufferExtents(mlir::Value buffer);
  mlir::Value restate(const Size &size);
  Values getExtentsOf(mlir::Value tensor, llvm::ArrayRef<Size> shape);

  mlir::Value allocate(mlir::Type tensorType, mlir::ValueRange extents = {});
  mlir::Value findFreeState(mlir::Value tensor);
  bool isWritable(mlir::Value tensor);
  mlir::Value findUpdatedBuffer(mlir::Value tensor);
  void prepareToWrite(mlir::Value buffer);
  mlir::Value getDestination(mlir::Value tensor);

  void copy(mlir::Value from, mlir::Value to);
  mlir::Value duplicate(mlir::Value buffer);
  Values passOn(mlir::Operation *owner, mlir::ValueRange values,
                mlir::ValueRange buffers);
  void bind(mlir::Operation *owner, mlir::ValueRange values,
            mlir::ValueRange buffers, mlir::ValueRange scalars);

  void createKernel(llvm::ArrayRef<mlir::Operation *> ops,
                    mlir::ValueRange results);
  void lowerScatter(ScatterOp scatter);
  void lowerDim(mlir::tensor::DimOp dim);
  void lowerCall(mlir::func::CallOp call);
  mlir::LogicalResult lowerExternal(ExternalOp call);
  void lowerSet(lazy::SetOp set);
  Values getCarriedBuffers(mlir::scf::WhileOp loop);
  void checkKeptShapes(mlir::scf::ForOp loop);
  mlir::LogicalResult lowerRegions(mlir::Operation *op);
  mlir::LogicalResult lower(mlir::Operation *op);
  mlir::LogicalResult lower(mlir::Block &block);

  mlir::FailureOr<Values> addOutputs(mlir::Block *entry);
  void releaseReturnedWeights(mlir::Block &body);
  void lowerStages();
  void markBools(mlir::ValueRange outputs);

  mlir::func::FuncOp function;
  const CallShapes &callShapes;
  /// From the old body to the new one: a tensor has become its buffer.
  mlir::IRMapping mapping;
  KernelBuilder builder;
  /// The computes that the function's schedule runs together, as one kernel.
  llvm::SmallVector<mlir::Operation *> stages;
  /// By buffer and axis. One value for each shows which sizes are equal.
  llvm::DenseMap<std::pair<mlir::Value, unsigned>, mlir::Value> bufferExtents;
  /// The deliveries whose value was computed in the sink's memory.
  llvm::DenseSet<mlir::Operation *> reserved;

  /// The tensors that have passed their buffer on, and the op that took it.
  llvm::DenseSet<std::pair<mlir::Value, mlir::Operation *>> handovers;

  /// A state that the function gives a new value.
  struct State {
    mlir::StringAttr name;
    /// Null unless the function takes it too.
    mlir::Value old;
    /// Whether its buffer has been given to another tensor than `old`.
    bool isTaken = false;
  };
  /// By buffer.
  llvm::DenseMap<mlir::Value, State> states;
  /// The buffer that each new value of a state must end up in.
  llvm::DenseMap<mlir::Value, mlir::Value> homes;
  /// The last op of the body that can make the call fail, or null.
  mlir::Operation *lastFallible = nullptr;
  /// Whether every path to the insertion point has passed lazy.mark_written.
  bool isMarked = false;
  llvm::SmallVector<mlir::DictionaryAttr> argumentAttrs;
};

} // namespace ingle::te

#endif // INGLE_LIB_PROGRAM_FUNCTIONBUFFERIZER_H
