//===- Converter.h - The walk over a function -------------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_CONVERTER_H
#define INGLE_CONVERSION_TORCHTOTE_CONVERTER_H

#include "ingle/Conversion/TorchToTE/Arguments.h"

#include "ingle/Dialect/Torch/IR/TorchOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingle::lowering {

/// The type of a place that a result is written to.
struct StoredType {
  bool operator==(const StoredType &) const = default;

  Shape shape;
  DType dtype;
  bool isComplex;
};

/// By the state's name.
using StateTypes = llvm::StringMap<StoredType>;

using te::escapeBraces;

using TorchValues = SmallVector<TorchValue, 4>;

/// How the lowering of an op or a block ends. After `Raised`, nothing runs.
enum class Outcome { Done, Raised, Failed };

class FunctionConverter {
public:
  FunctionConverter(mlir::func::FuncOp function, const Lowerings &lowerings,
                    StateTypes &state)
      : function(function), lowerings(lowerings), state(state),
        te(function.getContext()) {}

  LogicalResult run();

private:
  // Signatures and plain ops, in ConvertTorchToTE.cpp.
  LogicalResult convertArgument(mlir::BlockArgument argument);
  void splitComplexArguments();
  Outcome convertOp(mlir::Operation *op);
  LogicalResult convertReturn(mlir::Operation *op);
  void eraseUnusedOps();

  LogicalResult lookUp(mlir::Operation *op, TorchValues &operands);
  FailureOr<TorchValue> evaluate(mlir::Operation *op,
                                 ArrayRef<TorchValue> operands);
  FailureOr<TorchValue> lowerLiteral(torch::ValueTensorLiteralOp op);
  void refuseUnsupported(mlir::Operation *op);
  Outcome bindResults(mlir::Operation *op, ArrayRef<TorchValue> results);
  void bindPlaceholders(mlir::Operation *op);

  FailureOr<DType> checkDeclaredType(torch::BaseTensorType type);
  LogicalResult checkShapes(mlir::Operation *made);
  LogicalResult checkShape(const Shape &shape);
  LogicalResult checkAgreement(mlir::Type declared, const TorchValue &value);
  LogicalResult checkDestination(unsigned number, const TorchValue &result);
  LogicalResult checkState(mlir::StringAttr name, const StoredType &type);

  // Custom ops, in Externals.cpp.
  FailureOr<TorchValue> lowerExternal(torch::ExternalOp op,
                                      ArrayRef<TorchValue> operands);

  // Arguments whose sizes vary, in ArgumentSizes.cpp.
  /// Checks their sizes, and gives each torch.symbolic_int its value.
  void bindSizes();
  /// Checks the sizes that `declared` fixes and the tensor's own do not.
  Tensor refine(Tensor tensor, mlir::Type declared);

  // Exceptions, branches and loops, in ControlFlow.cpp.
  /// Whether the op of this name raises or asserts.
  static bool isFailure(StringRef name);
  Outcome convertControl(mlir::Operation *op, StringRef name,
                         ArrayRef<TorchValue> operands);
  Outcome convertFailure(mlir::Operation *op, Scalar ok,
                         const TorchValue &text);
  Outcome convertBlock(mlir::Block &block, ArrayRef<TorchValue> arguments,
                       TorchValues &yielded);
  /// Lowers a block that run time may skip or repeat, at the end of `target`.
  Outcome convertInto(mlir::Block &target, mlir::Block &block,
                      ArrayRef<TorchValue> arguments, TorchValues &yielded);
  Outcome takeBranch(mlir::Operation *op, mlir::Region &region);
  Outcome convertIf(torch::PrimIfOp op, Scalar condition);

  struct Loop;
  Outcome convertLoop(const Loop &loop);
  Outcome keepLoop(const Loop &loop);
  bool tryToKeepLoop(const Loop &loop);
  /// Nothing if its length turns out not to be a small constant.
  optional<Outcome> unroll(const Loop &loop);

  bool isExhausted() const;
  LogicalResult refuseExhausted(mlir::Operation *op);
  LogicalResult refuseRaise();

  mlir::func::FuncOp function;
  const Lowerings &lowerings;
  StateTypes &state;
  Lowering te;
  /// Lacks the values that an error has left unknown.
  llvm::DenseMap<mlir::Value, TorchValue> values;
  llvm::DenseSet<mlir::Type> refusedDTypes;
  SmallVector<mlir::Operation *> converted;

  /// The latest op that raised, and what it said.
  mlir::Operation *raiser = nullptr;
  std::string raisedText;
  int64_t depth = 0, loopDepth = 0, opsInLoops = 0;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_CONVERTER_H
