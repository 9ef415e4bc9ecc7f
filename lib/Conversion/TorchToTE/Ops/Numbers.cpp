//===- Numbers.cpp - Python's numbers, and questions about tensors --------===//
//
// Each rule is written once, on scalars, and constants fold as it runs. Where
// TorchScript and Python differ, a value is Python's and its type is
// TorchScript's. What Python raises, and an int that overflows, fail the call.
//
//===----------------------------------------------------------------------===//

#include "Arithmetic.h"
#include "Families.h"

#include "ingle/Dialect/Torch/IR/TorchTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// Both numbers get one dtype, which is `least` or wider.
template <typename F>
static auto binary(F formula, DType least = DType::Int64) {
  return [=](Lowering &, Scalar a, Scalar b) {
    DType dtype = std::max({a.dtype, b.dtype, least});
    return TorchValue::of(formula(a.to(dtype), b.to(dtype)));
  };
}

static auto unary(Scalar (*formula)(Scalar), DType least) {
  return [=](Lowering &, Scalar x) {
    return TorchValue::of(formula(x.to(std::max(x.dtype, least))));
  };
}

/// The largest absolute value that an int can have.
static double getMagnitude(Scalar integer) {
  optional<Size> size = integer.getSize();
  if (!size)
    return 0x1p63;
  te::Bounds bounds = size->getBounds();
  return std::max(std::abs(double(bounds.min)), std::abs(double(bounds.max)));
}

/// A sum, difference or product. `bound` gives its magnitude from theirs.
template <typename Bound>
static auto withoutWrapping(Scalar (*formula)(Term, Term), Bound bound) {
  return [=](Scalar a, Scalar b) {
    Scalar result = formula(a, b);
    if (isFloat(a.dtype) || bound(getMagnitude(a), getMagnitude(b)) < 0x1p63)
      return result;
    // Wrapping moves a result by 2^64 or more, and rounding by far less.
    Scalar rough = formula(a.to(DType::Float64), b.to(DType::Float64));
    a.builder->check(abs(rough - result.to(DType::Float64)) < 0x1p63,
                     "arithmetic on the ints {} and {} overflows: its result "
                     "must be below 2**63 in size",
                     {a, b});
    return result;
  };
}

static void checkNegatable(Scalar x) {
  if (!isFloat(x.dtype))
    x.builder->check(x != INT64_MIN, "negating the int -2**63 overflows");
}

static Scalar negate(Scalar x) {
  checkNegatable(x);
  return -x;
}

static Scalar absolute(Scalar x) {
  checkNegatable(x);
  return abs(x);
}

static void checkDivisor(Scalar b) {
  b.builder->check(b != 0, isFloat(b.dtype) ? "float division by zero"
                                            : "integer division by zero");
}

static TorchValue trueQuotient(Lowering &, Scalar a, Scalar b) {
  checkDivisor(b);
  return TorchValue::of(a.to(DType::Float64) / b.to(DType::Float64));
}

static Scalar modulo(Scalar a, Scalar b) {
  if (optional<Scalar> quotient = divideSizes(a, b))
    return a - *quotient * b;
  checkDivisor(b);
  Scalar rest = remainder(a, b);
  // Unlike a tensor's, even a remainder of zero has the divisor's sign.
  return isFloat(a.dtype) ? copySign(rest, b) : rest;
}

static Scalar floorQuotient(Scalar a, Scalar b) {
  if (optional<Scalar> quotient = divideSizes(a, b))
    return *quotient;
  checkDivisor(b);
  if (!isFloat(a.dtype))
    checkNegatable(select(b == -1, a, 0));
  return floorDivide(a, b);
}

/// Python raises where a function of floats makes a new NaN or infinity.
static Scalar checkDefined(Scalar result, Scalar a, Scalar b) {
  auto isFinite = [](Scalar x) { return abs(x) < HUGE_VAL; };
  result.builder->check(
      select(isNaN(result), isNaN(a) | isNaN(b),
             isFinite(result) | ~(isFinite(a) & isFinite(b))),
      "a power or a math function of a number is undefined, or overflows");
  return result;
}

