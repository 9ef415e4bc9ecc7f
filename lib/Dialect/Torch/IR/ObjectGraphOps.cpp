//===- ObjectGraphOps.cpp - Classes, instances and global slots -----------===//

#include "ingle/Dialect/Torch/IR/TorchOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace ingle::torch {

//===----------------------------------------------------------------------===//
// Classes and instances
//===----------------------------------------------------------------------===//

LogicalResult ClassTypeOp::verifyRegions() {
  if (getSymName().empty())
    return emitOpError() << "needs a name that is not empty";
  DenseMap<StringAttr, Operation *> members;
  for (Operation &member : getBody()->without_terminator()) {
    if (!isa<AttrOp, MethodOp>(member))
      return member.emitOpError() << "cannot be in a torch.class_type, which "
                                     "holds torch.attr and torch.method";
    auto name = member.getAttrOfType<StringAttr>("name");
    auto [first, isNew] = members.try_emplace(name, &member);
    if (isNew)
      continue;
    InFlightDiagnostic diag = member.emitOpError()
                              << "repeats the name " << name;
    diag.attachNote(first->second->getLoc()) << "first declared here";
    return diag;
  }
  return success();
}

LogicalResult MethodOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto function =
      symbols.lookupNearestSymbolFrom<func::FuncOp>(*this, getFunctionAttr());
  if (!function)
    return emitOpError() << "names " << getFunctionAttr()
                         << ", which is not a function";
  if (!function.isPrivate() || function.isExternal())
    return emitOpError() << "names " << getFunctionAttr()
                         << ", which must be private and have a body";
  Type self = NnModuleType::get(getContext(), getParentOp().getSymName());
  if (function.getNumArguments() == 0 || function.getArgumentTypes()[0] != self)
    return emitOpError() << "names " << getFunctionAttr()
                         << ", which must take " << self << " first";
  return success();
}

LogicalResult NnModuleOp::verifyRegions() {
  for (Operation &member : getBody()->without_terminator())
    if (!isa<SlotOp>(member))
      return member.emitOpError()
             << "cannot be in a torch.nn_module, which holds torch.slot";
  return success();
}

LogicalResult NnModuleOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto className = StringAttr::get(getContext(), getType().getClassName());
  auto classType =
      symbols.lookupNearestSymbolFrom<ClassTypeOp>(*this, className);
  if (!classType)
    return emitOpError() << "is of class " << className
                         << ", which no torch.class_type declares";

  auto attrs = llvm::to_vector(classType.getOps<AttrOp>());
  auto slots = llvm::to_vector(getOps<SlotOp>());
  if (attrs.size() != slots.size()) {
    InFlightDiagnostic diag = emitOpError() << "has " << slots.size()
                                            << " slots, but its class has "
                                            << attrs.size() << " attributes";
    diag.attachNote(classType.getLoc()) << "the class is declared here";
    return diag;
  }
  for (auto [attr, slot] : llvm::zip_equal(attrs, slots)) {
    if (attr.getName() == slot.getName() &&
        isSubtype(slot.getValue().getType(), attr.getType()))
      continue;
    InFlightDiagnostic diag = slot.emitOpError()
                              << "must be " << attr.getNameAttr() << " and fit "
                              << attr.getType();
    diag.attachNote(attr.getLoc()) << "the attribute is declared here";
    return diag;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Global slots
//===----------------------------------------------------------------------===//

/// Reports an error on `user`, and gives null, if there is no such slot.
static GlobalSlotOp lookUpSlot(Operation *user, FlatSymbolRefAttr name,
                               SymbolTableCollection &symbols) {
  auto slot = symbols.lookupNearestSymbolFrom<GlobalSlotOp>(user, name);
  if (!slot)
    user->emitOpError() << "names " << name
                        << ", which is not a torch.global_slot";
  return slot;
}

LogicalResult
GlobalSlotGetOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return success(lookUpSlot(*this, getSlotAttr(), symbols));
}

