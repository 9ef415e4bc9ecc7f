//===- Attributes.h - The names of the ingle.* attributes -------*- C++ -*-===//
//
// The table in lib/Dialect/Ingle/IR/IngleDialect.cpp says what each one means,
// where it may stand and which values it takes. The verifier holds IR to that
// table, so a pass need not check what it reads.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_INGLE_IR_ATTRIBUTES_H
#define INGLE_DIALECT_INGLE_IR_ATTRIBUTES_H

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace ingle {

inline constexpr llvm::StringLiteral kBoolAttr = "ingle.bool";
inline constexpr llvm::StringLiteral kCheckpointNamesAttr =
    "ingle.checkpoint_names";
inline constexpr llvm::StringLiteral kDynamicBufferAttr = "ingle.slot";
inline constexpr llvm::StringLiteral kExampleSizeAttr = "ingle.example_size";
inline constexpr llvm::StringLiteral kExternalModulesAttr =
    "ingle.external_modules";
inline constexpr llvm::StringLiteral kFullPrecisionAttr =
    "ingle.full_precision";
inline constexpr llvm::StringLiteral kFunctionInfoAttr = "ingle.function_info";
inline constexpr llvm::StringLiteral kHostBufferAttr = "ingle.host_slot";
inline constexpr llvm::StringLiteral kInitializerAttr = "ingle.initializer";
inline constexpr llvm::StringLiteral kMetadataAttr = "ingle.metadata";
inline constexpr llvm::StringLiteral kNameAttr = "ingle.name";
inline constexpr llvm::StringLiteral kNumInputsAttr = "ingle.num_inputs";
inline constexpr llvm::StringLiteral kPrepareAttr = "ingle.prepare";
inline constexpr llvm::StringLiteral kSharedBytesAttr = "ingle.shared_bytes";
inline constexpr llvm::StringLiteral kStateAttr = "ingle.state";
inline constexpr llvm::StringLiteral kStateDictAttr = "ingle.state_dict";
inline constexpr llvm::StringLiteral kTargetAttr = "ingle.target";
inline constexpr llvm::StringLiteral kTaskAttr = "ingle.task";
inline constexpr llvm::StringLiteral kTF32Attr = "ingle.tf32";
inline constexpr llvm::StringLiteral kUnsignedAttr = "ingle.unsigned";
inline constexpr llvm::StringLiteral kWeightDataAttr = "ingle.weight_data";
inline constexpr llvm::StringLiteral kWorkItemAttr = "ingle.work_item";
inline constexpr llvm::StringLiteral kWorkspaceAttr = "ingle.workspace";
inline constexpr llvm::StringLiteral kWritesBackAttr = "ingle.writes_back";

/// How many leading arguments are inputs: `ingle.num_inputs`, or `ifAbsent`.
unsigned getNumInputs(mlir::FunctionOpInterface function, unsigned ifAbsent);

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_ATTRIBUTES_H
