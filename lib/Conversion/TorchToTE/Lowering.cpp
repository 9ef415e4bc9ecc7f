//===- Lowering.cpp - What the lowering of an ATen op can use -------------===//

#include "Lowering.h"

#include "ingle/Dialect/Torch/IR/TorchTypes.h"
#include "ingle/Support/Conventions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <cfloat>
#include <cmath>

namespace ingle::lowering {

void Lowering::begin(mlir::Operation *op, std::string newSubject) {
  current = op;
  subject = std::move(newSubject);
  setLocation(op->getLoc());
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

optional<Extent> Lowering::unify(Extent a, Extent b) {
  if (a == b)
    return a;
  if (!a.dynamic && !b.dynamic)
    return std::nullopt;
  Scalar first = size(a), second = size(b);
  check(
      first == second,
      "sizes {} and {} must be equal, as a size that varies does not broadcast",
      {first, second});
  return a.dynamic ? b : a;
}

FailureOr<Sizes> Lowering::broadcastSizes(ArrayRef<Sizes> shapes) {
  Sizes result;
  for (const Sizes &shape : shapes) {
    Sizes merged = result;
    if (shape.size() > merged.size())
      merged.insert(merged.begin(), shape.size() - merged.size(), Extent{1});
    for (auto [extent, other] :
         llvm::zip(llvm::reverse(merged), llvm::reverse(shape))) {
      if (other.size == 1)
        continue;
      optional<Extent> common = extent.size == 1 ? other : unify(extent, other);
      if (!common)
        return refuse() << "shapes " << show(Extents(result).shape) << " and "
                        << show(Extents(shape).shape) << " do not broadcast";
      extent = *common;
    }
    result = merged;
  }
  return result;
}

FailureOr<Shape> Lowering::broadcast(ArrayRef<Shape> shapes) {
  SmallVector<Sizes> all(shapes.size());
  for (auto [sizes, shape] : llvm::zip_equal(all, shapes))
    for (int64_t size : shape)
      sizes.push_back({size});
  FailureOr<Sizes> result = broadcastSizes(all);
  if (failed(result))
    return failure();
  return Extents(*result).shape;
}

LogicalResult Lowering::requireBroadcast(ArrayRef<int64_t> from,
                                         ArrayRef<int64_t> to) {
  auto fits = [](int64_t a, int64_t b) {
    return a == 1 || (a == b && mlir::ShapedType::isStatic(a));
  };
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

static Scalar fitsIn(Scalar number, DType dtype) {
  Scalar value = number.to(DType::Float64);
  if (dtype == DType::Float32)
    return ~((abs(value) > FLT_MAX) & (abs(value) < HUGE_VAL));
  double highest = Number::highest(dtype).toDouble();
  // PyTorch lets small negative numbers wrap in a uint8.
  double lowest =
      dtype == DType::UInt8 ? -highest : Number::lowest(dtype).toDouble();
  return (value >= lowest) & (value <= highest);
}

LogicalResult Lowering::requireFit(const Operand &value, DType dtype) {
  if (std::holds_alternative<Tensor>(value) || dtype == DType::Bool ||
      dtype == DType::Float64 ||
      (!isFloat(value.dtype()) && dtype >= DType::Int64))
    return success();
  if (const auto *scalar = std::get_if<Scalar>(&value)) {
    check(fitsIn(*scalar, dtype),
          ("a number does not fit in " + show(dtype)).str());
    return success();
  }
  Number number = std::get<Number>(value);
  if (fitsIn(toScalar(number), dtype).getConstant().value_or(false).is(0))
    return refuse() << show(number) << " does not fit in " << show(dtype);
  return success();
}

/// Adds `factor * value` to a sum of multiples of values. The null value is 1.
static void addTerms(llvm::SmallDenseMap<mlir::Value, uint64_t> &terms,
                     mlir::Value value, uint64_t factor, int depth) {
  namespace arith = mlir::arith;
  mlir::Operation *op = depth > 0 ? value.getDefiningOp() : nullptr;
  llvm::APInt constant;
  if (mlir::matchPattern(value, mlir::m_ConstantInt(&constant))) {
    terms[nullptr] += factor * constant.getZExtValue();
  } else if (llvm::isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    addTerms(terms, op->getOperand(0), factor, depth - 1);
    addTerms(terms, op->getOperand(1),
             llvm::isa<arith::SubIOp>(op) ? -factor : factor, depth - 1);
  } else if (llvm::isa_and_present<arith::MulIOp>(op) &&
             mlir::matchPattern(op->getOperand(1),
                                mlir::m_ConstantInt(&constant))) {
    // Folding has moved any constant to the right.
    addTerms(terms, op->getOperand(0), factor * constant.getZExtValue(),
             depth - 1);
  } else {
    terms[value] += factor;
  }
}

Scalar Lowering::distance(Scalar from, Scalar to) {
  // Both may end a long chain of sums, so each depth of `to` is tried against
  // each of `from`.
  constexpr int kMaxDepth = 6;
  for (int first = 0; first <= kMaxDepth; ++first) {
    for (int second = 0; second <= kMaxDepth; ++second) {
      llvm::SmallDenseMap<mlir::Value, uint64_t> terms;
      addTerms(terms, from.value, -1, first);
      addTerms(terms, to.value, 1, second);
      if (llvm::all_of(terms, [](const auto &term) {
            return !term.first || term.second == 0;
          }))
        return constant(terms.lookup(nullptr), DType::Int64);
    }
  }
  return to - from;
}

Tensor Lowering::map(Tensor x, function_ref<Scalar(Scalar)> formula) {
  return compute(x.extents(), [&](const Indices &i) { return formula(x[i]); });
}

FailureOr<Tensor>
Lowering::map(ArrayRef<Operand> operands, DType dtype,
              function_ref<Scalar(ArrayRef<Scalar>)> formula) {
  FailureOr<Sizes> shape = broadcastSizes(llvm::map_to_vector(
      operands, [](const Operand &operand) { return operand.extents(); }));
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

Scalar Lowering::accurateSum(const Extents &extents, Body body) {
  // PyTorch sums in a tree. A running float32 total falls behind that as the
  // terms grow many, and stops changing after 2^24 of them.
  constexpr int64_t kMaxFloat32Terms = 1 << 14;
  DType dtype = DType::Float32;
  Scalar total = sum(extents, [&](const Indices &k) {
    Scalar term = body(k);
    dtype = term.dtype;
    bool widen =
        isFloat(dtype) && (!extents.dynamic.empty() ||
                           countElements(extents.shape) > kMaxFloat32Terms);
    return widen ? term.to(DType::Float64) : term;
  });
  return total.to(dtype);
}

Tensor Lowering::unsqueeze(Tensor x, int64_t axis) {
  Sizes sizes = x.extents();
  sizes.insert(sizes.begin() + axis, Extent{1});
  if (!x.isDynamic())
    return reshape(x, Extents(sizes).shape);
  return compute(sizes, [&](const Indices &i) { return x[i.drop(axis)]; });
}

Scalar Lowering::toScalar(const TorchValue &number) {
  if (const auto *known = std::get_if<Number>(&number))
    return constant(*known, getScalarDType(*known));
  return std::get<Scalar>(number);
}

List *Lowering::makeList(std::vector<TorchValue> elements, bool isTuple) {
  return &lists.emplace_back(List{std::move(elements), lists.size(), isTuple});
}

LogicalResult Lowering::willChange(const List *list) {
  if (list->age < surroundings.firstOwnList)
    return refuse("keep a tensor in place of the list, and grow it with "
                  "torch.cat or write to its rows")
           << "it changes a list in a run-time branch, or in a loop whose "
              "length is not a constant of at most "
           << kMaxUnrolled;
  if (list->isFrozen)
    return refuse("change a copy, made with list(...)")
           << "it changes a list that is chosen at run time";
  oldestChanged = std::min(oldestChanged, list->age);
  return success();
}

Sizes Reduction::getResultSizes() const {
  if (!keepDims)
    return axes.drop(sizes);
  Sizes result = sizes;
  for (auto [axis, extent] : llvm::enumerate(result))
    if (axes.contains(axis))
      extent = {1};
  return result;
}

Shape Reduction::getResultShape() const {
  return Extents(getResultSizes()).shape;
}

Scalar Reduction::count(Lowering &te) const {
  Scalar product = te.constant(1, DType::Int64);
  for (Extent extent : axes.take(sizes))
    product = product * te.size(extent);
  return product;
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
  return te.compute(getResultSizes(), [&](const Indices &result) {
    auto body = [&](const Indices &k) { return term(source(result, k)); };
    if (getRange().empty())
      return body({});
    return kind == ReduceKind::Add ? te.accurateSum(axes.take(sizes), body)
                                   : te.reduce(kind, axes.take(sizes), body);
  });
}

Tensor Reduction::mean(Lowering &te, Body term) const {
  return te.map(sum(te, term), [&](Scalar total) {
    return total / count(te).to(total.dtype);
  });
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