/// TorchScript's gives a float. torch-mlir writes it for `%` on sizes.
static TorchValue fmodOfNumbers(Lowering &te, Scalar a, Scalar b) {
  if (llvm::isa_and_present<torch::IntType>(te.getResultType()))
    return binary(modulo)(te, a, b);
  auto formula = [](Scalar x, Scalar y) { return checkDefined(x % y, x, y); };
  return binary(formula, DType::Float64)(te, a, b);
}

static Scalar power(Scalar a, Scalar b) {
  // `int(n ** 0.5)` needs the root of a square to be exact.
  bool isRoot = b.getConstant().value_or(0).is(0.5);
  Scalar result = isRoot ? abs(select(a == -HUGE_VAL, a, sqrt(a))) : pow(a, b);
  return checkDefined(result, a, b);
}

static auto mathFunction(Scalar (*formula)(Scalar)) {
  return [=](Lowering &, Scalar number) {
    Scalar x = number.to(DType::Float64);
    return TorchValue::of(checkDefined(formula(x), x, x));
  };
}

static Scalar roundFinite(Scalar x) {
  x.builder->check(abs(x) < HUGE_VAL, "NaN and infinity cannot be rounded");
  return roundEven(x);
}

/// The first number wins unless the comparison holds, as with NaN it does not.
static Scalar least(Scalar a, Scalar b) {
  return isFloat(a.dtype) ? select(b < a, b, a) : minimum(a, b);
}
static Scalar greatest(Scalar a, Scalar b) {
  return isFloat(a.dtype) ? select(b > a, b, a) : maximum(a, b);
}

static Scalar toInteger(Scalar x) {
  if (isFloat(x.dtype))
    x.builder->check((x >= -0x1p63) & (x < 0x1p63),
                     "a float does not fit in an int");
  return x.to(DType::Int64);
}

namespace {
/// A float such as `size / 2 + 1`. Rounding it gives a size again, so that the
/// amounts of "same" padding cancel, and need no checks between the layers.
struct SizeRatio {
  /// Nothing unless floats are sure to round as the exact ratio does.
  static optional<SizeRatio> of(Scalar x);

  /// `(dividend + rise) // divisor`, if that is a size.
  optional<Scalar> divide(int64_t rise = 0) const {
    return divideSizes(builder->size(dividend + rise), builder->size(divisor));
  }

  te::dsl::Builder *builder;
  Size dividend;
  int64_t divisor;
};
} // namespace

optional<SizeRatio> SizeRatio::of(Scalar x) {
  namespace arith = mlir::arith;
  // Below this, the rounding error is less than 1 / divisor.
  constexpr double kLargest = 0x1p51;
  auto getWhole = [&](mlir::Value value) -> optional<double> {
    optional<Number> known = Scalar{x.builder, value, x.dtype}.getConstant();
    return known && std::trunc(known->toDouble()) == known->toDouble()
               ? optional(known->toDouble())
               : std::nullopt;
  };
  mlir::Operation *op = x.value.getDefiningOp();
  optional<double> addend = 0;
  if (llvm::isa_and_present<arith::AddFOp, arith::SubFOp>(op)) {
    addend = getWhole(op->getOperand(1));
    if (addend && llvm::isa<arith::SubFOp>(op))
      addend = -*addend;
    op = op->getOperand(0).getDefiningOp();
  }
  if (x.dtype != DType::Float64 || !addend ||
      !llvm::isa_and_present<arith::DivFOp>(op))
    return std::nullopt;
  optional<double> divisor = getWhole(op->getOperand(1));
  auto cast = op->getOperand(0).getDefiningOp<arith::SIToFPOp>();
  if (!divisor || *divisor < 1 || !cast ||
      !cast.getIn().getType().isInteger(64))
    return std::nullopt;
  Scalar integer{x.builder, cast.getIn(), DType::Int64};
  if (getMagnitude(integer) + (std::abs(*addend) + 1) * *divisor > kLargest)
    return std::nullopt;
  return SizeRatio{x.builder, *integer.getSize() + int64_t(*addend * *divisor),
                   int64_t(*divisor)};
}

static Scalar roundDown(Scalar x) {
  if (optional<SizeRatio> ratio = SizeRatio::of(x))
    if (optional<Scalar> size = ratio->divide())
      return *size;
  return isFloat(x.dtype) ? toInteger(floor(x)) : x;
}

