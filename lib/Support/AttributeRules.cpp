//===- AttributeRules.cpp - A table of a dialect's attributes -------------===//

#include "ingle/Support/AttributeRules.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace ingle;

//===----------------------------------------------------------------------===//
// Uses
//===----------------------------------------------------------------------===//

StringRef AttributeUse::getPlace() const {
  if (holder != Holder::Op)
    return holder == Holder::Argument ? kOnArgument : kOnResult;
  if (isa<ModuleOp>(op))
    return kOnModule;
  if (isa<FunctionOpInterface>(op))
    return kOnFunction;
  return op->getName().getStringRef();
}

Type AttributeUse::getType() const {
  if (holder == Holder::Op)
    return nullptr;
  auto function = cast<FunctionOpInterface>(op);
  return holder == Holder::Argument ? function.getArgumentTypes()[index]
                                    : function.getResultTypes()[index];
}

bool AttributeUse::isBeside(StringRef name) const {
  if (holder == Holder::Op)
    return op->hasAttr(name);
  auto function = cast<FunctionOpInterface>(op);
  return (holder == Holder::Argument
              ? function.getArgAttr(index, name)
              : function.getResultAttr(index, name)) != nullptr;
}

/// Such as "argument 0 of @f".
static std::string describeHolder(const AttributeUse &use) {
  auto name =
      use.op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
  if (!name || !isa<FunctionOpInterface>(use.op))
    return use.getPlace().str();
  std::string function = "@" + name.str();
  if (use.holder == AttributeUse::Holder::Op)
    return function;
  bool isArgument = use.holder == AttributeUse::Holder::Argument;
  return (isArgument ? "argument " : "result ") + std::to_string(use.index) +
         " of " + function;
}

InFlightDiagnostic AttributeUse::refuse() const {
  return emitError(op->getLoc())
         << attr.getName().getValue() << " of " << describeHolder(*this) << " ";
}

/// Whether a value is short enough to show. A weight's data may take
/// gigabytes, and nothing has yet checked how deep aliases nest.
static bool isShort(Attribute value, int64_t &budget) {
  if (--budget < 0)
    return false;
  if (auto text = dyn_cast<StringAttr>(value))
    return text.size() <= 64 && isa<NoneType>(text.getType());
  if (auto list = dyn_cast<ArrayAttr>(value))
    return llvm::all_of(list,
                        [&](Attribute item) { return isShort(item, budget); });
  if (auto entries = dyn_cast<DictionaryAttr>(value))
    return llvm::all_of(entries, [&](NamedAttribute entry) {
      return isShort(entry.getName(), budget) &&
             isShort(entry.getValue(), budget);
    });
  return isa<FloatAttr, IntegerAttr, UnitAttr>(value);
}

InFlightDiagnostic AttributeUse::refuseValue() const {
  InFlightDiagnostic diag = refuse();
  int64_t budget = 16;
  if (isa<UnitAttr>(attr.getValue()))
    diag << "has no value, but ";
  else if (isShort(attr.getValue(), budget))
    diag << "is " << attr.getValue() << ", but ";
  return std::move(diag) << "must be ";
}

//===----------------------------------------------------------------------===//
// Rules
//===----------------------------------------------------------------------===//

/// "a, b or c".
static std::string joinAlternatives(ArrayRef<StringRef> names) {
  if (names.size() == 1)
    return names.front().str();
  return llvm::join(names.drop_back(), ", ") + " or " + names.back().str();
}

/// The known name that `name` may be a misspelling of, or "".
static StringRef findNearestName(StringRef name,
                                 ArrayRef<AttributeRule> rules) {
  // Any two names share the dialect's prefix.
  size_t fewestEdits = std::max<size_t>(name.split('.').second.size() / 2, 2);
  StringRef nearest;
  for (const AttributeRule &rule : llvm::reverse(rules))
    if (size_t edits = name.edit_distance_insensitive(rule.name);
        edits <= fewestEdits) {
      fewestEdits = edits;
      nearest = rule.name;
    }
  return nearest;
}

