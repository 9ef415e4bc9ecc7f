//===- BFloat16.h - Keeping bfloat16 from a CPU's back end ------*- C++ -*-===//
//
// LLVM's bfloat is not safe on a CPU. With AVX512-BF16 its vectors are legal
// and its scalars are not, and instruction selection aborts on some mixes of
// the two. It also rounds with an instruction that takes denormal numbers for
// 0. Without that feature it rounds with a call for each lane.
//
// So LLVM sees only the bits, as i16. Arithmetic is done in f32, and the casts
// between the two are integer ops. Rounding takes more of those than most maps
// have of their own, so a cast leaves out the steps that its value cannot need.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_BFLOAT16_H
#define INGLE_LIB_BACKEND_CPU_BFLOAT16_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/IR/BuiltinOps.h"

namespace ingle {

/// Leaves only ops that move bf16 around. It must run before a conversion that
/// keeps bf16 as bits.
void expandBF16Arithmetic(mlir::ModuleOp module);

/// Has bf16 become i16.
void keepBF16AsBits(mlir::LLVMTypeConverter &converter);

} // namespace ingle

#endif // INGLE_LIB_BACKEND_CPU_BFLOAT16_H
