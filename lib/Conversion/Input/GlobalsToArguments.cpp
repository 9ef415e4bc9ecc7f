//===- GlobalsToArguments.cpp - Globals as weights and state --------------===//

#include "ingle/Conversion/Input/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ingle {
#define GEN_PASS_DEF_GLOBALSTOARGUMENTS
#include "ingle/Conversion/Input/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;
using ml_program::GlobalOp;
using ml_program::GlobalStoreOp;

static bool isOfMLProgram(Operation *op) {
  return isa_and_present<ml_program::MLProgramDialect>(op->getDialect());
}

/// The global that `op` loads or stores, or null.
static StringAttr getAccessedGlobal(Operation *op) {
  if (!isa<ml_program::GlobalLoadOp, ml_program::GlobalLoadConstOp,
           GlobalStoreOp>(op))
    return nullptr;
  return op->getAttrOfType<SymbolRefAttr>("global").getRootReference();
}

//===----------------------------------------------------------------------===//
// Loads and stores as SSA values
//===----------------------------------------------------------------------===//

/// What each global holds at some point of a function.
using GlobalValues = DenseMap<StringAttr, Value>;

static SetVector<StringAttr> findStoredGlobals(Operation *root) {
  SetVector<StringAttr> stored;
  root->walk(
      [&](GlobalStoreOp store) { stored.insert(getAccessedGlobal(store)); });
  return stored;
}

static void appendGlobals(Operation *op, ArrayRef<StringAttr> names,
                          const GlobalValues &values) {
  for (StringAttr name : names)
    op->insertOperands(op->getNumOperands(), values.at(name));
}

static void replaceAccesses(Block &block, GlobalValues &values);

/// Makes a branch or a loop carry the globals that it stores.
static void carryGlobals(Operation *op, ArrayRef<StringAttr> stored,
                         GlobalValues &values) {
  OpBuilder builder(op);
  auto branch = dyn_cast<scf::IfOp>(op);
  if (branch)
    scf::IfOp::ensureTerminator(branch.getElseRegion(), builder, op->getLoc());
  else
    appendGlobals(op, stored, values);

  for (Region &region : op->getRegions()) {
    GlobalValues inside = values;
    if (!branch)
      for (StringAttr name : stored)
        inside[name] = region.addArgument(values[name].getType(), op->getLoc());
    replaceAccesses(region.front(), inside);
    appendGlobals(region.front().getTerminator(), stored, inside);
  }

  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  for (StringAttr name : stored)
    state.addTypes(values[name].getType());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  ResultRange results = builder.create(state)->getResults();
  op->replaceAllUsesWith(results.drop_back(stored.size()));
  op->erase();
  for (auto [name, last] :
       llvm::zip_equal(stored, results.take_back(stored.size())))
    values[name] = last;
}

static void replaceAccesses(Block &block, GlobalValues &values) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (StringAttr name = getAccessedGlobal(&op)) {
      if (auto store = dyn_cast<GlobalStoreOp>(op))
        values[name] = store.getValue();
      else
        op.getResult(0).replaceAllUsesWith(values.at(name));
      op.erase();
    } else if (auto stored = findStoredGlobals(&op); !stored.empty()) {
      carryGlobals(&op, stored.getArrayRef(), values);
    } else {
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          replaceAccesses(inner, values);
    }
  }
}

//===----------------------------------------------------------------------===//
// What cannot be converted
//===----------------------------------------------------------------------===//

static LogicalResult verifyGlobal(GlobalOp global) {
  auto refuse = [&] {
    return emitModelError(global.getLoc())
           << "cannot compile the global @" << global.getSymName() << ": ";
  };
  Type type = global.getType();
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (tensor &&
      !(tensor.hasStaticShape() && tensor.getElementType().isIntOrFloat()))
    return refuse() << "it is " << type
                    << "; give it a fixed size, and integers or floats";
  if (!tensor && !type.isIntOrIndexOrFloat())
    return refuse() << "it is " << type << ", not a number or a ranked tensor";
  Attribute value = global.getValueAttr();
  if (!value)
    return success();
  if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr, FloatAttr,
           IntegerAttr, ml_program::ExternAttr>(value))
    return refuse() << "its value must be a number, dense, a dense_resource "
                       "or #ml_program.extern";
  if (Type found = cast<TypedAttr>(value).getType();
      found != type && !isa<NoneType>(found))
    return refuse() << "it is " << type << ", but its value is " << found;
  return success();
}

