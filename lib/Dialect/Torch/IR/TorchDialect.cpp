//===- TorchDialect.cpp - The dialect, and the syntax of ATen ops ---------===//

#include "ingle/Dialect/Torch/IR/TorchDialect.h"

#include "ingle/Dialect/Ingle/IR/IngleDialect.h"
#include "ingle/Dialect/Torch/IR/TorchAttributes.h"
#include "ingle/Dialect/Torch/IR/TorchOps.h"
#include "llvm/ADT/StringExtras.h"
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

/// Ops with a variable number of operands (aten.format) put them in
/// parentheses.
static ParseResult parseSchemaSyntax(OpAsmParser &parser, OperationState &state,
                                     bool &parenthesized) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SMLoc loc = parser.getCurrentLocation();
  parenthesized = succeeded(parser.parseOptionalLParen());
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

static void printSchemaSyntax(OpAsmPrinter &printer, Operation *op,
                              bool parenthesized, ArrayRef<StringRef> elided) {
  bool hasOperands = op->getNumOperands() != 0;
  if (parenthesized)
    printer << '(' << op->getOperands() << ')';
  else if (hasOperands)
    printer << ' ' << op->getOperands();
  printer.printOptionalAttrDict(op->getAttrs(), elided);
  if (hasOperands)
    printer << " : " << op->getOperandTypes();
  if (op->getNumResults() != 0)
    printer << (hasOperands ? " -> " : " : ") << op->getResultTypes();
}

ParseResult parseSchemaOp(OpAsmParser &parser, OperationState &state) {
  bool parenthesized = false;
  return parseSchemaSyntax(parser, state, parenthesized);
}

void printSchemaOp(OpAsmPrinter &printer, Operation *op) {
  printSchemaSyntax(printer, op, /*parenthesized=*/false, {});
}

static ParseResult parseUnknownOp(OpAsmParser &parser, OperationState &state) {
  StringAttr name = state.name.getIdentifier();
  state.name =
      OperationName(OperatorOp::getOperationName(), parser.getContext());
  bool parenthesized = false;
  if (parseSchemaSyntax(parser, state, parenthesized))
    return failure();
  StringAttr key = OperatorOp::getNameAttrName(state.name);
  if (state.attributes.get(key))
    return parser.emitError(parser.getNameLoc())
           << "cannot have an attribute called " << key;
  state.addAttribute(key, name);
  state.attributes.set(kSchemaSyntaxAttr,
                       parser.getBuilder().getBoolAttr(parenthesized));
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

/// Whether the parser's hook would read the op back from that syntax.
static bool fitsSchemaSyntax(OperatorOp op) {
  StringRef name = op.getName();
  auto isInName = [](char c) {
    return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$';
  };
  return op->getNumRegions() == 0 &&
         op->getNumOperands() + op->getNumResults() != 0 &&
         name.starts_with("torch.") && llvm::all_of(name, isInName) &&
         op->getDialect()->getParseOperationHook(name) &&
         !RegisteredOperationName::lookup(name, op.getContext());
}

OperationName::PrintAssemblyFn OperatorOp::getPrintAssemblyFn() {
  return [](Operation *any, OpAsmPrinter &printer, StringRef defaultDialect) {
    auto op = cast<OperatorOp>(any);
    auto parenthesized = op->getAttrOfType<BoolAttr>(kSchemaSyntaxAttr);
    if (!parenthesized || !fitsSchemaSyntax(op)) {
      printOpName(op, printer, defaultDialect);
      return op.print(printer);
    }
    printer << op.getName();
    printSchemaSyntax(printer, op, parenthesized.getValue(),
                      {op.getNameAttrName(), kSchemaSyntaxAttr});
  };
}

} // namespace ingle::torch
