//===- ControlFlow.cpp - Exceptions, branches and loops -------------------===//
//
// A region is lowered into a block that belongs to no op yet. Only then are the
// types of the scf op known, and an attempt that fails is simply dropped.
//
//===----------------------------------------------------------------------===//

#include "AbstractValue.h"
#include "Converter.h"

#include "ingle/Support/Walks.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

using mlir::Block;
using mlir::Location;
using mlir::OpBuilder;
using mlir::Operation;
using mlir::Value;
using mlir::ValueRange;
namespace scf = mlir::scf;

namespace ingle::lowering {

static constexpr int64_t kMaxDepth = 256;
static constexpr int64_t kMaxOpsInLoops = 1 << 20;

using AbstractValues = SmallVector<AbstractValue, 2>;

namespace {

/// Makes new ops go to the end of a block for a while.
class AppendTo : OpBuilder::InsertionGuard {
public:
  AppendTo(Lowering &te, Block &block) : InsertionGuard(te.getOpBuilder()) {
    te.getOpBuilder().setInsertionPointToEnd(&block);
  }
};

} // namespace

static void inlineBlock(Lowering &te, Block &block) {
  OpBuilder &ops = te.getOpBuilder();
  ops.getInsertionBlock()->getOperations().splice(ops.getInsertionPoint(),
                                                  block.getOperations());
}

static void setBody(mlir::Region &region, std::unique_ptr<Block> block) {
  region.getBlocks().clear();
  region.push_back(block.release());
}

static FailureOr<AbstractValues> merge(Lowering &te, ArrayRef<TorchValue> first,
                                       ArrayRef<TorchValue> second,
                                       AbstractValue::Meeting meeting,
                                       size_t firstOwnList) {
  AbstractValues abstracts;
  for (auto [a, b] : llvm::zip_equal(first, second)) {
    FailureOr<AbstractValue> abstract =
        AbstractValue::merge(te, a, b, meeting, firstOwnList);
    if (failed(abstract))
      return failure();
    abstracts.push_back(std::move(*abstract));
  }
  return abstracts;
}

static SmallVector<Value> pack(Lowering &te, const AbstractValues &abstracts,
                               ArrayRef<TorchValue> values) {
  SmallVector<Value> packed;
  for (auto [abstract, value] : llvm::zip_equal(abstracts, values))
    abstract.pack(te, value, packed);
  return packed;
}

static TorchValues unpack(Lowering &te, const AbstractValues &abstracts,
                          ValueRange packed) {
  auto next = packed.begin();
  TorchValues values;
  for (const AbstractValue &abstract : abstracts)
    values.push_back(abstract.unpack(te, [&](mlir::Type) { return *next++; }));
  return values;
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

bool FunctionConverter::isExhausted() const {
  return opsInLoops > kMaxOpsInLoops;
}

LogicalResult FunctionConverter::refuseExhausted(Operation *op) {
  te.begin(op, "its loops");
  return te.refuse("keep shapes fixed and index no lists in loops, so that "
                   "they need no unrolling")
         << "they take more than 2^20 ops to lower";
}

Outcome FunctionConverter::convertBlock(Block &block,
                                        ArrayRef<TorchValue> arguments,
                                        TorchValues &yielded) {
  for (auto [argument, value] :
       llvm::zip_equal(block.getArguments(), arguments))
    values[argument] = value;
  bool ok = true;
  for (Operation &op : block) {
    opsInLoops += loopDepth > 0;
    if (isExhausted())
      return Outcome::Failed;
    if (&op == &block.back())
      break;
    Outcome outcome = convertOp(&op);
    if (outcome == Outcome::Raised)
      return ok ? outcome : Outcome::Failed;
    if (outcome == Outcome::Done)
      continue;
    if (te.surroundings.canUnroll)
      return outcome;
    ok = false;
    bindPlaceholders(&op);
  }
  Operation *parent = block.getParentOp();
  te.begin(parent, llvm::isa<torch::PrimIfOp>(parent) ? "a branch" : "a loop");
  return ok && succeeded(lookUp(&block.back(), yielded)) ? Outcome::Done
                                                         : Outcome::Failed;
}

Outcome FunctionConverter::convertInto(Block &target, Block &block,
                                       ArrayRef<TorchValue> arguments,
                                       TorchValues &yielded) {
  AppendTo inside(te, target);
  llvm::SaveAndRestore owned(te.surroundings.firstOwnList, te.countLists());
  return convertBlock(block, arguments, yielded);
}

struct FunctionConverter::Loop {
  torch::PrimLoopOp op;
  Scalar limit, starts;
  ArrayRef<TorchValue> initial;
};

Outcome FunctionConverter::convertControl(Operation *op, StringRef name,
                                          ArrayRef<TorchValue> operands) {
  auto refuse = [&](const llvm::Twine &cause, StringRef workaround = "") {
    te.refuse(workaround.empty() ? llvm::Twine() : workaround) << cause;
    return Outcome::Failed;
  };
  if (operands.empty() ||
      (op->getNumRegions() == 0 && op->getNumResults() != 0))
    return refuse("it has the wrong number of arguments or results");
  if (name == "prim.RaiseException")
    return convertFailure(op, te.constant(false, DType::Bool), operands[0]);

  auto loop = llvm::dyn_cast<torch::PrimLoopOp>(op);
  const TorchValue &flag = operands[loop ? 1 : 0];
  if (!operands[0].isNumber() || !flag.isNumber())
    return refuse("its condition is not a number");
  Scalar condition = te.toScalar(flag).to(DType::Bool);
  if (auto assertion = llvm::dyn_cast<torch::RuntimeAssertOp>(op))
    return convertFailure(op, condition, assertion.getMessage());
  if (op->getNumRegions() == 0)
    return convertFailure(op, condition, operands.back());

  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > kMaxDepth)
    return refuse("branches and loops nest more than " +
                      llvm::Twine(kMaxDepth) + " deep",
                  "flatten them");
  if (!loop)
    return convertIf(llvm::cast<torch::PrimIfOp>(op), condition);
  return convertLoop({loop, te.toScalar(operands[0]).to(DType::Int64),
                      condition, operands.drop_front(2)});
}

//===----------------------------------------------------------------------===//
// Exceptions
//===----------------------------------------------------------------------===//

bool FunctionConverter::isFailure(StringRef name) {
  return llvm::is_contained(
      {"prim.RaiseException", "runtime.assert", "aten._assert_scalar"}, name);
}

Outcome FunctionConverter::convertFailure(Operation *op, Scalar ok,
                                          const TorchValue &text) {
  ArrayRef<TorchValue> pieces = text;
  if (const auto *message = std::get_if<Message>(&text))
    pieces = message->pieces->elements;
  std::string pattern;
  Scalars shown;
  for (const TorchValue &piece : pieces) {
    if (const auto *number = std::get_if<Scalar>(&piece)) {
      pattern += "{}";
      shown.push_back(*number);
    } else if (const auto *string = std::get_if<StringRef>(&piece)) {
      // The piece before may end with a brace.
      size_t kept = pattern.size() - pattern.ends_with('{');
      pattern.replace(kept, 1,
                      escapeBraces(pattern.substr(kept) + string->str()));
    }
  }
  if (pattern.empty())
    pattern = "the module raised an exception";
  te.check(ok, pattern, shown);
  if (!ok.getConstant().value_or(true).is(0))
    return Outcome::Done;
  raiser = op;
  raisedText = pattern;
  return Outcome::Raised;
}

LogicalResult FunctionConverter::refuseRaise() {
  te.begin(raiser, ("@" + function.getName()).str());
  return te.refuse("give example arguments that the module accepts")
         << "every call raises an exception: " << raisedText;
}

/// Runs a block that ends by raising, if `raises` holds.
static void raiseIf(Lowering &te, Location loc, Scalar raises,
                    std::unique_ptr<Block> block) {
  auto check = llvm::dyn_cast<te::CheckOp>(block->back());
  auto isCheap = [](Operation &op) {
    return op.getNumRegions() == 0 && mlir::isMemoryEffectFree(&op);
  };
  if (check && llvm::all_of(llvm::drop_end(*block), isCheap)) {
    check.getConditionMutable().set((~raises).value);
    return inlineBlock(te, *block);
  }
  OpBuilder &ops = te.getOpBuilder();
  {
    AppendTo inside(te, *block);
    scf::YieldOp::create(ops, loc);
  }
  auto branch =
      scf::IfOp::create(ops, loc, raises.value, /*withElseRegion=*/false);
  setBody(branch.getThenRegion(), std::move(block));
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

Outcome FunctionConverter::takeBranch(Operation *op, mlir::Region &region) {
  TorchValues results;
  Outcome outcome = convertBlock(region.front(), {}, results);
  return outcome == Outcome::Done ? bindResults(op, results) : outcome;
}

Outcome FunctionConverter::convertIf(torch::PrimIfOp op, Scalar condition) {
  if (optional<Number> known = condition.getConstant())
    return takeBranch(op,
                      known->is(1) ? op.getThenRegion() : op.getElseRegion());

  Location loc = op.getLoc();
  size_t firstOwnList = te.countLists();
  auto thenBlock = std::make_unique<Block>(),
       elseBlock = std::make_unique<Block>();
  TorchValues ifTrue, ifFalse;
  Outcome first =
      convertInto(*thenBlock, op.getThenRegion().front(), {}, ifTrue);
  // Where one side raises, the other is the only way on, and needs no region.
  if (first == Outcome::Raised) {
    raiseIf(te, loc, condition, std::move(thenBlock));
    return takeBranch(op, op.getElseRegion());
  }
  Outcome second =
      convertInto(*elseBlock, op.getElseRegion().front(), {}, ifFalse);
  if (first == Outcome::Failed || second == Outcome::Failed)
    return Outcome::Failed;
  te.begin(op, "a branch");
  if (second == Outcome::Raised) {
    raiseIf(te, loc, ~condition, std::move(elseBlock));
    inlineBlock(te, *thenBlock);
    return bindResults(op, ifTrue);
  }

  FailureOr<AbstractValues> abstracts = merge(
      te, ifTrue, ifFalse, AbstractValue::Meeting::Branches, firstOwnList);
  if (failed(abstracts))
    return Outcome::Failed;
  OpBuilder &ops = te.getOpBuilder();
  auto finish = [&](Block &block, ArrayRef<TorchValue> results) {
    AppendTo inside(te, block);
    return scf::YieldOp::create(ops, loc, pack(te, *abstracts, results));
  };
  finish(*thenBlock, ifTrue);
  auto types = llvm::to_vector(finish(*elseBlock, ifFalse).getOperandTypes());
  auto branch =
      scf::IfOp::create(ops, loc, types, condition.value,
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  setBody(branch.getThenRegion(), std::move(thenBlock));
  setBody(branch.getElseRegion(), std::move(elseBlock));
  return bindResults(op, unpack(te, *abstracts, branch.getResults()));
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

namespace {

/// A lowered loop body, which still lacks its terminator.
struct Iteration {
  /// Takes the index, and then what is carried.
  std::unique_ptr<Block> block;
  Scalar goesOn;
  SmallVector<Value> carried;
};

} // namespace

static ValueRange buildFor(Lowering &te, Location loc, Scalar limit,
                           ValueRange initial, Iteration body) {
  OpBuilder &ops = te.getOpBuilder();
  {
    AppendTo inside(te, *body.block);
    scf::YieldOp::create(ops, loc, body.carried);
  }
  Scalar zero = te.constant(0, DType::Int64),
         one = te.constant(1, DType::Int64);
  auto loop =
      scf::ForOp::create(ops, loc, zero.value, limit.value, one.value, initial);
  setBody(loop.getRegion(), std::move(body.block));
  return loop.getResults();
}

/// Before its test, the loop also carries whether to go on.
static ValueRange buildWhile(Lowering &te, Location loc, Scalar limit,
                             Scalar starts, ValueRange initial,
                             Iteration body) {
  OpBuilder &ops = te.getOpBuilder();
  {
    AppendTo inside(te, *body.block);
    Scalar index{&te, body.block->getArgument(0), DType::Int64};
    SmallVector<Value> next = {body.goesOn.value, (index + 1).value};
    next.append(body.carried);
    scf::YieldOp::create(ops, loc, next);
  }
  SmallVector<Value> first = {starts.value, te.constant(0, DType::Int64).value};
  llvm::append_range(first, initial);
  auto test = [&](OpBuilder &, Location, ValueRange values) {
    Scalar goesOn{&te, values[0], DType::Bool},
        index{&te, values[1], DType::Int64};
    // TorchScript gives a `while` the largest limit.
    if (limit.getConstant().value_or(0).toInt() != INT64_MAX)
      goesOn = goesOn & (index < limit);
    scf::ConditionOp::create(ops, loc, goesOn.value, values.drop_front());
  };
  auto types = llvm::to_vector(body.block->getArgumentTypes());
  auto loop = scf::WhileOp::create(ops, loc, types, first, test, nullptr);
  setBody(loop.getAfter(), std::move(body.block));
  return loop.getResults().drop_front();
}

/// Lowers the body again for as long as it widens the values that it is given.
Outcome FunctionConverter::keepLoop(const Loop &loop) {
  torch::PrimLoopOp op = loop.op;
  Location loc = op.getLoc();
  size_t firstOwnList = te.countLists();
  te.begin(op, "a loop");
  FailureOr<AbstractValues> abstracts =
      merge(te, loop.initial, loop.initial, AbstractValue::Meeting::Iterations,
            firstOwnList);
  if (failed(abstracts))
    return Outcome::Failed;
  // The body may read from a tensor that is empty only in the first iteration.
  if (!te.surroundings.canUnroll)
    for (AbstractValue &abstract : *abstracts)
      abstract.expectGrowth();

  while (true) {
    auto block = std::make_unique<Block>();
    auto addArgument = [&](mlir::Type type) -> Value {
      return block->addArgument(type, loc);
    };
    TorchValues arguments = {Scalar{&te,
                                    addArgument(loop.limit.value.getType()),
                                    DType::Int64}},
                yielded;
    for (const AbstractValue &abstract : *abstracts)
      arguments.push_back(abstract.unpack(te, addArgument));
    Outcome outcome =
        convertInto(*block, op.getRegion().front(), arguments, yielded);
    if (outcome == Outcome::Failed)
      return outcome;
    te.begin(op, "a loop");
    if (outcome == Outcome::Raised)
      yielded = arguments;
    if (outcome == Outcome::Raised || !yielded[0].isNumber())
      yielded[0] = Number(false);

    ArrayRef<TorchValue> next = ArrayRef(yielded).drop_front();
    FailureOr<AbstractValues> wider =
        merge(te, ArrayRef(arguments).drop_front(), next,
              AbstractValue::Meeting::Iterations, firstOwnList);
    if (failed(wider))
      return Outcome::Failed;
    if (*wider != *abstracts) {
      abstracts = std::move(wider);
      continue;
    }

    Iteration body{std::move(block), {}, {}};
    {
      AppendTo inside(te, *body.block);
      body.goesOn = te.toScalar(yielded[0]).to(DType::Bool);
      body.carried = pack(te, *abstracts, next);
    }
    SmallVector<Value> initial = pack(te, *abstracts, loop.initial);
    bool counts = loop.starts.getConstant() &&
                  body.goesOn.getConstant().value_or(false).is(1);
    ValueRange results =
        counts ? buildFor(te, loc, loop.limit, initial, std::move(body))
               : buildWhile(te, loc, loop.limit, loop.starts, initial,
                            std::move(body));
    return bindResults(op, unpack(te, *abstracts, results));
  }
}

bool FunctionConverter::tryToKeepLoop(const Loop &loop) {
  mlir::ScopedDiagnosticHandler silence(
      te.getContext(), [](mlir::Diagnostic &) { return success(); });
  llvm::SaveAndRestore reported(refusedDTypes);
  llvm::SaveAndRestore trial(te.surroundings.canUnroll, true);
  Block attempt;
  {
    AppendTo inside(te, attempt);
    if (keepLoop(loop) != Outcome::Done)
      return false;
  }
  inlineBlock(te, attempt);
  return true;
}

optional<Outcome> FunctionConverter::unroll(const Loop &loop) {
  torch::PrimLoopOp op = loop.op;
  int64_t limit = loop.limit.getConstant().value_or(0).toInt();
  size_t firstOwnList = te.countLists();
  size_t changedBefore = std::exchange(te.oldestChanged, SIZE_MAX);
  // The first value says whether to go on, and then gives way to the index.
  TorchValues carried = {Number(true)};
  llvm::append_range(carried, loop.initial);
  Outcome outcome = Outcome::Done;
  bool ends = true;
  Block attempt;
  for (int64_t index = 0; index < limit && outcome == Outcome::Done; ++index) {
    const auto *goesOn = std::get_if<Number>(&carried.front());
    if (goesOn && goesOn->is(0))
      break;
    ends = goesOn && index < kMaxUnrolled;
    if (!ends)
      break;
    carried.front() = Number(index);
    AppendTo inside(te, attempt);
    TorchValues next;
    outcome = convertBlock(op.getRegion().front(), carried, next);
    carried = std::move(next);
  }
  bool changesList = te.oldestChanged < firstOwnList;
  te.oldestChanged = std::min(te.oldestChanged, changedBefore);

  te.begin(op, "a loop");
  if (ends) {
    inlineBlock(te, attempt);
    return outcome == Outcome::Done
               ? bindResults(op, ArrayRef(carried).drop_front())
               : outcome;
  }
  if (!changesList)
    return std::nullopt;
  te.refuse("keep a tensor in place of the list, and grow it with torch.cat or "
            "write to its rows")
      << "it changes a list, and its length is not a constant of at most "
      << kMaxUnrolled;
  return Outcome::Failed;
}

static bool makesTensors(Operation *root) {
  return containsOp(root, [](Operation *op) {
    return llvm::any_of(op->getResultTypes(),
                        llvm::IsaPred<torch::BaseTensorType>);
  });
}

Outcome FunctionConverter::convertLoop(const Loop &loop) {
  llvm::SaveAndRestore deeper(loopDepth, loopDepth + 1);
  optional<Number> limit = loop.limit.getConstant(),
                   starts = loop.starts.getConstant();
  if ((limit && limit->toInt() <= 0) || (starts && starts->is(0)))
    return bindResults(loop.op, loop.initial);
  if (!limit || !starts ||
      (limit->toInt() > kMaxUnrolled && limit->toInt() != INT64_MAX))
    return keepLoop(loop);

  // A loop over constants may well compute a size, which must stay a constant.
  bool folds =
      limit->is(1) || (!makesTensors(loop.op) &&
                       llvm::none_of(loop.initial, [](const TorchValue &value) {
                         return value.is<Scalar>();
                       }));
  if (!folds && tryToKeepLoop(loop))
    return Outcome::Done;
  optional<Outcome> outcome = unroll(loop);
  return outcome ? *outcome : keepLoop(loop);
}

} // namespace ingle::lowering
