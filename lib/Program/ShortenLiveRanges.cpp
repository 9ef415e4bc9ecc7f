//===- ShortenLiveRanges.cpp - Hold less of a weight, for less time -------===//
//
// A weight's live range runs from its lazy.get to its lazy.release, and the
// weights that are live at once set a method's least memory budget. Two
// rewrites lower it: a task that looks up rows gets a range of its own for just
// those rows, and a range is split wherever another weight is read inside it.
// A third spares reading: a task that data may leave with no work, such as an
// expert that no token has picked, asks for all rows or for none.
//
//===----------------------------------------------------------------------===//

#include "WorkEstimate.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"
#include "ingle/Program/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

namespace ingle {
#define GEN_PASS_DEF_SHORTENLIVERANGES
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

static constexpr int64_t kMinWeightBytes = 64 << 10;

/// Whether `value` is the index of a reduction whose extent comes from data.
static bool runsOverSegment(Value value) {
  Operation *owner = value.getParentBlock()->getParentOp();
  return te::isIndex(value) && isa<te::ReduceOp>(owner) &&
         !te::hasFixedExtents(te::getTensorOp(owner));
}

namespace {
/// What decides the row that one load in a task reads.
class RowChoice {
public:
  /// Fails if the row depends on a reduction, or on the weight itself, or is
  /// needed only by a fallback.
  static FailureOr<RowChoice> find(te::LoadOp load) {
    RowChoice choice(load);
    auto isOwnSize = [&](Value size) {
      return size.getParentBlock() != choice.task;
    };
    if (load.getPad() || load->getParentOfType<te::FallbackOp>() ||
        llvm::any_of(load.getIndices().drop_front(load.getMap().getNumDims()),
                     isOwnSize) ||
        !llvm::all_of(choice.row.getVariables(),
                      [&](Value v) { return choice.add(v); }))
      return failure();
    return choice;
  }

  /// The extents of the rows to work out, in the caller's terms. Some rows may
  /// turn out the same.
  te::Sizes getExtents(const IRMapping &inCaller) const {
    te::Sizes extents = te::getExtents(indices);
    for (te::LoadOp list : lists)
      extents.append(te::getSizes(list.getTensor()));
    return llvm::map_to_vector<4>(extents, [&](const te::Size &extent) {
      return extent.substitute([&](const te::Symbol &symbol) {
        Value value = inCaller.lookup(symbol.value);
        return symbol.axis ? te::getSizes(value)[*symbol.axis]
                           : te::Size::of(value);
      });
    });
  }

  /// Emits the row of this number.
  Value emit(OpBuilder &builder, Location loc, IRMapping mapping,
             const te::IndexExpr &number) const {
    te::IndexExprs point = te::delinearize(number, getExtents(mapping));
    for (auto [index, at] : llvm::zip(indices, point))
      mapping.map(index, at.materialize(builder, loc));
    ArrayRef<te::IndexExpr> rest = ArrayRef(point).drop_front(indices.size());
    for (te::LoadOp list : lists) {
      size_t rank = list.getShape().size();
      auto [map, at] =
          te::toAffineMap(builder.getContext(), rest.take_front(rank));
      rest = rest.drop_front(rank);
      Value tensor = mapping.lookup(list.getTensor());
      mapping.map(list.getResult(),
                  te::LoadOp::create(builder, loc, tensor, map, at));
    }
    for (Operation *op : ops)
      builder.clone(*op, mapping);
    SmallVector<Value> variables = row.getVariables().takeVector();
    te::IndexExprs copies = llvm::map_to_vector<4>(variables, [&](Value v) {
      return te::IndexExpr::unknown(mapping.lookup(v));
    });
    Value chosen =
        row.substitute(variables, copies)
            .materialize(builder, loc, [&](const te::Symbol &symbol) {
              return te::Symbol{mapping.lookup(symbol.value), symbol.axis}
                  .getValue();
            });
    return arith::IndexCastOp::create(builder, loc, builder.getI64Type(),
                                      chosen);
  }

private:
  explicit RowChoice(te::LoadOp load)
      : weight(load.getTensor()), task(weight.getParentBlock()),
        row(te::getSubscripts(load).front()) {}

