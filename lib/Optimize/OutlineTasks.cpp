//===- OutlineTasks.cpp - A function for each distinct kernel -------------===//

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/RowStages.h"
#include "ingle/Backend/Common/TaskGroups.h"
#include "ingle/Backend/Remarks.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Locations.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Ingle/IR/Symbols.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TE/Analysis/Quotient.h"
#include "ingle/Dialect/TE/Analysis/Samples.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Optimize/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/OperationSupport.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/Support/FormatVariadic.h"

#include <unordered_map>

namespace ingle::te {
#define GEN_PASS_DEF_OUTLINETASKS
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

namespace {
/// Gives a task its arguments. A size that varies comes in as its symbols, so
/// that the task knows as much of its shapes as the caller.
class TaskInputs {
public:
  /// `builder` is at the end of the task's block.
  explicit TaskInputs(OpBuilder &builder) : builder(builder) {}
  /// What stands for a value of the caller in the task.
  Value take(Value input);

  SmallVector<Value> operands;

private:
  Value addArgument(Value operand);
  Size take(const Size &size);

  OpBuilder &builder;
  DenseMap<Value, Value> symbols;
};
} // namespace

Value TaskInputs::addArgument(Value operand) {
  operands.push_back(operand);
  // A task serves many layers, so its arguments have no names.
  return builder.getBlock()->addArgument(operand.getType(),
                                         builder.getUnknownLoc());
}

Size TaskInputs::take(const Size &size) {
  return substituteInQuotients(size, builder, [&](const Symbol &symbol) {
    Value &own = symbols[symbol.getValue()];
    if (!own)
      own = boundLike(builder, addArgument(symbol.getValue()), symbol);
    return Size(Symbol{own});
  });
}

Value TaskInputs::take(Value input) {
  auto type = dyn_cast<ShapedType>(input.getType());
  if (!type && matchPattern(input, m_Constant()))
    return builder.clone(*input.getDefiningOp())->getResult(0);
  if (input.getType().isIndex())
    return take(Size::of(input)).getValue(builder);
  Value argument = addArgument(input);
  if (!type || type.hasStaticShape())
    return argument;
  SmallVector<Value> extents;
  for (auto [size, stated] : llvm::zip(getSizes(input), type.getShape()))
    if (ShapedType::isDynamic(stated))
      extents.push_back(take(size).getValue(builder));
  return SizedOp::create(builder, argument.getLoc(), type, argument, extents);
}

namespace {
class Outliner {
public:
  explicit Outliner(ModuleOp module) : symbols(module) {}
  /// Calls tasks beside `ops`, which stay to tell their results' shapes. Adds
  /// the ops of each call to `groups`.
  void outline(ArrayRef<Operation *> ops, func::FuncOp caller,
               const Backend &backend, SmallVectorImpl<TaskGroup> &groups);
  /// Puts the calls in the place of their groups.
  void finish();

private:
  LogicalResult outlineGroup(const TaskGroup &group, func::FuncOp caller,
                             const Backend &backend);
  func::FuncOp findEquivalent(func::FuncOp task, size_t hash);
  func::FuncOp add(OwningOpRef<func::FuncOp> task, size_t hash);

