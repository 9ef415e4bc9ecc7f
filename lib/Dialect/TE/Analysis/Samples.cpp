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

/// Looks through `depth` levels of quotients.
static int64_t sampleSize(const Size &size, size_t call, int depth) {
  auto getValue = [&](const Symbol &symbol) -> Size {
    std::optional<Quotient> quotient = Quotient::of(symbol.value);
    if (!quotient || depth == 0)
      return sampleSymbol(symbol, call);
    return sampleSize(quotient->dividend, call, depth - 1) / quotient->divisor;
  };
  return size.substitute(getValue).getStatic();
}

/// Nested quotients mostly merge into one.
constexpr int kSampledDepth = 4;

Samples te::sample(const Size &size) {
  Samples samples;
  for (auto [call, value] : llvm::enumerate(samples))
    value = size.isStatic()
                ? size.getStatic()
                : std::max<int64_t>(sampleSize(size, call, kSampledDepth), 1);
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
