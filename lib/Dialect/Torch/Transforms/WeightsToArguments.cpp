//===- WeightsToArguments.cpp - From literals to named arguments ----------===//

#include "Utils.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Ingle/IR/ValueNames.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_WEIGHTSTOARGUMENTS
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

/// Whether a checkpoint may give `literal` other elements. The runtime sees to
/// that for the first value of a state.
static bool isReplaceable(Operation *literal) {
  auto listed =
      literal->getParentOfType<ModuleOp>()->getAttrOfType<DictionaryAttr>(
          kCheckpointNamesAttr);
  auto name = literal->getAttrOfType<StringAttr>(kNameAttr);
  auto names = listed && name ? listed.getAs<ArrayAttr>(name) : nullptr;
  return names && !names.empty() &&
         !literal->getParentOfType<func::FuncOp>()->hasAttr(kInitializerAttr);
}

/// The elements of `op` if it is a weight, or else null.
static ElementsAttr getWeightElements(Operation *op) {
  if (!isa_and_present<NonValueTensorLiteralOp, ValueTensorLiteralOp>(op))
    return nullptr;
  auto elements = op->getAttrOfType<ElementsAttr>("value");
  auto dense = dyn_cast<DenseElementsAttr>(elements);
  return dense && dense.isSplat() && !isReplaceable(op) ? nullptr : elements;
}

static LogicalResult checkBlobSize(Location loc,
                                   DenseResourceElementsAttr resource) {
  Type type = resource.getElementType();
  auto complex = dyn_cast<ComplexType>(type);
  Type part = complex ? complex.getElementType() : type;
  if (!part.isIntOrFloat())
    return emitError(loc) << "cannot read a weight of dtype " << type;
  uint64_t bytes =
      llvm::divideCeil(part.getIntOrFloatBitWidth(), 8) * (complex ? 2ULL : 1);
  for (int64_t size : resource.getType().getShape())
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  if (resource.getData().size() == bytes)
    return success();
  return emitError(loc) << "weight '" << resource.getRawHandle().getKey()
                        << "' has " << resource.getData().size()
                        << " bytes of data, but a " << resource.getType()
                        << " takes " << bytes;
}

namespace {
/// Names the weights of a module, and collects the data that they came with.
class WeightTable {
public:
  explicit WeightTable(ModuleOp module) : module(module) {
    if (auto known = module->getAttrOfType<DictionaryAttr>(kWeightDataAttr))
      data.assign(known.begin(), known.end());
    for (NamedAttribute entry : data)
      names.take(entry.getName());
  }

  /// Keeps `name` for a weight that a checkpoint must supply. All of those come
  /// before any weight with data, which has a choice of names.
  LogicalResult declare(StringAttr name, Type type, Location loc) {
    auto [first, isNew] = declared.try_emplace(name, type, loc);
    auto [firstType, firstLoc] = first->second;
    if (isNew)
      names.take(name);
    if (firstType == type)
      return success();
    InFlightDiagnostic diag = emitError(loc) << "weight '" << name.getValue()
                                             << "' is a " << type << " here";
    diag.attachNote(firstLoc) << "but a " << firstType << " here";
    return diag;
  }

  LogicalResult check(Operation *literal, ElementsAttr elements) {
    Location loc = literal->getLoc();
    if (isa<DenseIntOrFPElementsAttr>(elements))
      return success();
    auto resource = dyn_cast<DenseResourceElementsAttr>(elements);
    if (!resource)
      return emitError(loc) << "a weight must be dense or a dense_resource";
    DenseResourceElementsHandle handle = resource.getRawHandle();
    if (handle.getKey() == "__elided__")
      return emitError(loc)
             << "this weight was elided when the IR was printed, and has "
                "neither name nor data; print it again without eliding";
    if (handle.getBlob())
      return checkBlobSize(loc, resource);
    return declare(StringAttr::get(module.getContext(), handle.getKey()),
                   getLiteralType(resource.getType()), loc);
  }

  StringAttr getName(Operation *literal, ElementsAttr elements) {
    StringRef wanted = "constant";
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements)) {
      wanted = resource.getRawHandle().getKey();
      if (!resource.getRawHandle().getBlob())
        return StringAttr::get(module.getContext(), wanted);
    }
    if (auto path = literal->getAttrOfType<StringAttr>(kNameAttr))
      wanted = path;
    StringAttr &name = dataNames[{wanted, elements}];
    if (!name) {
      name = StringAttr::get(module.getContext(), names.take(wanted));
      data.emplace_back(name, elements);
    }
    return name;
  }

  void storeData() {
    if (!data.empty())
      module->setAttr(kWeightDataAttr,
                      DictionaryAttr::get(module.getContext(), data));
  }

private:
  ModuleOp module;
  UniqueNames names;
  DenseMap<StringAttr, std::pair<Type, Location>> declared;
  DenseMap<std::pair<StringRef, Attribute>, StringAttr> dataNames;
  SmallVector<NamedAttribute> data;
};
} // namespace

