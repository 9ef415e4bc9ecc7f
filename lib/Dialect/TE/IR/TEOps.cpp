//===- TEOps.cpp - The ops of tensor expressions --------------------------===//

#include "ingle/Dialect/TE/IR/TEOps.h"

#include "ingle/Dialect/TE/IR/Subscripts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace ingle::te;

/// The options of a te.choose have its result's type, which is written once.
static ParseResult
parseSameTypes(OpAsmParser &, ArrayRef<OpAsmParser::UnresolvedOperand> options,
               Type type, SmallVectorImpl<Type> &types) {
  types.assign(options.size(), type);
  return success();
}

static void printSameTypes(OpAsmPrinter &, Operation *, ValueRange, Type,
                           TypeRange) {}

static TypedValue<RankedTensorType> findRanks(ValueRange operands) {
  return dyn_cast_if_present<TypedValue<RankedTensorType>>(
      operands.empty() ? Value() : operands.front());
}

/// Parses a sort's `at(%ranks : type) [%n]`, of which both parts are optional.
static ParseResult
parseRanksAndExtents(OpAsmParser &parser,
                     SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands,
                     SmallVectorImpl<Type> &types) {
  RankedTensorType ranks;
  if (succeeded(parser.parseOptionalKeyword("at"))) {
    if (parser.parseLParen() || parser.parseOperand(operands.emplace_back()) ||
        parser.parseColonType(ranks) || parser.parseRParen())
      return failure();
    types.push_back(ranks);
  }
  if (parser.parseOperandList(operands, AsmParser::Delimiter::OptionalSquare))
    return failure();
  types.resize(operands.size(), parser.getBuilder().getIndexType());
  return success();
}

static void printRanksAndExtents(OpAsmPrinter &printer, Operation *,
                                 ValueRange operands, TypeRange) {
  if (Value ranks = findRanks(operands)) {
    printer << " at(" << ranks << " : " << ranks.getType() << ")";
    operands = operands.drop_front();
  }
  if (!operands.empty())
    printer << " [" << operands << "]";
}

static ParseResult parseWordTypes(OpAsmParser &parser, Type &lhs, Type &rhs) {
  lhs = rhs = parser.getBuilder().getI32Type();
  return failure(
      succeeded(parser.parseOptionalKeyword("in")) &&
      (parser.parseType(lhs) || parser.parseComma() || parser.parseType(rhs)));
}

static void printWordTypes(OpAsmPrinter &printer, Operation *, Type lhs,
                           Type rhs) {
  if (!lhs.isInteger(32) || !rhs.isInteger(32))
    printer << " in " << lhs << ", " << rhs;
}

#define GET_OP_CLASSES
#include "ingle/Dialect/TE/IR/TEOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Bodies and combiners
//===----------------------------------------------------------------------===//

/// Values print under their location's name, which only the tensor should have.
static Location withoutName(Location loc) {
  auto named = dyn_cast<NameLoc>(loc);
  return named ? named.getChildLoc() : loc;
}

/// Adds a region with one block, and returns the types that it yields.
static TypeRange buildRegion(OpBuilder &builder, OperationState &state,
                             TypeRange argumentTypes, BodyBuilder body) {
  OpBuilder::InsertionGuard guard(builder);
  Location loc = withoutName(state.location);
  Block *block =
      builder.createBlock(state.addRegion(), {}, argumentTypes,
                          SmallVector<Location>(argumentTypes.size(), loc));
  SmallVector<Value> values = body(builder, loc, block->getArguments());
  return YieldOp::create(builder, loc, values).getOperandTypes();
}

static SmallVector<Type> getIndexTypes(MLIRContext *context, size_t count) {
  return SmallVector<Type>(count, IndexType::get(context));
}

static SmallVector<Type> getElementTypes(TypeRange tensors) {
  return llvm::map_to_vector(
      tensors, [](Type type) { return getElementTypeOrSelf(type); });
}

static SmallVector<Type> twice(TypeRange types) {
  SmallVector<Type> doubled(types);
  llvm::append_range(doubled, types);
  return doubled;
}

static void nameArguments(Region &region, StringRef prefix,
                          OpAsmSetValueNameFn setName) {
  for (BlockArgument argument : region.getArguments())
    setName(argument, (prefix + Twine(argument.getArgNumber())).str());
}

