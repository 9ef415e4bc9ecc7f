//===- FloatOps.cpp - Arithmetic and conversions of floats ----------------===//
//
// A 16-bit float is widened to f32, and the result narrowed. Rounding twice is
// harmless for one sum or product. Any other first rounding is to odd, which
// keeps what the second needs to know.
//
//===----------------------------------------------------------------------===//

#include "Decoder.h"
#include "Halves.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

namespace ingle::emulator {
namespace {

enum class Rounding : uint32_t { Nearest, Zero, Down, Up };

/// The modifiers that most instructions on floats share.
struct FloatMode {
  explicit FloatMode(Decoder &d)
      : rounding(Rounding(d.takeOneOf({"rn", "rz", "rm", "rp"}).value_or(0))),
        flushes(d.take("ftz")), saturates(d.take("sat")),
        rectifies(d.take("relu")), staysFinite(d.take("satfinite")) {}

  Rounding rounding;
  bool flushes, saturates, rectifies, staysFinite;
};

} // namespace

/// Calls `fn` with a value of the type that arithmetic on `type` is done in.
template <typename Fn>
static Row withFloat(Type type, Fn fn) {
  return type.isWide() ? fn(0.0) : fn(0.0f);
}

template <typename Fn>
static Row withHalf(Type type, Fn fn) {
  return type.kind == Type::BFloat ? fn(BF16()) : fn(F16());
}

/// Emits `fn`'s code between changes to the host's rounding.
template <typename Fn>
static Row withRounding(Decoder &d, Rounding rounding, Fn fn) {
  if (rounding == Rounding::Nearest)
    return fn();
  static constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                                  FE_UPWARD};
  auto setRounding = [](const Instruction &instruction, Warp &) {
    std::fesetround(instruction.immediate);
  };
  d.emit(setRounding).immediate = modes[size_t(rounding)];
  Row result = fn();
  d.emit(setRounding).immediate = FE_TONEAREST;
  return result;
}

/// `error` is what `value` lacks of the exact number.
template <typename T>
static float roundToOdd(T value, T error = 0) {
  auto nearest = float(value);
  T excess = (T(nearest) - value) - error;
  auto bits = std::bit_cast<uint32_t>(nearest);
  bool isInexact = excess < 0 || excess > 0;
  bool isFurtherOut = isInexact && (excess < 0) == std::signbit(nearest);
  return std::bit_cast<float>((bits - isFurtherOut) | isInexact);
}

static Row flushSubnormal(Decoder &d, Row value, Type type) {
  if (type.isWide())
    return d.map(
        [](double x) {
          return std::abs(x) < std::numeric_limits<double>::min() ? x * 0 : x;
        },
        value);
  uint32_t exponent = type.bits == 32             ? 0x7f800000
                      : type.kind == Type::BFloat ? 0x7f80
                                                  : 0x7c00;
  return d.map([](uint32_t x, uint32_t mask,
                  uint32_t sign) { return x & mask ? x : x & sign; },
               value, d.constant(exponent), d.constant(1u << (type.bits - 1)));
}

static Row widenFloat(Decoder &d, Row value, Type type, bool flushes) {
  if (flushes)
    value = flushSubnormal(d, value, type);
  if (type.bits != 16)
    return value;
  return withHalf(type, [&]<typename Half>(Half) {
    return d.map([](uint16_t x) { return Half::widen(x); }, value);
  });
}

template <typename Half>
static uint16_t narrowTowards(float value, Rounding rounding) {
  uint16_t nearest = Half::narrow(value);
  bool goesOut =
      rounding == (std::signbit(value) ? Rounding::Down : Rounding::Up);
  float size = std::abs(value), nearestSize = std::abs(Half::widen(nearest));
  return goesOut ? nearest + (nearestSize < size)
                 : nearest - (nearestSize > size);
}

static Row narrowToHalf(Decoder &d, Row value, Type type, FloatMode mode) {
  value = withHalf(type, [&]<typename Half>(Half) {
    if (mode.rounding == Rounding::Nearest)
      return d.map([](float x) { return Half::narrow(x); }, value);
    return d.map(
        [](float x, Rounding to) { return narrowTowards<Half>(x, to); }, value,
        d.constant(uint32_t(mode.rounding)));
  });
  if (!mode.staysFinite)
    return value;
  return d.map([](uint16_t x,
                  uint16_t infinity) { return x - ((x & 0x7fff) == infinity); },
               value, d.constant(type.kind == Type::BFloat ? 0x7f80 : 0x7c00));
}

