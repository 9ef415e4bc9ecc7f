//===- Utils.cpp - What the torch passes share ----------------------------===//

#include "Utils.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Torch/IR/TorchAttributes.h"
#include "ingle/Support/Types.h"

using namespace mlir;

namespace ingle::torch {

std::string UniqueNames::take(StringRef wanted) {
  std::string name = wanted.str();
  while (!taken.try_emplace(name).second)
    name = (wanted + "_" + Twine(++taken[wanted])).str();
  return name;
}

Value createTorchOp(OpBuilder &builder, Location loc, StringRef name,
                    ValueRange operands, Type resultType) {
  StringAttr fullName = builder.getStringAttr("torch." + name);
  if (RegisteredOperationName::lookup(fullName, builder.getContext()))
    return builder.create(loc, fullName, operands, resultType)->getResult(0);
  auto op = OperatorOp::create(builder, loc, resultType, fullName, operands,
                               /*bodiesCount=*/0);
  op->setAttr(kSchemaSyntaxAttr, builder.getBoolAttr(false));
  return op.getResult(0);
}

std::optional<int64_t> getConstantInt(Value value) {
  if (auto constant = value.getDefiningOp<ConstantIntOp>())
    return constant.getValue();
  return std::nullopt;
}

DenseSet<StringAttr> getReferencedSymbols(ModuleOp module) {
  DenseSet<StringAttr> names;
  if (auto uses = SymbolTable::getSymbolUses(&module.getBodyRegion()))
    for (const SymbolTable::SymbolUse &use : *uses)
      names.insert(use.getSymbolRef().getRootReference());
  return names;
}

InitializeGlobalSlotsOp getSlotInitialization(ModuleOp module) {
  auto initializers = module.getOps<ModuleInitializerOp>();
  if (initializers.empty())
    return nullptr;
  return cast<InitializeGlobalSlotsOp>(
      (*initializers.begin()).getBody()->back());
}

StringAttr getSlotPath(GlobalSlotOp slot) {
  auto path = slot->getAttrOfType<StringAttr>(kNameAttr);
  return path ? path : slot.getSymNameAttr();
}

bool onlyReads(Operation *op) {
  return op->hasTrait<ValueSemantics>() || op->hasTrait<ReadOnly>() ||
         (isTorchOp(op) && op->getNumRegions() == 0 &&
          !op->hasTrait<OpTrait::IsTerminator>() && isMemoryEffectFree(op));
}

Value castValue(OpBuilder &builder, Location loc, Value value, Type type) {
  Type from = value.getType();
  if (from == type)
    return value;
  if (!isTorchType(from) || !isTorchType(type))
    return nullptr;
  auto tensor = dyn_cast<BaseTensorType>(from);
  if (tensor && from.getTypeID() == type.getTypeID() &&
      tensor.agreesWith(cast<BaseTensorType>(type)))
    return TensorStaticInfoCastOp::create(builder, loc, type, value);
  if (isSubtype(from, type))
    return DerefineOp::create(builder, loc, type, value);
  if (isSubtype(type, from))
    return PrimUncheckedCastOp::create(builder, loc, type, value);
  return nullptr;
}

void updateFunctionType(func::FuncOp function) {
  Block &body = function.front();
  TypeRange results = function.getResultTypes();
  if (auto exit = dyn_cast<func::ReturnOp>(body.back()))
    results = exit.getOperandTypes();
  function.setFunctionType(FunctionType::get(function.getContext(),
                                             body.getArgumentTypes(), results));
}

} // namespace ingle::torch