static LogicalResult verifyRegion(Operation *op, Region &region, StringRef role,
                                  TypeRange takes, TypeRange yields) {
  Block &block = region.front();
  if (TypeRange(block.getArgumentTypes()) != takes)
    return op->emitOpError() << role << " must take (" << takes << ")";
  auto yield = dyn_cast<YieldOp>(block.back());
  if (isa<ScatterOp>(op) && region.getRegionNumber() == 0) {
    auto put = dyn_cast<PutOp>(block.back());
    if (!put || put.getValue().getType() != yields.front())
      return op->emitOpError() << role << " must put " << yields;
  } else if (isa<AttentionOp>(op)) {
    auto attend = dyn_cast<AttendOp>(block.back());
    if (!attend || attend.getScore().getType() != yields.front())
      return op->emitOpError()
             << role << " must end with a te.attend of " << yields;
  } else if (!yield || TypeRange(yield.getOperandTypes()) != yields) {
    return op->emitOpError() << role << " must yield (" << yields << ")";
  }

  auto isScalar = [](Type type) { return type.isSignlessIntOrIndexOrFloat(); };
  for (Operation &inner : block.without_terminator()) {
    if (isa<FallbackOp, LoadOp, ReduceOp>(inner) &&
        region.getRegionNumber() == 0)
      continue;
    if (inner.getNumRegions() != 0 || !isMemoryEffectFree(&inner) ||
        isa<BoundedOp, SizeOp>(inner) ||
        !llvm::all_of(inner.getOperandTypes(), isScalar) ||
        !llvm::all_of(inner.getResultTypes(), isScalar))
      return inner.emitOpError() << "cannot be in the " << role << " of '"
                                 << op->getName() << "', which is scalar code";
  }
  return success();
}

/// Parses `(%a: f32, %b: f32) {...}`.
static ParseResult parseCombinerRegion(OpAsmParser &parser, Region &region) {
  SmallVector<OpAsmParser::Argument> arguments;
  return failure(parser.parseArgumentList(arguments,
                                          AsmParser::Delimiter::Paren,
                                          /*allowType=*/true) ||
                 parser.parseRegion(region, arguments));
}

static ParseResult parseCombiner(OpAsmParser &parser, Region &region) {
  return failure(parser.parseKeyword("combine") ||
                 parseCombinerRegion(parser, region));
}

static void printCombiner(OpAsmPrinter &printer, Region &region) {
  printer << " combine (";
  llvm::interleaveComma(region.getArguments(), printer, [&](Value argument) {
    printer << argument << ": " << argument.getType();
  });
  printer << ") ";
  printer.printRegion(region, /*printEntryBlockArgs=*/false);
}

namespace {
/// The syntax that ops with a body share.
struct BodySyntax {
  OpAsmParser &parser;
  OperationState &state;
  SmallVector<OpAsmParser::Argument> indices = {};
  SmallVector<OpAsmParser::UnresolvedOperand> extents = {}, identities = {};
  SmallVector<Type> identityTypes = {};

  /// Parses `(%i, %j) [%n]`.
  ParseResult parseDomain() {
    return failure(
        parser.parseArgumentList(indices, AsmParser::Delimiter::Paren) ||
        parser.parseOperandList(extents, AsmParser::Delimiter::OptionalSquare));
  }

  /// Parses `(%i < 8, %j < %n)`.
  ParseResult parseRange(SmallVectorImpl<int64_t> &staticExtents) {
    auto parseOne = [&]() -> ParseResult {
      if (parser.parseArgument(indices.emplace_back()) || parser.parseLess())
        return failure();
      OptionalParseResult constant = parser.parseOptionalInteger(
          staticExtents.emplace_back(ShapedType::kDynamic));
      return constant.has_value() ? *constant
                                  : parser.parseOperand(extents.emplace_back());
    };
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                          parseOne);
  }

  /// Parses `from(%a, %b)`, or `from(%a, %b : types)`.
  ParseResult parseIdentities() {
    return failure(parser.parseKeyword("from") || parser.parseLParen() ||
                   parser.parseOperandList(identities) ||
                   parser.parseOptionalColonTypeList(identityTypes) ||
                   parser.parseRParen());
  }

  /// Parses `unordered`, if it is there.
  void parseUnordered() {
    if (succeeded(parser.parseOptionalKeyword("unordered")))
      state.addAttribute(kUnorderedAttr, parser.getBuilder().getUnitAttr());
  }

