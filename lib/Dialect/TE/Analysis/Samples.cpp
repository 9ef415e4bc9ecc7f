//===- Samples.cpp - The calls that cost models go by ---------------------===//

#include "ingle/Dialect/TE/Analysis/Samples.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Quotient.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static std::optional<int64_t> getExample(const Symbol &symbol) {
  auto bounded = symbol.value.getDefiningOp<BoundedOp>();
  auto example =
      bounded ? bounded->getAttrOfType<IntegerAttr>(kExampleSizeAttr) : nullptr;
  return example ? std::optional(std::min(example.getInt(), kMaxElements))
                 : std::nullopt;
}

static int64_t sampleSymbol(const Symbol &symbol, size_t call) {
  // A batch or a short text often shrinks to 1, and an image does not.
  constexpr int64_t kShort = 64, kLong = 256, kSpread = 3;
  int64_t example = getExample(symbol).value_or(kShort);
  std::array values = {example <= kShort ? 1 : example / kSpread, example,
                       std::max(example * kSpread, kLong)};
  Bounds bounds = symbol.getBounds();
  return std::max(std::min(values[call], bounds.max), bounds.min);
}

static int64_t sampleSize(const Size &size, size_t call,
                          llvm::SmallDenseMap<Value, int64_t> &quotients) {
  // Further down a chain of quotients, each is sampled as if it stood alone.
  constexpr size_t kMaxQuotients = 64;
  auto getValue = [&](const Symbol &symbol) -> Size {
    if (auto found = quotients.find(symbol.value); found != quotients.end())
      return found->second;
    std::optional<Quotient> quotient = Quotient::of(symbol.value);
    if (!quotient || quotients.size() >= kMaxQuotients)
      return sampleSymbol(symbol, call);
    quotients[symbol.value] = 0;
    int64_t dividend = sampleSize(quotient->dividend, call, quotients);
    return quotients[symbol.value] = dividend / quotient->divisor;
  };
  return size.substitute(getValue).getStatic();
}

Samples te::sample(const Size &size) {
  Samples samples;
  for (auto [call, value] : llvm::enumerate(samples)) {
    llvm::SmallDenseMap<Value, int64_t> quotients;
    value = std::clamp<int64_t>(sampleSize(size, call, quotients),
                                size.isStatic() ? 0 : 1, kMaxElements);
  }
  return samples;
}

Samples te::sampleProduct(ArrayRef<Size> sizes) {
  Samples product = {1, 1, 1};
  for (const Size &size : sizes)
    for (auto [total, factor] : llvm::zip(product, sample(size)))
      total *= factor;
  return product;
}

double te::weighCosts(const Samples &costs, const Samples &baseline,
                      double negligible) {
  if (llvm::all_equal(costs) && llvm::all_equal(baseline))
    return costs.front();
  constexpr Samples kWeights = {0.2, 0.6, 0.2};
  double ratios = 0, weights = 0;
  for (auto [cost, base, weight] : llvm::zip(costs, baseline, kWeights)) {
    ratios += weight * cost / (base + negligible);
    weights += weight * base / (base + negligible);
  }
  return baseline[kExampleCall] * ratios / weights;
}

Value te::boundLike(OpBuilder &builder, Value value, const Symbol &symbol) {
  std::optional<int64_t> example = getExample(symbol);
  if (Quotient::of(symbol.value))
    example = int64_t(sample(Size(symbol))[kExampleCall]);
  auto [min, max] = symbol.getBounds();
  if (!example && min == 0 && max >= kMaxElements)
    return value;
  auto bounded = BoundedOp::create(builder, value.getLoc(), value.getType(),
                                   value, min, max);
  if (example)
    bounded->setAttr(kExampleSizeAttr, builder.getI64IntegerAttr(*example));
  return bounded;
}
