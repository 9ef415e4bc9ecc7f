//===- AtenOps.cpp - The supported ATen ops, from their table -------------===//

#include "ingle/Dialect/Torch/IR/TorchTypes.h"

using namespace mlir;

namespace ingle::torch {

//===----------------------------------------------------------------------===//
// The kinds of AtenBase.td
//===----------------------------------------------------------------------===//

static bool isAnyValue(Type type) {
  return isa<TorchDialect>(type.getDialect());
}

template <typename T>
static bool isKind(Type type) {
  return isa<T>(type);
}

static bool isScalar(Type type) {
  return isSubtype(type, NumberType::get(type.getContext()));
}

template <bool (*Fits)(Type)>
static bool isOptional(Type type) {
  return isa<NoneType, OptionalType>(type) || Fits(type);
}

template <bool (*Fits)(Type)>
static bool isListOf(Type type) {
  auto list = dyn_cast<ListType>(type);
  return list && Fits(list.getContainedType());
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

namespace {
struct AtenKind {
  bool (*fits)(Type);
  const char *summary;
};

struct AtenRecord {
  StringLiteral name;
  TypeID (*getEffect)();
  bool isComposite;
  /// Entries after the last are null.
  AtenKind operands[13], results[3];
};

#define GET_kAtenRecords_IMPL
#include "ingle/Dialect/Torch/IR/AtenOps.cpp.inc"

/// What MLIR would otherwise ask of an op's class.
class AtenOpModel final : public OperationName::Impl {
public:
  AtenOpModel(const AtenRecord &record, Dialect *dialect)
      : Impl(record.name, dialect, TypeID::getFromOpaquePointer(&record), {}),
        record(record) {}

  bool hasTrait(TypeID trait) override {
    return trait == record.getEffect() ||
           (record.isComposite && trait == TypeID::get<Composite>());
  }
  OperationName::ParseAssemblyFn getParseAssemblyFn() override {
    return parseSchemaOp;
  }
  void printAssembly(Operation *op, OpAsmPrinter &printer, StringRef) override {
    printer << record.name;
    printSchemaOp(printer, op);
  }
  LogicalResult verifyInvariants(Operation *op) override;

  // The ops have no folds, regions, attributes or properties.
  LogicalResult foldHook(Operation *, ArrayRef<Attribute>,
                         SmallVectorImpl<OpFoldResult> &) override {
    return failure();
  }
  void getCanonicalizationPatterns(RewritePatternSet &,
                                   MLIRContext *) override {}
  LogicalResult verifyRegionInvariants(Operation *) override {
    return success();
  }
  void populateDefaultAttrs(const OperationName &, NamedAttrList &) override {}
  std::optional<Attribute> getInherentAttr(Operation *, StringRef) override {
    return std::nullopt;
  }
  void setInherentAttr(Operation *, StringAttr, Attribute) override {}
  void populateInherentAttrs(Operation *, NamedAttrList &) override {}
  LogicalResult
  verifyInherentAttrs(OperationName, NamedAttrList &,
                      function_ref<InFlightDiagnostic()>) override {
    return success();
  }
  int getOpPropertyByteSize() override { return 0; }
  void initProperties(OperationName, OpaqueProperties,
                      OpaqueProperties) override {}
  void deleteProperties(OpaqueProperties) override {}
  void populateDefaultProperties(OperationName, OpaqueProperties) override {}
  LogicalResult
  setPropertiesFromAttr(OperationName, OpaqueProperties, Attribute,
                        function_ref<InFlightDiagnostic()> emitError) override {
    return emitError() << "this operation does not support properties";
  }
  Attribute getPropertiesAsAttr(Operation *) override { return {}; }
  void copyProperties(OpaqueProperties, OpaqueProperties) override {}
  bool compareProperties(OpaqueProperties, OpaqueProperties) override {
    return true;
  }
  llvm::hash_code hashProperties(OpaqueProperties) override { return {}; }

private:
  const AtenRecord &record;
};
} // namespace

static LogicalResult verifyKinds(Operation *op, StringRef role, TypeRange types,
                                 ArrayRef<AtenKind> kinds) {
  kinds = kinds.take_while([](const AtenKind &kind) { return kind.fits; });
  if (types.size() != kinds.size())
    return op->emitOpError()
           << "expected " << kinds.size() << " " << role
           << (kinds.size() == 1 ? "" : "s") << ", but found " << types.size();
  for (auto [number, type, kind] : llvm::enumerate(types, kinds))
    if (!kind.fits(type))
      return op->emitOpError() << role << " #" << number << " must be "
                               << kind.summary << ", but got " << type;
  return success();
}

LogicalResult AtenOpModel::verifyInvariants(Operation *op) {
  return failure(
      failed(OpTrait::impl::verifyZeroRegions(op)) ||
      failed(OpTrait::impl::verifyZeroSuccessors(op)) ||
      failed(
          verifyKinds(op, "operand", op->getOperandTypes(), record.operands)) ||
      failed(verifyKinds(op, "result", op->getResultTypes(), record.results)));
}

void TorchDialect::registerAtenOps() {
  for (const AtenRecord &record : kAtenRecords)
    RegisteredOperationName::insert(std::make_unique<AtenOpModel>(record, this),
                                    /*attrNames=*/{});
}

} // namespace ingle::torch