  /// Parses `{attributes} : types {body}`, and resolves the operands.
  ParseResult parseTypesAndBody() {
    Type indexType = parser.getBuilder().getIndexType();
    for (OpAsmParser::Argument &index : indices)
      if (!index.type)
        index.type = indexType;
    SMLoc loc = parser.getCurrentLocation();
    return failure(parser.parseOptionalAttrDict(state.attributes) ||
                   parser.parseColonTypeList(state.types) ||
                   parser.resolveOperands(extents, indexType, state.operands) ||
                   (!identities.empty() &&
                    parser.resolveOperands(identities,
                                           identityTypes.empty()
                                               ? getElementTypes(state.types)
                                               : identityTypes,
                                           loc, state.operands)) ||
                   parser.parseRegion(*state.addRegion(), indices));
  }

  std::array<int32_t, 2> getSegmentSizes() const {
    return {int32_t(extents.size()), int32_t(identities.size())};
  }
};
} // namespace

static void printDomain(OpAsmPrinter &printer, ValueRange indices,
                        ValueRange extents) {
  printer << " (" << indices << ")";
  if (!extents.empty())
    printer << " [" << extents << "]";
}

static void printRange(OpAsmPrinter &printer, Block *body,
                       ArrayRef<int64_t> extents, ValueRange dynamicExtents) {
  printer << " (";
  auto dynamicExtent = dynamicExtents.begin();
  auto indices = body->getArguments().take_front(extents.size());
  llvm::interleaveComma(indices, printer, [&](BlockArgument i) {
    printer << i << " < ";
    if (ShapedType::isDynamic(extents[i.getArgNumber()]))
      printer << *dynamicExtent++;
    else
      printer << extents[i.getArgNumber()];
  });
  printer << ")";
}

static LogicalResult verifyRange(Operation *op, ArrayRef<int64_t> extents,
                                 ValueRange dynamicExtents) {
  if (llvm::count_if(extents, [](int64_t extent) { return extent < 0; }) !=
          dynamicExtents.size() ||
      llvm::count(extents, ShapedType::kDynamic) != dynamicExtents.size())
    return op->emitOpError("extents must be values, or constants of 0 or more");
  return success();
}

static LogicalResult verifyExtents(Operation *op, ValueRange extents) {
  size_t count = cast<ShapedType>(op->getResultTypes()[0]).getNumDynamicDims();
  if (extents.size() != count)
    return op->emitOpError() << "has " << extents.size() << " extents for "
                             << count << " dynamic axes";
  return success();
}

static void printTypesAndBody(OpAsmPrinter &printer, Operation *op) {
  printer.printOptionalAttrDict(llvm::to_vector(op->getDiscardableAttrs()),
                                {kUnorderedAttr});
  printer << " : " << op->getResultTypes() << " ";
  printer.printRegion(op->getRegion(0), /*printEntryBlockArgs=*/false);
}

/// The constraints of te.compute, which te.scan shares.
static LogicalResult verifyDomain(Operation *op, ValueRange extents,
                                  TypeRange yields) {
  if (op->getNumResults() == 0)
    return op->emitOpError("must have a result");
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  for (Type other : op->getResultTypes())
    if (cast<ShapedType>(other).getShape() != type.getShape())
      return op->emitOpError("results must have one shape");
  if (failed(verifyExtents(op, extents)))
    return failure();
  return verifyRegion(op, op->getRegion(0), "body",
                      getIndexTypes(op->getContext(), type.getRank()), yields);
}

static LogicalResult verifyCombiner(Operation *op, ValueRange identities,
                                    TypeRange types) {
  if (TypeRange(identities) != types)
    return op->emitOpError() << "identities must have types (" << types << ")";
  return verifyRegion(op, op->getRegion(1), "combiner", twice(types), types);
}

//===----------------------------------------------------------------------===//
// ComputeOp
//===----------------------------------------------------------------------===//

void ComputeOp::build(OpBuilder &builder, OperationState &state,
                      TypeRange types, ValueRange dynamicExtents,
                      BodyBuilder body) {
  state.addTypes(types);
  state.addOperands(dynamicExtents);
  int64_t rank = cast<ShapedType>(types.front()).getRank();
  buildRegion(builder, state, getIndexTypes(builder.getContext(), rank), body);
}

ParseResult ComputeOp::parse(OpAsmParser &parser, OperationState &state) {
  BodySyntax syntax{parser, state};
  return failure(syntax.parseDomain() || syntax.parseTypesAndBody());
}

void ComputeOp::print(OpAsmPrinter &printer) {
  printDomain(printer, getIndices(), getDynamicExtents());
  printTypesAndBody(printer, *this);
}

