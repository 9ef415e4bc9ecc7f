//===- Weights.cpp - Weights that have data, as constants -----------------===//

#include "Conversion.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/ComplexPairs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace ingle::to_linalg {

/// Complex `data` as the pairs of parts of `type`, or null if it is not those.
static TypedAttr asPairs(ElementsAttr data, Type type) {
  if (getComplexType(type) != data.getShapedType())
    return nullptr;
  auto pairs = cast<ShapedType>(type);
  size_t size = pairs.getNumElements() * pairs.getElementTypeBitWidth() / 8;
  SmallVector<char, 0> bytes;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(data))
    llvm::append_range(bytes, resource.getData());
  // A splat is stored as one element.
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(data))
    while (bytes.size() < size)
      llvm::append_range(bytes, dense.getRawData());
  if (bytes.size() != size)
    return nullptr;
  return DenseElementsAttr::getFromRawBuffer(pairs, bytes);
}

/// `data` with the signless `type`, or null if it is not of that type.
static TypedAttr withType(ElementsAttr data, Type type) {
  ShapedType given = data.getShapedType();
  Type element = given.getElementType();
  if (isa<ComplexType>(element))
    return asPairs(data, type);
  if (!element.isIntOrFloat())
    return nullptr;
  unsigned width = element.getIntOrFloatBitWidth();
  if (element.isInteger())
    element = IntegerType::get(type.getContext(), width);
  ShapedType wanted = given.clone(element);
  if (wanted != type)
    return nullptr;
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(data))
    return dense.bitcast(element);

  auto resource = dyn_cast<DenseResourceElementsAttr>(data);
  int64_t count = wanted.getNumElements();
  if (!resource ||
      resource.getData().size() != count * llvm::divideCeil(width, 8))
    return nullptr;
  // Upstream's translation to LLVM takes no resource of bools, none that is
  // empty, and none without axes.
  if (width == 1)
    return DenseElementsAttr::get(
        wanted, ArrayRef<bool>(llvm::map_to_vector(
                    resource.getData(), [](char byte) { return byte != 0; })));
  if (count <= 1)
    return DenseElementsAttr::getFromRawBuffer(wanted, resource.getData());
  return DenseResourceElementsAttr::get(wanted, resource.getRawHandle());
}

static bool hasData(Attribute attr) {
  auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(attr);
  return attr && (!resource || resource.getRawHandle().getBlob());
}

static LogicalResult makeConstants(func::FuncOp function, DictionaryAttr data) {
  OpBuilder builder(function.getBody());
  BitVector replaced(function.getNumArguments());
  unsigned numInputs = getNumInputs(function, function.getNumArguments());
  for (BlockArgument weight : function.getArguments().drop_front(numInputs)) {
    auto name =
        function.getArgAttrOfType<StringAttr>(weight.getArgNumber(), kNameAttr);
    if (!name || !hasData(data.get(name)))
      continue;
    TypedAttr value =
        withType(data.getAs<ElementsAttr>(name), weight.getType());
    if (!value)
      return emitError(weight.getLoc())
             << "the data of weight '" << name.getValue() << "' in "
             << kWeightDataAttr << " is not that of a " << weight.getType();
    weight.replaceAllUsesWith(
        arith::ConstantOp::create(builder, weight.getLoc(), value));
    replaced.set(weight.getArgNumber());
  }
  if (replaced.any() &&
      !SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return emitError(function.getLoc())
           << "cannot make constants of the weights of @" << function.getName()
           << ", since its callers pass them; run --inline first";
  return function.eraseArguments(replaced);
}

LogicalResult makeWeightsConstants(ModuleOp module) {
  auto data = module->getAttrOfType<DictionaryAttr>(kWeightDataAttr);
  if (!data)
    return success();
  module->removeAttr(kWeightDataAttr);
  for (auto function : module.getOps<func::FuncOp>())
    if (!function.isExternal() && failed(makeConstants(function, data)))
      return failure();
  return success();
}

} // namespace ingle::to_linalg