  bool add(Value value) {
    constexpr size_t kMaxValues = 1024;
    if (!seen.insert(value).second)
      return true;
    if (seen.size() > kMaxValues)
      return false;
    if (te::isIndex(value)) {
      indices.push_back(value);
      return te::getExtent(value) != 0 && !runsOverSegment(value);
    }
    if (auto list = value.getDefiningOp<te::LoadOp>();
        list && !list.getPad() &&
        llvm::any_of(list.getDims(), runsOverSegment)) {
      lists.push_back(list);
      return !llvm::is_contained(list.getShape(), 0) && add(list.getTensor());
    }
    Operation *op = value.getDefiningOp();
    if (!op)
      return value.getParentBlock() == task && value != weight;
    if (isa<te::BoundedOp, te::SizeOp, te::SizedOp, tensor::DimOp>(op))
      return true;
    if (op->getNumRegions() != 0 || !isMemoryEffectFree(op) ||
        !llvm::all_of(op->getOperands(), [&](Value v) { return add(v); }))
      return false;
    ops.insert(op);
    return true;
  }

  Value weight;
  Block *task;
  te::IndexExpr row;
  DenseSet<Value> seen;
  SmallVector<Value> indices;
  /// Loads that step through segments, and so may read any of their elements.
  SmallVector<te::LoadOp, 1> lists;
  /// Each comes after those that it uses.
  SetVector<Operation *> ops;
};

class Shortener {
public:
  explicit Shortener(ModuleOp module)
      : symbols(module), builder(module.getContext()) {}
  void run(func::FuncOp function);

private:
  func::FuncOp getTask(Operation *op) const;
  bool canShorten(lazy::GetOp get) const;
  Value emitRows(OpOperand &use);
  Value findCountOfWork(OpOperand &use) const;
  void skipUnneeded(ArrayRef<lazy::GetOp> gets);
  void addLiveRange(lazy::GetOp like, ArrayRef<OpOperand *> uses,
                    Operation *first, Operation *last, Value rows = nullptr);
  void split(lazy::GetOp get, const DenseMap<Operation *, int64_t> &turns);