void ComputeOp::getAsmBlockArgumentNames(Region &region,
                                         OpAsmSetValueNameFn setName) {
  nameArguments(region, "i", setName);
}

LogicalResult ComputeOp::verifyRegions() {
  return verifyDomain(*this, getDynamicExtents(),
                      getElementTypes(getResultTypes()));
}

//===----------------------------------------------------------------------===//
// ReduceOp
//===----------------------------------------------------------------------===//

static void buildReduction(OpBuilder &builder, OperationState &state,
                           ArrayRef<OpFoldResult> extents,
                           ValueRange identities, BodyBuilder body) {
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  state.addOperands(dynamicExtents);
  state.addOperands(identities);
  auto &properties = state.getOrAddProperties<ReduceOp::Properties>();
  properties.staticExtents = builder.getDenseI64ArrayAttr(staticExtents);
  properties.operandSegmentSizes = {int32_t(dynamicExtents.size()),
                                    int32_t(identities.size())};
  state.addTypes(
      buildRegion(builder, state,
                  getIndexTypes(builder.getContext(), extents.size()), body));
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, ReduceKind kind,
                     ArrayRef<OpFoldResult> extents, BodyBuilder body) {
  buildReduction(builder, state, extents, {}, body);
  state.getOrAddProperties<Properties>().kind =
      ReduceKindAttr::get(builder.getContext(), kind);
  state.addRegion();
}

void ReduceOp::build(OpBuilder &builder, OperationState &state,
                     ValueRange identities, ArrayRef<OpFoldResult> extents,
                     BodyBuilder body, BodyBuilder combiner) {
  buildReduction(builder, state, extents, identities, body);
  buildRegion(builder, state, twice(identities), combiner);
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  SMLoc loc = parser.getCurrentLocation();
  if (StringRef word; succeeded(parser.parseOptionalKeyword(&word))) {
    std::optional<ReduceKind> kind = symbolizeReduceKind(word);
    if (!kind)
      return parser.emitError(loc, "expected add, mul, max, min, and or or");
    properties.kind = ReduceKindAttr::get(parser.getContext(), *kind);
  }

  BodySyntax syntax{parser, state};
  SmallVector<int64_t> staticExtents;
  if (syntax.parseRange(staticExtents) ||
      (!properties.kind && syntax.parseIdentities()) ||
      syntax.parseTypesAndBody())
    return failure();
  properties.staticExtents =
      parser.getBuilder().getDenseI64ArrayAttr(staticExtents);
  properties.operandSegmentSizes = syntax.getSegmentSizes();
  Region *combiner = state.addRegion();
  return properties.kind ? success() : parseCombiner(parser, *combiner);
}

void ReduceOp::print(OpAsmPrinter &printer) {
  if (getKind())
    printer << " " << stringifyReduceKind(*getKind());
  printRange(printer, getBody(), getStaticExtents(), getDynamicExtents());
  if (!getKind())
    printer << " from(" << getIdentities() << ")";
  printTypesAndBody(printer, *this);
  if (!getKind())
    printCombiner(printer, getCombiner());
}

void ReduceOp::getAsmBlockArgumentNames(Region &region,
                                        OpAsmSetValueNameFn setName) {
  nameArguments(region, &region == &getRegion() ? "k" : "a", setName);
}

LogicalResult ReduceOp::verifyRegions() {
  if (!isa<ComputeOp, FallbackOp, ReduceOp, ScanOp>((*this)->getParentOp()))
    return emitOpError("must be inside a te.compute or a te.scan");
  if (getKind() ? getNumResults() != 1 || !getIdentities().empty() ||
                      !getCombiner().empty()
                : getCombiner().empty())
    return emitOpError(
        "must have a kind and one result, or identities and a combiner");

  ArrayRef<int64_t> extents = getStaticExtents();
  if (failed(verifyRange(*this, extents, getDynamicExtents())) ||
      failed(verifyRegion(*this, getRegion(), "body",
                          getIndexTypes(getContext(), extents.size()),
                          getResultTypes())))
    return failure();

  if (!getKind())
    return verifyCombiner(*this, getIdentities(), getResultTypes());
  if ((getKind() == ReduceKind::And || getKind() == ReduceKind::Or) &&
      !getType(0).isInteger())
    return emitOpError() << "'" << stringifyReduceKind(*getKind())
                         << "' takes integers, not " << getType(0);
  return success();
}

//===----------------------------------------------------------------------===//
// ChooseOp and FallbackOp
//===----------------------------------------------------------------------===//

