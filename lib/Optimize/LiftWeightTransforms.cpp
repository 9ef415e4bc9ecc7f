//===- LiftWeightTransforms.cpp - Do the work on weights once -------------===//

#include "ContractionLayout.h"
#include "WeightKey.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"

namespace ingle::te {
#define GEN_PASS_DEF_LIFTWEIGHTTRANSFORMS
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// What is known of a value that no run-time input affects.
struct Constant {
  /// The first weight that it is made from, if any.
  BlockArgument origin;
  /// The fewest bytes that must be stored for a method to have it.
  int64_t leastBytes = 0;
  /// Whether it is worth storing, and not just what it is made from.
  bool isStored = false;
  bool isPacked = false;
};

/// A public function, and the values that it will take as weights.
struct Method {
  Method(func::FuncOp function, unsigned numInputs)
      : function(function), numInputs(numInputs) {}

  func::FuncOp function;
  unsigned numInputs;
  DenseMap<Value, Constant> constants;
  /// The ops that make constants, in order.
  SmallVector<Operation *> constantOps;
  SetVector<Value> lifted;

  auto getWeights() { return function.getArguments().drop_front(numInputs); }
  void findConstants();
  void findLifted();
};

/// Builds `prepare`, and rewrites the methods to take its results.
class Lifter {
public:
  explicit Lifter(ModuleOp module);
  LogicalResult copyFrom(Method &method);
  void finish(MutableArrayRef<Method> methods);

private:
  DictionaryAttr describe(Value value, const Constant &constant);

  OpBuilder builder;
  func::FuncOp prepare;
  llvm::StringMap<BlockArgument> originals;
  /// How often each name has been asked for.
  llvm::StringMap<unsigned> names;
  /// Each method's lifted values in turn, as `prepare` computes them.
  SmallVector<Value> results;
};
} // namespace

static bool isStaticTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape();
}

void Method::findConstants() {
  constants.clear();
  constantOps.clear();
  for (BlockArgument weight : getWeights())
    constants[weight] = {weight, getBytes(weight.getType()), true};

  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<AttentionOp, ComputeOp, ScanOp, ScatterOp, SortOp, LoadOp>(op) &&
        !op->hasTrait<OpTrait::ConstantLike>())
      return WalkResult::advance();
    Constant sources = {nullptr, 0, true};
    for (Value input : getInputs(op)) {
      auto found = constants.find(input);
      if (found == constants.end())
        return WalkResult::skip();
      const Constant &constant = found->second;
      sources.origin = sources.origin ? sources.origin : constant.origin;
      sources.leastBytes += constant.leastBytes;
      sources.isStored &= constant.isStored || !constant.origin;
    }

    constantOps.push_back(op);
    for (Value result : op->getResults()) {
      Constant constant = {sources.origin, sources.leastBytes};
      if (sources.origin && isStaticTensor(result.getType())) {
        int64_t bytes = getBytes(result.getType());
        constant.isPacked = op->hasAttr(kStoredAttr) ||
                            (op->hasAttr(kPackedAttr) && sources.isStored);
        constant.isStored = bytes <= sources.leastBytes || constant.isPacked;
        if (constant.isStored)
          constant.leastBytes = bytes;
      }
      constants[result] = constant;
    }
    return WalkResult::skip();
  });
}

void Method::findLifted() {
  // What a constant that is not stored needs is needed where it is.
  DenseSet<Operation *> ops(llvm::from_range, constantOps), kept;
  SmallVector<Value> needed;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (ops.contains(op))
      return WalkResult::skip();
    llvm::append_range(needed, op->getOperands());
    while (!needed.empty()) {
      Value value = needed.pop_back_val();
      auto found = constants.find(value);
      if (found == constants.end())
        continue;
      if (found->second.isStored)
        lifted.insert(value);
      else if (kept.insert(value.getDefiningOp()).second)
        llvm::append_range(needed, getInputs(value.getDefiningOp()));
    }
    return WalkResult::advance();
  });
}

Lifter::Lifter(ModuleOp module) : builder(module.getContext()) {
  prepare = func::FuncOp::create(module.getLoc(), "prepare",
                                 builder.getFunctionType({}, {}));
  SymbolTable(module).insert(prepare);
  prepare->setAttr(kPrepareAttr, builder.getUnitAttr());
  prepare->setAttr(kNumInputsAttr, builder.getI64IntegerAttr(0));
  builder.setInsertionPointToStart(prepare.addEntryBlock());
}

