//===- FunctionInfo.h - The contents of ingle.function_info -----*- C++ -*-===//

#ifndef INGLE_PROGRAM_FUNCTIONINFO_H
#define INGLE_PROGRAM_FUNCTIONINFO_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"

#include <optional>
#include <string>
#include <vector>

namespace ingle {

/// On an argument: the bytes that hold a function's planned buffers.
inline constexpr llvm::StringLiteral kWorkspaceAttr = "ingle.workspace";
/// On a memref.alloc of dynamic shape: the runtime's buffer that it takes.
inline constexpr llvm::StringLiteral kSlotAttr = "ingle.slot";
/// On a function: the body of a parallel loop. Its last argument is the index.
inline constexpr llvm::StringLiteral kWorkItemAttr = "ingle.work_item";

/// On a kernel: the dynamic shared memory of a block.
inline constexpr llvm::StringLiteral kSharedBytesAttr = "ingle.shared_bytes";

/// After the name of a gpu.module, it names the global that holds its PTX.
inline constexpr llvm::StringLiteral kPTXSuffix = ".ptx";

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

/// A lazy.get, as the runtime needs it to read ahead and to budget memory.
struct LoanInfo {
  uint64_t weight;
  /// The last loan that begins before this one is released.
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
  std::vector<LoanInfo> loans;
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

/// Whether the module has the symbol that the runtime looks for.
bool isLibrary(mlir::ModuleOp module);

} // namespace ingle

#endif // INGLE_PROGRAM_FUNCTIONINFO_H