static Scalar roundUp(Scalar x) {
  if (optional<SizeRatio> ratio = SizeRatio::of(x))
    if (optional<Scalar> size = ratio->divide(ratio->divisor - 1))
      return *size;
  return isFloat(x.dtype) ? toInteger(ceil(x)) : x;
}

static Scalar roundTowardZero(Scalar x) {
  optional<SizeRatio> ratio = SizeRatio::of(x);
  return ratio && Size(0).isAtMost(ratio->dividend) ? roundDown(x)
                                                    : toInteger(x);
}

static auto onBits(Scalar (*formula)(Term, Term)) {
  return [=](Lowering &te, Scalar a, Scalar b) -> FailureOr<TorchValue> {
    if (isFloat(a.dtype) || isFloat(b.dtype))
      return te.refuse() << "it takes bools and ints";
    return binary(formula, DType::Bool)(te, a, b);
  };
}

static auto ofList(Scalar (*formula)(Scalar, Scalar)) {
  return [=](Lowering &te,
             const SmallVector<Scalar> &numbers) -> FailureOr<TorchValue> {
    if (numbers.empty())
      return te.refuse() << "the list is empty";
    TorchValue result = TorchValue::of(numbers.front());
    for (Scalar number : llvm::drop_begin(numbers))
      result = binary(formula)(te, te.toScalar(result), number);
    return result;
  };
}

static TorchValue rangeLength(Lowering &te, Integer start, Integer end,
                              Integer by) {
  Scalar step = by, span = te.distance(start, end);
  te.check(step != 0, "the step of a range must not be zero");
  span = select(step < 0, -span, span);
  if (abs(step).getConstant().value_or(0).is(1))
    return TorchValue::of(maximum(span, 0));
  return TorchValue::of(select(span > 0, (span - 1) / abs(step) + 1, 0));
}

template <typename F>
static void addBinary(Lowerings &table, StringRef name, F lowering) {
  table.addOnNumbers(name,
                     {"", ".int", ".float", ".int_float", ".float_int", ".bool",
                      ".Scalar_Scalar"},
                     lowering);
}

template <typename F>
static void addUnary(Lowerings &table, StringRef name, F lowering) {
  table.addOnNumbers(name, {".int", ".float", ".bool", ".Scalar"}, lowering);
}

static void addPythonArithmetic(Lowerings &table) {
  using enum DType;
  using Formula = Scalar (*)(Term, Term);
  for (auto [name, formula] : std::initializer_list<std::pair<const char *, Formula>>{
           {"aten.eq", operator==}, {"aten.ne", operator!=}, {"aten.lt", operator<},
           {"aten.le", operator<=}, {"aten.gt", operator>}, {"aten.ge", operator>=}})
    addBinary(table, name, binary(formula));
  addBinary(table, "aten.add", binary(withoutWrapping(operator+, std::plus())));
  addBinary(table, "aten.sub", binary(withoutWrapping(operator-, std::plus())));
  addBinary(table, "aten.mul",
            binary(withoutWrapping(operator*, std::multiplies())));
  addBinary(table, "aten.div", trueQuotient);
  addBinary(table, "aten.pow", binary(power, Float64));
  addBinary(table, "aten.floordiv", binary(floorQuotient));
  addBinary(table, "aten.remainder", binary(modulo));
  table.addOnNumbers("aten.fmod", {".int", ".float"}, fmodOfNumbers);
  addBinary(table, "prim.min", binary(least));
  addBinary(table, "prim.max", binary(greatest));
  addBinary(table, "aten.__and__", onBits(operator&));
  addBinary(table, "aten.__or__", onBits(operator|));
  addBinary(table, "aten.__xor__", onBits(operator^));

  for (auto [name, formula] :
       std::initializer_list<std::pair<const char *, Scalar (*)(Scalar)>>{
           {"aten.sqrt", sqrt},
           {"aten.exp", exp},
           {"aten.log", log},
           {"aten.sin", sin},
           {"aten.cos", cos},
           {"aten.tanh", tanh}})
    addUnary(table, name, mathFunction(formula));
  addUnary(table, "aten.round", unary(roundFinite, Float64));
  addUnary(table, "aten.neg", unary(negate, Int64));
  addUnary(table, "prim.abs", unary(absolute, Int64));
  addUnary(table, "aten.floor", unary(roundDown, Int64));
  addUnary(table, "aten.ceil", unary(roundUp, Int64));
  addUnary(table, "aten.Int", unary(roundTowardZero, Int64));
  addUnary(table, "aten.Float", unary([](Scalar x) { return x; }, Float64));
  addUnary(table, "aten.Bool", unary([](Scalar x) { return x != 0; }, Bool));
  table.addOnNumbers("aten.__not__", {""},
                     unary([](Scalar x) { return x == 0; }, Bool));
  table.addOnNumbers("aten.__range_length", {""}, rangeLength);
  table.addOnNumbers(
      "aten.__derive_index", {""},
      [](Lowering &, Integer index, Integer start, Integer step) {
        return TorchValue::of(Scalar(start) + Scalar(index) * Scalar(step));
      });
}

