//===- Types.cpp - PyTorch's values, dtypes and promotion -----------------===//

#include "ingle/Conversion/TorchToTE/Types.h"

#include "ingle/Dialect/Torch/IR/TorchTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingle::lowering {

TorchValue TorchValue::of(Scalar number) {
  if (number.dtype != DType::Bool)
    number = number.to(isFloat(number.dtype) ? DType::Float64 : DType::Int64);
  optional<Number> known = number.getConstant();
  return known ? TorchValue(*known) : TorchValue(number);
}

Sizes Operand::extents() const {
  const auto *tensor = std::get_if<Tensor>(this);
  return tensor ? tensor->extents() : Sizes();
}

Shape Operand::shape() const {
  const auto *tensor = std::get_if<Tensor>(this);
  return tensor ? tensor->shape() : Shape();
}

DType Operand::dtype() const {
  if (const auto *tensor = std::get_if<Tensor>(this))
    return tensor->dtype;
  const auto *scalar = std::get_if<Scalar>(this);
  DType exact =
      scalar ? scalar->dtype : getScalarDType(std::get<Number>(*this));
  return isFloat(exact) ? DType::Float32 : exact;
}

Scalar Operand::read(Builder &te, const Indices &i, DType dtype) const {
  if (const auto *tensor = std::get_if<Tensor>(this))
    return tensor->dtype == dtype ? tensor->broadcast(i)
                                  : tensor->broadcast(i).to(dtype).rounded();
  if (const auto *scalar = std::get_if<Scalar>(this))
    return scalar->to(dtype).rounded();
  return te.constant(std::get<Number>(*this), dtype).rounded();
}

DType promote(DType a, DType b) {
  if (std::min(a, b) == DType::UInt8 && std::max(a, b) == DType::Int8)
    return DType::Int16;
  return isHalf(a) && isHalf(b) && a != b ? DType::Float32 : std::max(a, b);
}

static int getCategory(DType dtype) {
  return dtype == DType::Bool ? 0 : isFloat(dtype) ? 2 : 1;
}

DType promote(ArrayRef<Operand> operands) {
  DType ofTensors = DType::Bool, ofZeroDim = DType::Bool,
        ofNumbers = DType::Bool;
  for (const Operand &operand : operands) {
    DType &group = !std::holds_alternative<Tensor>(operand) ? ofNumbers
                   : operand.shape().empty()                ? ofZeroDim
                                                            : ofTensors;
    group = promote(group, operand.dtype());
  }
  // A weaker operand counts only if it is of a higher category.
  DType result = ofTensors;
  for (DType weaker : {ofZeroDim, ofNumbers})
    if (getCategory(weaker) > getCategory(result))
      result = weaker;
  return result;
}

DType getScalarDType(Number number) {
  if (number.isBool())
    return DType::Bool;
  return number.isFloat() ? DType::Float64 : DType::Int64;
}

optional<DType> getScalarDType(mlir::Type declared) {
  if (llvm::isa<torch::BoolType>(declared))
    return DType::Bool;
  if (llvm::isa<torch::IntType>(declared))
    return DType::Int64;
  if (llvm::isa<torch::FloatType>(declared))
    return DType::Float64;
  return std::nullopt;
}

optional<DType> getDType(mlir::Type declared) {
  if (declared.isF16())
    return DType::Float16;
  if (declared.isBF16())
    return DType::BFloat16;
  if (declared.isF32())
    return DType::Float32;
  if (declared.isF64())
    return DType::Float64;
  if (declared.isInteger(1))
    return DType::Bool;
  if (declared.isUnsignedInteger(8))
    return DType::UInt8;
  for (DType dtype : {DType::Int8, DType::Int16, DType::Int32, DType::Int64})
    if (declared.isSignedInteger(getBitWidth(dtype)))
      return dtype;
  return std::nullopt;
}

optional<DType> getPartDType(mlir::Type declared) {
  auto complex = llvm::dyn_cast_if_present<mlir::ComplexType>(declared);
  optional<DType> part =
      complex ? getDType(complex.getElementType()) : std::nullopt;
  return part >= DType::Float32 ? part : std::nullopt;
}

mlir::Type getStatedDType(mlir::Type type) {
  auto tensor = llvm::dyn_cast_if_present<torch::BaseTensorType>(type);
  return tensor ? tensor.getDtype() : nullptr;
}

mlir::Type getDeclaredType(int64_t code, mlir::MLIRContext *context) {
  mlir::Builder types(context);
  switch (code) {
  case 0:
    return types.getIntegerType(8, /*isSigned=*/false);
  case 1:
  case 2:
  case 3:
  case 4:
    return types.getIntegerType(4 << code, /*isSigned=*/true);
  case 5:
    return types.getF16Type();
  case 6:
    return types.getF32Type();
  case 7:
    return types.getF64Type();
  case 8:
  case 9:
  case 10:
    return mlir::ComplexType::get(getDeclaredType(code - 3, context));
  case 11:
    return types.getI1Type();
  case 15:
    return types.getBF16Type();
  default:
    return {};
  }
}

int64_t getCode(DType dtype) {
  static constexpr int64_t kCodes[] = {11, 0, 1, 2, 3, 4, 5, 15, 6, 7};
  return kCodes[llvm::to_underlying(dtype)];
}

StringRef show(DType dtype) {
  static constexpr llvm::StringLiteral kNames[] = {
      "bool",  "uint8",   "int8",     "int16",   "int32",
      "int64", "float16", "bfloat16", "float32", "float64"};
  return kNames[llvm::to_underlying(dtype)];
}

StringRef show(DType dtype, bool isComplex) {
  if (!isComplex)
    return show(dtype);
  return dtype == DType::Float64 ? "complex128" : "complex64";
}

std::string show(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_to_vector(shape, [](int64_t size) {
    return mlir::ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return "[" + llvm::join(sizes, ", ") + "]";
}

std::string show(const Sizes &shape) { return show(te::getStaticShape(shape)); }

std::string show(const Size &size) {
  return size.isStatic() ? std::to_string(size.getStatic()) : "?";
}

std::string show(Number number) {
  if (!number.isFloat())
    return std::to_string(number.toInt());
  return llvm::formatv("{0}", llvm::format("%g", number.toDouble()));
}

std::string showDeclared(mlir::Type declared) {
  if (optional<DType> dtype = getDType(declared))
    return show(*dtype).str();
  if (optional<DType> part = getPartDType(declared))
    return show(*part, /*isComplex=*/true).str();
  return llvm::formatv("{0}", declared);
}

} // namespace ingle::lowering
