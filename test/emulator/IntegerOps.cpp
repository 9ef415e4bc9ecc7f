//===- IntegerOps.cpp - Integers, bits, predicates and moves --------------===//

#include "Decoder.h"

#include <algorithm>
#include <limits>

namespace ingle::emulator {

/// Calls `fn` with a value of the unsigned type that fills the type's rows, for
/// an operation whose low bits depend only on its operands' low bits.
template <typename Fn>
static Row withWord(Type type, Fn fn) {
  return type.isWide() ? fn(uint64_t(0)) : fn(uint32_t(0));
}

/// Calls `fn` with a value of the type itself.
template <typename Fn>
static Row withInteger(Decoder &d, Type type, Fn fn) {
  d.expect(!type.isFloat() && type.bits >= 16);
  if (type.bits == 16)
    return type.isSigned() ? fn(int16_t(0)) : fn(uint16_t(0));
  if (type.bits == 32)
    return type.isSigned() ? fn(int32_t(0)) : fn(uint32_t(0));
  return type.isSigned() ? fn(int64_t(0)) : fn(uint64_t(0));
}

template <typename T>
static constexpr uint32_t kBitsOf = 8 * sizeof(T);

/// Wide enough for the product of two T.
template <typename T>
using Product = std::conditional_t<
    sizeof(T) == 8,
    std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
    std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

/// Addresses make this common, and it is quicker half by half.
static void addWide(const Instruction &instruction, Warp &warp) {
  const Lanes *a = warp.rows + instruction.rows[1];
  const Lanes *b = warp.rows + instruction.rows[2];
  Lanes low, high;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    low[lane] = a[0][lane] + b[0][lane];
    high[lane] = a[1][lane] + b[1][lane] + (low[lane] < a[0][lane]);
  }
  warp.write(instruction.rows[0], low);
  warp.write(instruction.rows[0] + 1, high);
}

static void defineSum(Decoder &d, Type type, Row a, Row b) {
  if (type.isWide())
    d.emit(addWide).rows = {d.getTarget(d.getOperand(0), type), a, b};
  else
    d.define(0, type,
             d.map([](uint32_t x, uint32_t y) { return x + y; }, a, b));
}

/// Defines the result as `fn` of two operands, or of each half of them.
template <typename Fn>
static void defineByElement(Decoder &d, Type type, Fn fn) {
  Row a = d.use(1, type), b = d.use(2, type), result = fn(a, b);
  if (type.isPair)
    result = d.pack({result, fn(d.extract(a, 1, 16), d.extract(b, 1, 16))}, 16);
  d.define(0, type, result);
}

/// The forms that read or write the carry flag, which is a borrow after a
/// subtraction.
static void defineWithCarry(Decoder &d, Type type, Row a, Row b,
                            bool subtracts) {
  Row carry = d.getOpcode().ends_with('c') ? CarryRow : d.constant(0);
  bool setsCarry = d.take("cc");
  d.define(0, type, withWord(type, [&]<typename T>(T) {
             Row result =
                 subtracts
                     ? d.map([](T x, T y, uint32_t c) { return x - y - c; }, a,
                             b, carry)
                     : d.map([](T x, T y, uint32_t c) { return x + y + c; }, a,
                             b, carry);
             auto wrapped = [](T low, T high, bool c) {
               return c ? low <= high : low < high;
             };
             if (setsCarry)
               d.copy(CarryRow,
                      subtracts ? d.map(wrapped, a, b, carry)
                                : d.map(wrapped, result, a, carry),
                      false);
             return result;
           }));
}

static void decodeAdd(Decoder &d) {
  Type type = d.takeType();
  bool subtracts = d.getOpcode().starts_with("sub");
  if (d.getOpcode().ends_with('c') || d.has("cc"))
    return defineWithCarry(d, type, d.use(1, type), d.use(2, type), subtracts);
  if (!subtracts && !type.isPair)
    return defineSum(d, type, d.use(1, type), d.use(2, type));
  defineByElement(d, type, [&](Row a, Row b) {
    return withWord(type, [&]<typename T>(T) {
      return subtracts ? d.map([](T x, T y) { return x - y; }, a, b)
                       : d.map([](T x, T y) { return x + y; }, a, b);
    });
  });
}