static LogicalResult verifyAccess(Operation *op, const SymbolUserMap &users) {
  auto refuse = [&] {
    return emitModelError(op->getLoc())
           << "cannot compile " << op->getName().getStringRef() << ": ";
  };
  if (!getAccessedGlobal(op))
    return refuse() << "of ml_program, Ingle takes only global, global_load, "
                       "global_load_const and global_store, with func.func";
  auto function = op->getParentOfType<func::FuncOp>();
  if (!function || function->getParentOp()->getParentOp() ||
      !isa<FlatSymbolRefAttr>(op->getAttr("global")))
    return refuse() << "it must be in a func.func, and that and the global "
                       "in the outermost module";
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return refuse() << "@" << function.getName()
                    << " needs one block that ends with a return; branch with "
                       "scf ops";
  if (!function.isPublic() || !users.useEmpty(function))
    return refuse() << "@" << function.getName()
                    << " must be public and not be called; inline it";
  for (Operation *parent = op->getParentOp(); parent != function;
       parent = parent->getParentOp())
    if (parent->hasTrait<OpTrait::IsIsolatedFromAbove>() ||
        (isa<GlobalStoreOp>(op) &&
         !isa<scf::ForOp, scf::IfOp, scf::WhileOp>(parent)))
      return refuse() << "it is inside " << parent->getName().getStringRef()
                      << "; use scf.if, scf.for or scf.while";
  return success();
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

/// Null for a global that is external. A number gives a tensor of rank 0.
static ElementsAttr getGlobalData(GlobalOp global) {
  Builder builder(global);
  Attribute value = global.getValueAttr();
  if (!value)
    value = builder.getZeroAttr(global.getType());
  if (!isa<FloatAttr, IntegerAttr>(value))
    return dyn_cast<ElementsAttr>(value);
  if (global.getType().isIndex())
    value = builder.getI64IntegerAttr(cast<IntegerAttr>(value).getInt());
  return DenseElementsAttr::get(
      RankedTensorType::get({}, cast<TypedAttr>(value).getType()), value);
}

static DictionaryAttr describeGlobal(GlobalOp global, bool asState) {
  NamedAttrList attrs;
  attrs.set(kNameAttr, global.getSymNameAttr());
  if (asState)
    attrs.set(kStateAttr, UnitAttr::get(global.getContext()));
  return attrs.getDictionary(global.getContext());
}

/// Adds arguments for `globals`: state after the inputs, or weights at the end.
static Block::BlockArgListType addGlobalArguments(func::FuncOp function,
                                                  ArrayRef<GlobalOp> globals,
                                                  bool asState) {
  unsigned count = function.getNumArguments();
  unsigned numInputs = getNumInputs(function, count);
  unsigned place = asState ? numInputs : count;
  SmallVector<Type> types;
  SmallVector<DictionaryAttr> attrs;
  SmallVector<Location> locs;
  for (GlobalOp global : globals) {
    types.push_back(global.getType());
    attrs.push_back(describeGlobal(global, asState));
    locs.push_back(NameLoc::get(global.getSymNameAttr(), global.getLoc()));
  }
  // The type of a func.func takes any arguments and results.
  (void)function.insertArguments(SmallVector<unsigned>(globals.size(), place),
                                 types, attrs, locs);
  function->setAttr(kNumInputsAttr,
                    Builder(function).getI64IntegerAttr(
                        numInputs + (asState ? globals.size() : 0)));
  return function.getArguments().slice(place, globals.size());
}

static void returnAsState(func::FuncOp function, GlobalOp global, Value value) {
  (void)function.insertResult(function.getNumResults(), global.getType(),
                              describeGlobal(global, /*asState=*/true));
  cast<func::ReturnOp>(function.front().back())
      .getOperandsMutable()
      .append(value);
}

static func::FuncOp getOrAddInitializer(ModuleOp module, SymbolTable &symbols) {
  for (auto function : module.getOps<func::FuncOp>())
    if (function->hasAttr(kInitializerAttr) &&
        function.getBody().hasOneBlock() &&
        isa<func::ReturnOp>(function.front().back()))
      return function;
  OpBuilder builder(module.getContext());
  auto function = func::FuncOp::create(module.getLoc(), "initialize",
                                       builder.getFunctionType({}, {}));
  function->setAttr(kInitializerAttr, builder.getUnitAttr());
  symbols.insert(function);
  builder.setInsertionPointToEnd(function.addEntryBlock());
  func::ReturnOp::create(builder, module.getLoc());
  return function;
}

namespace {
class GlobalConverter {
public:
  explicit GlobalConverter(ModuleOp module)
      : module(module), symbols(module),
        weightData(module->getAttrOfType<DictionaryAttr>(kWeightDataAttr)),
        checkpointNames(
            module->getAttrOfType<DictionaryAttr>(kCheckpointNamesAttr)) {}

  LogicalResult run();

private:
  LogicalResult verify();
  void convert(func::FuncOp function, ArrayRef<GlobalOp> globals);
  void initialize(GlobalOp state);
  Block::BlockArgListType addWeights(func::FuncOp function,
                                     ArrayRef<GlobalOp> globals);

  ModuleOp module;
  SymbolTable symbols;
  NamedAttrList weightData, checkpointNames;
  llvm::MapVector<func::FuncOp, SetVector<GlobalOp>> usedBy;
  SetVector<GlobalOp> used;
};
} // namespace

/// Also finds which globals are used, and where.
LogicalResult GlobalConverter::verify() {
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  bool ok = true;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isOfMLProgram(op) || isa<GlobalOp>(op))
      return WalkResult::advance();
    if (failed(verifyAccess(op, users))) {
      ok = false;
      return WalkResult::skip();
    }
    auto global = symbols.lookup<GlobalOp>(getAccessedGlobal(op));
    usedBy[op->getParentOfType<func::FuncOp>()].insert(global);
    used.insert(global);
    return WalkResult::advance();
  });
  for (GlobalOp global : used) {
    ok &= succeeded(verifyGlobal(global));
    if (weightData.get(global.getSymNameAttr())) {
      emitModelError(global.getLoc())
          << "cannot compile the global @" << global.getSymName() << ": "
          << kWeightDataAttr << " has another weight of that name";
      ok = false;
    }
  }
  return success(ok);
}

