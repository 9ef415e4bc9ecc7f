//===- IntegerCode.cpp - Algorithms on integers, written as C++ -----------===//

#include "IntegerCode.h"

#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ingle::te::code {

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

template <typename Op, typename... Args>
static Int make(KernelBuilder *builder, Args... args) {
  return {builder, builder->createOrFold<Op>(args...)};
}

Type Int::getElementType() const { return getElementTypeOrSelf(value); }

Int Int::like(int64_t number) const {
  return make<arith::ConstantOp>(
      builder, builder->getIntegerAttr(getElementType(), number));
}

static int64_t getWidth(Int x) {
  auto type = dyn_cast<VectorType>(x.value.getType());
  return type ? type.getNumElements() : 1;
}

/// Both operands, with one type.
static std::pair<Value, Value> unify(Int a, Operand operand,
                                     Value condition = nullptr) {
  Int b = operand.x.value ? operand.x : a.like(operand.number);
  // A vector may have one lane.
  for (Value other : {a.value, b.value, condition})
    if (other && isVector(other))
      for (Int *own : {&a, &b})
        if (!isVector(own->value))
          *own = make<vector::BroadcastOp>(
              a.builder, withElement(other.getType(), own->getElementType()),
              own->value);
  return {a.value, b.value};
}

template <typename Op, typename... Args>
static Int apply(Int a, Operand b, Args... args) {
  auto [left, right] = unify(a, b);
  return make<Op>(a.builder, args..., left, right);
}

Int getIndex(KernelBuilder &builder, const Size &size) {
  return {&builder, builder.materialize(size)};
}

Int isAtMost(KernelBuilder &builder, const Size &a, const Size &b) {
  if (a.isAtMost(b) || (b + 1).isAtMost(a))
    return make<arith::ConstantOp>(&builder,
                                   builder.getBoolAttr(a.isAtMost(b)));
  Int left = getIndex(builder, a);
  return left <= getIndex(builder, b);
}

bool mayHold(Int condition) { return !matchPattern(condition.value, m_Zero()); }

using Predicate = arith::CmpIPredicate;

Int operator+(Int a, Operand b) { return apply<arith::AddIOp>(a, b); }
Int operator-(Int a, Operand b) { return apply<arith::SubIOp>(a, b); }
Int operator*(Int a, Operand b) { return apply<arith::MulIOp>(a, b); }
Int operator/(Int a, Operand b) { return apply<arith::DivUIOp>(a, b); }
Int operator&(Int a, Operand b) { return apply<arith::AndIOp>(a, b); }
Int operator|(Int a, Operand b) { return apply<arith::OrIOp>(a, b); }
Int operator<<(Int a, Operand b) { return apply<arith::ShLIOp>(a, b); }
Int operator>>(Int a, Operand b) { return apply<arith::ShRUIOp>(a, b); }
Int operator<(Int a, Operand b) {
  return apply<arith::CmpIOp>(a, b, Predicate::slt);
}
Int operator<=(Int a, Operand b) {
  return apply<arith::CmpIOp>(a, b, Predicate::sle);
}
Int operator==(Int a, Operand b) {
  return apply<arith::CmpIOp>(a, b, Predicate::eq);
}
Int operator!=(Int a, Operand b) {
  return apply<arith::CmpIOp>(a, b, Predicate::ne);
}
Int operator!(Int a) { return apply<arith::XOrIOp>(a, 1); }
Int min(Int a, Operand b) { return apply<arith::MinSIOp>(a, b); }
Int max(Int a, Operand b) { return apply<arith::MaxSIOp>(a, b); }
Int divideCeil(Int a, Operand b) { return (a + b - 1) / b; }

Int select(Int condition, Int ifTrue, Operand ifFalse) {
  auto [first, second] = unify(ifTrue, ifFalse, condition.value);
  return make<arith::SelectOp>(condition.builder, condition.value, first,
                               second);
}

Int convert(Int x, Type element) {
  Type from = x.getElementType(), to = withElement(x.value.getType(), element);
  if (from == element)
    return x;
  if (from.isIndex() || element.isIndex())
    return make<arith::IndexCastUIOp>(x.builder, to, x.value);
  return from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth()
             ? make<arith::ExtUIOp>(x.builder, to, x.value)
             : make<arith::TruncIOp>(x.builder, to, x.value);
}

Int toIndex(Int x) { return convert(x, x.builder->getIndexType()); }

Int countBits(Int x) {
  Int zeros = make<math::CountLeadingZerosOp>(x.builder, x.value);
  return toIndex(x.like(x.getElementType().getIntOrFloatBitWidth()) - zeros);
}

Int findLowestBit(Int x) {
  return toIndex(make<math::CountTrailingZerosOp>(x.builder, x.value));
}

//===----------------------------------------------------------------------===//
// Vectors and memory
//===----------------------------------------------------------------------===//