LogicalResult
GlobalSlotSetOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return success(lookUpSlot(*this, getSlotAttr(), symbols));
}

bool ModuleInitializerOp::canHold(Operation *op) {
  return isa<ConstantBoolOp, ConstantFloatOp, ConstantIntOp, ConstantNoneOp,
             ConstantStrOp, NonValueTensorLiteralOp, ValueTensorLiteralOp,
             PrimDictConstructOp, PrimListConstructOp, PrimTupleConstructOp,
             LinearParamsCreateOp, PerTensorAffineCreateOp>(op);
}

LogicalResult ModuleInitializerOp::verifyRegions() {
  ModuleInitializerOp first =
      *getParentOp().getOps<ModuleInitializerOp>().begin();
  if (first != *this) {
    InFlightDiagnostic diag = emitOpError() << "is the module's second";
    diag.attachNote(first.getLoc()) << "the first is here";
    return diag;
  }
  if (!isa<InitializeGlobalSlotsOp>(getBody()->back()))
    return emitOpError() << "must end with torch.initialize.global_slots";
  for (Operation &op : getBody()->without_terminator())
    if (!canHold(&op))
      return op.emitOpError() << "cannot be in a module initializer, which "
                                 "holds constants, literals and containers";
  return success();
}

ParseResult InitializeGlobalSlotsOp::parse(OpAsmParser &parser,
                                           OperationState &state) {
  SmallVector<Attribute> names;
  if (parser.parseOptionalAttrDict(state.attributes) || parser.parseLSquare())
    return failure();
  while (failed(parser.parseOptionalRSquare())) {
    StringAttr name;
    OpAsmParser::UnresolvedOperand value;
    Type type;
    if (parser.parseSymbolName(name) || parser.parseLParen() ||
        parser.parseOperand(value) || parser.parseColonType(type) ||
        parser.parseRParen() ||
        parser.resolveOperand(value, type, state.operands))
      return failure();
    names.push_back(FlatSymbolRefAttr::get(name));
  }
  state.attributes.set(getSlotSymNamesAttrName(state.name),
                       parser.getBuilder().getArrayAttr(names));
  return success();
}

void InitializeGlobalSlotsOp::print(OpAsmPrinter &printer) {
  printer.printOptionalAttrDict((*this)->getAttrs(),
                                {getSlotSymNamesAttrName()});
  printer << " [";
  for (auto [name, value] : llvm::zip(getSlotSymNames(), getInitialValues())) {
    printer.printNewline();
    printer << "  " << name << '(' << value << " : " << value.getType() << ')';
  }
  printer.printNewline();
  printer << ']';
}

LogicalResult InitializeGlobalSlotsOp::verify() {
  if (getSlotSymNames().size() != getInitialValues().size())
    return emitOpError() << "needs one value for each slot";
  return success();
}

LogicalResult
InitializeGlobalSlotsOp::verifySymbolUses(SymbolTableCollection &symbols) {
  DenseSet<Operation *> initialized;
  for (auto [name, value] :
       llvm::zip(getSlotSymNames().getAsRange<FlatSymbolRefAttr>(),
                 getInitialValues())) {
    GlobalSlotOp slot = lookUpSlot(*this, name, symbols);
    if (!slot)
      return failure();
    if (!initialized.insert(slot).second)
      return emitOpError() << "lists " << name << " twice";
    if (!isSubtype(value.getType(), slot.getTypeBound()))
      return emitOpError() << "gives " << name << " a " << value.getType()
                           << ", which does not fit " << slot.getTypeBound();
  }
  for (GlobalSlotOp slot : getParentOp().getParentOp().getOps<GlobalSlotOp>())
    if (!initialized.contains(slot))
      return emitOpError() << "does not list " << FlatSymbolRefAttr::get(slot);
  return success();
}

} // namespace ingle::torch
