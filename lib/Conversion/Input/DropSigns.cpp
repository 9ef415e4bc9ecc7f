//===- DropSigns.cpp - Signed and unsigned types become signless ----------===//

#include "Signs.h"

#include "ingle/Conversion/Input/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

namespace ingle {
#define GEN_PASS_DEF_DROPSIGNS
#include "ingle/Conversion/Input/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

Type ingle::dropSign(Type type) {
  if (auto tensor = dyn_cast<TensorType>(type)) {
    Type element = dropSign(tensor.getElementType());
    return element == tensor.getElementType() ? type : tensor.clone(element);
  }
  auto integer = dyn_cast<IntegerType>(type);
  return integer && !integer.isSignless()
             ? IntegerType::get(type.getContext(), integer.getWidth())
             : type;
}

/// The same bits, with no copy of a resource.
static ElementsAttr dropSignOfData(ElementsAttr data) {
  auto type = cast<ShapedType>(dropSign(data.getType()));
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(data))
    return dense.bitcast(type.getElementType());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(data))
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  if (auto sparse = dyn_cast<SparseElementsAttr>(data))
    return SparseElementsAttr::get(
        type, sparse.getIndices(),
        sparse.getValues().bitcast(type.getElementType()));
  return data;
}

static bool hasSign(Type type) { return dropSign(type) != type; }

static bool givesSignedValues(Operation *op) {
  auto function = dyn_cast<func::FuncOp>(op);
  return llvm::any_of(op->getResultTypes(), hasSign) ||
         (function && llvm::any_of(function.getArgumentTypes(), hasSign));
}

/// 0 unless the type's elements are unsigned, and no bools.
static unsigned getUnsignedWidth(Type type) {
  Type element = getElementTypeOrSelf(type);
  return hasSign(type) && element.isUnsignedInteger() && !element.isInteger(1)
             ? element.getIntOrFloatBitWidth()
             : 0;
}

static LogicalResult refuseWidth(func::FuncOp function, StringRef kind,
                                 unsigned number, Attribute name, Type type) {
  InFlightDiagnostic diag = emitModelError(function.getLoc())
                            << "cannot compile '" << function.getName()
                            << "': " << kind << " ";
  if (name)
    diag << "'" << cast<StringAttr>(name).getValue() << "'";
  else
    diag << number;
  diag << " is " << type << ", but uint8 is a library's only unsigned dtype";
  diag.attachNote() << "pass the same bits as " << dropSign(type)
                    << ", and cast them inside the function";
  return diag;
}

/// Keeps in attributes what the caller must know of the signs.
static LogicalResult markUnsigned(func::FuncOp function,
                                  NamedAttrList &weightData) {
  UnitAttr mark = UnitAttr::get(function.getContext());
  unsigned numInputs = getNumInputs(function, function.getNumArguments());
  bool ok = true;
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes())) {
    unsigned width = getUnsignedWidth(type);
    if (width == 8)
      function.setArgAttr(number, kUnsignedAttr, mark);
    if (width == 0 || width == 8)
      continue;
    auto name = function.getArgAttrOfType<StringAttr>(number, kNameAttr);
    Attribute data =
        name && number >= numInputs ? weightData.get(name) : nullptr;
    if (data)
      weightData.set(name, dropSignOfData(cast<ElementsAttr>(data)));
    else
      ok &= succeeded(refuseWidth(function, "argument", number, name, type));
  }
  for (auto [number, type] : llvm::enumerate(function.getResultTypes())) {
    unsigned width = getUnsignedWidth(type);
    if (width == 8)
      function.setResultAttr(number, kUnsignedAttr, mark);
    else if (width != 0)
      ok &= succeeded(refuseWidth(function, "result", number,
                                  function.getResultAttr(number, kNameAttr),
                                  type));
  }
  return success(ok);
}

static void dropSigns(Operation *op) {
  for (Value result : op->getResults())
    result.setType(dropSign(result.getType()));
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Value argument : block.getArguments())
        argument.setType(dropSign(argument.getType()));
  if (auto function = dyn_cast<func::FuncOp>(op))
    function.setFunctionType(FunctionType::get(
        op->getContext(),
        llvm::map_to_vector(function.getArgumentTypes(), dropSign),
        llvm::map_to_vector(function.getResultTypes(), dropSign)));
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (auto data = dyn_cast<ElementsAttr>(constant.getValue());
        data && hasSign(data.getType()))
      constant.setValueAttr(dropSignOfData(data));
}

static void eraseIfCastToSameType(Operation *op) {
  if (!isa<UnrealizedConversionCastOp, tensor::BitcastOp>(op) ||
      !llvm::equal(op->getOperandTypes(), op->getResultTypes()))
    return;
  op->replaceAllUsesWith(op->getOperands());
  op->erase();
}

namespace {
struct DropSignsPass : ingle::impl::DropSignsBase<DropSignsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!containsOp(module, givesSignedValues) ||
        !llvm::is_contained({Phase::Tensors, Phase::Loops}, getPhase(module)))
      return markAllAnalysesPreserved();

    NamedAttrList weightData(
        module->getAttrOfType<DictionaryAttr>(kWeightDataAttr));
    bool ok = true;
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic())
        ok &= succeeded(markUnsigned(function, weightData));
    if (!ok)
      return signalPassFailure();
    if (!weightData.empty())
      module->setAttr(kWeightDataAttr, weightData.getDictionary(&getContext()));
    module.walk(dropSigns);
    module.walk(eraseIfCastToSameType);
  }
};
} // namespace
