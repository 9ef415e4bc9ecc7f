//===- Constants.cpp - Constant tensors as weights ------------------------===//

#include "Constants.h"

#include "ComputeBuilder.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Functions that have the same data share its name. `taken` has the names of
/// the module's arguments, whose data may be in a checkpoint.
static std::string nameWeight(Attribute data, const NamedAttrList &weightData,
                              const llvm::StringSet<> &taken) {
  auto isFree = [&](StringRef name) {
    return !weightData.get(name) && !taken.contains(name);
  };
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(data))
    if (StringRef key = resource.getRawHandle().getKey();
        isFree(key) || weightData.get(key) == data)
      return key.str();
  for (NamedAttribute known : weightData)
    if (known.getValue() == data)
      return known.getName().str();
  for (size_t number = weightData.getAttrs().size();; ++number)
    if (std::string name = "constant." + std::to_string(number); isFree(name))
      return name;
}

static llvm::StringSet<> collectArgumentNames(ModuleOp module) {
  llvm::StringSet<> names;
  for (auto function : module.getOps<func::FuncOp>())
    for (unsigned number : llvm::seq(function.getNumArguments()))
      if (auto name = function.getArgAttrOfType<StringAttr>(number, kNameAttr))
        names.insert(name.getValue());
  return names;
}

static FailureOr<Value> addWeight(func::FuncOp function, bool isCalled,
                                  arith::ConstantOp constant,
                                  NamedAttrList &weightData,
                                  const llvm::StringSet<> &taken) {
  Attribute data = constant.getValue();
  auto resource = dyn_cast<DenseResourceElementsAttr>(data);
  if (resource && resource.getRawHandle().getKey() == "__elided__")
    return refuseToConvert(constant)
           << "its data was elided; print the IR with its large attributes";
  if (!function.isPublic())
    return refuseToConvert(constant)
           << "a weight must be in a public function; run --inline first";
  if (isCalled)
    return refuseToConvert(constant)
           << "@" << function.getName()
           << " takes it as a weight, so it cannot be called; run --inline "
              "first";

  Builder builder(function);
  std::string name = nameWeight(data, weightData, taken);
  weightData.set(name, data);
  unsigned count = function.getNumArguments();
  if (!function->hasAttr(kNumInputsAttr))
    function->setAttr(kNumInputsAttr, builder.getI64IntegerAttr(count));
  if (failed(
          function.insertArgument(count, constant.getType(),
                                  builder.getDictionaryAttr(NamedAttribute(
                                      kNameAttr, builder.getStringAttr(name))),
                                  constant.getLoc())))
    return failure();
  return Value(function.getArgument(count));
}

LogicalResult te::turnConstantsIntoWeights(func::FuncOp function,
                                           NamedAttrList &weightData) {
  SmallVector<arith::ConstantOp> constants;
  function.walk([&](arith::ConstantOp constant) {
    if (isa<TensorType>(constant.getType()) &&
        !isa<SplatElementsAttr>(constant.getValue()))
      constants.push_back(constant);
  });
  if (constants.empty())
    return success();

  bool isCalled =
      !SymbolTable::symbolKnownUseEmpty(function, function->getParentOp());
  llvm::StringSet<> taken =
      collectArgumentNames(function->getParentOfType<ModuleOp>());
  DenseMap<Attribute, Value> weights;
  bool ok = true;
  for (arith::ConstantOp constant : llvm::reverse(constants)) {
    Value &weight = weights[constant.getValue()];
    if (!weight)
      weight = addWeight(function, isCalled, constant, weightData, taken)
                   .value_or(Value());
    ok &= bool(weight);
    if (weight) {
      constant.replaceAllUsesWith(weight);
      constant.erase();
    }
  }
  return success(ok);
}
