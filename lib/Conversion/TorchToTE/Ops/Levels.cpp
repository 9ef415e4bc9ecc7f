//===- Levels.cpp - torch-mlir's quantized tensors ------------------------===//
//
// torch-mlir writes ONNX's quantized ops with tensors of qint8 and the like. At
// compile time, such a tensor is a tuple of its integer levels, and of scales
// and zero points that broadcast to them.
//
//===----------------------------------------------------------------------===//

#include "Levels.h"

#include "Call.h"
#include "Families.h"

#include "ingle/Dialect/Torch/IR/TorchOps.h"

namespace ingle::lowering {

namespace {
struct QuantizedTensor {
  static FailureOr<QuantizedTensor> get(Lowering &te, const TorchValue &value);
  TorchValue toValue(Lowering &te) const {
    return te.makeList({levels, scales, zeros}, /*isTuple=*/true);
  }

  Tensor levels, scales, zeros;
};
} // namespace

FailureOr<QuantizedTensor> QuantizedTensor::get(Lowering &te,
                                                const TorchValue &value) {
  const List *list = value.getList();
  Tensors parts;
  if (list && list->isTuple)
    for (const TorchValue &part : list->elements)
      if (part.is<Tensor>())
        parts.push_back(std::get<Tensor>(part));
  if (parts.size() != 3)
    return te.refuse() << "expected a quantized tensor";
  return QuantizedTensor{parts[0], parts[1], parts[2]};
}

/// The dtype of the levels of a quantized tensor of this type.
static optional<DType> getLevelDType(mlir::Type type) {
  mlir::Type stated = getStatedDType(type);
  if (llvm::isa_and_present<torch::QInt8Type>(stated))
    return DType::Int8;
  if (llvm::isa_and_present<torch::QUInt8Type>(stated))
    return DType::UInt8;
  if (llvm::isa_and_present<torch::QInt16Type>(stated))
    return DType::Int16;
  if (llvm::isa_and_present<torch::QInt32Type>(stated))
    return DType::Int32;
  return std::nullopt;
}

bool isQuantized(mlir::Type type) { return getLevelDType(type).has_value(); }

static FailureOr<DType> requireQuantizedResult(Lowering &te) {
  if (optional<DType> dtype = getLevelDType(te.getResultType()))
    return *dtype;
  return te.refuse("use the ops of torch.ops.quantized_decomposed")
         << "its result must be declared as a tensor of qint8, quint8, qint16 "
            "or qint32";
}

/// Gives `x` one scale and zero point, or one of each for every channel.
static FailureOr<QuantizedTensor> attachGrid(Lowering &te, Tensor x,
                                             const Operand &scales,
                                             const Operand &zeros,
                                             optional<int64_t> axis) {
  Sizes shape(axis ? x.rank() : 0, 1);
  if (axis)
    shape[*axis] = x.extent(*axis);
  auto spread = [&](const Operand &values, DType dtype) {
    FailureOr<Tensor> converted =
        te.map({values}, dtype, [](ArrayRef<Scalar> v) { return v[0]; });
    return call(te, "aten.view", {converted, shape});
  };
  FailureOr<Tensor> scale = spread(scales, DType::Float32);
  FailureOr<Tensor> zero = failed(scale) ? scale : spread(zeros, DType::Int32);
  if (failed(zero))
    return failure();
  return QuantizedTensor{x, *scale, *zero};
}

static FailureOr<TorchValue> adoptLevels(Lowering &te, Tensor levels,
                                         const Operand &scales,
                                         const Operand &zeros,
                                         optional<int64_t> axis) {
  FailureOr<DType> dtype = requireQuantizedResult(te);
  if (failed(dtype) || failed(te.requireDType(levels, *dtype)))
    return failure();
  FailureOr<QuantizedTensor> x = attachGrid(te, levels, scales, zeros, axis);
  if (failed(x))
    return failure();
  return x->toValue(te);
}

/// Divides by the scale, as ONNX does.
static FailureOr<TorchValue> roundToLevels(Lowering &te, Tensor floats,
                                           const Operand &scales,
                                           const Operand &zeros,
                                           optional<int64_t> axis) {
  FailureOr<DType> dtype = requireQuantizedResult(te);
  if (failed(dtype))
    return failure();
  FailureOr<QuantizedTensor> x = attachGrid(te, floats, scales, zeros, axis);
  if (failed(x))
    return failure();
  // A float32 cannot hold the highest int32.
  DType wide = *dtype == DType::Int32 ? DType::Float64 : DType::Float32;
  Number lowest = Number::lowest(*dtype), highest = Number::highest(*dtype);
  x->levels = te.compute(floats.extents(), [&](const Indices &i) {
    Scalar steps = floats[i].to(DType::Float32) / x->scales.broadcast(i);
    Scalar level = roundEven(steps).to(wide) + x->zeros.broadcast(i).to(wide);
    level = select(level > lowest, level, lowest);
    return select(level < highest, level, highest).to(*dtype);
  });
  return x->toValue(te);
}

static FailureOr<Tensor> scaleLevels(Lowering &te, const TorchValue &self) {
  FailureOr<QuantizedTensor> x = QuantizedTensor::get(te, self);
  if (failed(x))
    return failure();
  mlir::Type stated = getStatedDType(te.getResultType());
  DType dtype = promoteToFloat(
      (stated ? getDType(stated) : std::nullopt).value_or(DType::Float32));
  // This is the form that --te-fold-dequantization multiplies as integers.
  Tensor zeros = te.convert(x->zeros, DType::Float32);
  FailureOr<Tensor> floats =
      te.map({x->levels, zeros, x->scales}, DType::Float32,
             [](ArrayRef<Scalar> v) { return (v[0] - v[1]) * v[2]; });
  if (failed(floats))
    return failure();
  return te.convert(*floats, dtype);
}

static FailureOr<Tensor> getLevels(Lowering &te, const TorchValue &self) {
  if (self.is<Tensor>())
    return std::get<Tensor>(self);
  FailureOr<QuantizedTensor> x = QuantizedTensor::get(te, self);
  if (failed(x))
    return failure();
  return x->levels;
}

bool isProductOfLevels(mlir::Operation *op, ArrayRef<TorchValue> operands) {
  if (operands.size() < 2 || op->getNumResults() != 1 ||
      !llvm::is_contained<StringRef>(
          {"aten.mm", "aten.bmm", "aten.matmul", "aten.convolution"},
          torch::getTorchName(op)))
    return false;
  auto hasLevels = [](const TorchValue &factor) {
    const auto *tensor = std::get_if<Tensor>(&factor);
    return tensor ? getBitWidth(tensor->dtype) == 8
                  : factor.getList() != nullptr;
  };
  mlir::Type result = op->getResultTypes()[0], stated = getStatedDType(result);
  return (isQuantized(result) || (stated && stated.isInteger(32))) &&
         llvm::all_of(operands.take_front(2), hasLevels);
}

FailureOr<TorchValue> multiplyLevels(Lowering &te, StringRef name,
                                     ArrayRef<TorchValue> operands) {
  std::vector<TorchValue> arguments = operands;
  Scalar scale = te.constant(1, DType::Float32);
  for (TorchValue &factor : llvm::MutableArrayRef(arguments).take_front(2)) {
    if (factor.is<Tensor>()) {
      factor = te.convert(std::get<Tensor>(factor), DType::Int32);
      continue;
    }
    FailureOr<QuantizedTensor> x = QuantizedTensor::get(te, factor);
    if (failed(x))
      return failure();
    if (x->scales.rank() != 0)
      return te.refuse("dequantize the factors first")
             << "a factor has a scale for each channel";
    scale = scale * x->scales[{}];
    factor = te.compute(x->levels.extents(), [&](const Indices &i) {
      return x->levels[i].to(DType::Int32) - x->zeros[{}];
    });
  }
  FailureOr<TorchValue> product = callWith(te, name, arguments);
  if (failed(product) || !isQuantized(te.getResultType()))
    return product;
  return adoptLevels(te, std::get<Tensor>(*product), scale, Number(0), kNone);
}

void addLevels(Lowerings &table) {
  table.add("aten._make_per_tensor_quantized_tensor",
            [](Lowering &te, const TorchValue &self, const Operand &scale,
               const Operand &zero) -> FailureOr<TorchValue> {
              FailureOr<Tensor> levels = getLevels(te, self);
              if (failed(levels))
                return failure();
              return adoptLevels(te, *levels, scale, zero, kNone);
            });
  table.add(
      "aten._make_per_channel_quantized_tensor",
      [](Lowering &te, Tensor self, Tensor scales, Tensor zeros, Axis axis) {
        return adoptLevels(te, self, scales, zeros, axis.value);
      });
  // The declared type says the dtype too, and in numbers that all agree on.
  table.add("aten.quantize_per_tensor",
            [](Lowering &te, FloatTensor self, const Operand &scale,
               const Operand &zero, NoEffect /*dtype*/) {
              return roundToLevels(te, self, scale, zero, kNone);
            });
  table.add("aten.quantize_per_channel",
            [](Lowering &te, FloatTensor self, Tensor scales, Tensor zeros,
               Axis axis, NoEffect /*dtype*/) {
              return roundToLevels(te, self, scales, zeros, axis.value);
            });
  table.add({"aten.dequantize.self", "aten.dequantize.tensor"}, scaleLevels);
  table.add("aten.int_repr", getLevels);
}

} // namespace ingle::lowering