Block::BlockArgListType
GlobalConverter::addWeights(func::FuncOp function, ArrayRef<GlobalOp> globals) {
  for (GlobalOp global : globals)
    if (ElementsAttr data = getGlobalData(global))
      weightData.set(global.getSymNameAttr(), data);
  return addGlobalArguments(function, globals, /*asState=*/false);
}

void GlobalConverter::convert(func::FuncOp function,
                              ArrayRef<GlobalOp> globals) {
  SmallVector<GlobalOp> states, weights;
  for (GlobalOp global : globals)
    (global.getIsMutable() ? states : weights).push_back(global);
  GlobalValues values;
  auto bind = [&](ArrayRef<GlobalOp> some, ValueRange arguments) {
    for (auto [number, argument] : llvm::enumerate(arguments))
      values[SymbolTable::getSymbolName(some[number])] = argument;
  };
  bind(states, addGlobalArguments(function, states, /*asState=*/true));
  bind(weights, addWeights(function, weights));

  SetVector<StringAttr> stored = findStoredGlobals(function);
  replaceAccesses(function.front(), values);
  for (StringAttr name : stored)
    returnAsState(function, symbols.lookup<GlobalOp>(name), values[name]);
}

void GlobalConverter::initialize(GlobalOp state) {
  func::FuncOp function = getOrAddInitializer(module, symbols);
  auto splat = dyn_cast_if_present<SplatElementsAttr>(getGlobalData(state));
  if (!splat || splat.getType() != state.getType())
    return returnAsState(function, state, addWeights(function, state).front());

  // A cache of zeros takes no room among the weights. As with any other first
  // value, a checkpoint may replace it.
  OpBuilder builder(&function.front().back());
  returnAsState(function, state,
                arith::ConstantOp::create(builder, state.getLoc(), splat));
  if (StringAttr name = state.getSymNameAttr(); !checkpointNames.get(name))
    checkpointNames.set(name, builder.getArrayAttr(name));
}

LogicalResult GlobalConverter::run() {
  if (failed(verify()))
    return failure();
  for (auto &[function, globals] : usedBy)
    convert(function, globals.getArrayRef());
  for (auto global : module.getOps<GlobalOp>())
    if (global.getIsMutable() && used.contains(global))
      initialize(global);
  for (auto global : llvm::make_early_inc_range(module.getOps<GlobalOp>()))
    global.erase();

  MLIRContext *context = module.getContext();
  if (!weightData.empty())
    module->setAttr(kWeightDataAttr, weightData.getDictionary(context));
  if (!checkpointNames.empty())
    module->setAttr(kCheckpointNamesAttr,
                    checkpointNames.getDictionary(context));
  return success();
}

namespace {
struct GlobalsToArgumentsPass
    : ingle::impl::GlobalsToArgumentsBase<GlobalsToArgumentsPass> {
  void runOnOperation() override {
    if (!containsOp(getOperation(), isOfMLProgram))
      return markAllAnalysesPreserved();
    if (failed(GlobalConverter(getOperation()).run()))
      signalPassFailure();
  }
};
} // namespace