static void decodeMultiply(Decoder &d) {
  Type type = d.takeType();
  Row a = d.use(1, type), b = d.use(2, type), product;
  if (d.take("lo")) {
    product = withWord(type, [&]<typename T>(T) {
      return d.map([](T x, T y) { return x * y; }, a, b);
    });
  } else if (d.take("hi")) {
    product = withInteger(d, type, [&]<typename T>(T) {
      return d.map([](T x, T y) { return T(Product<T>(x) * y >> kBitsOf<T>); },
                   a, b);
    });
  } else {
    d.expect(d.take("wide") && !type.isWide());
    product = withInteger(d, type, [&]<typename T>(T) {
      return d.map([](T x, T y) { return uint64_t(x) * uint64_t(y); }, a, b);
    });
    type.bits *= 2;
  }
  if (d.getOpcode() == "mul")
    d.define(0, type, product);
  else if (d.getOpcode() == "madc" || d.has("cc"))
    defineWithCarry(d, type, product, d.use(3, type), false);
  else
    defineSum(d, type, product, d.use(3, type));
}

/// A GPU does not trap on a division by zero. Its result is unspecified.
template <typename T>
static T divide(T a, T b) {
  if (b == 0)
    return T(-1);
  if (std::is_signed_v<T> && b == T(-1))
    return T(-uint64_t(a));
  return a / b;
}

static void decodeDivide(Decoder &d) {
  Type type = d.takeType();
  Row a = d.use(1, type), b = d.use(2, type);
  d.define(0, type, withInteger(d, type, [&]<typename T>(T) {
             if (d.getOpcode() == "div")
               return d.map([](T x, T y) { return divide(x, y); }, a, b);
             return d.map(
                 [](T x, T y) {
                   return T(x - uint64_t(divide(x, y)) * uint64_t(y));
                 },
                 a, b);
           }));
}

static void decodeSign(Decoder &d) {
  Type type = d.takeType();
  d.expect(type.isSigned() && !type.isPair);
  Row a = d.extendToWord(d.use(1, type), type);
  d.define(0, type, withWord(type, [&]<typename T>(T) {
             if (d.getOpcode() == "neg")
               return d.map([](T x) { return -x; }, a);
             return d.map([](T x) { return x >> (kBitsOf<T> - 1) ? -x : x; },
                          a);
           }));
}

static void decodeExtremum(Decoder &d) {
  Type type = d.takeType();
  bool isRectified = d.take("relu");
  defineByElement(d, type, [&](Row a, Row b) {
    return withInteger(d, type.getElement(), [&]<typename T>(T) {
      auto max = [](T x, T y) { return x < y ? y : x; };
      Row result = d.getOpcode() == "max"
                       ? d.map(max, a, b)
                       : d.map([](T x, T y) { return x < y ? x : y; }, a, b);
      return isRectified ? d.map(max, result, d.constant(0)) : result;
    });
  });
}

static Row combineBits(Decoder &d, std::string_view op, Type type, Row a,
                       Row b) {
  return withWord(type, [&]<typename T>(T) {
    if (op == "and")
      return d.map([](T x, T y) { return x & y; }, a, b);
    if (op == "or")
      return d.map([](T x, T y) { return x | y; }, a, b);
    return d.map([](T x, T y) { return x ^ y; }, a, b);
  });
}

static void decodeLogic(Decoder &d) {
  Type type = d.takeType();
  Row a = d.use(1, type);
  d.define(0, type,
           d.getOpcode() == "not"
               ? combineBits(d, "xor", type, a,
                             d.constant(type == kPred ? 1 : UINT64_MAX))
               : combineBits(d, d.getOpcode(), type, a, d.use(2, type)));
}

