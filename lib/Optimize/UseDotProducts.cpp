//===- UseDotProducts.cpp - Several narrow terms at a time ----------------===//

#include "IntegerWords.h"
#include "WeightReaders.h"
#include "Weights.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

namespace ingle::te {
#define GEN_PASS_DEF_USEDOTPRODUCTS
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

static SmallVector<BlockArgument>
findBF16Weights(func::FuncOp function, const WeightArguments &weights) {
  SmallVector<BlockArgument> found;
  for (const auto &[key, arguments] : weights)
    if (getElementTypeOrSelf(key.second).isBF16())
      llvm::copy_if(arguments, std::back_inserter(found),
                    [&](BlockArgument weight) {
                      return weight.getOwner()->getParentOp() == function;
                    });
  return found;
}

/// Takes a weight only if that rounds nothing.
static bool useBF16DotProductsIfExact(dsl::Builder &te, BlockArgument weight,
                                      const Target &target,
                                      const DenseSet<Value> &constants) {
  WeightReaders readers(weight, constants);
  return !readers.products.empty() &&
         llvm::all_of(readers.products,
                      [](Contraction &product) {
                        return product.lhs.load.getType().isBF16();
                      }) &&
         useBF16DotProducts(te, readers, target);
}

/// Lets the methods that only gather from a constant share the others' words.
static void shareWords(ModuleOp module, const WeightArguments &weights,
                       const WordFormats &formats) {
  DenseSet<Value> constants = findConstants(module, weights);
  SetVector<Value> gathered;
  module.walk([&](LoadOp load) {
    auto reader = dyn_cast<ComputeOp>(getTensorOp(load));
    if (reader && !constants.contains(reader.getResult(0)) &&
        load.getType().isInteger() && constants.contains(load.getTensor()))
      gathered.insert(load.getTensor());
  });
  SetVector<Operation *> changed;
  for (Value constant : gathered)
    if (auto found = formats.find(getWeightKey(constant));
        found != formats.end()) {
      readThroughWords(constant, found->second, constants);
      changed.insert(
          constant.getParentRegion()->getParentOfType<func::FuncOp>());
    }
  for (Operation *function : changed)
    eraseUnused(function);
}

namespace {
struct UseDotProductsPass : te::impl::UseDotProductsBase<UseDotProductsPass> {
  void runOnOperation() override;
};
} // namespace

void UseDotProductsPass::runOnOperation() {
  ModuleOp module = getOperation();
  WeightArguments weights = findWeights(module);
  std::optional<DenseSet<Value>> constants;
  WordFormats formats;
  dsl::Builder te(&getContext());
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    // A task must keep the computes that its schedule was made for.
    if (!function.isPublic() || function->hasAttr(kTaskAttr) ||
        function->hasAttr(kScheduleAttr))
      continue;
    SmallVector<ReduceOp> products = findIntegerProducts(function);
    SmallVector<BlockArgument> bf16Weights = findBF16Weights(function, weights);
    if ((products.empty() && bf16Weights.empty()) ||
        getPhase(function) != Phase::Tensors)
      continue;
    FailureOr<Target> target = getTargetOrHost(function);
    if (failed(target))
      return signalPassFailure();
    if (!constants)
      constants = findConstants(module, weights);

    bool hasChanged =
        useIntegerDotProducts(products, *target, *constants, formats);
    if (findBF16DotProduct(*target, &getContext()))
      for (BlockArgument weight : bf16Weights)
        hasChanged |=
            useBF16DotProductsIfExact(te, weight, *target, *constants);
    if (hasChanged)
      eraseUnused(function);
  }
  if (!formats.empty())
    shareWords(module, weights, formats);
  if (!constants)
    markAllAnalysesPreserved();
}
