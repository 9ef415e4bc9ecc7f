//===- ExternalOps.cpp - Calls of users' C functions ----------------------===//

#include "ingle-c/External.h"
#include "ingle/Dialect/Ingle/IR/Symbols.h"
#include "ingle/Dialect/TE/IR/TEOps.h"
#include "ingle/Support/Types.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle::te;

/// INGLE_NONE if the elements of `type` have no dtype.
static IngleDType getExternalDType(Type type) {
  Type element = getElementTypeOrSelf(type);
  std::pair<bool, IngleDType> dtypes[] = {
      {element.isSignlessInteger(1), INGLE_BOOL},
      {element.isSignlessInteger(8), INGLE_INT8},
      {element.isSignlessInteger(16), INGLE_INT16},
      {element.isSignlessInteger(32), INGLE_INT32},
      {element.isSignlessInteger(64), INGLE_INT64},
      {element.isF16(), INGLE_FLOAT16},
      {element.isBF16(), INGLE_BFLOAT16},
      {element.isF32(), INGLE_FLOAT32},
      {element.isF64(), INGLE_FLOAT64}};
  for (auto [matches, dtype] : dtypes)
    if (matches)
      return dtype;
  return INGLE_NONE;
}

//===----------------------------------------------------------------------===//
// ExternalOp
//===----------------------------------------------------------------------===//

static bool risesWithin(ArrayRef<int64_t> places, int64_t count) {
  int64_t previous = -1;
  for (int64_t place : places)
    if (place <= std::exchange(previous, place))
      return false;
  return previous < count;
}

/// The dtype of each buffer of the call, with every byte taken as signed.
static SmallVector<int32_t> getSignedDTypes(ExternalOp op) {
  SmallVector<int32_t> dtypes;
  for (TypeRange types :
       {TypeRange(op.getArguments()), TypeRange(op.getResults())})
    llvm::append_range(dtypes, llvm::map_range(types, getExternalDType));
  for (int64_t place : op.getNones())
    dtypes.insert(dtypes.begin() + place, INGLE_NONE);
  return dtypes;
}

SmallVector<int32_t> ExternalOp::getDTypes() {
  SmallVector<int32_t> dtypes = getSignedDTypes(*this);
  for (int64_t place : getUint8s())
    dtypes[place] = INGLE_UINT8;
  return dtypes;
}

OperandRange ExternalOp::getDynamicExtentsOf(OpResult result) {
  auto countOpen = [](Value tensor) {
    return cast<ShapedType>(tensor.getType()).getNumDynamicDims();
  };
  size_t start = 0;
  for (Value earlier : getResults().take_front(result.getResultNumber()))
    start += countOpen(earlier);
  return getDynamicExtents().slice(start, countOpen(result));
}

LogicalResult ExternalOp::verify() {
  if (getNumResults() == 0)
    return emitOpError("must have a result");
  size_t open = 0;
  for (Type type : getResultTypes())
    open += cast<ShapedType>(type).getNumDynamicDims();
  if (getDynamicExtents().size() != open)
    return emitOpError() << "has " << getDynamicExtents().size()
                         << " extents for " << open << " dynamic axes";
  if (!risesWithin(getNones(), getArguments().size() + getNones().size()))
    return emitOpError("nones must be rising places among the arguments");
  SmallVector<int32_t> dtypes = getSignedDTypes(*this);
  if (llvm::count(dtypes, INGLE_NONE) != std::ssize(getNones()))
    return emitOpError(
        "elements must be i1, i8, i16, i32, i64, f16, bf16, f32 or f64");
  if (!risesWithin(getUint8s(), dtypes.size()) ||
      llvm::any_of(getUint8s(),
                   [&](int64_t place) { return dtypes[place] != INGLE_INT8; }))
    return emitOpError("uint8s must be rising places of buffers of i8");
  return verifyExternalSymbol(*this, getSymbol());
}

//===----------------------------------------------------------------------===//
// InvokeOp
//===----------------------------------------------------------------------===//

static bool storesDType(Type type, int32_t dtype) {
  auto buffer = dyn_cast<MemRefType>(type);
  if (buffer && !ingle::isDense(buffer))
    return false;
  bool isByte = dtype == INGLE_BOOL || dtype == INGLE_UINT8;
  return getExternalDType(type) == (isByte ? INGLE_INT8 : dtype);
}

LogicalResult InvokeOp::verify() {
  ArrayRef<int32_t> dtypes = getDtypes();
  auto isPresent = [](int32_t dtype) { return dtype != INGLE_NONE; };
  if (!llvm::equal(getOperandTypes(), llvm::filter_to_vector(dtypes, isPresent),
                   storesDType) ||
      !llvm::all_of(dtypes.take_back(getOutputs().size()), isPresent))
    return emitOpError("must have a dense operand of each dtype that is not "
                       "0, and a dtype for each output");
  return verifyExternalSymbol(*this, getSymbol());
}