  SymbolTable symbols;
  OpBuilder builder;
};
} // namespace

static SmallVector<OpOperand *> getWeightReads(lazy::GetOp get) {
  SmallVector<OpOperand *> reads;
  for (OpOperand &use : get->getUses())
    if (!isa<lazy::ReleaseOp>(use.getOwner()))
      reads.push_back(&use);
  return reads;
}

func::FuncOp Shortener::getTask(Operation *op) const {
  auto call = dyn_cast<func::CallOp>(op);
  auto callee = call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
  return callee && callee->hasAttr(kTaskAttr) && !callee.isExternal() ? callee
                                                                      : nullptr;
}

/// Loads and tasks make no alias, which would outlive its use.
bool Shortener::canShorten(lazy::GetOp get) const {
  auto type = dyn_cast<RankedTensorType>(get.getType());
  return type && !get.getRows() &&
         getBufferBytes(type).value_or(0) >= kMinWeightBytes &&
         llvm::all_of(get->getUsers(), [&](Operation *user) {
           return get->getBlock()->findAncestorOpInBlock(*user) &&
                  (isa<lazy::ReleaseOp, te::LoadOp>(user) || getTask(user));
         });
}

static bool isSizeOp(Operation &op) {
  return isa<te::SizeOp, tensor::DimOp, arith::ConstantIndexOp>(op);
}

/// Whether a caller can work out each size in a task from the arguments.
static bool hasSizesOfArguments(func::FuncOp task) {
  if (!task.getBody().hasOneBlock())
    return false;
  DenseSet<Value> known(llvm::from_range, task.getArguments());
  for (Operation &op : task.front().without_terminator()) {
    if (isSizeOp(op) || isa<te::BoundedOp, te::SizedOp>(op)) {
      if (!llvm::all_of(op.getOperands(),
                        [&](Value v) { return known.contains(v); }))
        return false;
      known.insert(op.getResult(0));
    } else if (!op.hasTrait<OpTrait::ConstantLike>() && !isKernelOp(&op)) {
      return false;
    }
  }
  return true;
}

/// What the arguments and the sizes of a task are before a call of it.
static IRMapping mapToCaller(func::FuncOp task, func::CallOp call) {
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(task.getArguments(), call.getOperands());
  for (Operation &op : task.front()) {
    if (isa<te::BoundedOp, te::SizedOp>(op))
      mapping.map(op.getResult(0), mapping.lookup(op.getOperand(0)));
    else if (isSizeOp(op))
      builder.clone(op, mapping);
  }
  return mapping;
}

/// The rows that a call reads of this operand, if they are few, or else null.
Value Shortener::emitRows(OpOperand &use) {
  func::FuncOp task = getTask(use.getOwner());
  if (!task || !hasSizesOfArguments(task))
    return nullptr;
  auto call = cast<func::CallOp>(use.getOwner());
  int64_t most = cast<ShapedType>(use.get().getType()).getDimSize(0) / 2;
  SmallVector<RowChoice, 1> choices;
  for (Operation *user : task.getArgument(use.getOperandNumber()).getUsers()) {
    auto load = dyn_cast<te::LoadOp>(user);
    if (!load)
      return nullptr;
    FailureOr<RowChoice> choice = RowChoice::find(load);
    if (failed(choice))
      return nullptr;
    choices.push_back(std::move(*choice));
  }
  // The runtime tells live ranges apart by their weight.
  if (choices.empty() || llvm::count(call.getOperands(), use.get()) != 1)
    return nullptr;
  IRMapping inCaller = mapToCaller(task, call);
  te::Sizes counts;
  te::Size total = 0;
  for (const RowChoice &choice : choices) {
    te::Sizes extents = choice.getExtents(inCaller);
    if (te::estimateProduct(extents) > most)
      return nullptr;
    counts.push_back(te::getProduct(extents));
    total = total + counts.back();
  }
  // A choice of no rows would be worked out for the others' places too.
  if (total.estimate() > most || (!total.isStatic() && choices.size() > 1))
    return nullptr;

  builder.setInsertionPoint(call);
  auto emitBody = [&](OpBuilder &b, Location loc, ValueRange indices) {
    te::IndexExpr place = te::IndexExpr::variable(indices[0], total);
    Value row;
    int64_t start = 0;
    for (auto [choice, count] : llvm::zip(choices, counts)) {
      Value own = choice.emit(b, loc, inCaller, place.mod(count));
      if (row) {
        Value isOwn = arith::CmpIOp::create(
            b, loc, arith::CmpIPredicate::uge, indices[0],
            arith::ConstantIndexOp::create(b, loc, start));
        own = arith::SelectOp::create(b, loc, isOwn, own, row);
      }
      row = own;
      start += count.getStatic();
    }
    return SmallVector<Value>{row};
  };
  auto type = RankedTensorType::get({total.getStatic()}, builder.getI64Type());
  SmallVector<Value> extents = te::getDynamicExtents(builder, total);
  return te::ComputeOp::create(builder, call.getLoc(), type, extents, emitBody)
      .getResult(0);
}

/// Whether a size comes from data, and may be 0.
static bool isCountFromData(Value size) {
  auto bounded = size.getDefiningOp<te::BoundedOp>();
  return bounded && bounded.getMin() == 0 &&
         bounded.getSize().getDefiningOp<arith::IndexCastOp>();
}

/// Whether `op` is a compute of a task that is empty if `argument` is 0.
static bool isEmptyWithout(Operation *op, Value argument) {
  auto withZero = [&](const te::Symbol &symbol) {
    auto bounded = symbol.value.getDefiningOp<te::BoundedOp>();
    return (bounded ? bounded.getSize() : symbol.value) == argument
               ? te::Size(0)
               : te::Size(symbol);
  };
  return isa<te::ComputeOp>(op) &&
         te::getProduct(te::getExtents(op)).substitute(withZero) == 0;
}

/// A size from data without which the call does not read this operand, or null.
Value Shortener::findCountOfWork(OpOperand &use) const {
  Operation *call = use.getOwner();
  func::FuncOp task = getTask(call);
  if (!task || llvm::count(call->getOperands(), use.get()) != 1)
    return nullptr;
  Value weight = task.getArgument(use.getOperandNumber());
  for (auto [size, argument] :
       llvm::zip(call->getOperands(), task.getArguments()))
    if (isCountFromData(size) &&
        llvm::all_of(weight.getUsers(), [&](Operation *user) {
          return isEmptyWithout(te::getTensorOp(user), argument);
        }))
      return size;
  return nullptr;
}

/// Each row's number, or -1 for each if `count` is 0.
static Value emitAllRowsOrNone(OpBuilder &builder, Location loc, int64_t rows,
                               Value count) {
  auto emitBody = [&](OpBuilder &b, Location loc, ValueRange indices) {
    Value isNeeded =
        arith::CmpIOp::create(b, loc, arith::CmpIPredicate::ne, count,
                              arith::ConstantIndexOp::create(b, loc, 0));
    Value row = arith::IndexCastOp::create(b, loc, b.getI64Type(), indices[0]);
    return SmallVector<Value>{arith::SelectOp::create(
        b, loc, isNeeded, row, arith::ConstantIntOp::create(b, loc, -1, 64))};
  };
  return te::ComputeOp::create(
             builder, loc, RankedTensorType::get({rows}, builder.getI64Type()),
             ValueRange(), emitBody)
      .getResult(0);
}

void Shortener::skipUnneeded(ArrayRef<lazy::GetOp> gets) {
  // Naming a shorter row would take a good part of the time of using it.
  constexpr int64_t kMinRowBytes = 1024;
  struct Reads {
    SmallVector<OpOperand *> uses;
    int64_t bytes = 0;
  };
  llvm::MapVector<Value, Reads> byCount;
  int64_t total = 0;
  for (lazy::GetOp get : gets)
    for (OpOperand *use : getWeightReads(get)) {
      int64_t bytes = *getBufferBytes(get.getType());
      total += bytes;
      Value count = findCountOfWork(*use);
      if (count && bytes / get.getType().getDimSize(0) >= kMinRowBytes) {
        byCount[count].uses.push_back(use);
        byCount[count].bytes += bytes;
      }
    }
  for (auto &[count, reads] : byCount) {
    // A count that most of the method runs on is seldom 0, and rows are not
    // read ahead.
    if (2 * reads.bytes > total)
      continue;
    for (OpOperand *use : reads.uses) {
      auto get = use->get().getDefiningOp<lazy::GetOp>();
      Operation *call = use->getOwner();
      builder.setInsertionPoint(call);
      addLiveRange(get, use, call, call,
                   emitAllRowsOrNone(builder, call->getLoc(),
                                     get.getType().getDimSize(0), count));
    }
  }
}

/// Gives `uses` a live range of their own, from before `first` to after `last`.
void Shortener::addLiveRange(lazy::GetOp like, ArrayRef<OpOperand *> uses,
                             Operation *first, Operation *last, Value rows) {
  builder.setInsertionPoint(first);
  auto get = cast<lazy::GetOp>(builder.clone(*like));
  if (rows)
    get.getRowsMutable().assign(rows);
  for (OpOperand *use : uses)
    use->set(get);
  builder.setInsertionPointAfter(last);
  lazy::ReleaseOp::create(builder, get.getLoc(), get.getSource(),
                          get.getIndex(), get);
}

/// Replaces `get` by a live range for each run of uses whose `turns` follow on.
void Shortener::split(lazy::GetOp get,
                      const DenseMap<Operation *, int64_t> &turns) {
  auto getReader = [&](OpOperand *use) {
    return get->getBlock()->findAncestorOpInBlock(*use->getOwner());
  };
  auto getTurn = [&](OpOperand *use) { return turns.at(getReader(use)); };
  SmallVector<OpOperand *> reads = getWeightReads(get);
  llvm::sort(reads, [&](OpOperand *a, OpOperand *b) {
    return getTurn(a) < getTurn(b);
  });
  for (ArrayRef<OpOperand *> rest = reads; !rest.empty();) {
    size_t count = 1;
    while (count < rest.size() &&
           getTurn(rest[count]) <= getTurn(rest[count - 1]) + 1)
      ++count;
    addLiveRange(get, rest.take_front(count), getReader(rest.front()),
                 getReader(rest[count - 1]));
    rest = rest.drop_front(count);
  }
  for (Operation *release : llvm::make_early_inc_range(get->getUsers()))
    release->erase();
  get.erase();
}

void Shortener::run(func::FuncOp function) {
  SmallVector<lazy::GetOp> gets;
  function.walk([&](lazy::GetOp get) {
    if (canShorten(get))
      gets.push_back(get);
  });
  // The host would have to wait for a GPU to learn the rows.
  if (!getBackend(function).hasOwnMemory()) {
    for (lazy::GetOp get : gets)
      for (OpOperand *use : getWeightReads(get))
        if (Value rows = emitRows(*use))
          addLiveRange(get, use, use->getOwner(), use->getOwner(), rows);
    skipUnneeded(gets);
  }

  // Numbers the ops of each block that read a weight, or hold one that does.
  DenseMap<Operation *, int64_t> turns;
  function.walk([&](lazy::GetOp get) {
    for (OpOperand *use : getWeightReads(get))
      for (Operation *op = use->getOwner(); op != function;
           op = op->getParentOp())
        turns.try_emplace(op);
  });
  function.walk([&](Block *block) {
    int64_t turn = 0;
    for (Operation &op : *block)
      if (auto found = turns.find(&op); found != turns.end())
        found->second = turn++;
  });
  for (lazy::GetOp get : gets)
    split(get, turns);
}

namespace {
struct ShortenLiveRangesPass
    : ingle::impl::ShortenLiveRangesBase<ShortenLiveRangesPass> {
  void runOnOperation() override {
    Shortener shortener(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic() && function.getBody().hasOneBlock() &&
          !function->hasAttr(kPrepareAttr))
        shortener.run(function);
  }
};
} // namespace
