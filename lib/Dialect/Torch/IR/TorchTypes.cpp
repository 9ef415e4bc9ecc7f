//===- TorchTypes.cpp - Syntax and subtyping of the torch types -----------===//

#include "ingle/Dialect/Torch/IR/TorchTypes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

// Inside a container, a type is written without `!torch.`.
static ParseResult parseNested(AsmParser &parser, Type &type);
static void printNested(AsmPrinter &printer, Type type);

static ParseResult parseNestedList(AsmParser &parser,
                                   SmallVector<Type> &types) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
    return parseNested(parser, types.emplace_back());
  });
}

static void printNestedList(AsmPrinter &printer, ArrayRef<Type> types) {
  printer << '<';
  llvm::interleaveComma(types, printer,
                        [&](Type type) { printNested(printer, type); });
  printer << '>';
}

#define GET_TYPEDEF_CLASSES
#include "ingle/Dialect/Torch/IR/TorchTypes.cpp.inc"

static ParseResult parseNested(AsmParser &parser, Type &type) {
  // Parsing, printing and subtyping all recurse.
  constexpr int kMaxDepth = 64;
  static thread_local int depth = 0;
  SMLoc loc = parser.getCurrentLocation();
  if (depth == kMaxDepth)
    return parser.emitError(loc)
           << "torch types nest at most " << kMaxDepth << " deep";

  StringRef mnemonic;
  ++depth;
  OptionalParseResult result = generatedTypeParser(parser, &mnemonic, type);
  --depth;
  if (!result.has_value())
    return parser.emitError(loc) << "unknown torch type '" << mnemonic << "'";
  return *result;
}

static void printNested(AsmPrinter &printer, Type type) {
  if (failed(generatedTypePrinter(type, printer)))
    printer << type;
}

namespace ingle::torch {

void TorchDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "ingle/Dialect/Torch/IR/TorchTypes.cpp.inc"
      >();
}

Type TorchDialect::parseType(DialectAsmParser &parser) const {
  Type type;
  return parseNested(parser, type) ? Type() : type;
}

void TorchDialect::printType(Type type, DialectAsmPrinter &printer) const {
  printNested(printer, type);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

static bool isDtype(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.isSignless() ? integer.getWidth() == 1
                                : llvm::is_contained({4U, 8U, 16U, 32U, 64U},
                                                     integer.getWidth());
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<Float16Type, Float32Type, Float64Type>(complex.getElementType());
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type,
             Float8E5M2Type, Float8E5M2FNUZType, Float8E4M3FNType,
             Float8E4M3FNUZType, Float8E8M0FNUType, Float4E2M1FNType, QInt8Type,
             QUInt8Type, QInt16Type, QInt32Type>(type);
}

static ParseResult parseSize(AsmParser &parser, int64_t &size) {
  size = ShapedType::kDynamic;
  if (succeeded(parser.parseOptionalQuestion()))
    return success();
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseInteger(size))
    return failure();
  if (size < 0)
    return parser.emitError(loc) << "a size is '?' or from 0 to 2^63 - 1";
  return success();
}

static ParseResult parseDtype(AsmParser &parser, Type &dtype) {
  if (succeeded(parser.parseOptionalKeyword("unk")))
    return success();
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseType(dtype))
    return failure();
  if (isDtype(dtype))
    return success();
  return parser.emitError(loc)
         << dtype << " is not a PyTorch dtype"
         << (dtype.isSignlessInteger() ? "; integers have a sign, as in si64"
                                       : "");
}

template <typename T>
static Type parseTensor(AsmParser &parser) {
  SmallVector<int64_t> sizes;
  Type dtype;
  Attribute encoding;
  if (failed(parser.parseOptionalLess()))
    return T::get(parser.getContext(), false, sizes, dtype, encoding);

  bool ranked = failed(parser.parseOptionalStar());
  auto parseNextSize = [&] { return parseSize(parser, sizes.emplace_back()); };
  if ((ranked && parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                                parseNextSize)) ||
      parser.parseComma() || parseDtype(parser, dtype) ||
      (succeeded(parser.parseOptionalComma()) &&
       parser.parseAttribute(encoding)) ||
      parser.parseGreater())
    return {};
  return T::get(parser.getContext(), ranked, sizes, dtype, encoding);
}

static void printTensor(AsmPrinter &printer, BaseTensorType type) {
  if (!type.hasSizes() && !type.getDtype() && !type.getEncoding())
    return;
  auto printSize = [&](int64_t size) {
    if (ShapedType::isDynamic(size))
      printer << '?';
    else
      printer << size;
  };
  printer << (type.hasSizes() ? "<[" : "<*");
  llvm::interleave(type.getSizes(), printer, printSize, ",");
  printer << (type.hasSizes() ? "]," : ",");
  if (type.getDtype())
    printer << type.getDtype();
  else
    printer << "unk";
  if (type.getEncoding())
    printer << ',' << type.getEncoding();
  printer << '>';
}