/// Gives each argument an `ingle.name`, and a location that prints it so.
static void nameArguments(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  SmallVector<DictionaryAttr> allAttrs;
  function.getAllArgAttrs(allAttrs);
  UniqueNames names;
  for (DictionaryAttr attrs : allAttrs)
    if (auto name = attrs.getAs<StringAttr>(kNameAttr))
      names.take(name);

  for (auto [argument, attrs] : llvm::zip(function.getArguments(), allAttrs)) {
    auto named = dyn_cast<NameLoc>(argument.getLoc());
    // A name that only serves printing must not reach the library.
    bool isForPrinting = named && isValueName(named);
    auto name = attrs.getAs<StringAttr>(kNameAttr);
    if (!name) {
      std::string wanted =
          named && !isForPrinting
              ? named.getName().str()
              : "arg" + std::to_string(argument.getArgNumber());
      name = StringAttr::get(context, names.take(wanted));
      NamedAttrList withName(attrs);
      withName.set(kNameAttr, name);
      attrs = withName.getDictionary(context);
    }
    if (!isForPrinting)
      argument.setLoc(
          NameLoc::get(name, named ? named.getChildLoc() : argument.getLoc()));
  }
  function.setAllArgAttrs(allAttrs);
}

static LogicalResult checkWeights(func::FuncOp function, bool isCalled,
                                  WeightTable &table) {
  unsigned numInputs = getNumInputs(function, function.getNumArguments());
  nameArguments(function);
  function->setAttr(kNumInputsAttr,
                    Builder(function).getI64IntegerAttr(numInputs));

  bool valid = true;
  for (BlockArgument weight : function.getArguments().drop_front(numInputs))
    valid &= succeeded(table.declare(
        function.getArgAttrOfType<StringAttr>(weight.getArgNumber(), kNameAttr),
        weight.getType(), weight.getLoc()));
  function.walk([&](Operation *op) {
    ElementsAttr elements = getWeightElements(op);
    if (!elements || op->use_empty())
      return;
    if (isCalled)
      emitError(op->getLoc()) << "a function that is called cannot get weight "
                                 "arguments; run --torch-inline-calls first";
    valid &= !isCalled && succeeded(table.check(op, elements));
  });
  return success(valid);
}

static void replaceLiteral(Operation *literal, Value weight) {
  Value old = literal->getResult(0);
  if (isa<ValueTensorType>(old.getType()))
    return old.replaceAllUsesWith(weight);

  OpBuilder builder(literal);
  weight = castValue(builder, old.getLoc(), weight,
                     cast<BaseTensorType>(old.getType()).withValueSemantics());
  // A mutable literal is a new object each time, so it takes a copy.
  old.replaceAllUsesWith(CopyToNonValueTensorOp::create(builder, old.getLoc(),
                                                        old.getType(), weight));
}

static void appendWeights(func::FuncOp function, WeightTable &table) {
  Builder builder(function);
  SmallVector<DictionaryAttr> allAttrs;
  function.getAllArgAttrs(allAttrs);
  DenseMap<StringAttr, Value> weights;
  for (BlockArgument weight :
       function.getArguments().drop_front(getNumInputs(function, 0)))
    weights.try_emplace(
        allAttrs[weight.getArgNumber()].getAs<StringAttr>(kNameAttr), weight);

  function.walk<WalkOrder::PreOrder>([&](Operation *user) {
    for (OpOperand &operand : user->getOpOperands()) {
      Operation *literal = operand.get().getDefiningOp();
      ElementsAttr elements = getWeightElements(literal);
      if (!elements)
        continue;
      StringAttr name = table.getName(literal, elements);
      Value &weight = weights[name];
      if (!weight) {
        weight = function.front().addArgument(
            getLiteralType(elements.getShapedType()),
            NameLoc::get(name, literal->getLoc()));
        allAttrs.push_back(
            builder.getDictionaryAttr(builder.getNamedAttr(kNameAttr, name)));
      }
      replaceLiteral(literal, weight);
    }
  });
  function.walk([](Operation *op) {
    if (getWeightElements(op))
      op->erase();
  });
  function.setFunctionType(builder.getFunctionType(
      function.front().getArgumentTypes(), function.getResultTypes()));
  function.setAllArgAttrs(allAttrs);
}

namespace {
struct WeightsToArgumentsPass
    : impl::WeightsToArgumentsBase<WeightsToArgumentsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto functions = llvm::filter_to_vector(
        module.getOps<func::FuncOp>(), [](func::FuncOp function) {
          return !function.isExternal() && getPhase(function) == Phase::Torch;
        });
    DenseSet<StringAttr> called = getReferencedSymbols(module);
    WeightTable table(module);
    bool valid = true;
    for (func::FuncOp function : functions)
      valid &= succeeded(checkWeights(
          function, called.contains(function.getSymNameAttr()), table));
    if (!valid)
      return signalPassFailure();
    for (func::FuncOp function : functions)
      appendWeights(function, table);
    table.storeData();
  }
};
} // namespace

} // namespace ingle::torch