static LogicalResult refuseName(const AttributeUse &use,
                                ArrayRef<AttributeRule> rules) {
  StringRef name = use.attr.getName().getValue();
  InFlightDiagnostic diag = emitError(use.op->getLoc())
                            << "unknown attribute " << name << " on "
                            << describeHolder(use);
  Diagnostic &note = diag.attachNote();
  SmallVector<StringRef> allowed;
  for (const AttributeRule &rule : rules)
    if (llvm::is_contained(rule.places, use.getPlace()))
      allowed.push_back(rule.name);
  if (StringRef nearest = findNearestName(name, rules); !nearest.empty())
    note << "did you mean " << nearest << "?";
  else if (!allowed.empty())
    note << use.getPlace() << " may have " << joinAlternatives(allowed);
  else
    note << "no attribute of the " << name.split('.').first
         << " dialect belongs on " << use.getPlace();
  return diag;
}

LogicalResult AttributeRules::verify(const AttributeUse &use) const {
  StringRef name = use.attr.getName().getValue();
  auto rule = llvm::find_if(
      rules, [&](const AttributeRule &known) { return known.name == name; });
  if (rule == rules.end())
    return refuseName(use, rules);
  if (!llvm::is_contained(rule->places, use.getPlace()))
    return emitError(use.op->getLoc())
           << name << " is on " << describeHolder(use) << ", but belongs on "
           << joinAlternatives(rule->places);
  if (!rule->values.contains(use.attr.getValue()))
    return use.refuseValue() << rule->values.description;
  return rule->verify ? rule->verify(use) : success();
}

//===----------------------------------------------------------------------===//
// Attributes that no dialect is shown
//===----------------------------------------------------------------------===//

using RuleTables = DialectInterfaceCollection<AttributeRules>;

/// Calls `verify` on the attributes of each argument and result of `op`.
template <typename OpT>
static LogicalResult
verifySignature(OpT op,
                function_ref<LogicalResult(const AttributeUse &)> verify) {
  for (auto [holder, list] :
       {std::pair(AttributeUse::Holder::Argument, op.getArgAttrsAttr()),
        std::pair(AttributeUse::Holder::Result, op.getResAttrsAttr())})
    for (auto [index, attrs] :
         llvm::enumerate(list ? list.getValue() : ArrayRef<Attribute>()))
      if (auto entries = dyn_cast<DictionaryAttr>(attrs))
        for (NamedAttribute attr : entries)
          if (failed(verify({attr, op, holder, static_cast<unsigned>(index)})))
            return failure();
  return success();
}

static bool hasRules(NamedAttribute attr, const RuleTables &tables) {
  return llvm::any_of(tables, [&](const AttributeRules &table) {
    return table.getDialect() == attr.getNameDialect();
  });
}

/// MLIR takes `ingel.state` for an attribute of a dialect that it does not
/// know.
static LogicalResult verifyPrefix(const AttributeUse &use,
                                  const RuleTables &tables) {
  if (use.attr.getNameDialect())
    return success();
  StringRef name = use.attr.getName().getValue();
  for (const AttributeRules &table : tables) {
    // A short prefix is close to other projects': `tf` is no misspelt `te`.
    unsigned maxEdits = (table.getDialect()->getNamespace().size() - 1) / 2;
    for (const AttributeRule &rule : table.getRules())
      if (llvm::AbsoluteDifference(name.size(), rule.name.size()) <= maxEdits &&
          name.edit_distance_insensitive(rule.name) <= maxEdits)
        return refuseName(use, rule);
  }
  return success();
}

LogicalResult ingle::verifyStrayAttributes(Operation *root) {
  RuleTables tables(root->getContext());
  auto verifyName = [&](const AttributeUse &use) {
    return verifyPrefix(use, tables);
  };
  auto verifyOnCall = [&](const AttributeUse &use) -> LogicalResult {
    if (!hasRules(use.attr, tables))
      return success();
    InFlightDiagnostic diag = emitError(use.op->getLoc())
                              << use.attr.getName().getValue() << " is on "
                              << use.getPlace() << " of " << use.op->getName()
                              << ", where it has no effect";
    diag.attachNote() << "only a function's own arguments and results have "
                         "such attributes";
    return diag;
  };
  auto verify = [&](Operation *op) -> WalkResult {
    if (auto call = dyn_cast<CallOpInterface>(op))
      return verifySignature(call, verifyOnCall);
    auto function = dyn_cast<FunctionOpInterface>(op);
    if (function || isa<ModuleOp>(op))
      for (NamedAttribute attr : op->getDiscardableAttrs())
        if (failed(verifyName({attr, op})))
          return failure();
    return function ? verifySignature(function, verifyName) : success();
  };
  return failure(root->walk(verify).wasInterrupted());
}
