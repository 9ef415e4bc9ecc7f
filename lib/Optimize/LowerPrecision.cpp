//===- LowerPrecision.cpp - Weights of products in fewer bits -------------===//

#include "CarefulSum.h"
#include "Int4Linear.h"
#include "Int8Convolutions.h"
#include "IntegerProducts.h"
#include "KeptLayers.h"
#include "WeightReaders.h"
#include "Weights.h"
#include "Words.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/MatrixInstruction.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Builder/Builder.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace ingle::te {
#define GEN_PASS_DEF_LOWERPRECISION
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;

/// The axes of the weight that the sum runs along.
static SmallVector<int64_t> getSummedAxes(const Contraction &product) {
  SmallVector<int64_t> axes;
  for (auto [axis, subscript] :
       llvm::enumerate(getSubscripts(product.rhs.load)))
    if (llvm::any_of(product.getReductionIndices(),
                     [&](Value index) { return subscript.uses(index); }))
      axes.push_back(axis);
  return axes;
}

//===----------------------------------------------------------------------===//
// bfloat16
//===----------------------------------------------------------------------===//

static void roundToBF16(dsl::Builder &te, WeightReaders &readers) {
  dsl::Tensor original = wrapTensor(te, readers.weight);
  if (original.dtype != DType::Float32)
    return;
  startAt(te, readers.weight);
  dsl::Tensor rounded = te.compute(original.extents(), [&](const Indices &i) {
    return original[i].to(DType::BFloat16).rounded();
  });
  auto read = [&](const Indices &i) { return rounded.loadInBounds(i); };
  for (const Contraction &product : readers.products)
    replaceLoad(te, product.rhs.load, read);
  for (LoadOp load : readers.others)
    replaceLoad(te, load, read);
}

/// Tensor cores take both factors in 16 bits.
static void roundOtherFactors(dsl::Builder &te, const WeightReaders &readers) {
  for (Contraction product : readers.products) {
    dsl::Tensor other = wrapTensor(te, product.lhs.load.getTensor());
    Value pad = product.lhs.load.getPad();
    if (!product.lhs.load.getType().isF32() ||
        (pad && !matchPattern(pad, m_AnyZeroFloat())))
      continue;
    te.insertBefore(getTensorOp(product.reduce));
    dsl::Tensor rounded = te.compute(other.extents(), [&](const Indices &i) {
      return other.loadInBounds(i).to(DType::BFloat16).rounded();
    });
    replaceLoad(te, product.lhs.load, [&](const Indices &i) {
      return pad ? rounded.loadOr(i, 0) : rounded.loadInBounds(i);
    });
  }
}

static void lowerToBF16(dsl::Builder &te,
                        MutableArrayRef<WeightReaders> methods,
                        const Target &target) {
  for (WeightReaders &readers : methods) {
    if (readers.products.empty())
      continue;
    if (!useBF16DotProducts(te, readers, target))
      roundToBF16(te, readers);
    Type bf16 = BFloat16Type::get(readers.weight.getContext());
    if (findTileInstruction(target, bf16) &&
        !getElementTypeOrSelf(readers.weight).isF16())
      roundOtherFactors(te, readers);
  }
}

//===----------------------------------------------------------------------===//
// int8
//===----------------------------------------------------------------------===//

/// Stores a weight with a scale for each index of the axes that are not
/// `summed`. Its products widen it, and multiply floats.
static void storeAsInt8(dsl::Builder &te, WeightReaders &readers,
                        dsl::Axes summed) {
  dsl::Tensor original = wrapTensor(te, readers.weight);
  constexpr int64_t kLargest = 127;
  startAt(te, readers.weight);
  dsl::Tensor scales =
      te.compute(summed.drop(original.extents()), [&](const Indices &i) {
        auto getMagnitude = [&](const Indices &k) {
          Indices at;
          const IndexExpr *kept = i.begin(), *term = k.begin();
          for (int64_t axis : llvm::seq(original.rank()))
            at.push_back(summed.contains(axis) ? *term++ : *kept++);
          return abs(original[at].to(DType::Float32));
        };
        return te.reduce(ReduceKind::Max, summed.take(original.extents()),
                         getMagnitude) /
               kLargest;
      });
  dsl::Tensor steps = te.compute(original.extents(), [&](const Indices &i) {
    Scalar scale = scales[i.drop(summed)];
    Scalar count = roundEven(original[i].to(DType::Float32) / scale);
    count = minimum(maximum(count, -kLargest), kLargest);
    return select(isNaN(count), 0, count).to(DType::Int8);
  });

  for (Contraction product : readers.products) {
    Indices at = getLoadIndices(product.rhs.load).drop(summed);
    replaceLoad(te, product.rhs.load, [&](const Indices &i) {
      return steps.loadInBounds(i).to(DType::Float32);
    });
    Value sum = product.reduce.getResult(0);
    te.insertBefore(product.reduce->getNextNode());
    Value scale = scales.loadInBounds(at).value;
    auto scaled =
        arith::MulFOp::create(te.getOpBuilder(), scale.getLoc(), sum, scale);
    sum.replaceAllUsesExcept(scaled, scaled);
  }
  for (LoadOp load : readers.others)
    replaceLoad(te, load, [&](const Indices &i) {
      Scalar count = steps.loadInBounds(i).to(DType::Float32);
      return count * scales.loadInBounds(i.drop(summed));
    });
}

