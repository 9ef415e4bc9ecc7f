//===- Lowering.cpp - What the lowering of an ATen op can use -------------===//

#include "ingle/Conversion/TorchToTE/Lowering.h"

#include "Workarounds.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Torch/IR/TorchOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

namespace ingle::lowering {

void Lowering::begin(mlir::Operation *op, std::string newSubject) {
  current = op;
  subject = std::move(newSubject);
  setLocation(op->getLoc());
}

mlir::Type Lowering::getResultType() const {
  return current->getNumResults() == 0 ? nullptr : current->getResultTypes()[0];
}

bool Lowering::givesBools() const {
  return llvm::any_of(current->getResultTypes(), [](mlir::Type type) {
    auto tensor = mlir::dyn_cast<torch::BaseTensorType>(type);
    return tensor && tensor.getDtype() && tensor.getDtype().isInteger(1);
  });
}

bool Lowering::givesVaryingSize(int64_t axis) const {
  return llvm::any_of(current->getResultTypes(), [&](mlir::Type type) {
    auto tensor = mlir::dyn_cast<torch::BaseTensorType>(type);
    return tensor && tensor.hasSizes() &&
           axis < static_cast<int64_t>(tensor.getSizes().size()) &&
           mlir::ShapedType::isDynamic(tensor.getSizes()[axis]);
  });
}

bool Lowering::statesShape() const {
  return llvm::any_of(current->getResultTypes(), [](mlir::Type type) {
    auto tensor = mlir::dyn_cast<torch::BaseTensorType>(type);
    return tensor && tensor.hasSizes();
  });
}

optional<int64_t> Lowering::countUnpacked() const {
  // Another user could change the list first.
  if (current->hasOneUse())
    if (auto user =
            mlir::dyn_cast<torch::PrimListUnpackOp>(*current->user_begin());
        user && user->getBlock() == current->getBlock() &&
        user.getNumResults() != 0)
      return user.getNumResults();
  return std::nullopt;
}

mlir::InFlightDiagnostic Lowering::refuse(const llvm::Twine &workaround) {
  mlir::InFlightDiagnostic diag = emitModelError(current->getLoc());
  diag << "cannot compile ";
  // The importer records which op of the user's it has decomposed.
  if (auto origin =
          current->getLoc()
              ->findInstanceOf<mlir::FusedLocWith<mlir::StringAttr>>())
    diag << origin.getMetadata().getValue() << " at its step ";
  diag << subject << ": ";
  if (!workaround.isTriviallyEmpty())
    diag.attachNote() << workaround;
  return diag;
}

FailureOr<int64_t> Lowering::wrapAxis(int64_t dim, int64_t rank) {
  if (dim < -rank || dim >= rank)
    return refuse() << "dimension " << dim << " is out of range for " << rank
                    << " dimensions";
  return dim < 0 ? dim + rank : dim;
}

static bool isNever(Scalar condition) {
  return condition.getConstant().value_or(true).is(0);
}

/// Whether a size is known only from the tensor that has it.
static bool isOpaque(const Size &size) {
  return llvm::any_of(size.getSymbols(), [](const te::Symbol &symbol) {
    auto bounded = symbol.value.getDefiningOp<te::BoundedOp>();
    return symbol.axis || (bounded && bounded.getMin() == 0);
  });
}

optional<Size> Lowering::unify(const Size &a, const Size &b) {
  if (a == b)
    return a;
  Scalar first = size(a), second = size(b), same = first == second;
  if (isNever(same))
    return std::nullopt;
  check(same,
        "sizes {} and {} must be equal; here a size that varies does not "
        "broadcast",
        {first, second});
  return b.isStatic() || (isOpaque(a) && !isOpaque(b)) ? b : a;
}

bool Lowering::agree(const Extents &a, const Extents &b) {
  return llvm::equal(a, b, [&](const Size &x, const Size &y) {
    return unify(x, y).has_value();
  });
}

bool Lowering::isAtMost(const Size &a, const Size &b) {
  Scalar first = size(a), second = size(b), holds = first <= second;
  if (isNever(holds))
    return false;
  check(holds, "a size is too small or too large: {} must be at most {}",
        {first, second});
  return true;
}

bool Lowering::areAtMost(const Extents &a, const Extents &b) {
  return llvm::equal(
      a, b, [&](const Size &x, const Size &y) { return isAtMost(x, y); });
}

Size Lowering::toSize(Scalar integer, StringRef message) {
  if (optional<Size> known = integer.getSize()) {
    check(integer >= 0, message, integer);
    // In a shape, the most negative number would stand for "unknown".
    return *known == mlir::ShapedType::kDynamic ? *known + 1 : *known;
  }
  check((integer >= 0) & (integer <= kMaxElements), message, integer);
  return extent(minimum(maximum(integer, 0), kMaxElements));
}

FailureOr<int64_t> Lowering::requireStatic(Tensor tensor, int64_t axis) {
  if (optional<int64_t> known = tensor.extent(axis).getConstant())
    return *known;
  return refuse(kUseFixedSize)
         << "dimension " << (axis < 0 ? axis + tensor.rank() : axis) << " of "
         << show(tensor.shape()) << " must be known at compile time";
}

FailureOr<Sizes> Lowering::broadcast(ArrayRef<Sizes> shapes) {
  Sizes result;
  for (const Sizes &shape : shapes) {
    Sizes merged = result;
    if (shape.size() > merged.size())
      merged.insert(merged.begin(), shape.size() - merged.size(), 1);
    for (auto [extent, other] :
         llvm::zip(llvm::reverse(merged), llvm::reverse(shape))) {
      if (other == 1)
        continue;
      optional<Size> common = extent == 1 ? other : unify(extent, other);
      if (!common)
        return refuse() << "shapes " << show(result) << " and " << show(shape)
                        << " do not broadcast";
      extent = *common;
    }
    result = merged;
  }
  return result;
}

static bool mayBeOne(const Size &size) {
  return !Size(2).isAtMost(size) && !size.isAtMost(0);
}

/// Whether `getCommonSize` has made `common` from `part`, which is then 1 or
/// equal to it. So a residual connection does not make a new size each time.
static bool isMadeFrom(Lowering &te, const Size &common, const Size &part,
                       int depth = 8) {
  namespace arith = mlir::arith;
  te::Symbols symbols = common.getSymbols();
  if (depth == 0 || symbols.size() != 1 || common != Size(symbols[0]))
    return false;
  auto bounded = symbols[0].value.getDefiningOp<te::BoundedOp>();
  auto cast = bounded
                  ? bounded->getOperand(0).getDefiningOp<arith::IndexCastOp>()
                  : nullptr;
  auto choice = cast ? cast.getIn().getDefiningOp<arith::SelectOp>() : nullptr;
  if (!choice)
    return false;
  return llvm::any_of(
      choice->getOperands().drop_front(), [&](mlir::Value value) {
        optional<Size> source = Scalar{&te, value, DType::Int64}.getSize();
        return source &&
               (*source == part || isMadeFrom(te, *source, part, depth - 1));
      });
}

/// The size to which two others broadcast, if they do.
static Size getCommonSize(Lowering &te, const Size &a, const Size &b) {
  if (a == b || b == 1 || (a.isStatic() && a != 1))
    return a;
  if (a == 1 || !mayBeOne(b))
    return b;
  if (!mayBeOne(a) || isMadeFrom(te, a, b))
    return a;
  if (isMadeFrom(te, b, a))
    return b;
  Scalar first = te.size(a);
  return te.extent(select(first == 1, te.size(b), first),
                   std::max(a.getBounds().max, b.getBounds().max));
}

void Lowering::stretch(ArrayRef<Tensor *> tensors, int64_t kept) {
  if (statesShape())
    return;
  SmallVector<Tensor *> present = llvm::filter_to_vector(
      tensors, [&](Tensor *x) { return x && x->rank() > kept; });
  Sizes common;
  for (Tensor *x : present) {
    Sizes own = x->extents();
    own.pop_back_n(kept);
    if (own.size() > common.size())
      common.insert(common.begin(), own.size() - common.size(), 1);
    for (auto [size, other] :
         llvm::zip(llvm::reverse(common), llvm::reverse(own)))
      size = getCommonSize(*this, size, other);
  }
  for (Tensor *x : present) {
    Sizes shape = common, own = x->extents();
    llvm::append_range(shape, ArrayRef(own).take_back(kept));
    *x = stretchTo(*x, shape);
  }
}

Tensor Lowering::stretchTo(Tensor x, const Extents &shape) {
  if (statesShape())
    return x;
  Sizes sizes = x.extents(), steps(x.rank(), 1);
  for (auto [own, step, wanted] : llvm::zip(
           llvm::reverse(sizes), llvm::reverse(steps), llvm::reverse(shape))) {
    if (own.isStatic() || own == wanted || !mayBeOne(own))
      continue;
    Scalar given = size(own);
    check((given == 1) | (given == size(wanted)),
          "size {} does not broadcast to size {}", {given, size(wanted)});
    step = extent((given != 1).to(DType::Int64), 1);
    own = wanted;
  }
  if (sizes == x.extents())
    return x;
  return compute(sizes, [&](Indices i) {
    for (auto [index, step] : llvm::zip_equal(i, steps))
      index = index * step;
    return x[i];
  });
}

LogicalResult Lowering::requireBroadcast(const Extents &from,
                                         const Extents &to) {
  auto fits = [&](const Size &a, const Size &b) {
    return a == 1 || unify(a, b);
  };
  if (from.size() > to.size() ||
      !llvm::equal(from, ArrayRef<Size>(to).take_back(from.size()), fits))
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
                                    const Extents &shape, DType dtype) {
  if (tensor && (!agree(tensor->extents(), shape) || tensor->dtype != dtype))
    return refuse() << "the " << role << " must be " << show(dtype)
                    << show(shape) << ", not " << show(tensor->dtype)
                    << show(tensor->shape());
  return success();
}

static Scalar fitsIn(Scalar number, DType dtype) {
  Scalar value = number.to(DType::Float64);
  if (isFloat(dtype))
    return ~((abs(value) > Number::largestFinite(dtype)) &
             (abs(value) < HUGE_VAL));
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

LogicalResult Lowering::requireItemFit(const Operand &value, DType dtype) {
  const auto *tensor = std::get_if<Tensor>(&value);
  if (tensor && tensor->dtype != dtype)
    return requireFit((*tensor)[{}], dtype);
  return requireFit(value, dtype);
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
  if (from.getSize() && to.getSize())
    return to - from;
  // Both may end a long chain of sums, so each depth of `to` is tried against
  // each of `from`.
  constexpr int kMaxDepth = 6;
  for (int first = 0; first <= kMaxDepth; ++first) {
    for (int second = 0; second <= kMaxDepth; ++second) {
      llvm::SmallDenseMap<mlir::Value, uint64_t> terms;
      addTerms(terms, from.value, -1, first);
      addTerms(terms, to.value, 1, second);
      optional<Size> sum = 0;
      for (auto [value, factor] : terms) {
        optional<Size> term =
            value ? Scalar{this, value, DType::Int64}.getSize() : 1;
        if (factor != 0)
          sum = sum && term ? optional(*sum + *term * factor) : std::nullopt;
      }
      if (sum)
        return size(*sum);
    }
  }
  return to - from;
}

Tensor Lowering::map(Tensor x, function_ref<Scalar(Scalar)> formula) {
  return compute(x.extents(), [&](const Indices &i) { return formula(x[i]); });
}

FailureOr<Tensor>
Lowering::map(ArrayRef<Operand> given, DType dtype,
              function_ref<Scalar(ArrayRef<Scalar>)> formula) {
  SmallVector<Operand> operands(given);
  stretch(llvm::map_to_vector(operands, [](Operand &operand) {
    return std::get_if<Tensor>(&operand);
  }));
  FailureOr<Sizes> shape = broadcast(llvm::map_to_vector(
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

Tensor Lowering::reshape(Tensor x, const Extents &shape) {
  if (x.extents() == shape)
    return x;
  return compute(shape, [&](const Indices &i) {
    Indices from = i.reshape(shape, x.extents());
    return getProduct(shape) == getProduct(x.extents()) ? x.loadInBounds(from)
                                                        : x[from];
  });
}

Scalar Lowering::accurateSum(const Extents &extents, Body body) {
  // A running float32 total stops changing after 2^24 terms. For fewer, and
  // where their number varies, --te-widen-sums decides.
  constexpr int64_t kMaxFloat32Terms = 1 << 24;
  DType dtype = DType::Float32;
  Scalar total = sum(extents, [&](const Indices &k) {
    Scalar term = body(k);
    dtype = term.dtype;
    bool widen = isFloat(dtype) && getProduct(extents).getConstant().value_or(
                                       0) > kMaxFloat32Terms;
    return widen ? term.to(DType::Float64) : term;
  });
  return total.to(dtype);
}

Tensor Lowering::unsqueeze(Tensor x, int64_t axis) {
  Sizes sizes = x.extents();
  sizes.insert(sizes.begin() + axis, 1);
  return reshape(x, sizes);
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

Sizes Reduction::getResultShape() const {
  if (!keepDims)
    return axes.drop(sizes);
  Sizes result = sizes;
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
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    i.push_back(axes.contains(axis) ? *nextReduced++ : *nextKept++);
  return i;
}

Tensor Reduction::apply(Lowering &te, ReduceKind kind, Body term) const {
  return te.compute(getResultShape(), [&](const Indices &result) {
    auto body = [&](const Indices &k) { return term(source(result, k)); };
    if (getRange().empty())
      return body({});
    return kind == ReduceKind::Add ? te.accurateSum(axes.take(sizes), body)
                                   : te.reduce(kind, axes.take(sizes), body);
  });
}

Tensor Reduction::mean(Lowering &te, Body term) const {
  return te.map(sum(te, term), [&](Scalar total) {
    return total / te.size(count()).to(total.dtype);
  });
}

} // namespace ingle::lowering