/// Clamps a result as the modifiers ask, and brings it to `type`.
static Row finishFloat(Decoder &d, Row value, Type type, FloatMode mode) {
  d.expect(!mode.staysFinite || type.bits == 16);
  if (mode.saturates)
    value = withFloat(type, [&]<typename T>(T) {
      return d.map([](T x) { return x > 0 ? std::min(x, T(1)) : 0; }, value);
    });
  if (mode.rectifies)
    value = d.map([](float x) { return x <= 0 ? 0 : x; }, value);
  if (type.bits == 16)
    value = narrowToHalf(d, value, type, mode);
  return mode.flushes ? flushSubnormal(d, value, type) : value;
}

Row compareFloats(Decoder &d, Type type, Row a, Row b, Row relations,
                  bool flushes) {
  a = widenFloat(d, a, type, flushes);
  b = widenFloat(d, b, type, flushes);
  return withFloat(
      type, [&]<typename T>(T) { return d.map(kCompare<T>, a, b, relations); });
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// For the values of 16-bit floats, whose product is exact as a double.
static float fuseToOdd(float a, float b, float c) {
  double product = double(a) * b, sum = product + c, part = sum - product;
  return roundToOdd(sum, (product - (sum - part)) + (c - part));
}

template <typename T, bool IsMax>
static T pickExtremum(T a, T b, bool keepsNaN) {
  if (a != a || b != b)
    return keepsNaN ? a + b : a != a ? b : a;
  bool isLess = a < b || (a == b && std::signbit(a));
  return isLess == IsMax ? b : a;
}

/// The instruction promises 11 bits, so a kernel must not count on more.
static float approximateTanh(float x) {
  auto bits = std::bit_cast<uint32_t>(std::tanh(x));
  if (x != x || std::abs(x) < std::numeric_limits<float>::min())
    return x;
  return std::bit_cast<float>((bits + 0x1000) & ~0x1fffu);
}

template <typename T>
static Row computeUnary(Decoder &d, Row a) {
  std::string_view op = d.getOpcode();
  if (op == "neg")
    return d.map([](T x) { return -x; }, a);
  if (op == "abs")
    return d.map([](T x) { return std::abs(x); }, a);
  if (op == "sqrt")
    return d.map([](T x) { return std::sqrt(x); }, a);
  if (op == "rcp")
    return d.map([](T x) { return 1 / x; }, a);
  if (op == "rsqrt")
    return d.map([](T x) { return 1 / std::sqrt(x); }, a);
  d.expect(sizeof(T) == 4);
  if (op == "ex2")
    return d.map([](float x) { return std::exp2(x); }, a);
  if (op == "lg2")
    return d.map([](float x) { return std::log2(x); }, a);
  if (op == "sin")
    return d.map([](float x) { return std::sin(x); }, a);
  if (op == "cos")
    return d.map([](float x) { return std::cos(x); }, a);
  d.expect(op == "tanh");
  return d.map([](float x) { return approximateTanh(x); }, a);
}

template <typename T>
static Row computeBinary(Decoder &d, Row a, Row b) {
  std::string_view op = d.getOpcode();
  if (op == "add")
    return d.map([](T x, T y) { return x + y; }, a, b);
  if (op == "sub")
    return d.map([](T x, T y) { return x - y; }, a, b);
  if (op == "mul")
    return d.map([](T x, T y) { return x * y; }, a, b);
  // This multiplies by a reciprocal, which is flushed for a huge divisor.
  if (op == "div" && d.has("approx"))
    return d.map(
        [](T x, T y) { return std::abs(y) > 0x1p126f ? x * (0 / y) : x / y; },
        a, b);
  if (op == "div")
    return d.map([](T x, T y) { return x / y; }, a, b);
  if (op == "copysign")
    return d.map([](T sign, T x) { return std::copysign(x, sign); }, a, b);
  Row keepsNaN = d.constant(d.has("NaN"));
  if (op == "max")
    return d.map(
        [](T x, T y, bool nan) { return pickExtremum<T, true>(x, y, nan); }, a,
        b, keepsNaN);
  d.expect(op == "min");
  return d.map(
      [](T x, T y, bool nan) { return pickExtremum<T, false>(x, y, nan); }, a,
      b, keepsNaN);
}

template <typename T>
static Row compute(Decoder &d, Type type, const std::vector<Row> &sources) {
  if (sources.size() == 1)
    return computeUnary<T>(d, sources[0]);
  if (sources.size() == 2)
    return computeBinary<T>(d, sources[0], sources[1]);
  d.expect(sources.size() == 3);
  Row a = sources[0], b = sources[1], c = sources[2];
  std::string_view op = d.getOpcode();
  if (op == "min" || op == "max")
    return computeBinary<T>(d, computeBinary<T>(d, a, b), c);
  d.expect(op == "fma" || op == "mad");
  if (type.bits == 16)
    return d.map([](float x, float y, float z) { return fuseToOdd(x, y, z); },
                 a, b, c);
  return d.map([](T x, T y, T z) { return std::fma(x, y, z); }, a, b, c);
}

static void decodeArithmetic(Decoder &d) {
  Type type = d.takeType(), element = type.getElement();
  // With a second type, all but the last operand are of that.
  Type leadingType = d.peekType() ? d.takeType() : type;
  FloatMode mode(d);
  std::vector<Row> results;
  for (unsigned index = 0; index < type.bits / element.bits; ++index) {
    std::vector<Row> sources;
    for (size_t place = 1; place < d.getOperandCount(); ++place) {
      Type from = place + 1 < d.getOperandCount() ? leadingType : type;
      Row part = d.extract(d.use(place, from), index, element.bits);
      sources.push_back(widenFloat(d, part, from.getElement(), mode.flushes));
    }
    Row result = withRounding(d, mode.rounding, [&] {
      return withFloat(element, [&]<typename T>(T) {
        return compute<T>(d, element, sources);
      });
    });
    results.push_back(finishFloat(d, result, element, mode));
  }
  d.takeOneOf({"approx", "full", "NaN"});
  d.define(0, type, d.pack(results, element.bits));
}

static void decodeClassTest(Decoder &d) {
  constexpr uint32_t infinite = 1 << FP_INFINITE, nan = 1 << FP_NAN;
  constexpr uint32_t subnormal = 1 << FP_SUBNORMAL;
  // PTX counts zeros as normal.
  constexpr uint32_t normal = 1 << FP_NORMAL | 1 << FP_ZERO;
  static constexpr uint32_t classes[] = {
      normal | subnormal, infinite, ~nan, nan, normal, subnormal};
  std::optional<unsigned> test = d.takeOneOf(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  Type type = d.takeType();
  d.expect(test && type.bits >= 32);
  Row accepted = d.constant(classes[*test]);
  d.define(
      0, kPred, withFloat(type, [&]<typename T>(T) {
        return d.map(
            [](T x, uint32_t set) { return set >> std::fpclassify(x) & 1; },
            d.use(1, type), accepted);
      }));
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

static Row roundToIntegral(Decoder &d, Row value, Type type,
                           Rounding rounding) {
  return withFloat(type, [&]<typename T>(T) {
    if (rounding == Rounding::Nearest)
      return d.map([](T x) { return std::nearbyint(x); }, value);
    if (rounding == Rounding::Zero)
      return d.map([](T x) { return std::trunc(x); }, value);
    if (rounding == Rounding::Down)
      return d.map([](T x) { return std::floor(x); }, value);
    return d.map([](T x) { return std::ceil(x); }, value);
  });
}

static Row convertToInteger(Decoder &d, Row value, Type from, Type to) {
  if (!from.isWide())
    value = d.map([](float x) { return double(x); }, value);
  uint64_t highest = UINT64_MAX >> (64 - to.bits + to.isSigned());
  uint64_t ofNaN =
      from.isWide() || to.isWide() ? uint64_t(1) << (to.bits - 1) : 0;
  auto saturate = [](double x, int64_t low, uint64_t high, uint64_t nan) {
    if (x != x)
      return nan;
    if (x >= double(high))
      return high;
    return x < 0 ? uint64_t(int64_t(std::max(x, double(low)))) : uint64_t(x);
  };
  return d.map(saturate, value, d.constant(to.isSigned() ? ~highest : 0),
               d.constant(highest), d.constant(ofNaN));
}

/// `Exact` holds every value of `Integer`.
template <typename Integer, typename Exact>
static Row convertFromInteger(Decoder &d, Row value, Type to,
                              Rounding rounding) {
  if (to.bits == 16)
    return d.map([](Integer x) { return roundToOdd(Exact(x)); }, value);
  return withRounding(d, rounding, [&] {
    return withFloat(to, [&]<typename T>(T) {
      // The host converts an unsigned number in steps, which can give -0.
      return d.map([](Integer x) { return x ? T(Exact(x)) : T(0); }, value);
    });
  });
}

static Row convertToFloat(Decoder &d, Row value, Type from, Type to,
                          Rounding rounding) {
  if (from.isFloat()) {
    if (from.isWide() == to.isWide())
      return value;
    if (to.isWide())
      return d.map([](float x) { return double(x); }, value);
    if (to.bits == 16)
      return d.map([](double x) { return roundToOdd(x); }, value);
    return withRounding(d, rounding, [&] {
      return d.map([](double x) { return float(x); }, value);
    });
  }
  if (from.bits < 32 || (from.bits == 32 && from.isSigned()))
    return convertFromInteger<int32_t, double>(d, d.extendToWord(value, from),
                                               to, rounding);
  value = d.extendToWide(value, from);
  if (from == kU64)
    return convertFromInteger<uint64_t, long double>(d, value, to, rounding);
  return convertFromInteger<int64_t, long double>(d, value, to, rounding);
}

static Row convertToTensorFloat(Decoder &d, Row value, FloatMode mode) {
  bool tiesAway = d.take("rna");
  bool truncates = mode.rounding == Rounding::Zero;
  if (mode.rectifies)
    value = d.map([](float x) { return x <= 0 ? 0 : x; }, value);
  auto round = [](float x, uint32_t bias, uint32_t toEven, bool staysFinite) {
    auto bits = std::bit_cast<uint32_t>(x);
    bits = x != x ? 0x7fffffff : bits + bias + (bits >> 13 & toEven);
    bits &= ~0x1fffu;
    return staysFinite && bits << 1 == 0xff000000 ? bits - 0x2000 : bits;
  };
  return d.map(round, value, d.constant(truncates ? 0 : 0xfff + tiesAway),
               d.constant(!truncates && !tiesAway),
               d.constant(mode.staysFinite));
}

static void decodeFloatConversion(Decoder &d) {
  Type to = d.takeType(), from = d.takeType(), element = to.getElement();
  std::optional<unsigned> integral = d.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  FloatMode mode(d);
  d.expect(!from.isPair && (to.isFloat() || integral));
  // Here `.ftz` speaks only of f32.
  bool flushesSource = mode.flushes && from == kF32;
  mode.flushes &= to == kF32;

  std::vector<Row> results;
  // The first source of a pair goes to its high half.
  for (size_t place = to.isPair ? 2 : 1; place > 0; --place) {
    Row value = d.use(place, from);
    if (from.isFloat())
      value = widenFloat(d, value, from, flushesSource);
    if (integral)
      value = roundToIntegral(d, value, from, Rounding(*integral));
    if (!to.isFloat())
      value = convertToInteger(d, value, from, to);
    else if (to.kind == Type::TensorFloat)
      value = convertToTensorFloat(d, value, mode);
    else
      value =
          finishFloat(d, convertToFloat(d, value, from, element, mode.rounding),
                      element, mode);
    results.push_back(value);
  }
  d.define(0, to, d.pack(results, element.bits));
}

bool decodeFloatOp(Decoder &decoder) {
  std::string_view op = decoder.getOpcode();
  // These take integers too, and treat floats much the same.
  bool isShared = op == "mov" || op == "selp" || op == "set" || op == "setp";
  if (isShared || !decoder.hasFloatType())
    return false;
  if (op == "cvt")
    decodeFloatConversion(decoder);
  else if (op == "testp")
    decodeClassTest(decoder);
  else
    decodeArithmetic(decoder);
  return true;
}

} // namespace ingle::emulator
