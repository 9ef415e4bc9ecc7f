//===- EmbeddedWeights.cpp - Weights that came with the IR ----------------===//

#include "EmbeddedWeights.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace ingle;

/// What `prepare` reads, and what the other functions read that it does not
/// give.
static std::vector<TensorInfo> getOriginals(ArrayRef<FunctionInfo> functions) {
  llvm::StringSet<> prepared;
  for (const FunctionInfo &info : functions)
    if (info.isPrepare)
      for (const TensorInfo &output : info.outputs)
        prepared.insert(output.name);
  std::vector<TensorInfo> originals;
  for (const FunctionInfo &info : functions)
    for (const TensorInfo &weight : info.weights)
      if (info.isPrepare || !prepared.contains(weight.name))
        originals.push_back(weight);
  return originals;
}

LogicalResult EmbeddedWeights::collect(ModuleOp module,
                                       ArrayRef<FunctionInfo> functions) {
  auto data = module->getAttrOfType<DictionaryAttr>(kWeightDataAttr);
  llvm::StringSet<> seen;
  for (const TensorInfo &weight : getOriginals(functions)) {
    if (!seen.insert(weight.name).second)
      continue;
    Attribute value = data ? data.get(weight.name) : Attribute();
    auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(value);
    if (!value || (resource && !resource.getRawHandle().getBlob())) {
      missing.push_back(weight.name);
      continue;
    }
    const char *bytes = getBytes(value, weight);
    if (!bytes)
      return emitError(module.getLoc())
             << "the data of weight '" << weight.name << "' in "
             << kWeightDataAttr << " is not " << weight.dtype << " of shape ["
             << ArrayRef(weight.shape) << "]";
    found.push_back({weight.name,
                     weight.dtype,
                     {weight.shape.begin(), weight.shape.end()},
                     bytes});
  }
  return success();
}

const char *EmbeddedWeights::getBytes(Attribute value,
                                      const TensorInfo &weight) {
  if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value))
    return nullptr;
  ShapedType type = cast<ElementsAttr>(value).getShapedType();
  Type element = type.getElementType();
  bool isUnsigned = weight.dtype == "uint8" && element.isSignlessInteger();
  if (type.getShape() != ArrayRef(weight.shape) ||
      getDTypeName(element, isUnsigned) != weight.dtype)
    return nullptr;
  size_t size = *weight.getBytes();
  if (size == 0)
    return "";
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return resource.getData().size() == size ? resource.getData().data()
                                             : nullptr;

  // Bools are stored as bits, and a splat as one element.
  auto dense = cast<DenseElementsAttr>(value);
  if (!element.isInteger(1) && !dense.isSplat())
    return dense.getRawData().data();
  std::vector<char> &bytes = expanded.emplace_back();
  bytes.reserve(size);
  if (element.isInteger(1))
    llvm::append_range(bytes, dense.getValues<bool>());
  while (bytes.size() < size)
    llvm::append_range(bytes, dense.getRawData());
  return bytes.data();
}
