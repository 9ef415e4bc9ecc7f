//===- ComplexPairs.h - Complex tensors in a signature ----------*- C++ -*-===//
//
// The code of a library sees a complex64[3, 4] as the same memory with the type
// tensor<3x4x2xf32>. An attribute says so, and the library's description, which
// is all that the runtime sees, has the complex type.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_INGLE_IR_COMPLEXPAIRS_H
#define INGLE_DIALECT_INGLE_IR_COMPLEXPAIRS_H

#include "mlir/IR/BuiltinTypes.h"

namespace ingle {

inline constexpr llvm::StringLiteral kComplexAttr = "ingle.complex";

/// The complex type that `pairs` stands for. Null unless it holds f32 or f64,
/// and its last size is 2.
inline mlir::RankedTensorType getComplexType(mlir::Type pairs) {
  auto shaped = llvm::dyn_cast<mlir::ShapedType>(pairs);
  if (!shaped || !shaped.hasRank() || shaped.getRank() == 0 ||
      shaped.getShape().back() != 2 ||
      !llvm::isa<mlir::Float32Type, mlir::Float64Type>(shaped.getElementType()))
    return nullptr;
  return mlir::RankedTensorType::get(
      shaped.getShape().drop_back(),
      mlir::ComplexType::get(shaped.getElementType()));
}

} // namespace ingle

#endif // INGLE_DIALECT_INGLE_IR_COMPLEXPAIRS_H