static DictionaryAttr getAttrs(BlockArgument argument) {
  auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  DictionaryAttr attrs = function.getArgAttrDict(argument.getArgNumber());
  return attrs ? attrs : DictionaryAttr::get(function.getContext());
}

/// The compute that packs a weight, if a method has one.
static ComputeOp findPacking(Value weight) {
  for (Operation *user : weight.getUsers())
    if (auto owner = dyn_cast<ComputeOp>(user->getParentOp());
        owner && isPackedCopyOf(owner, weight) &&
        llvm::all_of(getInputs(owner), [&](Value input) {
          return input == weight || matchPattern(input, m_Constant());
        }))
      return owner;
  return nullptr;
}

/// A method's weights, and the integers that it rounds them to.
static SmallVector<Value> findPackable(Method &method) {
  method.findConstants();
  SmallVector<Value> found(method.getWeights());
  for (Operation *op : method.constantOps)
    if (isa<ComputeOp>(op) &&
        getElementTypeOrSelf(op->getResult(0)).isInteger())
      found.push_back(op->getResult(0));
  return found;
}

/// Lets a method that only gathers from a weight read another's packed copy.
static void sharePackings(MutableArrayRef<Method> methods) {
  DenseMap<WeightKey, ComputeOp> packings;
  for (Method &method : methods)
    for (Value weight : findPackable(method))
      if (ComputeOp packing = findPacking(weight))
        packings.try_emplace(getWeightKey(weight), packing);

  for (Method &method : methods) {
    SmallVector<Value> packable = findPackable(method);
    DenseSet<Value> constants(llvm::from_range, method.constants.keys());
    for (Value weight : packable) {
      ComputeOp packing = packings.lookup(getWeightKey(weight));
      if (!packing || findPacking(weight))
        continue;
      OpBuilder builder(weight.getContext());
      builder.setInsertionPointAfterValue(weight);
      IRMapping mapping;
      for (Value input : getInputs(packing))
        if (matchPattern(input, m_Constant()))
          builder.clone(*input.getDefiningOp(), mapping);
        else
          mapping.map(input, weight);
      builder.clone(*packing, mapping);
      readThroughPacking(weight, constants);
    }
  }
}

LogicalResult Lifter::copyFrom(Method &method) {
  if (Attribute target = method.function->getAttr(kTargetAttr))
    prepare->setAttr(kTargetAttr, target);
  if (getBackend(prepare).getTarget().needsHost()) {
    FailureOr<Target> target = getTarget(method.function);
    if (failed(target))
      return failure();
    prepare->setAttr(kTargetAttr, StringAttr::get(prepare.getContext(),
                                                  target->getHost().name));
  }

  IRMapping mapping;
  for (BlockArgument weight : method.getWeights()) {
    auto name = getAttrs(weight).getAs<StringAttr>(kNameAttr);
    if (!name)
      return emitError(weight.getLoc())
             << "argument " << weight.getArgNumber() << " of @"
             << method.function.getName() << " is a weight, and needs an "
             << kNameAttr << " to be fetched by";
    BlockArgument &original = originals[name];
    if (!original)
      original = prepare.front().addArgument(weight.getType(), weight.getLoc());
    if (original.getType() != weight.getType())
      return emitError(weight.getLoc())
             << "weight '" << name.getValue() << "' is both "
             << original.getType() << " and " << weight.getType();
    names[name] = 1;
    mapping.map(weight, original);
  }
  for (Operation *op : method.constantOps)
    builder.clone(*op, mapping);
  for (Value value : method.lifted)
    results.push_back(mapping.lookup(value));
  return success();
}

/// A weight keeps its attributes. A value made from one is named after it.
DictionaryAttr Lifter::describe(Value value, const Constant &constant) {
  DictionaryAttr attrs = getAttrs(constant.origin);
  if (value == constant.origin)
    return attrs;
  std::string stem = attrs.getAs<StringAttr>(kNameAttr).str() +
                     (constant.isPacked ? ".packed" : ".folded");
  std::string name = stem;
  while (!names.try_emplace(name, 1).second)
    name = stem + "." + std::to_string(names[stem]++);
  return builder.getDictionaryAttr(
      builder.getNamedAttr(kNameAttr, builder.getStringAttr(name)));
}