static int64_t countElementsIn(Value word, Type element) {
  return word.getType().getIntOrFloatBitWidth() /
         llvm::PowerOf2Ceil(element.getIntOrFloatBitWidth());
}

int64_t DotOp::countTerms() {
  return countElementsIn(getLhs(), getLhsElement());
}

LogicalResult DotOp::verify() {
  for (Type element : {getLhsElement(), getRhsElement()})
    if (getType().isF32() ? !element.isBF16() && !element.isF16()
                          : !element.isInteger(8) && !element.isInteger(16) &&
                                !element.isUnsignedInteger(7))
      return emitOpError() << "cannot widen " << element << " to " << getType()
                           << ": f32 takes bf16 or f16, and i32 takes ui7 and "
                              "integers of 8 or 16 bits";
  int64_t lhs = countTerms(), rhs = countElementsIn(getRhs(), getRhsElement());
  if (lhs != rhs || (lhs != 2 && lhs != 4))
    return emitOpError() << "needs 2 elements in each word, or 4, but has "
                         << lhs << " and " << rhs;
  return success();
}

LogicalResult ChooseOp::verify() {
  if (getOptions().empty() ||
      llvm::count(getOptions().getTypes(), getType()) != getOptions().size())
    return emitOpError() << "must have options, all of type " << getType();
  return success();
}

LogicalResult FallbackOp::verifyRegions() {
  return verifyRegion(*this, getRegion(), "body", {},
                      (*this)->getResultTypes());
}

//===----------------------------------------------------------------------===//
// ScanOp
//===----------------------------------------------------------------------===//

void ScanOp::build(OpBuilder &builder, OperationState &state, TypeRange types,
                   ValueRange dynamicExtents, int64_t axis,
                   ValueRange identities, BodyBuilder body,
                   BodyBuilder combiner) {
  ComputeOp::build(builder, state, types, dynamicExtents, body);
  state.addOperands(identities);
  auto &properties = state.getOrAddProperties<Properties>();
  properties.axis = builder.getI64IntegerAttr(axis);
  properties.operandSegmentSizes = {int32_t(dynamicExtents.size()),
                                    int32_t(identities.size())};
  buildRegion(builder, state, twice(identities), combiner);
}

ParseResult ScanOp::parse(OpAsmParser &parser, OperationState &state) {
  BodySyntax syntax{parser, state};
  int64_t axis = 0;
  if (syntax.parseDomain() || parser.parseKeyword("along") ||
      parser.parseInteger(axis))
    return failure();
  syntax.parseUnordered();
  if (syntax.parseIdentities() || syntax.parseTypesAndBody())
    return failure();
  auto &properties = state.getOrAddProperties<Properties>();
  properties.axis = parser.getBuilder().getI64IntegerAttr(axis);
  properties.operandSegmentSizes = syntax.getSegmentSizes();
  return parseCombiner(parser, *state.addRegion());
}

void ScanOp::print(OpAsmPrinter &printer) {
  printDomain(printer, getIndices(), getDynamicExtents());
  printer << " along " << getAxis() << (isUnordered() ? " unordered" : "")
          << " from(" << getIdentities();
  if (!llvm::equal(getIdentities().getTypes(),
                   getElementTypes(getResultTypes())))
    printer << " : " << getIdentities().getTypes();
  printer << ")";
  printTypesAndBody(printer, *this);
  printCombiner(printer, getCombiner());
}

void ScanOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  nameArguments(region, &region == &getRegion() ? "i" : "a", setName);
}

LogicalResult ScanOp::verifyRegions() {
  SmallVector<Type> running = getElementTypes(getResultTypes());
  for (auto [type, identity] : llvm::zip(running, getIdentities().getTypes()))
    if (isa<FloatType>(type) && isa<FloatType>(identity) &&
        type.getIntOrFloatBitWidth() < identity.getIntOrFloatBitWidth())
      type = identity;
  if (failed(verifyDomain(*this, getDynamicExtents(), running)))
    return failure();
  if (getAxis() >= getShape().size())
    return emitOpError() << "has no axis " << getAxisAttr().getInt();
  return verifyCombiner(*this, getIdentities(), running);
}

//===----------------------------------------------------------------------===//
// SortOp
//===----------------------------------------------------------------------===//

TypedValue<RankedTensorType> SortOp::getRanks() {
  return findRanks(getRanksAndExtents());
}

