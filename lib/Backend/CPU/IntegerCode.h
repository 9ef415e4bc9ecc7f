//===- IntegerCode.h - Algorithms on integers, written as C++ ---*- C++ -*-===//
//
// Operators that emit `arith` ops, and loops and branches that emit `scf` ops,
// so that the emitter of an algorithm reads like the algorithm:
//
//   forEach(begin, end, [&](Int i) {
//     Int digit = toIndex(keys[i] & 255);
//     counts.set(digit, counts[digit] + 1);
//   });
//
// Constants are folded, and a branch that is never taken is not emitted.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_INTEGERCODE_H
#define INGLE_LIB_BACKEND_CPU_INTEGERCODE_H

#include "ingle/Backend/Common/KernelBuilder.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace ingle::te::code {

/// An integer, an index or a bool, or a vector of them.
struct Int {
  /// A scalar constant of the same element type.
  Int like(int64_t number) const;
  mlir::Type getElementType() const;

  KernelBuilder *builder = nullptr;
  mlir::Value value;
};
using Ints = llvm::SmallVector<Int, 4>;

/// A second operand, which may be a number. Beside a vector, a scalar stands
/// for all lanes.
struct Operand {
  Operand(Int x) : x(x) {}
  Operand(int64_t number) : number(number) {}

  Int x;
  int64_t number = 0;
};

Int getIndex(KernelBuilder &builder, const Size &size);
/// A constant, if the sizes' ranges decide it.
Int isAtMost(KernelBuilder &builder, const Size &a, const Size &b);
bool mayHold(Int condition);

/// Arithmetic wraps. `/` and `>>` take integers as unsigned, and comparisons as
/// signed.
Int operator+(Int a, Operand b);
Int operator-(Int a, Operand b);
Int operator*(Int a, Operand b);
Int operator/(Int a, Operand b);
Int operator&(Int a, Operand b);
Int operator|(Int a, Operand b);
Int operator<<(Int a, Operand b);
Int operator>>(Int a, Operand b);
Int operator<(Int a, Operand b);
Int operator<=(Int a, Operand b);
Int operator==(Int a, Operand b);
Int operator!=(Int a, Operand b);
Int operator!(Int a);
Int min(Int a, Operand b);
Int max(Int a, Operand b);
Int divideCeil(Int a, Operand b);
Int select(Int condition, Int ifTrue, Operand ifFalse);

/// These take integers as unsigned.
Int convert(Int x, mlir::Type element);
Int toIndex(Int x);
/// How many bits there are up to the highest 1, as an index.
Int countBits(Int x);
Int findLowestBit(Int x);

Int broadcast(Int x, int64_t width);
/// The vector 0, 1, 2 and so on.
Int getLanes(KernelBuilder &builder, mlir::Type element, int64_t width);
/// The lanes of a vector, as scalars.
Ints unpack(Int lanes);
Int reduce(mlir::vector::CombiningKind kind, Int lanes);
/// An i64 with a bit for each lane of a vector of bools.
Int toBits(Int mask);

/// A flat memref from some element on.
struct Array {
  Int operator[](Operand at) const;
  Int load(Operand at, int64_t width) const;
  /// Reads only `count` lanes. The others get `pad`.
  Int load(Operand at, int64_t width, Int count, Int pad) const;
  /// Stores a scalar or a vector.
  void set(Operand at, Int x) const;
  Array operator+(Operand offset) const { return {memory, start + offset}; }

  mlir::Value memory;
  Int start;
};

void forEach(Int begin, Int end, llvm::function_ref<void(Int)> body);
/// Each iteration gives the next values of `state`, and the loop the last.
Ints forEach(Int begin, Int end, int64_t step, const Ints &state,
             llvm::function_ref<Ints(Int, const Ints &)> body);
Ints repeatWhile(const Ints &state,
                 llvm::function_ref<Int(const Ints &)> condition,
                 llvm::function_ref<Ints(const Ints &)> body);
void when(Int condition, llvm::function_ref<void()> then,
          llvm::function_ref<void()> otherwise = nullptr);
/// Gives what the branch that is taken does.
Ints choose(Int condition, llvm::function_ref<Ints()> then,
            llvm::function_ref<Ints()> otherwise);

} // namespace ingle::te::code

#endif // INGLE_LIB_BACKEND_CPU_INTEGERCODE_H
