//===- AttributeRules.h - A table of a dialect's attributes -----*- C++ -*-===//
//
// An attribute such as `ingle.state` may stand on any dialect's op, and MLIR
// leaves it to the dialect in its name to verify it. Each of Ingle's dialects
// lists its attributes once, as rules. The verifier reads that table, and so
// does `ingle-opt --list-attributes`, from which the reference is written.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_SUPPORT_ATTRIBUTERULES_H
#define INGLE_SUPPORT_ATTRIBUTERULES_H

#include "mlir/IR/Dialect.h"
#include "mlir/IR/DialectInterface.h"
#include "mlir/IR/Operation.h"

namespace ingle {

/// The places of an attribute. Any other place is the name of an op.
inline constexpr llvm::StringLiteral kOnModule = "the module";
inline constexpr llvm::StringLiteral kOnFunction = "a function";
inline constexpr llvm::StringLiteral kOnArgument = "an argument";
inline constexpr llvm::StringLiteral kOnResult = "a result";

/// An attribute where it stands. MLIR verifies an op's attributes first, so
/// unless this is on an argument or a result, `op` may itself be malformed.
struct AttributeUse {
  enum class Holder : uint8_t { Op, Argument, Result };

  mlir::NamedAttribute attr;
  mlir::Operation *op;
  Holder holder = Holder::Op;
  /// Which argument or result of the function `op`.
  unsigned index = 0;

  llvm::StringRef getPlace() const;
  /// The type of the argument or the result, or null for an op.
  mlir::Type getType() const;
  /// Whether the same op, argument or result has this attribute too.
  bool isBeside(llvm::StringRef name) const;

  /// Starts the error "ingle.name of argument 0 of @f ", for a verb to follow.
  mlir::InFlightDiagnostic refuse() const;
  /// Starts the error that the value "is 7 : i64, but must be ".
  mlir::InFlightDiagnostic refuseValue() const;
};

/// The values that an attribute takes.
struct AttributeValues {
  /// Follows "must be".
  llvm::StringRef description;
  bool (*contains)(mlir::Attribute);
};

inline constexpr AttributeValues kUnitValue = {
    "a flag with no value",
    [](mlir::Attribute attr) { return llvm::isa<mlir::UnitAttr>(attr); }};

struct AttributeRule {
  llvm::StringRef name;
  llvm::SmallVector<llvm::StringRef, 2> places;
  AttributeValues values;
  /// For the dialect's page of the reference, in Markdown.
  llvm::StringRef meaning;
  /// Checks what else the attribute claims, once its place and value are right.
  mlir::LogicalResult (*verify)(const AttributeUse &) = nullptr;
};

/// All the attributes whose names start with a dialect's.
class AttributeRules : public mlir::DialectInterface::Base<AttributeRules> {
public:
  AttributeRules(mlir::Dialect *dialect, std::vector<AttributeRule> rules)
      : Base(dialect), rules(std::move(rules)) {}

  llvm::ArrayRef<AttributeRule> getRules() const { return rules; }

  /// Reports an unknown name, a wrong place or a wrong value.
  mlir::LogicalResult verify(const AttributeUse &use) const;

private:
  std::vector<AttributeRule> rules;
};

/// Reports the mistakes that MLIR's verifier shows to no dialect: a misspelt
/// prefix on a module, a function or its signature, and an attribute with rules
/// on a call's argument or result.
mlir::LogicalResult verifyStrayAttributes(mlir::Operation *root);

} // namespace ingle

/// Defines the three hooks through which MLIR has a dialect verify attributes,
/// for a dialect that has added the AttributeRules interface.
#define INGLE_VERIFY_ATTRIBUTES_BY_RULES(Class)                                \
  mlir::LogicalResult Class::verifyOperationAttribute(                         \
      mlir::Operation *op, mlir::NamedAttribute attr) {                        \
    return getRegisteredInterface<ingle::AttributeRules>()->verify(            \
        {attr, op});                                                           \
  }                                                                            \
  mlir::LogicalResult Class::verifyRegionArgAttribute(                         \
      mlir::Operation *op, unsigned, unsigned index,                           \
      mlir::NamedAttribute attr) {                                             \
    return getRegisteredInterface<ingle::AttributeRules>()->verify(            \
        {attr, op, ingle::AttributeUse::Holder::Argument, index});             \
  }                                                                            \
  mlir::LogicalResult Class::verifyRegionResultAttribute(                      \
      mlir::Operation *op, unsigned, unsigned index,                           \
      mlir::NamedAttribute attr) {                                             \
    return getRegisteredInterface<ingle::AttributeRules>()->verify(            \
        {attr, op, ingle::AttributeUse::Holder::Result, index});               \
  }

#endif // INGLE_SUPPORT_ATTRIBUTERULES_H
