//===- Types.h - PyTorch's values, dtypes and promotion ---------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_TYPES_H
#define INGLE_CONVERSION_TORCHTOTE_TYPES_H

#include "ingle/Dialect/TE/Builder/Builder.h"

#include <optional>
#include <vector>

namespace ingle::lowering {

using namespace te::dsl;
using llvm::failed;
using llvm::failure;
using llvm::FailureOr;
using llvm::LogicalResult;
using llvm::success;
using std::optional;
using te::ReduceKind;

/// Within these limits, the arithmetic on sizes cannot overflow.
inline constexpr int64_t kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t(1) << 40;

/// What a torch value is at compile time: None, a number, a number that only
/// run time knows, a string or a device, a tensor, or a list or a tuple.
struct TorchValue : std::variant<std::monostate, Number, Scalar, StringRef,
                                 Tensor, std::vector<TorchValue>> {
  using List = std::vector<TorchValue>;
  using variant::variant;
  TorchValue(const Tensors &tensors)
      : variant(List(tensors.begin(), tensors.end())) {}

  bool isNone() const { return std::holds_alternative<std::monostate>(*this); }
};

/// An operand of an elementwise op: a tensor or a Python number.
struct Operand : std::variant<Number, Tensor> {
  using variant::variant;

  /// Empty for a number.
  Shape shape() const;
  /// The dtype that a tensor made of it would have.
  DType dtype() const;
  /// Its element when it is broadcast to the axes of `i`.
  Scalar read(Builder &te, const Indices &i, DType dtype) const;
};

/// The dtype in which eager PyTorch combines the operands.
DType promote(ArrayRef<Operand> operands);
/// The smallest dtype that can stand for both, whatever the tensors' ranks.
DType promote(DType a, DType b);
/// The dtype of a function such as sin, which has no integer form.
inline DType promoteToFloat(DType dtype) {
  return isFloat(dtype) ? dtype : DType::Float32;
}

/// The dtype that holds a Python bool, int or float, if the type is one.
optional<DType> getScalarDType(mlir::Type declared);
/// The dtype that a `!torch.vtensor` declares, if it is supported.
optional<DType> getDType(mlir::Type declared);
/// The element type for a dtype's number in PyTorch. Null if it has none here.
mlir::Type getDeclaredType(int64_t code, mlir::MLIRContext *context);

/// PyTorch's spelling, for messages: "float32", "[2, 3]".
StringRef show(DType dtype);
std::string show(ArrayRef<int64_t> shape);
std::string show(Number number);
std::string showDeclared(mlir::Type declared);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_TYPES_H
