//===- AttentionBody.cpp - The parts of attention's body ------------------===//
//
// One block holds the formulas for the query, the key, the value, the score and
// the bounds. Each is the slice of ops that its operand of te.attend needs.
//
//===----------------------------------------------------------------------===//

#include "ingle/Dialect/TE/IR/TEOps.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace ingle::te;

AttendOp AttentionOp::getAttend() { return cast<AttendOp>(getBody()->back()); }

SmallVector<Operation *>
AttentionOp::getSlice(Value value, function_ref<bool(Value)> isKnown) {
  DenseSet<Value> needed = {value};
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::reverse(*getBody()))
    if (llvm::any_of(op.getResults(), [&](Value result) {
          return needed.contains(result) && !(isKnown && isKnown(result));
        })) {
      needed.insert_range(op.getOperands());
      ops.push_back(&op);
    }
  std::ranges::reverse(ops);
  return ops;
}

bool AttentionOp::dependsOn(Value value, Value source) {
  return value == source || llvm::any_of(getSlice(value), [&](Operation *op) {
           return llvm::is_contained(op->getOperands(), source);
         });
}

std::string AttentionOp::findStrayDependence() {
  using Named = std::pair<Value, StringRef>;
  Named query = {getQueryIndex(), "the query's index"};
  Named key = {getKeyIndex(), "the key's index"};
  Named column = {getColumnIndex(), "the column"};
  Named depth = {getDepthIndex(), "the depth"};
  Named product = {getProduct(), "the product"};
  AttendOp attend = getAttend();
  const std::pair<Named, SmallVector<Named, 4>> rules[] = {
      {{attend.getQuery(), "query"}, {key, column, product}},
      {{attend.getKey(), "key"}, {query, column, product}},
      {{attend.getValue(), "value"}, {query, depth, product}},
      {{attend.getScore(), "score"}, {column, depth}},
      {{attend.getFirst(), "first key"}, {key, column, depth, product}},
      {{attend.getEnd(), "end of the keys"}, {key, column, depth, product}}};
  for (const auto &[part, barred] : rules)
    for (auto [source, name] : barred)
      if (part.first && dependsOn(part.first, source))
        return llvm::formatv("{0} must not depend on {1}", part.second, name);
  return "";
}
