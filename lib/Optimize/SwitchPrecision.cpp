//===- SwitchPrecision.cpp - Each weight's precision, chosen at run time --===//
//
// `ingle.verify` measures what each layer adds to a model's error by running
// the model with only that layer's precision lowered. So that one compilation
// serves all those runs, every reader of a weight is computed twice:
//
//                  +-- product with w, which later passes lower --+
//   activations ---+                                              +-- select
//                  +-- product with w's twin, which they keep ----+     |
//                                                              w's switch, a
//                                                              state
//
// Nothing here knows how precision is lowered, so what is measured is the
// arithmetic that the real model has.
//
//===----------------------------------------------------------------------===//

#include "KeptLayers.h"
#include "WeightReaders.h"
#include "Weights.h"
#include "Words.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

namespace ingle::te {
#define GEN_PASS_DEF_SWITCHPRECISION
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;

// python/ingle/_verify/shares.py has these too.
static constexpr StringLiteral kSwitchPrefix = "ingle.lowers.";
static constexpr StringLiteral kTwinPrefix = "ingle.kept.";

static DictionaryAttr describeSwitch(StringAttr weight) {
  Builder builder(weight.getContext());
  return builder.getDictionaryAttr(
      {{kNameAttr, builder.getStringAttr(kSwitchPrefix + weight.getValue())},
       {kStateAttr, builder.getUnitAttr()}});
}

static func::FuncOp getOrAddInitializer(ModuleOp module) {
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (function->hasAttr(kInitializerAttr))
      return function;
  OpBuilder builder(module.getContext());
  auto function = func::FuncOp::create(module.getLoc(), "initialize",
                                       builder.getFunctionType({}, {}));
  function->setAttr(kInitializerAttr, builder.getUnitAttr());
  for (func::FuncOp method : module.getOps<func::FuncOp>())
    if (Attribute target = method->getAttr(kTargetAttr))
      function->setAttr(kTargetAttr, target);
  builder.setInsertionPointToEnd(function.addEntryBlock());
  func::ReturnOp::create(builder, module.getLoc());
  SymbolTable(module).insert(function);
  return function;
}

/// Declares the switch of a weight, which starts off. Returns its type.
static Type declareSwitch(dsl::Builder &te, ModuleOp module,
                          StringAttr weight) {
  func::FuncOp initializer = getOrAddInitializer(module);
  Operation *end = initializer.front().getTerminator();
  te.insertBefore(end);
  Value off = te.fill(dsl::Shape(), 0, DType::Bool).value;
  end->insertOperands(end->getNumOperands(), off);
  (void)initializer.insertResult(initializer.getNumResults(), off.getType(),
                                 describeSwitch(weight));
  return off.getType();
}

/// Names the twin of a weight, and gives it any data that the weight came with.
static StringAttr declareTwin(ModuleOp module, StringAttr weight) {
  auto twin =
      StringAttr::get(module.getContext(), kTwinPrefix + weight.getValue());
  keepPrecision(module, twin);
  NamedAttrList data(module->getAttrOfType<DictionaryAttr>(kWeightDataAttr));
  if (Attribute elements = data.get(weight)) {
    data.set(twin, elements);
    module->setAttr(kWeightDataAttr, data.getDictionary(module.getContext()));
  }
  return twin;
}

static void switchReaders(dsl::Builder &te, BlockArgument weight,
                          StringAttr name, StringAttr twinName,
                          Type switchType) {
  auto function = cast<func::FuncOp>(weight.getOwner()->getParentOp());
  Builder builder(function);
  unsigned numInputs = getNumInputs(function, function.getNumArguments());
  (void)function.insertArgument(numInputs, switchType, describeSwitch(name),
                                weight.getLoc());
  function->setAttr(kNumInputsAttr, builder.getI64IntegerAttr(numInputs + 1));
  dsl::Tensor isOn = wrapTensor(te, function.getArgument(numInputs));
  (void)function.insertArgument(
      function.getNumArguments(), weight.getType(),
      builder.getDictionaryAttr({{kNameAttr, twinName}}), weight.getLoc());

  SetVector<Operation *> readers;
  for (Operation *user : weight.getUsers())
    if (isa<LoadOp>(user) && !getTensorOp(user)->use_empty() &&
        llvm::all_of(getTensorOp(user)->getResultTypes(),
                     llvm::IsaPred<RankedTensorType>))
      readers.insert(getTensorOp(user));
  for (Operation *reader : readers) {
    te.insertBefore(reader->getNextNode());
    te.setLocation(reader->getLoc());
    IRMapping toTwin;
    toTwin.map(weight, function.getArguments().back());
    Operation *kept = te.getOpBuilder().clone(*reader, toTwin);
    for (OpResult result : reader->getResults()) {
      SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
      dsl::Tensor on = wrapTensor(te, result),
                  off =
                      wrapTensor(te, kept->getResult(result.getResultNumber()));
      dsl::Tensor chosen =
          te.round(te.compute(on.extents(), [&](const Indices &i) {
            return select(isOn[{}], on.loadInBounds(i), off.loadInBounds(i));
          }));
      for (OpOperand *use : uses)
        use->set(chosen.value);
    }
  }
}

namespace {
struct SwitchPrecisionPass
    : te::impl::SwitchPrecisionBase<SwitchPrecisionPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    WeightArguments weights = findWeights(module);
    DenseSet<Value> constants = findConstants(module, weights);
    SmallVector<WeightArguments::value_type> lowered;
    for (const auto &entry : weights) {
      if (!isa<FloatType>(getElementTypeOrSelf(entry.first.second)) ||
          keepsPrecision(entry.second.front()))
        continue;
      // This also has each method read the weight itself, and not its views.
      bool isMultiplied = false;
      for (BlockArgument weight : entry.second)
        isMultiplied |= !WeightReaders(weight, constants).products.empty();
      if (isMultiplied)
        lowered.push_back(entry);
    }
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      eraseUnused(function.getOperation());

    dsl::Builder te(&getContext());
    for (const auto &[key, arguments] : lowered) {
      auto name = cast<StringAttr>(key.first);
      Type switchType = declareSwitch(te, module, name);
      StringAttr twin = declareTwin(module, name);
      for (BlockArgument weight : arguments)
        switchReaders(te, weight, name, twin, switchType);
    }
  }
};
} // namespace
