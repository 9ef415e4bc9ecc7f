//===- Listings.cpp - The compiler's tables, as JSON ----------------------===//

#include "Listings.h"

#include "ingle/Conversion/TorchToTE/Arguments.h"
#include "ingle/Support/AttributeRules.h"

#include <map>

namespace json = llvm::json;

/// The objects in the order of their names.
static json::Value toList(std::map<std::string, json::Object> objects) {
  json::Array list;
  for (json::Object &object : llvm::make_second_range(objects))
    list.push_back(std::move(object));
  return list;
}

json::Value ingle::listAttributes(const mlir::DialectRegistry &registry) {
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  std::map<std::string, json::Object> objects;
  for (const AttributeRules &table :
       mlir::DialectInterfaceCollection<AttributeRules>(&context))
    for (const AttributeRule &rule : table.getRules())
      objects[rule.name.str()] =
          json::Object{{"name", rule.name},
                       {"places", json::Array(rule.places)},
                       {"values", rule.values.description},
                       {"meaning", rule.meaning}};
  return toList(std::move(objects));
}

json::Value ingle::listLowerings() {
  lowering::Lowerings lowerings;
  std::map<std::string, json::Object> objects;
  for (const auto &[name, entry] : lowerings.getEntries())
    objects[name.str()] = json::Object{{"op", name.str()},
                                       {"family", entry.family},
                                       {"op_on_numbers", entry.opOnNumbers}};
  return toList(std::move(objects));
}
