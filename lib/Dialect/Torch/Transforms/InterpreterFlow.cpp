//===- InterpreterFlow.cpp - Passes what branches and loops change --------===//

#include "Interpreter.h"

using namespace mlir;

namespace ingle::torch {

/// Results and carried values pass in cells too, and need no code of their own.
struct Interpreter::Flow {
  /// Notes the cells that `changes` gives another content, or makes stale.
  bool add(const CellStates &changes) {
    size_t known = changing.size() + stale.size();
    for (const auto &[cell, state] : changes) {
      if (state.content != cell->state.content && changing.insert(cell))
        joins.try_emplace(cell);
      if (state.staleAfter && !cell->state.staleAfter)
        stale.try_emplace(cell, state.staleAfter);
    }
    return changing.size() + stale.size() != known;
  }

  /// Fits the joins to the contents that cells have after either set of
  /// changes.
  bool widen(const CellStates &first, const CellStates &second) {
    bool changed = false;
    for (auto &[cell, join] : joins) {
      changed |= heap.widen(join, getContent(cell, first),
                            getContent(cell, second), cell->type, changing);
      if (cell->isList && join.kind == Join::Whole)
        resized.insert(cell);
    }
    return changed;
  }

  SmallVector<Value> pass(CellStates &changes) {
    SmallVector<Value> values;
    Heap::toggle(changes);
    for (auto &[cell, join] : joins)
      if (!resized.contains(cell))
        heap.pass(join, cell->state.content, loc, values);
    Heap::toggle(changes);
    return values;
  }

  SmallVector<Type> getTypes() const {
    SmallVector<Type> types;
    for (const auto &[cell, join] : joins)
      if (!resized.contains(cell))
        Heap::getTypes(join, types);
    return types;
  }

  void receive(ValueRange values, const CellStates &first) {
    for (auto &[cell, join] : joins)
      if (!resized.contains(cell))
        heap.setContent(
            cell, heap.receive(join, getContent(cell, first), loc, values));
    for (auto [cell, writer] : stale)
      heap.setState(cell, {cell->state.content, writer});
  }

  void giveUpOnResized() {
    for (Cell *list : resized)
      heap.giveUpOnList(list, loc, "its length changes in a branch or a loop");
  }

  static Object *getContent(Cell *cell, const CellStates &changes) {
    auto changed = changes.find(cell);
    return (changed == changes.end() ? cell->state : changed->second).content;
  }

