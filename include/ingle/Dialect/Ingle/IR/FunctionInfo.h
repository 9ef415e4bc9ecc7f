//===- FunctionInfo.h - The contents of ingle.function_info -----*- C++ -*-===//

#ifndef INGLE_DIALECT_INGLE_IR_FUNCTIONINFO_H
#define INGLE_DIALECT_INGLE_IR_FUNCTIONINFO_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"

#include <optional>
#include <string>
#include <vector>

namespace ingle {

/// The size of the largest buffer: all that an x86-64 process can address.
inline constexpr int64_t kMaxBufferBytes = int64_t{1} << 47;

struct TensorInfo {
  std::string name;
  std::string dtype;
  llvm::SmallVector<int64_t> shape;
  /// For an output only: the input that the runtime copies it into.
  std::optional<int64_t> writesBack;

  bool hasTypeOf(const TensorInfo &other) const {
    return dtype == other.dtype && shape == other.shape;
  }
  /// Nothing if the dtype is unknown or the shape too large. A shape with an
  /// abi::kDynamicExtent counts as empty.
  std::optional<int64_t> getBytes() const;
};

/// A weight from its lazy.get to its lazy.release, as the runtime needs it to
/// read ahead and to budget memory.
struct LiveRangeInfo {
  uint64_t weight;
  /// The last live range that begins before this one ends.
  uint64_t until;
  std::optional<int64_t> rows;
};

/// A lazy.begin_step, as a profile shows it.
struct StepInfo {
  std::string layer, kind, shape, kernel;
};

struct FunctionInfo {
  std::string name;
  bool isPrepare = false;
  bool isInitializer = false;
  std::string target;
  std::vector<TensorInfo> inputs, weights, outputs;
  /// The state that it reads or writes.
  std::vector<TensorInfo> state;
  int64_t workspaceBytes = 0;
  std::string metadata;
  /// For `prepare` only: a hash of its code.
  std::string fingerprint;
  /// Known once there is an entry point, and not kept in the attribute.
  std::vector<LiveRangeInfo> liveRanges;
  std::vector<StepInfo> steps;

  /// "prepare", "initializer" or "method".
  llvm::StringRef getRole() const;
};

/// The runtime's name for an element type, or "" if it has none.
llvm::StringRef getDTypeName(mlir::Type element, bool isUnsigned);

/// The bytes that a dense buffer of this type takes. Nothing if its shape is
/// dynamic, or it is larger than kMaxBufferBytes.
std::optional<int64_t> getBufferBytes(mlir::ShapedType type);

/// Reads the module's attribute, and reports a missing or malformed one.
mlir::FailureOr<std::vector<FunctionInfo>>
getFunctionInfo(mlir::ModuleOp module);

void setFunctionInfo(mlir::ModuleOp module,
                     llvm::ArrayRef<FunctionInfo> functions);

/// All state, in the order of abi::Instance::state: that of the initializer.
llvm::ArrayRef<TensorInfo> getState(llvm::ArrayRef<FunctionInfo> functions);

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_FUNCTIONINFO_H