static void decodeTruthTable(Decoder &d) {
  d.expect(d.take("b32"));
  auto lookUp = [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (unsigned entry = 0; entry < 8; ++entry)
      result |= (entry & 4 ? a : ~a) & (entry & 2 ? b : ~b) &
                (entry & 1 ? c : ~c) & -(table >> entry & 1);
    return result;
  };
  d.define(0, kU32,
           d.map(lookUp, d.use(1, kU32), d.use(2, kU32), d.use(3, kU32),
                 d.use(4, kU32)));
}

template <typename T>
static T shiftLeft(T a, uint32_t by) {
  return by < kBitsOf<T> ? a << by : 0;
}

template <typename T>
static T shiftRight(T a, uint32_t by) {
  if (std::is_signed_v<T>)
    return a >> std::min(by, kBitsOf<T> - 1);
  return by < kBitsOf<T> ? a >> by : 0;
}

static void decodeShift(Decoder &d) {
  Type type = d.takeType();
  Row a = d.use(1, type), by = d.use(2, kU32);
  if (d.getOpcode() == "shl")
    d.define(0, type, withWord(type, [&]<typename T>(T) {
               return d.map([](T x, uint32_t n) { return shiftLeft(x, n); }, a,
                            by);
             }));
  else
    d.define(0, type, withInteger(d, type, [&]<typename T>(T) {
               return d.map([](T x, uint32_t n) { return shiftRight(x, n); }, a,
                            by);
             }));
}

/// A count of bits, which `.clamp` or `.wrap` brings within a word.
static Row useBitCount(Decoder &d, size_t index, bool clamps) {
  Row count = d.use(index, kU32);
  return clamps ? d.map([](uint32_t n) { return std::min(n, 32u); }, count)
                : d.map([](uint32_t n) { return n % 32; }, count);
}

static bool takeClamp(Decoder &d) {
  std::optional<unsigned> mode = d.takeOneOf({"wrap", "clamp"});
  d.expect(mode.has_value());
  return *mode;
}

static void decodeFunnelShift(Decoder &d) {
  std::optional<unsigned> isLeft = d.takeOneOf({"r", "l"});
  d.expect(d.take("b32") && isLeft.has_value());
  Row both = d.pack({d.use(1, kU32), d.use(2, kU32)}, 32);
  Row by = useBitCount(d, 3, takeClamp(d));
  d.define(
      0, kU32,
      *isLeft
          ? d.map([](uint64_t x, uint32_t n) { return uint32_t(x << n >> 32); },
                  both, by)
          : d.map([](uint64_t x, uint32_t n) { return uint32_t(x >> n); }, both,
                  by));
}

template <typename T>
static T extractField(T a, uint32_t start, uint32_t size) {
  using Unsigned = std::make_unsigned_t<T>;
  Unsigned mask = shiftLeft<Unsigned>(1, size) - 1;
  Unsigned field = shiftRight(a, start) & mask;
  bool isNegative = std::is_signed_v<T> && (field & ~(mask >> 1));
  return isNegative ? field | ~mask : field;
}

static void decodeExtractField(Decoder &d) {
  Type type = d.takeType();
  bool isExtension = d.getOpcode() == "szext";
  Row a = d.use(1, type);
  Row start = isExtension ? d.constant(0) : d.use(2, kU32);
  Row size = isExtension ? useBitCount(d, 2, takeClamp(d)) : d.use(3, kU32);
  d.define(0, type, withInteger(d, type, [&]<typename T>(T) {
             return d.map([](T x, uint8_t first,
                             uint8_t n) { return extractField(x, first, n); },
                          a, start, size);
           }));
}

static void decodeInsertField(Decoder &d) {
  Type type = d.takeType();
  d.define(0, type, withWord(type, [&]<typename T>(T) {
             auto insert = [](T field, T base, uint8_t start, uint8_t size) {
               T mask = shiftLeft<T>(shiftLeft<T>(1, size) - 1, start);
               return (base & ~mask) | (shiftLeft(field, start) & mask);
             };
             return d.map(insert, d.use(1, type), d.use(2, type),
                          d.use(3, kU32), d.use(4, kU32));
           }));
}