  SymbolTable symbols;
  std::unordered_multimap<size_t, func::FuncOp> tasks;
  /// How many tasks have asked for each name.
  llvm::StringMap<unsigned> names;
  SmallVector<std::pair<Value, Value>> replacements;
  SmallVector<Operation *> outlined;
};
} // namespace

static size_t hashStructure(func::FuncOp task) {
  llvm::hash_code hash = hash_value(task.getFunctionType());
  task.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

/// An earlier task that does the same, or null.
func::FuncOp Outliner::findEquivalent(func::FuncOp task, size_t hash) {
  for (auto [_, known] : llvm::make_range(tasks.equal_range(hash)))
    if (known->getAttr(kTargetAttr) == task->getAttr(kTargetAttr) &&
        known->getAttr(kTF32Attr) == task->getAttr(kTF32Attr) &&
        OperationEquivalence::isRegionEquivalentTo(
            &known.getBody(), &task.getBody(),
            OperationEquivalence::IgnoreLocations))
      return known;
  return nullptr;
}

func::FuncOp Outliner::add(OwningOpRef<func::FuncOp> task, size_t hash) {
  std::string layer = sanitizeSymbol(getModulePath(task->getLoc()));
  std::string stem = layer.empty() ? "task" : "task." + layer, name = stem;
  while (symbols.lookup(name))
    name = stem + "_" + std::to_string(++names[stem]);
  task->setName(name);
  symbols.insert(*task);
  return tasks.emplace(hash, task.release())->second;
}

/// Fails if no schedule could run the task. That is judged on the task itself,
/// which knows less than its caller of how sizes that vary are related.
LogicalResult Outliner::outlineGroup(const TaskGroup &group,
                                     func::FuncOp caller,
                                     const Backend &backend) {
  OpBuilder builder(group.ops.front()->getContext());
  Location loc = group.ops.front()->getLoc();
  OwningOpRef<func::FuncOp> task =
      func::FuncOp::create(loc, "task", builder.getFunctionType({}, {}));
  task->setPrivate();
  task->setNoInline(true);
  task.get()->setAttr(kTaskAttr, builder.getUnitAttr());
  for (StringRef name : {kTargetAttr, kTF32Attr})
    if (Attribute inherited = caller->getAttr(name))
      task.get()->setAttr(name, inherited);
  builder.setInsertionPointToStart(task->addEntryBlock());

  auto isInside = [&](Operation *op) {
    return op && llvm::is_contained(group.ops, getTensorOp(op));
  };
  TaskInputs inputs(builder);
  IRMapping mapping;
  SmallVector<Value> outputs;
  for (Operation *op : group.ops) {
    for (Value input : getInputs(op))
      if (!isInside(input.getDefiningOp()) && !mapping.contains(input))
        mapping.map(input, inputs.take(input));
    for (Value result : op->getResults())
      if (op == group.ops.back() ||
          (group.rowAxes && mayOutgrowStack(result, *group.rowAxes)) ||
          !llvm::all_of(result.getUsers(), isInside))
        outputs.push_back(result);
  }
  for (Operation *op : group.ops)
    builder.clone(*op, mapping);
  func::ReturnOp::create(builder, loc,
                         llvm::map_to_vector(outputs, [&](Value output) {
                           return mapping.lookup(output);
                         }));
  task->setType(builder.getFunctionType(task->front().getArgumentTypes(),
                                        ValueRange(outputs).getTypes()));

  if (caller->hasAttr(kPrepareAttr))
    task->walk([&](Operation *op) {
      if (isa<DotOp, LookupOp>(op))
        op->setAttr(kPortableAttr, builder.getUnitAttr());
    });

  size_t hash = hashStructure(*task);
  func::FuncOp callee = findEquivalent(*task, hash);
  if (!callee) {
    if (group.ops.size() > 1 &&
        !backend.canShareTask(getStages(task->getBody())))
      return failure();
    callee = add(std::move(task), hash);
  }

  builder.setInsertionPoint(group.ops.back());
  Location layers = builder.getFusedLoc(
      llvm::map_to_vector(group.ops, std::mem_fn(&Operation::getLoc)));
  auto call = func::CallOp::create(builder, layers, callee, inputs.operands);
  for (auto [output, result] : llvm::zip(outputs, call.getResults()))
    replacements.emplace_back(output, result);
  outlined.append(group.ops);
  return success();
}

void Outliner::outline(ArrayRef<Operation *> ops, func::FuncOp caller,
                       const Backend &backend,
                       SmallVectorImpl<TaskGroup> &groups) {
  for (TaskGroup &group : backend.groupIntoTasks(ops)) {
    if (succeeded(outlineGroup(group, caller, backend))) {
      groups.push_back(std::move(group));
      continue;
    }
    outline(ArrayRef(group.ops).drop_back(), caller, backend, groups);
    groups.back().whyItEnds =
        llvm::formatv("no schedule fits all {0} computes", group.ops.size());
    outline(group.ops.back(), caller, backend, groups);
    groups.back().whyItEnds = group.whyItEnds;
  }
}

void Outliner::finish() {
  for (auto [output, result] : replacements)
    output.replaceAllUsesWith(result);
  for (Operation *op : llvm::reverse(outlined))
    op->erase();
}

/// Says for each group why it is apart from the first other one that reads it.
static void explainGroups(ArrayRef<TaskGroup> groups, MissedRemarks &remarks) {
  DenseMap<Operation *, size_t> numbers;
  DenseSet<size_t> explained;
  for (auto [number, group] : llvm::enumerate(groups))
    for (Operation *op : group.ops) {
      numbers[op] = number;
      for (LoadOp read : getLoads(op)) {
        auto found = numbers.find(read.getTensor().getDefiningOp());
        if (found == numbers.end() || found->second == number ||
            !explained.insert(found->second).second)
          continue;
        auto [producer, earlier] = *found;
        std::string why = groups[earlier].whyItEnds;
        if (number > earlier + 1)
          why = llvm::formatv("only neighbours share a task, and the reader's "
                              "is {0} tasks further on",
                              number - earlier);
        remarks.add("NotShared", producer, std::move(why), op);
      }
    }
}

namespace {
struct OutlineTasksPass : te::impl::OutlineTasksBase<OutlineTasksPass> {
  void runOnOperation() override;
};
} // namespace

void OutlineTasksPass::runOnOperation() {
  if (failed(verifyLimits(getOperation())))
    return signalPassFailure();
  Outliner outliner(getOperation());
  MissedRemarks remarks(&getContext(), kGroupingRemarks);
  for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
    const Backend &backend = getBackend(function);
    SmallVector<Operation *> ops;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      // What the target cannot run needs a function with a target of its own.
      if (isa<AttentionOp, ComputeOp, ScanOp>(op) ||
          (isa<SortOp>(op) && backend.findUnsupportedOp(op)))
        ops.push_back(op);
    });
    if (function->hasAttr(kTaskAttr) || ops.empty() ||
        getPhase(function) == Phase::Buffers)
      continue;
    if (failed(getTargetOrHost(function))) {
      signalPassFailure();
      break;
    }
    SmallVector<TaskGroup> groups;
    outliner.outline(ops, function, backend, groups);
    if (remarks.isEnabled())
      explainGroups(groups, remarks);
  }
  outliner.finish();
}
