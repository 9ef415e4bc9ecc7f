//===- TorchDialect.cpp - The dialect, and the syntax of ATen ops ---------===//

#include "ingle/Dialect/Torch/IR/TorchDialect.h"

#include "ingle/Dialect/Ingle/IR/IngleDialect.h"
#include "ingle/Dialect/Torch/IR/TorchOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include "ingle/Dialect/Torch/IR/TorchDialect.cpp.inc"

using namespace mlir;

namespace ingle::torch {

void TorchDialect::initialize() {
  registerTypes();
  registerStructuralOps();
  registerAtenOps();
}

Operation *TorchDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  auto make = [&]<typename Op, typename Attr>() -> Operation * {
    auto attr = dyn_cast<Attr>(value);
    return attr ? Op::create(builder, loc, type, attr).getOperation() : nullptr;
  };
  if (isa<IntType>(type))
    return make.operator()<ConstantIntOp, IntegerAttr>();
  if (isa<FloatType>(type))
    return make.operator()<ConstantFloatOp, FloatAttr>();
  if (isa<BoolType>(type))
    return make.operator()<ConstantBoolOp, BoolAttr>();
  if (isa<StringType>(type))
    return make.operator()<ConstantStrOp, StringAttr>();
  if (isa<DeviceType>(type))
    return make.operator()<ConstantDeviceOp, StringAttr>();
  if (isa<NoneType>(type))
    return ConstantNoneOp::create(builder, loc, type);
  return nullptr;
}

ParseResult parseSchemaOp(OpAsmParser &parser, OperationState &state) {
  // Ops with a variable number of operands (aten.format) put them in
  // parentheses.
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SMLoc loc = parser.getCurrentLocation();
  bool parenthesized = succeeded(parser.parseOptionalLParen());
  if (parser.parseOperandList(operands) ||
      (parenthesized && parser.parseRParen()) ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();
  if (operands.empty())
    return parser.parseOptionalColonTypeList(state.types);

  SmallVector<Type> types;
  if (parser.parseColonTypeList(types) ||
      parser.resolveOperands(operands, types, loc, state.operands))
    return failure();
  if (succeeded(parser.parseOptionalArrow()))
    return parser.parseTypeList(state.types);
  return success();
}

void printSchemaOp(OpAsmPrinter &printer, Operation *op) {
  bool hasOperands = op->getNumOperands() != 0;
  if (hasOperands)
    printer << ' ' << op->getOperands();
  printer.printOptionalAttrDict(op->getAttrs());
  if (hasOperands)
    printer << " : " << op->getOperandTypes();
  if (op->getNumResults() != 0)
    printer << (hasOperands ? " -> " : " : ") << op->getResultTypes();
}

static ParseResult parseUnknownOp(OpAsmParser &parser, OperationState &state) {
  StringAttr name = state.name.getIdentifier();
  state.name =
      OperationName(OperatorOp::getOperationName(), parser.getContext());
  if (parseSchemaOp(parser, state))
    return failure();
  StringAttr key = OperatorOp::getNameAttrName(state.name);
  if (state.attributes.get(key))
    return parser.emitError(parser.getNameLoc())
           << "cannot have an attribute called " << key;
  state.addAttribute(key, name);
  return success();
}

std::optional<Dialect::ParseOpHook>
TorchDialect::getParseOperationHook(StringRef name) const {
  // PyTorch's namespaces are an open set, but these prefixes are the dialect's
  // own: a misspelt structural op stays an error.
  static constexpr StringLiteral kOwnPrefixes[] = {
      "constant",  "copy",    "global_slot", "initialize",
      "overwrite", "runtime", "tensor",      "vtensor"};
  auto [prefix, rest] = name.split('.').second.split('.');
  if (rest.empty() || llvm::is_contained(kOwnPrefixes, prefix))
    return std::nullopt;
  return ParseOpHook(parseUnknownOp);
}

} // namespace ingle::torch
