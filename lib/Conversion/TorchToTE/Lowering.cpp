//===- Lowering.cpp - What the lowering of an ATen op can use -------------===//

#include "Lowering.h"

#include "ingle/Dialect/Torch/IR/TorchTypes.h"
#include "ingle/Support/Conventions.h"

#include <cfloat>
#include <cmath>

namespace ingle::lowering {

void Lowering::begin(mlir::Operation *op, std::string newSubject) {
  current = op;
  subject = std::move(newSubject);
  insertBefore(op);
}

bool Lowering::givesBools() const {
  return llvm::any_of(current->getResultTypes(), [](mlir::Type type) {
    auto tensor = mlir::dyn_cast<torch::BaseTensorType>(type);
    return tensor && tensor.getDtype() && tensor.getDtype().isInteger(1);
  });
}

mlir::InFlightDiagnostic Lowering::refuse(const llvm::Twine &wayRound) {
  mlir::InFlightDiagnostic diag = emitModelError(current->getLoc());
  diag << "cannot compile " << subject << ": ";
  if (!wayRound.isTriviallyEmpty())
    diag.attachNote() << wayRound;
  return diag;
}

FailureOr<int64_t> Lowering::wrapAxis(int64_t dim, int64_t rank) {
  if (dim < -rank || dim >= rank)
    return refuse() << "dimension " << dim << " is out of range for " << rank
                    << " dimensions";
  return dim < 0 ? dim + rank : dim;
}

FailureOr<Shape> Lowering::broadcast(ArrayRef<Shape> shapes) {
  Shape result;
  for (const Shape &shape : shapes) {
    Shape merged = result;
    if (shape.size() > merged.size())
      merged.insert(merged.begin(), shape.size() - merged.size(), 1);
    for (auto [extent, other] :
         llvm::zip(llvm::reverse(merged), llvm::reverse(shape))) {
      if (extent == 1)
        extent = other;
      else if (other != 1 && other != extent)
        return refuse() << "shapes " << show(result) << " and " << show(shape)
                        << " do not broadcast";
    }
    result = merged;
  }
  return result;
}

LogicalResult Lowering::requireBroadcast(ArrayRef<int64_t> from,
                                         ArrayRef<int64_t> to) {
  auto fits = [](int64_t a, int64_t b) { return a == 1 || a == b; };
  if (from.size() > to.size() ||
      !llvm::equal(from, to.take_back(from.size()), fits))
    return refuse() << "shape " << show(from) << " does not broadcast to "
                    << show(to);
  return success();
}

LogicalResult Lowering::requireDType(Tensor tensor, DType dtype) {
  if (tensor.dtype != dtype)
    return refuse() << "expected a tensor of " << show(dtype) << ", not "
                    << show(tensor.dtype);
  return success();
}

LogicalResult Lowering::requireType(StringRef role, optional<Tensor> tensor,
                                    const Shape &shape, DType dtype) {
  if (tensor && (tensor->shape() != shape || tensor->dtype != dtype))
    return refuse() << "the " << role << " must be " << show(dtype)
                    << show(shape) << ", not " << show(tensor->dtype)
                    << show(tensor->shape());
  return success();
}

LogicalResult Lowering::requireFit(Number number, DType dtype) {
  double value = number.toDouble();
  double highest = Number::highest(dtype).toDouble();
  bool fits = true;
  if (dtype == DType::Float32)
    fits = !std::isfinite(value) || std::fabs(value) <= FLT_MAX;
  else if (dtype == DType::UInt8) // PyTorch lets small negative numbers wrap.
    fits = std::fabs(value) <= highest;
  else if (dtype != DType::Bool && dtype != DType::Float64)
    fits = value >= Number::lowest(dtype).toDouble() && value <= highest;
  if (!fits)
    return refuse() << show(number) << " does not fit in " << show(dtype);
  return success();
}

Tensor Lowering::map(Tensor x, function_ref<Scalar(Scalar)> formula) {
  return compute(x.shape(), [&](const Indices &i) { return formula(x[i]); });
}

FailureOr<Tensor>
Lowering::map(ArrayRef<Operand> operands, DType dtype,
              function_ref<Scalar(ArrayRef<Scalar>)> formula) {
  FailureOr<Shape> shape = broadcast(llvm::map_to_vector(
      operands, [](const Operand &operand) { return operand.shape(); }));
  if (failed(shape))
    return failure();
  return compute(*shape, [&](const Indices &i) {
    Scalars elements;
    for (const Operand &operand : operands)
      elements.push_back(operand.read(*this, i, dtype));
    return formula(elements);
  });
}

Tensor Lowering::convert(Tensor x, DType dtype) {
  return x.dtype == dtype ? x : map(x, [&](Scalar v) { return v.to(dtype); });
}

Tensor Lowering::reshape(Tensor x, const Shape &shape) {
  if (x.shape() == shape)
    return x;
  return compute(
      shape, [&](const Indices &i) { return x[i.reshape(shape, x.shape())]; });
}

Scalar Lowering::accurateSum(const Shape &extents, Body body) {
  // PyTorch sums in a tree. A running float32 total falls behind that as the
  // terms grow many, and stops changing after 2^24 of them.
  constexpr int64_t kMaxFloat32Terms = 1 << 14;
  DType dtype = DType::Float32;
  Scalar total = sum(extents, [&](const Indices &k) {
    Scalar term = body(k);
    dtype = term.dtype;
    bool widen = isFloat(dtype) && countElements(extents) > kMaxFloat32Terms;
    return widen ? term.to(DType::Float64) : term;
  });
  return total.to(dtype);
}

Shape Reduction::getResultShape() const {
  if (!keepDims)
    return axes.drop(shape);
  Shape result = shape;
  for (auto [axis, extent] : llvm::enumerate(result))
    if (axes.contains(axis))
      extent = 1;
  return result;
}

Indices Reduction::target(const Indices &i) const {
  return keepDims ? i.broadcastFrom(getResultShape()) : i.drop(axes);
}

Indices Reduction::source(const Indices &result, const Indices &k) const {
  Indices kept = keepDims ? result.drop(axes) : result;
  const Index *nextKept = kept.begin(), *nextReduced = k.begin();
  Indices i;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    i.push_back(axes.contains(axis) ? *nextReduced++ : *nextKept++);
  return i;
}

Tensor Reduction::apply(Lowering &te, ReduceKind kind, Body term) const {
  return te.compute(getResultShape(), [&](const Indices &result) {
    auto body = [&](const Indices &k) { return term(source(result, k)); };
    if (getRange().empty())
      return body({});
    return kind == ReduceKind::Add ? te.accurateSum(getRange(), body)
                                   : te.reduce(kind, getRange(), body);
  });
}

Tensor Reduction::mean(Lowering &te, Body term) const {
  return te.map(sum(te, term), [&](Scalar total) { return total / count(); });
}

std::pair<Tensor, Tensor> Reduction::moments(Lowering &te, Tensor x) const {
  Tensor centre = mean(te, [&](const Indices &i) { return x[i]; });
  Tensor squares = sum(te, [&](const Indices &i) {
    Scalar distance = x[i] - centre[target(i)];
    return distance * distance;
  });
  return {centre, squares};
}

} // namespace ingle::lowering