void Lifter::finish(MutableArrayRef<Method> methods) {
  // Methods that transform a weight alike share the result.
  auto ret = func::ReturnOp::create(builder, prepare.getLoc(), results);
  eraseUnused(prepare);
  // Merging would join a body's constant with an outer one in only some of
  // them.
  if (methods.size() > 1)
    prepare.walk([&](arith::ConstantOp constant) {
      constant->moveBefore(&prepare.front(), prepare.front().begin());
    });
  mergeDuplicates(prepare);

  Block &entry = prepare.front();
  SmallVector<DictionaryAttr> argumentAttrs(entry.getNumArguments());
  llvm::MapVector<Value, DictionaryAttr> stored;
  auto prepared = ret.getOperands().begin();
  for (Method &method : methods) {
    for (BlockArgument weight : method.getWeights()) {
      DictionaryAttr attrs = getAttrs(weight);
      argumentAttrs[originals[attrs.getAs<StringAttr>(kNameAttr)]
                        .getArgNumber()] = attrs;
    }

    func::FuncOp function = method.function;
    Block &body = function.front();
    unsigned numWeights = method.getWeights().size();
    SmallVector<DictionaryAttr> attrs = llvm::map_to_vector(
        function.getArguments().take_front(method.numInputs), getAttrs);
    DenseMap<Value, Value> arguments;
    for (Value value : method.lifted) {
      Value result = *prepared++;
      DictionaryAttr &description = stored[result];
      if (!description)
        description = describe(value, method.constants[value]);
      Value &argument = arguments[result];
      if (!argument) {
        argument = body.addArgument(
            value.getType(),
            NameLoc::get(description.getAs<StringAttr>(kNameAttr)));
        attrs.push_back(description);
      }
      value.replaceAllUsesWith(argument);
    }
    for (Operation *op : llvm::reverse(method.constantOps))
      if (op->use_empty())
        op->erase();
    body.eraseArguments(method.numInputs, numWeights);
    function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                             function.getResultTypes()));
    function.setAllArgAttrs(attrs);
  }

  ret->setOperands(llvm::to_vector(stored.keys()));
  prepare.setType(
      builder.getFunctionType(entry.getArgumentTypes(), ret.getOperandTypes()));
  prepare.setAllArgAttrs(argumentAttrs);
  prepare.setAllResultAttrs(llvm::to_vector(stored.values()));
  BitVector unused(entry.getNumArguments());
  for (BlockArgument original : entry.getArguments())
    unused[original.getArgNumber()] = original.use_empty();
  if (stored.empty())
    prepare.erase();
  else
    (void)prepare.eraseArguments(unused);
}

namespace {
struct LiftWeightTransformsPass
    : te::impl::LiftWeightTransformsBase<LiftWeightTransformsPass> {
  void runOnOperation() override;
};
} // namespace

void LiftWeightTransformsPass::runOnOperation() {
  ModuleOp module = getOperation();
  SmallVector<Method, 1> methods;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (function->hasAttr(kPrepareAttr))
      return;
    if (!function.isPublic())
      continue;
    unsigned numInputs = getNumInputs(function, function.getNumArguments());
    ArrayRef<Type> weights = function.getArgumentTypes().drop_front(numInputs);
    if (weights.empty() || !llvm::all_of(weights, isStaticTensor))
      continue;
    if (!SymbolTable::symbolKnownUseEmpty(function, module)) {
      emitError(function.getLoc())
          << "@" << function.getName()
          << " takes weights, so it cannot be called; run --inline first";
      return signalPassFailure();
    }
    methods.emplace_back(function, numInputs);
  }
  if (methods.empty())
    return;
  if (failed(verifyLimits(module)))
    return signalPassFailure();

  sharePackings(methods);
  Lifter lifter(module);
  for (Method &method : methods) {
    eraseUnused(method.function);
    method.findConstants();
    method.findLifted();
    if (failed(lifter.copyFrom(method)))
      return signalPassFailure();
  }
  lifter.finish(methods);
}