Type ValueTensorType::parse(AsmParser &parser) {
  return parseTensor<ValueTensorType>(parser);
}
Type NonValueTensorType::parse(AsmParser &parser) {
  return parseTensor<NonValueTensorType>(parser);
}
void ValueTensorType::print(AsmPrinter &printer) const {
  printTensor(printer, *this);
}
void NonValueTensorType::print(AsmPrinter &printer) const {
  printTensor(printer, *this);
}

/// Calls `get` with the tensor type as the kind that it is.
template <typename Getter>
static auto visit(BaseTensorType type, Getter get) {
  if (auto value = dyn_cast<ValueTensorType>(type))
    return get(value);
  return get(cast<NonValueTensorType>(type));
}

bool BaseTensorType::classof(Type type) {
  return llvm::isa<ValueTensorType, NonValueTensorType>(type);
}
bool BaseTensorType::hasSizes() const {
  return visit(*this, [](auto type) { return type.getRanked(); });
}
ArrayRef<int64_t> BaseTensorType::getSizes() const {
  return visit(*this, [](auto type) { return type.getSizes(); });
}
Type BaseTensorType::getDtype() const {
  return visit(*this, [](auto type) { return type.getDtype(); });
}
Attribute BaseTensorType::getEncoding() const {
  return visit(*this, [](auto type) { return type.getEncoding(); });
}

BaseTensorType BaseTensorType::withValueSemantics() const {
  return ValueTensorType::get(getContext(), hasSizes(), getSizes(), getDtype(),
                              getEncoding());
}
BaseTensorType BaseTensorType::withoutValueSemantics() const {
  return NonValueTensorType::get(getContext(), hasSizes(), getSizes(),
                                 getDtype(), getEncoding());
}

bool BaseTensorType::agreesWith(BaseTensorType other) const {
  if (getDtype() && other.getDtype() && getDtype() != other.getDtype())
    return false;
  return !hasSizes() || !other.hasSizes() ||
         llvm::all_of_zip(getSizes(), other.getSizes(),
                          [](int64_t a, int64_t b) {
                            return a == b || ShapedType::isDynamic(a) ||
                                   ShapedType::isDynamic(b);
                          });
}

ValueTensorType getLiteralType(ShapedType elements) {
  Type dtype = elements.getElementType();
  if (dtype.isSignlessInteger() && !dtype.isInteger(1))
    dtype = IntegerType::get(dtype.getContext(), dtype.getIntOrFloatBitWidth(),
                             IntegerType::Signed);
  if (!isDtype(dtype) || !isa<RankedTensorType>(elements) ||
      !elements.hasStaticShape())
    return {};
  return ValueTensorType::get(elements.getShape(), dtype);
}

//===----------------------------------------------------------------------===//
// Subtyping
//===----------------------------------------------------------------------===//

static bool knowsAsMuchAs(BaseTensorType sub, BaseTensorType super) {
  if ((super.getDtype() && super.getDtype() != sub.getDtype()) ||
      (super.getEncoding() && super.getEncoding() != sub.getEncoding()))
    return false;
  if (!super.hasSizes())
    return true;
  return sub.hasSizes() &&
         llvm::all_of_zip(
             sub.getSizes(), super.getSizes(), [](int64_t size, int64_t bound) {
               return size == bound || ShapedType::isDynamic(bound);
             });
}

bool isSubtype(Type sub, Type super) {
  if (sub == super || isa<AnyType>(super))
    return true;
  if (auto members = dyn_cast<UnionType>(sub))
    return llvm::all_of(members.getContainedTypes(),
                        [&](Type member) { return isSubtype(member, super); });
  if (auto optional = dyn_cast<OptionalType>(sub))
    return isSubtype(NoneType::get(sub.getContext()), super) &&
           isSubtype(optional.getContainedType(), super);

  if (auto members = dyn_cast<UnionType>(super))
    return llvm::any_of(members.getContainedTypes(),
                        [&](Type member) { return isSubtype(sub, member); });
  if (auto optional = dyn_cast<OptionalType>(super))
    return isa<NoneType>(sub) || isSubtype(sub, optional.getContainedType());
  if (isa<NumberType>(super))
    return isa<IntType, FloatType>(sub);

  if (sub.getTypeID() != super.getTypeID())
    return false;
  if (auto tuple = dyn_cast<TupleType>(sub))
    return llvm::all_of_zip(tuple.getContainedTypes(),
                            cast<TupleType>(super).getContainedTypes(),
                            isSubtype);
  if (auto tensor = dyn_cast<BaseTensorType>(sub))
    return knowsAsMuchAs(tensor, cast<BaseTensorType>(super));
  return false;
}

} // namespace ingle::torch