static void decodePermute(Decoder &d) {
  d.expect(d.take("b32"));
  Row selector = d.use(3, kU32);
  // A mode picks one of four selectors.
  static constexpr uint64_t selectors[] = {
      0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
      0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  if (auto mode = d.takeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}))
    selector = d.map(
        [](uint64_t all, uint32_t n) { return uint32_t(all >> n % 4 * 16); },
        d.constant(selectors[*mode]), selector);
  auto permute = [](uint32_t a, uint32_t b, uint32_t choices) {
    uint32_t result = 0;
    for (unsigned index = 0; index < 4; ++index, choices >>= 4) {
      uint32_t byte = (choices & 4 ? b : a) >> choices % 4 * 8 & 0xff;
      result |= (choices & 8 ? (byte >> 7) * 0xff : byte) << 8 * index;
    }
    return result;
  };
  d.define(0, kU32, d.map(permute, d.use(1, kU32), d.use(2, kU32), selector));
}

static void decodeCountBits(Decoder &d) {
  Type type = d.takeType();
  Row a = d.use(1, type);
  d.define(0, kU32, withWord(type, [&]<typename T>(T) {
             if (d.getOpcode() == "clz")
               return d.map([](T x) { return std::countl_zero(x); }, a);
             return d.map([](T x) { return std::popcount(x); }, a);
           }));
}

static void decodeReverseBits(Decoder &d) {
  Type type = d.takeType();
  d.define(0, type, withWord(type, [&]<typename T>(T) {
             auto reverse = [](T x) {
               T mask = ~T(0);
               for (unsigned by = kBitsOf<T> / 2; by > 0; by /= 2) {
                 mask ^= mask << by;
                 x = (x >> by & mask) | (x & mask) << by;
               }
               return x;
             };
             return d.map(reverse, d.use(1, type));
           }));
}

static Row select(Decoder &d, Type type, Row a, Row b, Row predicate) {
  return withWord(type, [&]<typename T>(T) {
    return d.map([](T x, T y, bool p) { return p ? x : y; }, a, b, predicate);
  });
}

static void decodeSelect(Decoder &d) {
  Type type = d.takeType();
  d.define(0, type,
           select(d, type, d.use(1, type), d.use(2, type), d.use(3, kPred)));
}

static Row takeRelations(Decoder &d) {
  static constexpr std::pair<std::string_view, uint32_t> comparisons[] = {
      {"eq", Equal},
      {"ne", Less | Greater},
      {"lt", Less},
      {"le", Less | Equal},
      {"gt", Greater},
      {"ge", Greater | Equal},
      {"lo", Less},
      {"ls", Less | Equal},
      {"hi", Greater},
      {"hs", Greater | Equal},
      {"equ", Equal | Unordered},
      {"neu", Less | Greater | Unordered},
      {"ltu", Less | Unordered},
      {"leu", Less | Equal | Unordered},
      {"gtu", Greater | Unordered},
      {"geu", Greater | Equal | Unordered},
      {"num", Less | Equal | Greater},
      {"nan", Unordered}};
  for (auto [name, relations] : comparisons)
    if (d.take(name))
      return d.constant(relations);
  d.reject();
}

/// What `set` writes for true.
static uint64_t getTruth(Type type) {
  if (!type.isFloat())
    return UINT64_MAX;
  if (type == kF32)
    return std::bit_cast<uint32_t>(1.0f);
  return type.kind == Type::BFloat ? 0x3f80 : 0x3c00;
}

static void decodeCompare(Decoder &d) {
  Type resultType = d.getOpcode() == "set" ? d.takeType() : kPred;
  Type type = d.takeType(), element = type.getElement();
  Row relations = takeRelations(d), a = d.use(1, type), b = d.use(2, type);
  bool flushes = d.take("ftz");

  std::vector<Row> results;
  for (unsigned index = 0; index < type.bits / element.bits; ++index) {
    Row x = d.extract(a, index, 16), y = d.extract(b, index, 16);
    results.push_back(type.isFloat()
                          ? compareFloats(d, element, x, y, relations, flushes)
                          : withInteger(d, element, [&]<typename T>(T) {
                              return d.map(kCompare<T>, x, y, relations);
                            }));
  }
  std::vector<Operand> targets = d.getElements(0);
  if (targets.size() > results.size())
    results.push_back(combineBits(d, "xor", kPred, results[0], d.constant(1)));
  for (std::string_view op : {"and", "or", "xor"})
    if (d.take(op))
      for (Row &result : results)
        result = combineBits(d, op, kPred, result, d.use(3, kPred));

  if (resultType == kPred) {
    d.expect(targets.size() == results.size());
    for (size_t index = 0; index < targets.size(); ++index)
      d.define(targets[index], kPred, results[index]);
    return;
  }
  Row truth = d.constant(getTruth(resultType));
  for (Row &result : results)
    result = select(d, kU32, truth, d.constant(0), result);
  d.define(0, resultType, d.pack(results, 16));
}