//===----------------------------------------------------------------------===//
// Between numbers and tensors
//===----------------------------------------------------------------------===//

static auto item(Scalar (*convert)(Scalar)) {
  return [=](Lowering &te, Tensor self) -> FailureOr<TorchValue> {
    for (const Size &extent : self.extents())
      if (!te.unify(extent, 1))
        return te.refuse() << "a tensor of shape " << show(self.shape())
                           << " is not one number";
    return TorchValue::of(convert(self[Indices(self.rank(), 0)]));
  };
}

/// torch-mlir declares the dtype that `torch.tensor` would give the number.
static Tensor wrap(Lowering &te, Scalar number) {
  mlir::Type stated = getStatedDType(te.getResultType());
  DType dtype =
      (stated ? getDType(stated) : std::nullopt).value_or(number.dtype);
  return te.compute(Shape(), [&](const Indices &) { return number.to(dtype); });
}

static TorchValue sizes(Lowering &te, Tensor self) {
  std::vector<TorchValue> result;
  for (const Size &extent : self.extents())
    result.push_back(TorchValue::of(te.size(extent)));
  return te.makeList(std::move(result));
}

static TorchValue size(Lowering &te, Tensor self, Axis dim) {
  return TorchValue::of(te.size(self.extent(dim)));
}

static FailureOr<TorchValue> length(Lowering &te, Tensor self) {
  if (self.rank() == 0)
    return te.refuse() << "a tensor with no dimensions has no length";
  return size(te, self, {0});
}

static auto always(TorchValue answer) {
  return [=](Lowering &, Tensor) { return answer; };
}

void addNumbers(Lowerings &table) {
  addPythonArithmetic(table);
  table.add({"prim.min.self_int", "prim.min.self_float"}, ofList(least));
  table.add({"prim.max.self_int", "prim.max.self_float"}, ofList(greatest));

  table.add({"aten.item", "aten._local_scalar_dense", "aten.ScalarImplicit"},
            item([](Scalar x) { return x; }));
  table.add({"aten.Int.Tensor", "aten.IntImplicit"}, item(toInteger));
  table.add({"aten.Float.Tensor", "aten.FloatImplicit"},
            item([](Scalar x) { return x.to(DType::Float64); }));
  table.add({"aten.Bool.Tensor", "aten.is_nonzero"},
            item([](Scalar x) { return x.to(DType::Bool); }));
  table.add({"prim.NumToTensor.Scalar", "prim.NumToTensor.bool"}, wrap);

  table.add("aten.size", sizes);
  table.add({"aten.size.int", "aten.sym_size.int"}, size);
  table.add("aten.len.Tensor", length);
  table.add("aten.dim",
            [](Lowering &, Tensor self) { return Number(self.rank()); });
  table.add("aten.numel", [](Lowering &te, Tensor self) {
    return TorchValue::of(te.size(getProduct(self.extents())));
  });
  table.add("prim.dtype", [](Lowering &, Tensor self) {
    return Number(getCode(self.dtype));
  });
  table.add("aten.is_floating_point", [](Lowering &, Tensor self) {
    return Number(isFloat(self.dtype));
  });
  table.add("prim.device", always(StringRef("cpu")));
  table.add("prim.layout", always(Number(0)));
  table.add({"prim.is_cuda", "prim.is_nested", "prim.is_sparse"},
            always(Number(false)));
}

} // namespace ingle::lowering