LogicalResult SortOp::verify() {
  if (!llvm::all_of(getDynamicExtents().getTypes(), llvm::IsaPred<IndexType>))
    return emitOpError("must have only extents after its keys and ranks");
  ArrayRef<int64_t> all = getKeys().getType().getShape();
  ArrayRef<int64_t> kept = getSorted().getType().getShape();
  if (getPositions().getType().getShape() != kept)
    return emitOpError("results must have one shape");
  if (kept.size() != all.size() || kept.drop_back() != all.drop_back() ||
      (ShapedType::isStatic(all.back()) && kept.back() > all.back()))
    return emitOpError("results must have the shape of the keys, or fewer "
                       "elements in each row");
  if (getRanks() &&
      (getRanks().getType().getShape() != kept || kept.back() != 1))
    return emitOpError("ranks and results must have one element for each row");
  return verifyExtents(*this, getDynamicExtents());
}

//===----------------------------------------------------------------------===//
// AttentionOp
//===----------------------------------------------------------------------===//

void AttentionOp::build(OpBuilder &builder, OperationState &state, Type element,
                        ArrayRef<int64_t> extents, ValueRange dynamicExtents) {
  state.addOperands(dynamicExtents);
  state.addTypes(RankedTensorType::get(extents.drop_back(2), element));
  auto &properties = state.getOrAddProperties<Properties>();
  properties.staticExtents = builder.getDenseI64ArrayAttr(extents);
  properties.queryAxis = builder.getI64IntegerAttr(std::ssize(extents) - 4);
  SmallVector<Type> types = getIndexTypes(builder.getContext(), extents.size());
  types.push_back(element);
  state.addRegion()->emplaceBlock().addArguments(
      types, SmallVector<Location>(types.size(), withoutName(state.location)));
}

ParseResult AttentionOp::parse(OpAsmParser &parser, OperationState &state) {
  BodySyntax syntax{parser, state};
  SmallVector<int64_t> extents;
  int64_t axis = 0;
  if (syntax.parseRange(extents) || parser.parseKeyword("query_axis") ||
      parser.parseInteger(axis) || parser.parseKeyword("product") ||
      parser.parseLParen() ||
      parser.parseArgument(syntax.indices.emplace_back(), /*allowType=*/true) ||
      parser.parseRParen())
    return failure();
  Builder &builder = parser.getBuilder();
  auto &properties = state.getOrAddProperties<Properties>();
  properties.staticExtents = builder.getDenseI64ArrayAttr(extents);
  properties.queryAxis = builder.getI64IntegerAttr(axis);
  if (succeeded(parser.parseOptionalKeyword("causal")))
    properties.causal = builder.getUnitAttr();
  if (succeeded(parser.parseOptionalKeyword("or_zero")))
    properties.orZero = builder.getUnitAttr();
  return syntax.parseTypesAndBody();
}

void AttentionOp::print(OpAsmPrinter &printer) {
  printRange(printer, getBody(), getStaticExtents(), getDynamicExtents());
  printer << " query_axis " << getQueryAxis() << " product(" << getProduct()
          << ": " << getProduct().getType() << ")"
          << (getCausal() ? " causal" : "") << (getOrZero() ? " or_zero" : "");
  printTypesAndBody(printer, *this);
}

void AttentionOp::getAsmBlockArgumentNames(Region &region,
                                           OpAsmSetValueNameFn setName) {
  constexpr std::array kLastNames = {"j", "d", "product"};
  for (BlockArgument argument : region.getArguments()) {
    size_t left = region.getNumArguments() - argument.getArgNumber();
    setName(argument, left <= kLastNames.size()
                          ? kLastNames[kLastNames.size() - left]
                          : "i" + std::to_string(argument.getArgNumber()));
  }
}

LogicalResult AttentionOp::verifyRegions() {
  ArrayRef<int64_t> extents = getStaticExtents();
  if (failed(verifyRange(*this, extents, getDynamicExtents())))
    return failure();
  if (extents.size() < 4 || extents.drop_back(2) != getType().getShape())
    return emitOpError("must have the result's extents, two or more, and then "
                       "those of the keys and the depth");
  if (getQueryAxis() >= extents.size() - 3)
    return emitOpError() << "cannot have its queries along axis "
                         << getQueryAxisAttr().getInt();
  Type element = getType().getElementType();
  SmallVector<Type> takes = getIndexTypes(getContext(), extents.size());
  takes.push_back(element);
  if (failed(verifyRegion(*this, getRegion(), "body", takes, element)))
    return failure();
  std::string why = findStrayDependence();
  return why.empty() ? success() : emitOpError(why);
}