  Heap &heap;
  Location loc;
  Cells changing = {};
  Cells resized = {};
  llvm::MapVector<Cell *, Join> joins = {};
  llvm::MapVector<Cell *, Operation *> stale = {};
};

/// Runs a block, puts the last values that it yields into `variables`, and
/// leaves the frame that the caller has entered.
CellStates Interpreter::runRegion(Block &block, ArrayRef<Cell *> variables) {
  run(block);
  for (auto [variable, value] : llvm::zip_equal(
           variables, block.back().getOperands().take_back(variables.size())))
    heap.setContent(variable, lookup(value));
  return heap.leave();
}

void Interpreter::runIf(PrimIfOp op) {
  if (std::optional<bool> taken = getBool(op.getCondition())) {
    Block &block = op->getRegion(*taken ? 0 : 1).front();
    run(block);
    for (auto [result, value] :
         llvm::zip_equal(op.getResults(), block.back().getOperands()))
      bind(result, lookup(value));
    return;
  }

  Location loc = op.getLoc();
  OpBuilder &builder = heap.builder;
  Value condition = read(op.getCondition(), loc);
  OpBuilder::InsertPoint after = builder.saveInsertionPoint();
  Flow flow{heap, loc};
  SmallVector<Cell *> results;
  for (Type type : op.getResultTypes()) {
    results.push_back(heap.makeCell(heap.getUnset(), freeze(type), loc));
    flow.joins.try_emplace(results.back());
  }

  unsigned start = heap.getTime();
  std::array<Region, 2> regions;
  std::array<CellStates, 2> changes;
  for (unsigned i : {0, 1}) {
    builder.createBlock(&regions[i]);
    heap.enter(start);
    changes[i] = runRegion(op->getRegion(i).front(), results);
    flow.add(changes[i]);
  }
  // Where one side has no value, an object from before serves for both.
  for (Cell *result : results)
    for (unsigned i : {0, 1})
      if (changes[i][result].content->kind == Object::Unset &&
          changes[1 - i][result].content->birth < start)
        changes[i][result] = changes[1 - i][result];

  flow.widen(changes[0], changes[1]);
  flow.giveUpOnResized();
  for (unsigned i : {0, 1}) {
    builder.setInsertionPointToEnd(&regions[i].front());
    PrimIfYieldOp::create(builder, op->getRegion(i).front().back().getLoc(),
                          flow.pass(changes[i]));
  }
  builder.restoreInsertionPoint(after);
  auto made = PrimIfOp::create(builder, loc, flow.getTypes(), condition);
  for (unsigned i : {0, 1})
    made->getRegion(i).takeBody(regions[i]);
  flow.receive(made.getResults(), changes[0]);
  for (auto [result, cell] : llvm::zip_equal(op.getResults(), results))
    bind(result, cell->state.content);
}

/// Assumes that the body changes nothing, and runs it again with what it did
/// change, until it holds no surprise.
void Interpreter::runLoop(PrimLoopOp op) {
  Location loc = op.getLoc();
  OpBuilder &builder = heap.builder;
  Block &body = op.getRegion().front();
  Value count = read(op.getMaxTripCount(), loc);
  Value enters = read(op.getInitialCondition(), loc);
  OpBuilder::InsertPoint after = builder.saveInsertionPoint();
  Flow flow{heap, loc};
  SmallVector<Cell *> carried;
  for (auto [initial, type] :
       llvm::zip_equal(op.getInitialValues(), op.getResultTypes())) {
    carried.push_back(heap.makeCell(lookup(initial), freeze(type), loc));
    flow.joins.try_emplace(carried.back());
  }

  unsigned start = heap.getTime();
  size_t numRefusals = heap.findings.refusals.size();
  CellStates unchanged;
  SmallVector<Value> initialValues;
  Region region;
  for (bool knowsAliases = false; !heap.findings.outOfBudget;) {
    heap.findings.refusals.truncate(numRefusals);
    builder.restoreInsertionPoint(after);
    initialValues = flow.pass(unchanged);

    Region attempt;
    SmallVector<Type> types = flow.getTypes();
    types.insert(types.begin(), builder.getType<IntType>());
    Block *block = builder.createBlock(
        &attempt, {}, types, SmallVector<Location>(types.size(), loc));
    heap.enter(start);
    flow.receive(block->getArguments().drop_front(), unchanged);
    bind(body.getArgument(0), heap.makePlain(block->getArgument(0)));
    for (auto [argument, cell] :
         llvm::zip_equal(body.getArguments().drop_front(), carried))
      bind(argument, cell->state.content);
    unsigned numWrites = heap.getNumWrites();
    CellStates changes = runRegion(body, carried);

    bool surprised = flow.add(changes);
    if (flow.widen(unchanged, changes) || surprised) {
      knowsAliases = false;
      continue;
    }
    Value goesOn = read(body.back().getOperand(0), loc);
    PrimLoopConditionOp::create(builder, body.back().getLoc(), goesOn,
                                flow.pass(changes));
    // Only now is it known what one iteration hands to the next.
    if (knowsAliases || heap.getNumWrites() == numWrites) {
      region.takeBody(attempt);
      break;
    }
    knowsAliases = true;
  }

  builder.restoreInsertionPoint(after);
  if (heap.findings.outOfBudget)
    return;
  flow.giveUpOnResized();
  auto made = PrimLoopOp::create(builder, loc, flow.getTypes(), count, enters,
                                 initialValues);
  made.getRegion().takeBody(region);
  flow.receive(made.getResults(), unchanged);
  for (auto [result, cell] : llvm::zip_equal(op.getResults(), carried))
    bind(result, cell->state.content);
}

} // namespace ingle::torch
