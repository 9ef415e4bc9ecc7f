//===- Einsum.cpp - Products written in index notation --------------------===//

#include "Families.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace ingle::lowering {

/// A letter, or for an axis under "...", its negative place from their end.
using Label = int;
using Labels = SmallVector<Label>;

namespace {

struct Factor {
  /// Reads the element at the given value of each label.
  Scalar read(const Labels &names, const Indices &values) const {
    Indices at;
    for (Label label : labels)
      at.push_back(values[llvm::find(names, label) - names.begin()]);
    return tensor.broadcast(at);
  }

  Tensor tensor;
  Labels labels;
};

} // namespace

/// The labels of one operand or of the result, whose "..." stands for `unnamed`
/// axes.
static optional<Labels> parseTerm(StringRef term, int64_t unnamed) {
  Labels labels;
  for (bool sawDots = false; !term.empty();) {
    if (!sawDots && term.consume_front("...")) {
      sawDots = true;
      llvm::append_range(labels, llvm::seq<Label>(-unnamed, 0));
    } else if (llvm::isAlpha(term.front())) {
      labels.push_back(term.front());
      term = term.drop_front();
    } else {
      return std::nullopt;
    }
  }
  return labels;
}

/// Multiplies the factors, and sums over every label that is not `kept`.
static Factor contract(Lowering &te, ArrayRef<Factor> factors,
                       const Labels &kept, const std::map<Label, Size> &sizes) {
  Labels all = kept;
  for (const Factor &factor : factors)
    for (Label label : factor.labels)
      if (!llvm::is_contained(all, label))
        all.push_back(label);
  Sizes shape, range;
  for (auto [place, label] : llvm::enumerate(all))
    (place < kept.size() ? shape : range).push_back(sizes.at(label));

  Tensor result = te.compute(shape, [&](const Indices &i) {
    auto term = [&](const Indices &k) {
      Scalar first = factors.front().read(all, i.then(k));
      return factors.size() == 1 ? first
                                 : first * factors.back().read(all, i.then(k));
    };
    if (range.empty())
      return term({});
    return factors.size() == 1 ? te.accurateSum(range, term)
                               : te.sum(range, term);
  });
  return {result, kept};
}

static FailureOr<Tensor> einsum(Lowering &te, StringRef equation,
                                const Tensors &operands,
                                NoEffect /*orderOfProducts*/) {
  auto refuseEquation = [&] {
    return te.refuse() << "'" << equation << "' does not fit its operands";
  };
  std::string text = equation.str();
  llvm::erase(text, ' ');
  auto [left, right] = StringRef(text).split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  if (terms.size() != operands.size())
    return refuseEquation();

  SmallVector<Factor> factors;
  std::map<Label, Size> sizes;
  std::map<Label, int64_t> uses;
  for (auto [term, tensor] : llvm::zip_equal(terms, operands)) {
    int64_t unnamed = tensor.rank() - llvm::count_if(term, llvm::isAlpha);
    optional<Labels> labels = parseTerm(term, std::max<int64_t>(unnamed, 0));
    if (!labels || std::ssize(*labels) != tensor.rank())
      return refuseEquation();
    if (failed(te.requireDType(tensor, operands.front().dtype)))
      return failure();
    for (auto [axis, label] : llvm::enumerate(*labels)) {
      Size &size = sizes.try_emplace(label, 1).first->second;
      if (size == 1)
        size = tensor.extent(axis);
      else if (tensor.size(axis) != 1 && !te.unify(size, tensor.extent(axis)))
        return refuseEquation();
      ++uses[label];
    }
    factors.push_back({tensor, *labels});
  }

  // Without an arrow, the result has the letters that occur once, in order.
  std::string implicit = "...";
  for (auto [label, count] : uses)
    if (label > 0 && count == 1)
      implicit += char(label);
  int64_t unnamed = sizes.empty() ? 0 : std::max(-sizes.begin()->first, 0);
  optional<Labels> output =
      parseTerm(left.size() < text.size() ? right : implicit, unnamed);
  if (!output || llvm::any_of(*output, [&](Label label) {
        return !sizes.contains(label) || llvm::count(*output, label) > 1;
      }))
    return refuseEquation();
  if (factors.size() == 1)
    return contract(te, factors, *output, sizes).tensor;

  // Each step keeps the labels that a later operand or the result still uses.
  Factor product = factors.front();
  for (Label label : product.labels)
    --uses[label];
  for (const Factor &next : llvm::drop_begin(factors)) {
    for (Label label : next.labels)
      --uses[label];
    Labels kept;
    for (Label label : llvm::concat<const Label>(product.labels, next.labels))
      if ((uses[label] > 0 || llvm::is_contained(*output, label)) &&
          !llvm::is_contained(kept, label))
        kept.push_back(label);
    product = contract(te, {product, next},
                       &next == &factors.back() ? *output : kept, sizes);
  }
  return product.tensor;
}

void addEinsum(Lowerings &table) { table.add("aten.einsum", einsum); }

} // namespace ingle::lowering