Int broadcast(Int x, int64_t width) {
  return {x.builder, x.builder->broadcast(x.value, width)};
}

Int getLanes(KernelBuilder &builder, Type element, int64_t width) {
  SmallVector<Attribute> lanes;
  for (int64_t lane = 0; lane < width; ++lane)
    lanes.push_back(builder.getIntegerAttr(element, lane));
  return make<arith::ConstantOp>(
      &builder, DenseElementsAttr::get(VectorType::get(width, element), lanes));
}

Ints unpack(Int lanes) {
  return llvm::map_to_vector<4>(llvm::seq(getWidth(lanes)), [&](int64_t lane) {
    return make<vector::ExtractOp>(lanes.builder, lanes.value, lane);
  });
}

Int reduce(vector::CombiningKind kind, Int lanes) {
  return make<vector::ReductionOp>(lanes.builder, kind, lanes.value);
}

Int toBits(Int mask) {
  KernelBuilder &builder = *mask.builder;
  Value word = vector::BitCastOp::create(
      builder, VectorType::get(1, builder.getIntegerType(getWidth(mask))),
      mask.value);
  return convert({&builder, vector::ExtractOp::create(builder, word, 0)},
                 builder.getI64Type());
}

Int Array::operator[](Operand at) const {
  return make<memref::LoadOp>(start.builder, memory, (start + at).value);
}

Int Array::load(Operand at, int64_t width) const {
  return make<vector::LoadOp>(
      start.builder, VectorType::get(width, getElementTypeOrSelf(memory)),
      memory, (start + at).value);
}

Int Array::load(Operand at, int64_t width, Int count, Int pad) const {
  Value others = broadcast(pad, width).value, address = (start + at).value;
  Value mask = start.builder->getMask(Size::of(count.value), width);
  return make<vector::MaskedLoadOp>(start.builder, others.getType(), memory,
                                    address, mask, others);
}

void Array::set(Operand at, Int x) const {
  Value address = (start + at).value;
  if (isVector(x.value))
    vector::StoreOp::create(*start.builder, x.value, memory, address);
  else
    memref::StoreOp::create(*start.builder, x.value, memory, address);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

static Values unwrap(const Ints &ints) {
  return llvm::map_to_vector(ints, [](Int x) { return x.value; });
}

static Ints wrap(KernelBuilder &builder, ValueRange values) {
  return llvm::map_to_vector<4>(
      values, [&](Value value) { return Int{&builder, value}; });
}

void forEach(Int begin, Int end, function_ref<void(Int)> body) {
  forEach(begin, end, 1, {}, [&](Int i, const Ints &) {
    body(i);
    return Ints();
  });
}

// The builder that the callbacks of scf ops get is the kernel's own.

Ints forEach(Int begin, Int end, int64_t step, const Ints &state,
             function_ref<Ints(Int, const Ints &)> body) {
  KernelBuilder &builder = *begin.builder;
  if (!mayHold(begin < end))
    return state;
  auto fill = [&](OpBuilder &, Location, Value index, ValueRange values) {
    scf::YieldOp::create(
        builder, unwrap(body({&builder, index}, wrap(builder, values))));
  };
  return wrap(builder,
              scf::ForOp::create(builder, begin.value, end.value,
                                 begin.like(step).value, unwrap(state), fill)
                  .getResults());
}

Ints repeatWhile(const Ints &state, function_ref<Int(const Ints &)> condition,
                 function_ref<Ints(const Ints &)> body) {
  KernelBuilder &builder = *state.front().builder;
  auto test = [&](OpBuilder &, Location, ValueRange values) {
    scf::ConditionOp::create(builder, condition(wrap(builder, values)).value,
                             values);
  };
  auto step = [&](OpBuilder &, Location, ValueRange values) {
    scf::YieldOp::create(builder, unwrap(body(wrap(builder, values))));
  };
  Values first = unwrap(state);
  return wrap(builder,
              scf::WhileOp::create(builder, ValueRange(first).getTypes(), first,
                                   test, step)
                  .getResults());
}

void when(Int condition, function_ref<void()> then,
          function_ref<void()> otherwise) {
  auto run = [](function_ref<void()> branch) {
    if (branch)
      branch();
    return Ints();
  };
  choose(condition, [&] { return run(then); }, [&] { return run(otherwise); });
}

Ints choose(Int condition, function_ref<Ints()> then,
            function_ref<Ints()> otherwise) {
  if (matchPattern(condition.value, m_Constant()))
    return mayHold(condition) ? then() : otherwise();
  KernelBuilder &builder = *condition.builder;
  auto op = scf::IfOp::create(
      builder, condition.value,
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(builder, unwrap(then()));
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(builder, unwrap(otherwise()));
      });
  return wrap(builder, op.getResults());
}

} // namespace ingle::te::code