static void decodeMove(Decoder &d) {
  Type type = d.takeType();
  std::vector<Operand> targets = d.getElements(0), sources = d.getElements(1);
  size_t count = std::max(targets.size(), sources.size());
  Type part = count == 1 ? type : Type{Type::Bits, unsigned(type.bits / count)};
  d.expect(count == 1 || (std::has_single_bit(count) && part.bits >= 8));
  if (targets.size() == 1) {
    std::vector<Row> parts(count);
    for (size_t index = 0; index < count; ++index)
      parts[index] = d.use(sources[index], part);
    return d.define(targets[0], type, d.pack(parts, part.bits));
  }
  Row whole = d.use(1, type);
  for (size_t index = 0; index < count; ++index)
    if (targets[index].name != "_")
      d.define(targets[index], part, d.extract(whole, index, part.bits));
}

static Row saturateInteger(Decoder &d, Row value, Type from, Type to) {
  uint64_t highest = UINT64_MAX >> (64 - to.bits + to.isSigned());
  value = d.extendToWide(value, from);
  if (!from.isSigned())
    return d.map([](uint64_t a, uint64_t high) { return std::min(a, high); },
                 value, d.constant(highest));
  return d.map([](int64_t a, int64_t low,
                  int64_t high) { return std::clamp(a, low, high); },
               value, d.constant(to.isSigned() ? ~highest : 0),
               d.constant(std::min<uint64_t>(highest, INT64_MAX)));
}

static void decodeIntegerConversion(Decoder &d) {
  Type to = d.takeType(), from = d.takeType();
  Row value = d.use(1, from);
  if (d.take("sat"))
    value = saturateInteger(d, value, from, to);
  else if (to.bits > from.bits)
    value =
        to.isWide() ? d.extendToWide(value, from) : d.extendToWord(value, from);
  d.define(0, to, value);
}

bool decodeIntegerOp(Decoder &decoder) {
  static const std::unordered_map<std::string_view, void (*)(Decoder &)> ops = {
      {"abs", decodeSign},
      {"add", decodeAdd},
      {"addc", decodeAdd},
      {"and", decodeLogic},
      {"bfe", decodeExtractField},
      {"bfi", decodeInsertField},
      {"brev", decodeReverseBits},
      {"clz", decodeCountBits},
      {"cvt", decodeIntegerConversion},
      {"div", decodeDivide},
      {"lop3", decodeTruthTable},
      {"mad", decodeMultiply},
      {"madc", decodeMultiply},
      {"max", decodeExtremum},
      {"min", decodeExtremum},
      {"mov", decodeMove},
      {"mul", decodeMultiply},
      {"neg", decodeSign},
      {"not", decodeLogic},
      {"or", decodeLogic},
      {"popc", decodeCountBits},
      {"prmt", decodePermute},
      {"rem", decodeDivide},
      {"selp", decodeSelect},
      {"set", decodeCompare},
      {"setp", decodeCompare},
      {"shf", decodeFunnelShift},
      {"shl", decodeShift},
      {"shr", decodeShift},
      {"sub", decodeAdd},
      {"subc", decodeAdd},
      {"szext", decodeExtractField},
      {"xor", decodeLogic}};
  auto op = ops.find(decoder.getOpcode());
  if (op == ops.end())
    return false;
  op->second(decoder);
  return true;
}

} // namespace ingle::emulator