//===----------------------------------------------------------------------===//
// LoadOp
//===----------------------------------------------------------------------===//

void LoadOp::build(OpBuilder &builder, OperationState &state, Value tensor,
                   AffineMap map, ValueRange indices, Value pad) {
  build(builder, state, getElementTypeOrSelf(tensor), tensor, map, indices,
        pad);
}

ParseResult LoadOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand tensor;
  SmallVector<OpAsmParser::UnresolvedOperand> indices, pad;
  Attribute map;
  NamedAttrList unused;
  RankedTensorType type;
  if (parser.parseOperand(tensor) ||
      parser.parseAffineMapOfSSAIds(indices, map, "map", unused) ||
      (succeeded(parser.parseOptionalKeyword("else")) &&
       parser.parseOperand(pad.emplace_back())) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type))
    return failure();
  auto &properties = state.getOrAddProperties<Properties>();
  properties.map = cast<AffineMapAttr>(map);
  properties.operandSegmentSizes = {1, int32_t(indices.size()),
                                    int32_t(pad.size())};
  state.addTypes(type.getElementType());
  return failure(
      parser.resolveOperand(tensor, type, state.operands) ||
      parser.resolveOperands(indices, parser.getBuilder().getIndexType(),
                             state.operands) ||
      parser.resolveOperands(pad, type.getElementType(), state.operands));
}

void LoadOp::print(OpAsmPrinter &printer) {
  printer << " " << getTensor() << "[";
  printer.printAffineMapOfSSAIds(getMapAttr(), getIndices());
  printer << "]";
  if (getPad())
    printer << " else " << getPad();
  printer.printOptionalAttrDict(
      llvm::to_vector((*this)->getDiscardableAttrs()));
  printer << " : " << getTensor().getType();
}

static LogicalResult verifySubscripts(Operation *op, AffineMap map,
                                      ValueRange indices, size_t rank) {
  if (map.getNumResults() != rank)
    return op->emitOpError() << "has " << map.getNumResults()
                             << " subscripts for " << rank << " axes";
  if (map.getNumInputs() != indices.size())
    return op->emitOpError(kSubscriptsMustBeAffine);
  for (AffineExpr subscript : map.getResults())
    if (StringRef problem = findSubscriptProblem(subscript); !problem.empty())
      return op->emitOpError(problem);
  return success();
}

LogicalResult LoadOp::verify() {
  if (failed(
          verifySubscripts(*this, getMap(), getIndices(), getShape().size())))
    return failure();
  Type element = getTensor().getType().getElementType();
  if (getType() != element || (getPad() && getPad().getType() != element))
    return emitOpError() << "result and else value must have type " << element;
  return success();
}

//===----------------------------------------------------------------------===//
// ScatterOp and PutOp
//===----------------------------------------------------------------------===//

void ScatterOp::build(OpBuilder &builder, OperationState &state,
                      Value destination, ArrayRef<int64_t> extents,
                      ValueRange dynamicExtents) {
  state.addOperands(destination);
  state.addOperands(dynamicExtents);
  state.addTypes(destination.getType());
  state.getOrAddProperties<Properties>().staticExtents =
      builder.getDenseI64ArrayAttr(extents);
  state.addRegion()->emplaceBlock().addArguments(
      getIndexTypes(builder.getContext(), extents.size()),
      SmallVector<Location>(extents.size(), withoutName(state.location)));
  state.addRegion();
}

PutOp ScatterOp::getPut() { return cast<PutOp>(getBody()->back()); }

ParseResult ScatterOp::parse(OpAsmParser &parser, OperationState &state) {
  BodySyntax syntax{parser, state};
  SmallVector<int64_t> extents;
  OpAsmParser::UnresolvedOperand destination;
  SmallVector<Value> first;
  if (syntax.parseRange(extents))
    return failure();
  syntax.parseUnordered();
  if (parser.parseKeyword("into") || parser.parseOperand(destination) ||
      syntax.parseTypesAndBody() ||
      parser.resolveOperand(destination, state.types.front(), first))
    return failure();
  state.operands.insert(state.operands.begin(), first.front());
  state.getOrAddProperties<Properties>().staticExtents =
      parser.getBuilder().getDenseI64ArrayAttr(extents);
  Region *combiner = state.addRegion();
  if (failed(parser.parseOptionalKeyword("combine")))
    return success();
  return parseCombinerRegion(parser, *combiner);
}

