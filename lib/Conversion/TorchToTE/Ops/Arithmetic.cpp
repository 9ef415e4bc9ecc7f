//===- Arithmetic.cpp - Elementwise ops of several operands ---------------===//

#include "Arithmetic.h"

#include "Families.h"

#include <cmath>

namespace ingle::lowering {

using Formula = Scalar (*)(Term, Term);
using Elements = ArrayRef<Scalar>;

template <typename F = Formula>
static FailureOr<Tensor> combine(Lowering &te, Operand a, Operand b,
                                 DType dtype, F formula) {
  return te.map({a, b}, dtype, [&](Elements x) { return formula(x[0], x[1]); });
}

static auto promoted(Formula formula) {
  return [=](Lowering &te, Operand a, Operand b) {
    return combine(te, a, b, promote({a, b}), formula);
  };
}

static auto onFloats(Formula formula) {
  return [=](Lowering &te, Operand a, Operand b) {
    return combine(te, a, b, promoteToFloat(promote({a, b})), formula);
  };
}

/// PyTorch does not round a single factor or divisor to a 16-bit float.
template <typename F = Formula>
static FailureOr<Tensor> scale(Lowering &te, Operand a, Operand b, DType dtype,
                               F formula) {
  if (!isHalf(dtype) || getProduct(b.extents()) != 1)
    return combine(te, a, b, dtype, formula);
  FailureOr<Sizes> shape = te.broadcast({a.extents(), b.extents()});
  return te.compute(*shape, [&](const Indices &i) {
    return formula(a.read(te, i, dtype),
                   b.read(te, i, DType::Float32).to(dtype));
  });
}

static FailureOr<Tensor> mul(Lowering &te, Operand a, Operand b) {
  return scale(te, a, b, promote({a, b}), operator*);
}

static FailureOr<Tensor> divide(Lowering &te, Operand a, Operand b) {
  return scale(te, a, b, promoteToFloat(promote({a, b})), operator/);
}

static auto logical(Formula formula) {
  return [=](Lowering &te, Operand a, Operand b) {
    return combine(te, a, b, DType::Bool, formula);
  };
}

static auto bitwise(Formula formula) {
  return [=](Lowering &te, Operand a, Operand b) -> FailureOr<Tensor> {
    DType dtype = promote({a, b});
    if (isFloat(dtype))
      return te.refuse() << "it takes bools and integers, not " << show(dtype);
    return combine(te, a, b, dtype, formula);
  };
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

static LogicalResult requireFactor(Lowering &te, Operand factor, DType dtype) {
  if (isFloat(factor.dtype()) && !isFloat(dtype)) {
    const auto *number = std::get_if<Number>(&factor);
    return te.refuse() << "a tensor of " << show(dtype)
                       << " cannot be scaled by "
                       << (number ? "the float " + show(*number) : "a float");
  }
  return te.requireFit(factor, dtype);
}

static FailureOr<Tensor> add(Lowering &te, Operand a, Operand b,
                             Operand alpha) {
  DType dtype = promote({a, b});
  if (failed(requireFactor(te, alpha, dtype)))
    return failure();
  return te.map({a, b, alpha}, dtype,
                [](Elements x) { return x[0] + x[1] * x[2]; });
}

static FailureOr<Tensor> sub(Lowering &te, Operand a, Operand b,
                             Operand alpha) {
  if (a.dtype() == DType::Bool || b.dtype() == DType::Bool)
    return te.refuse("use ^ or ~ on masks") << "bools cannot be subtracted";
  DType dtype = promote({a, b});
  if (failed(requireFactor(te, alpha, dtype)))
    return failure();
  return te.map({a, b, alpha}, dtype,
                [](Elements x) { return x[0] - x[1] * x[2]; });
}

static FailureOr<Tensor> rsub(Lowering &te, Operand a, Operand b,
                              Operand alpha) {
  return sub(te, b, a, alpha);
}

static FailureOr<Tensor> addcmul(Lowering &te, Tensor self, Tensor a, Tensor b,
                                 Operand value) {
  return te.map({self, a, b, value}, promote({self, a, b}),
                [](Elements x) { return x[0] + x[1] * x[3] * x[2]; });
}

static FailureOr<Tensor> lerp(Lowering &te, FloatTensor start, FloatTensor end,
                              Operand weight) {
  Tensor a = start, b = end;
  // Starting from the nearer end makes a weight of 0 or 1 exact.
  return te.map({a, b, weight}, promote({a, b, weight}), [](Elements x) {
    Scalar span = x[1] - x[0];
    return select(abs(x[2]) < 0.5, x[0] + span * x[2],
                  x[1] - span * (1 - x[2]));
  });
}

//===----------------------------------------------------------------------===//
// Division and powers
//===----------------------------------------------------------------------===//

/// Whether rounding toward zero and rounding down give different quotients.
static Scalar roundingsDiffer(Scalar rest, Scalar divisor) {
  return (rest != 0) & ((rest < 0) != (divisor < 0));
}

Scalar remainder(Scalar a, Scalar b) {
  Scalar rest = a % b;
  return select(roundingsDiffer(rest, b), rest + b, rest);
}

Scalar floorDivide(Scalar a, Scalar b) {
  Scalar rest = a % b;
  Scalar correction = roundingsDiffer(rest, b).to(a.dtype);
  if (!isFloat(a.dtype))
    return a / b - correction;
  // floor(a / b) is one too high where the division rounds up to an integer.
  Scalar quotient = (a - rest) / b - correction;
  Scalar whole = floor(quotient);
  Scalar nearest = select(quotient - whole > 0.5, whole + 1, whole);
  Scalar plain = a / b;
  return select(b == 0, plain,
                select(quotient == 0, copySign(0, plain), nearest));
}

static Scalar truncDivide(Scalar a, Scalar b) {
  return isFloat(a.dtype) ? trunc(a / b) : a / b;
}

/// A division that keeps integers whole, and so fails on a divisor of zero.
static auto dividing(Scalar (*formula)(Scalar, Scalar), bool isQuotient) {
  return [=](Lowering &te, Operand a, Operand b) -> FailureOr<Tensor> {
    DType dtype = promote({a, b});
    if (dtype == DType::Bool)
      return te.refuse() << "bools cannot be divided";
    FailureOr<Tensor> result = isQuotient ? scale(te, a, b, dtype, formula)
                                          : combine(te, a, b, dtype, formula);
    if (failed(result) || isFloat(dtype) || result->count() == 0)
      return result;
    if (const auto *number = std::get_if<Number>(&b)) {
      if (llvm::SignExtend64(number->toInt(), getBitWidth(dtype)) == 0)
        return te.refuse() << "integer division by zero";
      return result;
    }
    if (const auto *scalar = std::get_if<Scalar>(&b)) {
      te.check(scalar->to(dtype) != 0, "integer division by zero");
      return result;
    }
    Tensor divisor = std::get<Tensor>(b);
    Tensor ok = Reduction(divisor, Axes::all())
                    .apply(te, ReduceKind::And, [&](const Indices &i) {
                      return divisor[i].to(dtype) != 0;
                    });
    te.check(ok[{}], "integer division by zero");
    return result;
  };
}

static FailureOr<Tensor> divideAndRound(Lowering &te, Operand a, Operand b,
                                        optional<StringRef> mode) {
  if (!mode)
    return divide(te, a, b);
  if (*mode != "floor" && *mode != "trunc")
    return te.refuse() << "unknown rounding_mode '" << *mode << "'";
  return dividing(*mode == "floor" ? floorDivide : truncDivide,
                  /*isQuotient=*/true)(te, a, b);
}

static Scalar multiplyOut(Scalar x, uint64_t exponent) {
  if (exponent <= 1)
    return exponent == 1 ? x : x.builder->constant(1, x.dtype);
  Scalar half = multiplyOut(x, exponent / 2);
  return exponent % 2 == 1 ? half * half * x : half * half;
}

Scalar raiseTo(Scalar x, Number exponent) {
  constexpr int64_t kMaxMultiplied = 8;
  int64_t whole = exponent.toInt();
  if (!isFloat(x.dtype) ||
      (exponent.is(whole) && whole >= 0 && whole <= kMaxMultiplied))
    return multiplyOut(x, whole);
  if (exponent.is(-1) || exponent.is(-2))
    return 1 / multiplyOut(x, -whole);
  if (exponent.is(0.5))
    return sqrt(x);
  return exponent.is(-0.5) ? rsqrt(x) : pow(x, exponent);
}

static FailureOr<Tensor> powByNumber(Lowering &te, Tensor self,
                                     Number exponent) {
  DType dtype = promote({self, exponent});
  if (!isFloat(dtype) && exponent.toInt() < 0)
    return te.refuse() << "integers have no negative powers";
  return te.map({self}, dtype,
                [&](Elements x) { return raiseTo(x[0], exponent); });
}

/// Goes by the exponent's lowest `bits`.
static Scalar powBySquaring(Scalar base, Scalar exponent, unsigned bits) {
  Scalar power = select((exponent & 1) != 0, base, 1);
  for (unsigned bit = 1; bit < bits; ++bit) {
    base = base * base;
    power = select((exponent & (uint64_t(1) << bit)) != 0, power * base, power);
  }
  return power;
}

static FailureOr<Tensor> powByTensor(Lowering &te, Operand base,
                                     Operand exponent) {
  DType dtype = promote({base, exponent});
  if (dtype == DType::Bool)
    return te.refuse() << "bools have no powers";
  return te.map({base, exponent}, dtype, [&](Elements x) {
    if (isFloat(dtype))
      return pow(x[0], x[1]);
    // Any larger exponent overflows, unless the base is -1, 0 or 1.
    unsigned width = getBitWidth(dtype);
    Scalar power = te.fallback(
        x[1] < width, powBySquaring(x[0], x[1], llvm::Log2_32(width)),
        [&] { return powBySquaring(x[0], x[1], width); });
    return select((x[1] < 0) & (abs(x[0]) != 1), 0, power);
  });
}

static FailureOr<Tensor> powByScalar(Lowering &te, Tensor self,
                                     Operand exponent) {
  if (const auto *number = std::get_if<Number>(&exponent))
    return powByNumber(te, self, *number);
  const auto *scalar = std::get_if<Scalar>(&exponent);
  if (scalar && !isFloat(promote({self, exponent})))
    te.check(*scalar >= 0, "integers have no negative powers");
  return powByTensor(te, self, exponent);
}

//===----------------------------------------------------------------------===//
// Choices
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> choose(Lowering &te, Tensor condition, Operand a,
                                Operand b, DType dtype) {
  if (failed(te.requireDType(condition, DType::Bool)))
    return failure();
  te.stretch({&condition, std::get_if<Tensor>(&a), std::get_if<Tensor>(&b)});
  FailureOr<Sizes> shape =
      te.broadcast({condition.extents(), a.extents(), b.extents()});
  if (failed(shape))
    return failure();
  return te.compute(*shape, [&](const Indices &i) {
    return select(condition.broadcast(i), a.read(te, i, dtype),
                  b.read(te, i, dtype));
  });
}

static FailureOr<Tensor> where(Lowering &te, Tensor condition, Operand a,
                               Operand b) {
  DType dtype = promote({a, b});
  for (const Operand &value : {a, b})
    if (!isFloat(dtype) && failed(te.requireFit(value, dtype)))
      return failure();
  return choose(te, condition, a, b, dtype);
}

static FailureOr<Tensor> maskedFill(Lowering &te, Tensor self, Tensor mask,
                                    Operand value) {
  if (!value.shape().empty())
    return te.refuse() << "the value must have no dimensions";
  if (failed(te.requireItemFit(value, self.dtype)))
    return failure();
  return choose(te, mask, value, self, self.dtype);
}

static FailureOr<Tensor> clamp(Lowering &te, Tensor self, optional<Operand> low,
                               optional<Operand> high) {
  if (!low && !high)
    return te.refuse() << "it needs a min or a max";
  SmallVector<Operand> operands = {self};
  for (const optional<Operand> &bound : {low, high})
    if (bound)
      operands.push_back(*bound);
  DType dtype = promote(operands);

  // Unless a bound may be NaN, a select keeps NaN too and costs less.
  bool isOrdered = true;
  for (const Operand &bound : llvm::drop_begin(operands)) {
    const auto *number = std::get_if<Number>(&bound);
    isOrdered &= number && !std::isnan(number->toDouble());
    if (number && dtype == DType::UInt8 && number->toInt() < 0)
      return te.refuse("use a bound from 0 to 255")
             << show(*number) << " does not fit in uint8";
    if (const auto *scalar = std::get_if<Scalar>(&bound);
        scalar && dtype == DType::UInt8)
      te.check(*scalar >= 0, "a number does not fit in uint8");
    if (failed(te.requireFit(bound, dtype)))
      return failure();
  }
  return te.map(operands, dtype, [&](Elements x) {
    Scalar y = x[0];
    if (low)
      y = isOrdered ? select(y < x[1], x[1], y) : maximum(y, x[1]);
    if (high)
      y = isOrdered ? select(y > x.back(), x.back(), y) : minimum(y, x.back());
    return y;
  });
}

static FailureOr<Tensor> hardtanh(Lowering &te, Tensor self, Number low,
                                  Number high) {
  if (isFloat(self.dtype))
    return clamp(te, self, low, high);
  return clamp(te, self, Number(low.toInt()), Number(high.toInt()));
}

void addArithmetic(Lowerings &table) {
  table.add({"aten.add.Tensor", "aten.add.Scalar"}, add);
  table.add({"aten.sub.Tensor", "aten.sub.Scalar"}, sub);
  table.add({"aten.rsub.Scalar", "aten.rsub.Tensor"}, rsub);
  table.add({"aten.mul.Tensor", "aten.mul.Scalar"}, mul);
  table.add("aten.addcmul", addcmul);
  table.add({"aten.lerp.Tensor", "aten.lerp.Scalar"}, lerp);
  table.add("aten.atan2", onFloats(atan2));
  table.add({"aten.copysign.Tensor", "aten.copysign.Scalar"},
            onFloats(copySign));

  table.add({"aten.div.Tensor", "aten.div.Scalar"}, divide);
  table.add({"aten.div.Tensor_mode", "aten.div.Scalar_mode"}, divideAndRound);
  table.add({"aten.floor_divide", "aten.floor_divide.Scalar"},
            dividing(floorDivide, /*isQuotient=*/true));
  table.add({"aten.remainder.Tensor", "aten.remainder.Scalar"},
            dividing(remainder, /*isQuotient=*/false));
  table.add(
      {"aten.fmod.Tensor", "aten.fmod.Scalar"},
      dividing([](Scalar a, Scalar b) { return a % b; }, /*isQuotient=*/false));
  table.add("aten.pow.Tensor_Scalar", powByScalar);
  table.add({"aten.pow.Tensor_Tensor", "aten.pow.Scalar"}, powByTensor);

  table.add({"aten.eq.Tensor", "aten.eq.Scalar"}, promoted(operator==));
  table.add({"aten.ne.Tensor", "aten.ne.Scalar"}, promoted(operator!=));
  table.add({"aten.lt.Tensor", "aten.lt.Scalar"}, promoted(operator<));
  table.add({"aten.le.Tensor", "aten.le.Scalar"}, promoted(operator<=));
  table.add({"aten.gt.Tensor", "aten.gt.Scalar"}, promoted(operator>));
  table.add({"aten.ge.Tensor", "aten.ge.Scalar"}, promoted(operator>=));

  table.add("aten.logical_and", logical(operator&));
  table.add("aten.logical_or", logical(operator|));
  table.add("aten.logical_xor", logical(operator^));
  table.add({"aten.__and__.Tensor", "aten.__and__.Scalar",
             "aten.bitwise_and.Tensor", "aten.bitwise_and.Scalar"},
            bitwise(operator&));
  table.add({"aten.__or__.Tensor", "aten.__or__.Scalar",
             "aten.bitwise_or.Tensor", "aten.bitwise_or.Scalar"},
            bitwise(operator|));
  table.add({"aten.__xor__.Tensor", "aten.__xor__.Scalar",
             "aten.bitwise_xor.Tensor", "aten.bitwise_xor.Scalar"},
            bitwise(operator^));
  table.add({"aten.__lshift__.Tensor", "aten.__lshift__.Scalar",
             "aten.bitwise_left_shift.Tensor"},
            bitwise(operator<<));
  table.add({"aten.__rshift__.Tensor", "aten.__rshift__.Scalar",
             "aten.bitwise_right_shift.Tensor"},
            bitwise(operator>>));

  table.add({"aten.where.self", "aten.where.Scalar", "aten.where.ScalarSelf",
             "aten.where.ScalarOther"},
            where);
  table.add({"aten.masked_fill.Tensor", "aten.masked_fill.Scalar"}, maskedFill);
  table.add({"aten.maximum", "aten.max.other"}, promoted(maximum));
  table.add({"aten.minimum", "aten.min.other"}, promoted(minimum));
  table.add({"aten.clamp", "aten.clamp.Tensor", "aten.clip"}, clamp);
  table.add("aten.clamp_min", [](Lowering &te, Tensor self, Operand low) {
    return clamp(te, self, low, std::nullopt);
  });
  table.add("aten.clamp_max", [](Lowering &te, Tensor self, Operand high) {
    return clamp(te, self, std::nullopt, high);
  });
  table.add("aten.hardtanh", hardtanh);
  table.add("aten.relu6",
            [](Lowering &te, Tensor self) { return hardtanh(te, self, 0, 6); });
}

} // namespace ingle::lowering
