//===- Numbers.cpp - Python's numbers, and questions about tensors --------===//
//
// Each rule is written once, on scalars, and constants fold as it runs. Where
// TorchScript and Python differ, the rule is TorchScript's.
//
//===----------------------------------------------------------------------===//

#include "Families.h"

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

static Scalar modulo(Scalar a, Scalar b) {
  if (optional<Scalar> quotient = divideSizes(a, b))
    return a - *quotient * b;
  Scalar rest = a % b;
  if (isFloat(a.dtype))
    return (b + rest) % b;
  a.builder->check(b != 0, "integer division by zero");
  return select((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest);
}

static Scalar floorQuotient(Scalar a, Scalar b) {
  if (isFloat(a.dtype))
    return floor(a / b);
  if (optional<Scalar> quotient = divideSizes(a, b))
    return *quotient;
  return a / b - (modulo(a, b) != a % b).to(a.dtype);
}

static Scalar least(Scalar a, Scalar b) {
  return isFloat(a.dtype) ? select(a < b, a, b) : minimum(a, b);
}
static Scalar greatest(Scalar a, Scalar b) {
  return isFloat(a.dtype) ? select(a > b, a, b) : maximum(a, b);
}

static Scalar toInteger(Scalar x) {
  if (isFloat(x.dtype))
    x.builder->check((x >= -0x1p63) & (x < 0x1p63),
                     "a float does not fit in an int");
  return x.to(DType::Int64);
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

/// Adds the overloads of an op on two numbers. None needs a record, since it
/// can neither alias nor mutate.
template <typename F>
static void addBinary(Lowerings &table, const std::string &name, F lowering) {
  for (const char *overload : {"", ".int", ".float", ".int_float", ".float_int",
                               ".bool", ".Scalar_Scalar"})
    table.add(name + overload, lowering);
}

template <typename F>
static void addUnary(Lowerings &table, const std::string &name, F lowering) {
  for (const char *overload : {".int", ".float", ".bool", ".Scalar"})
    table.add(name + overload, lowering);
}

static void addPythonArithmetic(Lowerings &table) {
  using enum DType;
  using Formula = Scalar (*)(Term, Term);
  for (auto [name, formula] : std::initializer_list<std::pair<const char *, Formula>>{
           {"aten.add", operator+}, {"aten.sub", operator-}, {"aten.mul", operator*},
           {"aten.eq", operator==}, {"aten.ne", operator!=}, {"aten.lt", operator<},
           {"aten.le", operator<=}, {"aten.gt", operator>}, {"aten.ge", operator>=}})
    addBinary(table, name, binary(formula));
  addBinary(table, "aten.div", binary<Formula>(operator/, Float64));
  addBinary(table, "aten.pow", binary<Formula>(pow, Float64));
  addBinary(table, "aten.floordiv", binary(floorQuotient));
  addBinary(table, "aten.remainder", binary(modulo));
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
           {"aten.tanh", tanh},
           {"aten.round", roundEven}})
    addUnary(table, name, unary(formula, Float64));
  addUnary(table, "aten.neg", unary([](Scalar x) { return -x; }, Int64));
  addUnary(table, "prim.abs", unary(abs, Int64));
  addUnary(
      table, "aten.floor",
      unary([](Scalar x) { return isFloat(x.dtype) ? toInteger(floor(x)) : x; },
            Int64));
  addUnary(
      table, "aten.ceil",
      unary([](Scalar x) { return isFloat(x.dtype) ? toInteger(ceil(x)) : x; },
            Int64));
  addUnary(table, "aten.Int", unary(toInteger, Int64));
  addUnary(table, "aten.Float", unary([](Scalar x) { return x; }, Float64));
  addUnary(table, "aten.Bool", unary([](Scalar x) { return x != 0; }, Bool));
  table.add("aten.__not__", unary([](Scalar x) { return x == 0; }, Bool));
  table.add("aten.__range_length", rangeLength);
  table.add("aten.__derive_index", [](Lowering &, Integer index, Integer start,
                                      Integer step) {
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

static Tensor wrap(Lowering &te, Scalar number) {
  return te.compute(Shape(), [&](const Indices &) { return number; });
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