void ScatterOp::print(OpAsmPrinter &printer) {
  printRange(printer, getBody(), getStaticExtents(), getDynamicExtents());
  printer << (isUnordered() ? " unordered" : "") << " into "
          << getDestination();
  printTypesAndBody(printer, *this);
  if (!getCombiner().empty())
    printCombiner(printer, getCombiner());
}

void ScatterOp::getAsmBlockArgumentNames(Region &region,
                                         OpAsmSetValueNameFn setName) {
  nameArguments(region, &region == &getRegion() ? "i" : "a", setName);
}

LogicalResult ScatterOp::verifyRegions() {
  if (failed(verifyRange(*this, getStaticExtents(), getDynamicExtents())))
    return failure();
  Type element = getElementTypeOrSelf(getType());
  if (failed(verifyRegion(
          *this, getRegion(), "body",
          getIndexTypes(getContext(), getStaticExtents().size()), element)))
    return failure();
  if (getCombiner().empty())
    return success();
  return verifyRegion(*this, getCombiner(), "combiner", twice(element),
                      element);
}

ParseResult PutOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand value;
  SmallVector<OpAsmParser::UnresolvedOperand> indices;
  Attribute map;
  NamedAttrList unused;
  Type type;
  if (parser.parseOperand(value) || parser.parseKeyword("at") ||
      parser.parseAffineMapOfSSAIds(indices, map, "map", unused) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type))
    return failure();
  state.getOrAddProperties<Properties>().map = cast<AffineMapAttr>(map);
  return failure(parser.resolveOperand(value, type, state.operands) ||
                 parser.resolveOperands(indices,
                                        parser.getBuilder().getIndexType(),
                                        state.operands));
}

void PutOp::print(OpAsmPrinter &printer) {
  printer << " " << getValue() << " at [";
  printer.printAffineMapOfSSAIds(getMapAttr(), getIndices());
  printer << "]";
  printer.printOptionalAttrDict(
      llvm::to_vector((*this)->getDiscardableAttrs()));
  printer << " : " << getValue().getType();
}

LogicalResult PutOp::verify() {
  return verifySubscripts(
      *this, getMap(), getIndices(),
      cast<ScatterOp>((*this)->getParentOp()).getType().getRank());
}

//===----------------------------------------------------------------------===//
// BoundedOp, SizeOp and SizedOp
//===----------------------------------------------------------------------===//

LogicalResult BoundedOp::verify() {
  if (getMinAttr().getInt() < 0 ||
      getMinAttr().getInt() > getMaxAttr().getInt())
    return emitOpError("min must be from 0 to max");
  return success();
}

ParseResult SizeOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> sizes;
  Attribute map;
  NamedAttrList unused;
  if (parser.parseAffineMapOfSSAIds(sizes, map, "map", unused) ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();
  state.getOrAddProperties<Properties>().map = cast<AffineMapAttr>(map);
  state.addTypes(parser.getBuilder().getIndexType());
  return parser.resolveOperands(sizes, state.types.front(), state.operands);
}

void SizeOp::print(OpAsmPrinter &printer) {
  printer << " [";
  printer.printAffineMapOfSSAIds(getMapAttr(), getSizes());
  printer << "]";
  printer.printOptionalAttrDict(
      llvm::to_vector((*this)->getDiscardableAttrs()));
}

LogicalResult SizeOp::verify() {
  AffineMap map = getMap();
  if (map.getNumResults() != 1 || map.getNumDims() != 0 ||
      map.getNumSymbols() != getSizes().size())
    return emitOpError("must have one expression, of symbols alone");
  StringRef problem = findSizeProblem(map.getResult(0));
  return problem.empty() ? success() : emitOpError(problem);
}

LogicalResult SizedOp::verify() {
  if (!isa<BlockArgument>(getTensor()) ||
      !isa_and_present<FunctionOpInterface, KernelOp>(
          getTensor().getParentBlock()->getParentOp()))
    return emitOpError("must take an argument of the function");
  return verifyExtents(*this, getDynamicExtents());
}

//===----------------------------------------------------------------------===//
// CheckOp
//===----------------------------------------------------------------------===//

std::string ingle::te::escapeBraces(StringRef text) {
  std::string escaped;
  for (char c : text)
    escaped += c == '}' && escaped.ends_with('{') ? " }" : std::string(1, c);
  return escaped;
}

LogicalResult CheckOp::verify() {
  size_t places = getMessage().count("{}");
  if (places != getValues().size())
    return emitOpError() << "has " << getValues().size() << " values for "
                         << places << " places in its message";
  return success();
}
