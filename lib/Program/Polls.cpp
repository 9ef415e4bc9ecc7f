//===- Polls.cpp - Letting the runtime end a long loop --------------------===//
//
// The runtime can end an interrupted call between steps and between work items.
// That leaves a work item that is huge, and a method's loop that has no step.
// Such a loop counts down the ops that it runs, and polls when none are left:
//
//   scf.for %i = ... {
//     ...
//     credit -= the ops of this iteration
//     if (credit < 0) { parallelFor(instance, null, null, 0); credit = full }
//   }
//
// An ordinary kernel is far too short for this, and stays as it is.
//
//===----------------------------------------------------------------------===//

#include "Polls.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Runtime/ABI.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cstddef>

using namespace mlir;
using namespace ingle;

/// A loop of this many ops takes a tenth of a second or more.
static constexpr double kLongLoopOps = 1 << 30;
static constexpr int64_t kOpsBetweenPolls = 1 << 22;

/// Guesses for a kernel's loops: one over an axis whose length varies, and a
/// `while`, which walks a heap.
static constexpr double kVaryingTrips = 1 << 16, kWhileTrips = 32;

namespace {

/// What an iteration of a loop that polls takes from the credit.
struct Charge {
  double ops = 0;
  /// Inner loops whose trips are counted at run time, with the ops of a trip.
  SmallVector<std::pair<scf::ForOp, double>> inner;
};

class LongLoopFinder {
public:
  explicit LongLoopFinder(func::FuncOp function) {
    if (function->hasAttr(kWorkItemAttr) && function.getNumArguments() > 0)
      known[function.getArguments().back()] = Builder(function).getIndexAttr(0);
    for (Block &block : function)
      countOps(block, /*isInKernel=*/!function.isPublic());
  }

  /// The last block of each long loop's iteration.
  SmallVector<std::pair<Block *, Charge>> loops;

private:
  /// The value in the first item and the first trips, or null if it depends on
  /// the call. A kernel's bounds follow from these even when sizes are static.
  Attribute evaluate(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Attribute result;
    Operation *op = value.getDefiningOp();
    if (scf::ForOp loop = scf::getForInductionVarOwner(value)) {
      result = evaluate(loop.getLowerBound());
    } else if (op && op->getNumResults() == 1 && op->getNumRegions() == 0 &&
               isPure(op)) {
      SmallVector<Attribute> operands;
      for (Value operand : op->getOperands())
        if (!operands.emplace_back(evaluate(operand)))
          return known[value] = nullptr;
      result = fold(op, operands);
    }
    return known[value] = result;
  }

  Attribute fold(Operation *op, ArrayRef<Attribute> operands) {
    // Folding may change an op in place.
    OwningOpRef<Operation *> copy = op->clone();
    SmallVector<OpFoldResult> results;
    if (failed(copy.get()->fold(operands, results)) || results.empty())
      return nullptr;
    auto same = dyn_cast<Value>(results.front());
    if (!same)
      return cast<Attribute>(results.front());
    return same.getDefiningOp() == *copy ? nullptr : evaluate(same);
  }

  std::optional<double> evaluateNumber(Value value) {
    auto number = dyn_cast_if_present<IntegerAttr>(evaluate(value));
    return number ? std::optional(number.getValue().signedRoundToDouble())
                  : std::nullopt;
  }

  double getStep(scf::ForOp loop) {
    return std::max(evaluateNumber(loop.getStep()).value_or(1), 1.0);
  }

  std::optional<double> countTrips(Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop)
      return std::nullopt;
    std::optional<double> begin = evaluateNumber(loop.getLowerBound());
    std::optional<double> end = evaluateNumber(loop.getUpperBound());
    if (!begin || !end)
      return std::nullopt;
    // Later items and trips may have one more.
    return std::max((*end - *begin) / getStep(loop), 1.0);
  }

  /// How many lengths that vary are multiplied to give `value`.
  int countFactors(Value value) {
    Operation *op = value.getDefiningOp();
    if (evaluate(value))
      return 0;
    if (!op || !isPure(op))
      return 1;
    if (int found = factors.lookup(value))
      return found;
    int count = 0;
    for (Value operand : op->getOperands())
      count = isa<arith::MulIOp>(op) ? count + countFactors(operand)
                                     : std::max(count, countFactors(operand));
    return factors[value] = std::clamp(count, 1, 2);
  }

