//===- OutlineTasks.cpp - A function for each distinct kernel -------------===//

#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Transforms/Passes.h"
#include "ingle/Support/Conventions.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/OperationSupport.h"
#include "mlir/IR/SymbolTable.h"

#include <unordered_map>

namespace ingle::te {
#define GEN_PASS_DEF_OUTLINETASKS
#include "ingle/Dialect/TE/Transforms/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The ops of one task, in order and with only constants between them.
using Group = SmallVector<Operation *, 4>;

/// `first`, and if it reduces rows, the computes after it that go row by row.
static Group formGroup(Operation *first, const TargetDescription &target) {
  auto start = dyn_cast<ComputeOp>(first);
  if (!start || getFactors(getAnchor(start)) ||
      classify(start, target) != ComputeKind::RowReduction)
    return {first};
  Value lastRowIndex = getInnermost(start.getIndices());
  int64_t axes =
      lastRowIndex ? cast<BlockArgument>(lastRowIndex).getArgNumber() + 1 : 0;

  constexpr size_t kMaxStages = 8;
  SmallVector<ComputeOp> stages = {start};
  for (Operation *op = first->getNextNode(); stages.size() < kMaxStages;
       op = op->getNextNode()) {
    if (op->hasTrait<OpTrait::ConstantLike>())
      continue;
    auto next = dyn_cast<ComputeOp>(op);
    if (!next || !isStatic(next) || getFactors(getAnchor(next)) ||
        llvm::none_of(getInputs(next), [&](Value input) {
          return llvm::is_contained(stages, input.getDefiningOp<ComputeOp>());
        }))
      break;
    // A stage that is much larger than the rest needs threads of its own.
    stages.push_back(next);
    if (!canRunByRows(stages, axes) ||
        getSliceBytes(next.getResult(0), axes) > 16 * kMaxScratchBytes) {
      stages.pop_back();
      break;
    }
  }
  return Group(stages.begin(), stages.end());
}

namespace {
class Outliner {
public:
  explicit Outliner(ModuleOp module) : symbols(module) {}
  void outline(const Group &group, Attribute target);

private:
  func::FuncOp intern(OwningOpRef<func::FuncOp> task);

  SymbolTable symbols;
  std::unordered_multimap<size_t, func::FuncOp> tasks;
  /// How many tasks have asked for each name.
  llvm::StringMap<unsigned> names;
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

/// Returns an earlier task that does the same, or adds this one to the module.
func::FuncOp Outliner::intern(OwningOpRef<func::FuncOp> task) {
  size_t hash = hashStructure(*task);
  for (auto [_, known] : llvm::make_range(tasks.equal_range(hash)))
    if (known->getAttr(kTargetAttr) == task.get()->getAttr(kTargetAttr) &&
        OperationEquivalence::isRegionEquivalentTo(
            &known.getBody(), &task->getBody(),
            OperationEquivalence::IgnoreLocations))
      return known;

  std::string layer = sanitizeSymbol(getModulePath(task->getLoc()));
  std::string stem = layer.empty() ? "task" : "task." + layer, name = stem;
  while (symbols.lookup(name))
    name = stem + "_" + std::to_string(++names[stem]);
  task->setName(name);
  symbols.insert(*task);
  return tasks.emplace(hash, task.release())->second;
}

void Outliner::outline(const Group &group, Attribute target) {
  auto isInside = [&](Operation *op) {
    return op && llvm::is_contained(group, getTensorOp(op));
  };
  SetVector<Value> inputs, constants;
  SmallVector<Value> outputs;
  for (Operation *op : group) {
    for (Value input : getInputs(op))
      if (!isInside(input.getDefiningOp()))
        (matchPattern(input, m_Constant()) && !isa<ShapedType>(input.getType())
             ? constants
             : inputs)
            .insert(input);
    for (Value result : op->getResults())
      if (op == group.back() || !llvm::all_of(result.getUsers(), isInside))
        outputs.push_back(result);
  }

  OpBuilder builder(group.front()->getContext());
  Location loc = group.front()->getLoc();
  OwningOpRef<func::FuncOp> task = func::FuncOp::create(
      loc, "task",
      builder.getFunctionType(ValueRange(inputs.getArrayRef()).getTypes(),
                              ValueRange(outputs).getTypes()));
  task->setPrivate();
  task->setNoInline(true);
  task.get()->setAttr(kTaskAttr, builder.getUnitAttr());
  if (target)
    task.get()->setAttr(kTargetAttr, target);
  builder.setInsertionPointToStart(task->addEntryBlock());
  IRMapping mapping;
  for (auto [input, argument] : llvm::zip(inputs, task->getArguments())) {
    // A task serves many layers, so its arguments have no names.
    argument.setLoc(builder.getUnknownLoc());
    mapping.map(input, argument);
  }
  for (Value constant : constants)
    builder.clone(*constant.getDefiningOp(), mapping);
  for (Operation *op : group)
    builder.clone(*op, mapping);
  func::ReturnOp::create(builder, loc,
                         llvm::map_to_vector(outputs, [&](Value output) {
                           return mapping.lookup(output);
                         }));

  builder.setInsertionPoint(group.back());
  auto call = func::CallOp::create(builder, loc, intern(std::move(task)),
                                   inputs.getArrayRef());
  for (auto [output, result] : llvm::zip(outputs, call.getResults()))
    output.replaceAllUsesWith(result);
  for (Operation *op : llvm::reverse(group))
    op->erase();
}

namespace {
struct OutlineTasksPass : te::impl::OutlineTasksBase<OutlineTasksPass> {
  void runOnOperation() override;
};
} // namespace

void OutlineTasksPass::runOnOperation() {
  Outliner outliner(getOperation());
  for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
    SmallVector<Operation *> ops;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<ComputeOp, ScanOp>(op) && isStatic(op))
        ops.push_back(op);
    });
    if (function->hasAttr(kTaskAttr) || ops.empty())
      continue;
    FailureOr<TargetDescription> target = getTargetOrHost(function);
    if (failed(target))
      return signalPassFailure();
    for (size_t next = 0; next < ops.size();) {
      Group group = formGroup(ops[next], *target);
      outliner.outline(group, function->getAttr(kTargetAttr));
      next += group.size();
    }
  }
}
