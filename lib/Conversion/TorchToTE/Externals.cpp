//===- Externals.cpp - Custom ops that C functions compute ----------------===//

#include "Converter.h"
#include "Ops/Complex.h"

using mlir::Value;

namespace ingle::lowering {

FailureOr<TorchValue>
FunctionConverter::lowerExternal(torch::ExternalOp op,
                                 ArrayRef<TorchValue> operands) {
  SmallVector<Value> arguments, extents;
  SmallVector<int64_t> nones, uint8s;
  int64_t place = 0;
  for (const TorchValue &value :
       operands.take_front(op.getArguments().size())) {
    if (value.isComplex())
      return refuseComplex(te, place);
    if (const auto *tensor = std::get_if<Tensor>(&value)) {
      arguments.push_back(te.round(*tensor).value);
      if (tensor->dtype == DType::UInt8)
        uint8s.push_back(place);
    } else if (value.isNumber()) {
      arguments.push_back(te.toScalar(value).value);
    } else {
      nones.push_back(place);
    }
    ++place;
  }

  mlir::OpBuilder &ops = te.getOpBuilder();
  ArrayRef<TorchValue> given = operands.drop_front(op.getArguments().size());
  SmallVector<mlir::Type> types;
  SmallVector<DType> dtypes;
  for (mlir::Type declared : op.getResultTypes()) {
    auto type = llvm::cast<torch::BaseTensorType>(declared);
    FailureOr<DType> dtype = checkDeclaredType(type);
    if (failed(dtype))
      return failure();
    Sizes sizes;
    for (int64_t stated : type.getSizes()) {
      if (mlir::ShapedType::isStatic(stated)) {
        sizes.push_back(stated);
        continue;
      }
      const TorchValue &size = given.consume_front();
      if (!size.isNumber())
        return te.refuse() << "a size of its result has no value";
      sizes.push_back(
          te.toSize(te.toScalar(size), escapeBraces(op.getOrigin()) +
                                           " cannot have a result of size {}"));
    }
    Shape shape(te::getStaticShape(sizes));
    if (failed(checkShape(shape)))
      return failure();
    llvm::append_range(extents, te::getDynamicExtents(ops, sizes));
    types.push_back(mlir::RankedTensorType::get(
        shape, getElementType(*dtype, te.getContext())));
    dtypes.push_back(*dtype);
    if (*dtype == DType::UInt8)
      uint8s.push_back(place);
    ++place;
  }

  auto call =
      te::ExternalOp::create(ops, op.getLoc(), types, op.getSymbol(),
                             op.getOrigin(), arguments, extents, nones, uint8s);
  std::vector<TorchValue> results;
  for (auto [result, dtype] : llvm::zip_equal(call.getResults(), dtypes))
    results.emplace_back(Tensor{&te, result, dtype});
  return results.size() == 1 ? results.front()
                             : TorchValue(te.makeList(std::move(results)));
}

} // namespace ingle::lowering
