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

/// Within this limit and kMaxElements, arithmetic on sizes cannot overflow.
inline constexpr int64_t kMaxRank = 32;

struct List;

/// Text that is fit only to be shown: strings and run-time integers, in order.
struct Message {
  const List *pieces;
};

/// What TorchScript passes along a path on which the value is never used.
struct Undefined {};

/// A tensor of complex64 or complex128, as two tensors of one shape and dtype.
/// It is no `Tensor`, so a lowering for real numbers cannot take it by mistake.
struct ComplexTensor {
  Tensor real, imag;
};

/// Python's complex number. The parts are float64.
struct ComplexNumber {
  Scalar real, imag;
};

/// What a torch value is at compile time: None, a number, a number that only
/// run time knows, a string or a device, a tensor, or a list or a tuple.
struct TorchValue
    : std::variant<std::monostate, Number, Scalar, StringRef, Tensor, List *,
                   Message, Undefined, ComplexTensor, ComplexNumber> {
  using variant::variant;

  /// A constant becomes a Number. Any other scalar is bool, int64 or float64.
  static TorchValue of(Scalar number);

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(*this);
  }
  bool isNone() const { return is<std::monostate>(); }
  bool isNumber() const { return is<Number>() || is<Scalar>(); }
  bool isComplex() const { return is<ComplexTensor>() || is<ComplexNumber>(); }
  /// Null if it is no list or tuple.
  List *getList() const {
    return is<List *>() ? std::get<List *>(*this) : nullptr;
  }
};

/// A list or a tuple. As in Python, values refer to it and see its changes.
struct List {
  std::vector<TorchValue> elements;
  /// How many were made before it.
  size_t age = 0;
  bool isTuple = false;
  /// Whether run time decides which other lists are this one.
  bool isFrozen = false;
};

/// An operand of an elementwise op: a tensor or a Python number.
struct Operand : std::variant<Number, Scalar, Tensor> {
  using variant::variant;

  /// Empty for a number.
  Shape shape() const;
  Sizes extents() const;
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

/// The dtype that holds a number exactly.
DType getScalarDType(Number number);
/// The dtype that holds a Python bool, int or float, if the type is one.
optional<DType> getScalarDType(mlir::Type declared);
/// The dtype that a `!torch.vtensor` declares, if it is supported.
optional<DType> getDType(mlir::Type declared);
/// The dtype of the parts of a declared complex64 or complex128.
optional<DType> getPartDType(mlir::Type declared);
/// The dtype that a tensor's type states. Null for any other type.
mlir::Type getStatedDType(mlir::Type type);
/// The element type for a dtype's number in PyTorch. Null if it has none here.
mlir::Type getDeclaredType(int64_t code, mlir::MLIRContext *context);

/// The number that PyTorch has for a dtype.
int64_t getCode(DType dtype);

/// PyTorch's spelling, for messages: "float32", "[2, 3]".
StringRef show(DType dtype);
/// With `isComplex`, the complex dtype that has such parts.
StringRef show(DType dtype, bool isComplex);
std::string show(ArrayRef<int64_t> shape);
std::string show(const Sizes &shape);
std::string show(const Size &size);
std::string show(Number number);
std::string showDeclared(mlir::Type declared);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_TYPES_H