  double guessTrips(Operation *op, bool isInKernel) {
    // Nothing bounds a loop of the user's.
    if (!isInKernel)
      return kLongLoopOps;
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop)
      return kWhileTrips;
    // Memory bounds a map, but a reduction may run over a broadcast.
    bool isReduction = loop.getNumResults() > 0;
    return isReduction && countFactors(loop.getUpperBound()) > 1
               ? kVaryingTrips * kVaryingTrips
               : kVaryingTrips;
  }

  /// Estimates the ops that `block` runs, those of long loops included. Adds
  /// the others to `charge`.
  double countOps(Block &block, bool isInKernel, Charge *charge = nullptr) {
    double total = 0;
    bool isInStep = false;
    for (Operation &op : block) {
      if (isa<lazy::BeginStepOp, lazy::EndStepOp>(op))
        isInStep = isa<lazy::BeginStepOp>(op);
      total += countOps(&op, isInKernel || isInStep, charge);
    }
    return total;
  }

  double countOps(Operation *op, bool isInKernel, Charge *outer) {
    bool isLoop = isa<scf::ForOp, scf::WhileOp>(op);
    Charge charge;
    double ops = 1;
    for (Region &region : op->getRegions())
      for (Block &block : region)
        ops += countOps(block, isInKernel,
                        isa<scf::ForOp>(op) ? &charge : nullptr);
    std::optional<double> trips = isLoop ? countTrips(op) : 1;
    double total = ops * (trips ? *trips : guessTrips(op, isInKernel));

    auto loop = dyn_cast<scf::ForOp>(op);
    if (isLoop && total >= kLongLoopOps) {
      charge.ops += loop ? 1 : ops;
      loops.emplace_back(&op->getRegions().back().front(), std::move(charge));
    } else if (outer && loop && !trips &&
               loop.getInductionVar().getType().isIndex()) {
      outer->inner.emplace_back(loop, ops / getStep(loop));
    } else if (outer) {
      outer->ops += total;
    }
    return total;
  }

  DenseMap<Value, Attribute> known;
  DenseMap<Value, int> factors;
};

} // namespace

static void pollInLoop(ABIBuilder &builder, Block *body, const Charge &charge,
                       Value counter, Value instance) {
  Type i64 = builder.getI64Type();
  auto toCredit = [&](double ops) {
    return builder.constant(i64, std::clamp<double>(ops, 1, kOpsBetweenPolls));
  };
  builder.moveTo(body->getTerminator());
  Value credit =
      LLVM::SubOp::create(builder, LLVM::LoadOp::create(builder, i64, counter),
                          toCredit(charge.ops));
  for (auto [loop, ops] : charge.inner) {
    Value span =
        LLVM::SubOp::create(builder, builder.castTo(i64, loop.getUpperBound()),
                            builder.castTo(i64, loop.getLowerBound()));
    span = LLVM::SMaxOp::create(builder, span, builder.constant(i64, 0));
    credit = LLVM::SubOp::create(
        builder, credit, LLVM::MulOp::create(builder, span, toCredit(ops)));
  }
  LLVM::StoreOp::create(builder, credit, counter);

  Value zero = builder.constant(i64, 0);
  // The hint keeps the spills around the call off the loop's own path.
  Value isDue = LLVM::ExpectOp::create(
      builder,
      LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::slt, credit, zero),
      builder.constant(builder.getI1Type(), 0));
  auto branch = scf::IfOp::create(builder, isDue, /*withElseRegion=*/false);
  builder.setInsertionPointToStart(branch.thenBlock());
  Value null = LLVM::ZeroOp::create(builder, builder.pointerType);
  builder.callField(offsetof(abi::Instance, parallelFor), Type(),
                    {instance, null, null, zero});
  LLVM::StoreOp::create(builder, toCredit(kOpsBetweenPolls), counter);
}

void ingle::addPolls(ABIBuilder &builder, func::FuncOp function,
                     function_ref<Value()> getInstance) {
  LongLoopFinder finder(function);
  if (finder.loops.empty())
    return;
  Value instance = getInstance();
  builder.moveTo(&function.front().front());
  Value full = builder.constant(builder.getI64Type(), kOpsBetweenPolls);
  Value counter = builder.storeOnStack(full).first;
  for (const auto &[body, charge] : finder.loops)
    pollInLoop(builder, body, charge, counter, instance);
}
