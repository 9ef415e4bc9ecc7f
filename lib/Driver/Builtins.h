//===- Builtins.h - Conversions that LLVM calls and libc lacks --*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_BUILTINS_H
#define INGLE_LIB_DRIVER_BUILTINS_H

#include "llvm/ADT/StringRef.h"

namespace ingle {

/// Where a CPU has no instruction for a 16-bit float, LLVM calls these. A C
/// compiler would link its own runtime for them, which a user may not have.
/// They round to nearest, ties to even. As in PyTorch, a double is rounded to a
/// float first.
inline constexpr llvm::StringLiteral kBuiltins = R"llvm(
define hidden bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %kept = lshr i32 %bits, 16
  %odd = and i32 %kept, 1
  %half = add i32 %odd, u0x7FFF
  %sum = add i32 %bits, %half
  %rounded = lshr i32 %sum, 16
  %isNaN = fcmp uno float %x, %x
  %wide = select i1 %isNaN, i32 u0x7FC0, i32 %rounded
  %narrow = trunc i32 %wide to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

define hidden half @__truncsfhf2(float %x) {
  %bits = bitcast float %x to i32
  %size = and i32 %bits, u0x7FFFFFFF

  ; Lower the exponent's bias by 112, and round off 13 bits.
  %kept = lshr i32 %size, 13
  %odd = and i32 %kept, 1
  %half = add i32 %odd, u0xFFF
  %rebiased = sub i32 %size, u0x38000000
  %sum = add i32 %rebiased, %half
  %rounded = lshr i32 %sum, 13
  %normal = call i32 @llvm.umin(i32 %rounded, i32 u0x7C00)

  ; The last bit of 0.5 is worth 2^-24, as is that of a denormal half.
  %absolute = bitcast i32 %size to float
  %shifted = fadd float %absolute, 0.5
  %shiftedBits = bitcast float %shifted to i32
  %denormal = sub i32 %shiftedBits, u0x3F000000

  %isDenormal = icmp ult i32 %size, u0x38800000
  %isNaN = fcmp uno float %x, %x
  %number = select i1 %isDenormal, i32 %denormal, i32 %normal
  %magnitude = select i1 %isNaN, i32 u0x7E00, i32 %number
  %top = lshr i32 %bits, 16
  %sign = and i32 %top, u0x8000
  %wide = or i32 %magnitude, %sign
  %narrow = trunc i32 %wide to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}

define hidden float @__extendhfsf2(half %x) {
  %narrow = bitcast half %x to i16
  %bits = sext i16 %narrow to i32
  %size = and i32 %bits, u0x7FFF

  ; Raise the exponent's bias by 112, or fill it for infinity and NaN.
  %isFinite = icmp ult i32 %size, u0x7C00
  %bias = select i1 %isFinite, i32 u0x38000000, i32 u0x70000000
  %moved = shl i32 %size, 13
  %normal = add i32 %moved, %bias

  ; A denormal counts units of 2^-24.
  %units = sitofp i32 %size to float
  %scaled = fdiv float %units, 16777216.0
  %denormal = bitcast float %scaled to i32

  %isDenormal = icmp ult i32 %size, u0x400
  %magnitude = select i1 %isDenormal, i32 %denormal, i32 %normal
  %sign = and i32 %bits, u0x80000000
  %wide = or i32 %magnitude, %sign
  %result = bitcast i32 %wide to float
  ret float %result
}

define hidden bfloat @__truncdfbf2(double %x) {
  %single = fptrunc double %x to float
  %result = call bfloat @__truncsfbf2(float %single)
  ret bfloat %result
}

define hidden half @__truncdfhf2(double %x) {
  %single = fptrunc double %x to float
  %result = call half @__truncsfhf2(float %single)
  ret half %result
}
)llvm";

} // namespace ingle

#endif // INGLE_LIB_DRIVER_BUILTINS_H
