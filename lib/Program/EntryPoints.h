//===- EntryPoints.h - Public functions for the runtime ---------*- C++ -*-===//

#ifndef INGLE_LIB_PROGRAM_ENTRYPOINTS_H
#define INGLE_LIB_PROGRAM_ENTRYPOINTS_H

#include "ABIBuilder.h"
#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"

namespace ingle {

/// Replaces a public function by an entry point, once calls pass pointers.
/// `instance` is the argument that stands for the abi::Instance.
mlir::FailureOr<mlir::LLVM::LLVMFuncOp>
buildEntryPoint(ABIBuilder &builder, mlir::func::FuncOp function,
                mlir::BlockArgument instance, FunctionInfo &info,
                llvm::ArrayRef<TensorInfo> state);

} // namespace ingle

#endif // INGLE_LIB_PROGRAM_ENTRYPOINTS_H