static void lowerToInt8(dsl::Builder &te,
                        MutableArrayRef<WeightReaders> methods,
                        const Target &target) {
  if (useInt8InConvolutions(te, methods, target) ||
      useInt8InLinearLayers(te, methods, target))
    return;

  // A scale can leave a sum only if all its terms have the same one.
  dsl::Axes summed;
  for (const WeightReaders &readers : methods)
    for (const Contraction &product : readers.products)
      for (int64_t axis : getSummedAxes(product))
        summed.insert(axis);
  dsl::Shape shape = wrapTensor(te, methods.front().weight).shape();
  if (summed.empty() || dsl::countElements(summed.drop(shape)) == 1)
    return;
  for (WeightReaders &readers : methods)
    storeAsInt8(te, readers, summed);
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static LogicalResult allowTF32(ModuleOp module) {
  auto functions = llvm::make_filter_range(
      module.getOps<func::FuncOp>(), [](func::FuncOp function) {
        return findTileInstruction(getBackend(function).getTarget(),
                                   FloatTF32Type::get(function.getContext()));
      });
  for (func::FuncOp function : functions)
    function->setAttr(kTF32Attr, UnitAttr::get(module.getContext()));
  if (!functions.empty())
    return success();
  return emitError(UnknownLoc::get(module.getContext()))
         << "only a GPU has the precision tf32; use bf16 or int8";
}

namespace {
struct LowerPrecisionPass : te::impl::LowerPrecisionBase<LowerPrecisionPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void LowerPrecisionPass::runOnOperation() {
  ModuleOp module = getOperation();
  if (precision.empty())
    return markAllAnalysesPreserved();
  if (precision == "tf32") {
    if (failed(allowTF32(module)))
      signalPassFailure();
    return;
  }
  if (precision != "bf16" && precision != "int8" && precision != "int4") {
    emitError(UnknownLoc::get(&getContext()))
        << "unknown precision '" << precision
        << "'; use bf16, int8, int4 or tf32";
    return signalPassFailure();
  }
  WeightArguments weights = findWeights(module);

  DenseSet<Value> constants = findConstants(module, weights);
  dsl::Builder te(&getContext());
  Int4Layers int4;
  for (const auto &[key, arguments] : weights) {
    if (keepsPrecision(arguments.front()))
      continue;
    Type element = getElementTypeOrSelf(key.second);
    if (!element.isF32() && !element.isF16() && !element.isBF16())
      continue;
    FailureOr<Target> target =
        getTargetOrHost(arguments.front().getOwner()->getParentOp());
    if (failed(target))
      return signalPassFailure();
    if (precision == "int4" && target->needsHost()) {
      emitError(UnknownLoc::get(&getContext()))
          << "only a CPU has the precision int4; use bf16 or int8";
      return signalPassFailure();
    }
    SmallVector<WeightReaders, 2> methods;
    for (BlockArgument weight : arguments)
      eraseCarefulSums(methods.emplace_back(weight, constants));
    if (llvm::all_of(methods, [](const WeightReaders &readers) {
          return readers.products.empty();
        }))
      continue;
    if (precision == "bf16")
      lowerToBF16(te, methods, *target);
    else if (precision != "int4" || !int4.add(methods, *target))
      lowerToInt8(te, methods, *target);
  }
  int4.rewrite(te);
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    eraseUnused(function.getOperation());
}
