//===- Requests.cpp - Turn weights and results into requests --------------===//

#include "ingle/Dialect/Lazy/Transforms/Passes.h"

#include "Lifetimes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/ComplexPairs.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ingle::lazy {
#define GEN_PASS_DEF_GETINPUT
#define GEN_PASS_DEF_SETOUTPUT
#define GEN_PASS_DEF_VERIFYRELEASES
#include "ingle/Dialect/Lazy/Transforms/Passes.h.inc"
} // namespace ingle::lazy

using namespace mlir;
using namespace ingle;
using namespace ingle::lazy;

namespace {
/// A weight to fetch, and the value that it replaces.
struct Request {
  Value placeholder;
  Value source;
  uint64_t index;
  StringAttr name;
  /// Those that say what its elements stand for.
  SmallVector<NamedAttribute, 1> marks;
  Location loc;
};
} // namespace

static SmallVector<NamedAttribute, 1>
getElementMarks(ArrayRef<NamedAttribute> attrs) {
  return llvm::filter_to_vector<1>(attrs, [](NamedAttribute attr) {
    return attr.getName() == kComplexAttr || attr.getName() == kUnsignedAttr;
  });
}

/// The type in which a source or a sink carries a value, or null if none can.
static ShapedType getCarrierType(Type type) {
  if (type.isIntOrIndexOrFloat())
    return RankedTensorType::get({}, type);
  return isa<RankedTensorType, MemRefType>(type) ? cast<ShapedType>(type)
                                                 : nullptr;
}

static LogicalResult checkCarrierType(func::FuncOp function, StringRef role,
                                      size_t index, Type type) {
  if (getCarrierType(type))
    return success();
  return emitError(function.getLoc())
         << role << " " << index << " of @" << function.getName()
         << " has type " << type
         << ", but must be a ranked tensor, a memref or a scalar";
}

static Location getNamedLoc(StringAttr name, Location loc) {
  return name.empty() ? loc : NameLoc::get(name, loc);
}

static SmallVector<func::ReturnOp> getReturns(func::FuncOp function) {
  return llvm::to_vector(function.getOps<func::ReturnOp>());
}

/// The op before which to release what `last` reads. Results of `last` are
/// delivered first.
static Operation *findReleasePoint(Operation *last) {
  Operation *next = last->getNextNode();
  while (!isa<SetOp>(last) && isa<SetOp>(next))
    next = next->getNextNode();
  return next;
}

/// Replaces each placeholder by weights that are fetched and released.
static void fetchWeights(func::FuncOp function, ArrayRef<Request> requests,
                         SymbolTableCollection &symbols) {
  if (requests.empty())
    return;
  Lifetimes lifetimes(function, symbols);
  auto spans = llvm::map_to_vector(requests, [&](const Request &request) {
    return lifetimes.getSpans(request.placeholder);
  });

  OpBuilder b(function);
  auto release = [&](GetOp get) {
    ReleaseOp::create(b, get.getLoc(), get.getSource(), get.getIndex(), get);
  };
  SmallVector<std::pair<GetOp, Operation *>> held;
  for (auto [request, requestSpans] : llvm::zip_equal(requests, spans)) {
    Type type = request.placeholder.getType();
    for (const Span &span : requestSpans) {
      b.setInsertionPoint(span.first);
      auto get =
          GetOp::create(b, request.loc, getCarrierType(type), request.source,
                        request.index, request.name, /*rows=*/nullptr);
      get->setDiscardableAttrs(request.marks);
      Value weight = get;
      if (weight.getType() != type) {
        weight = tensor::ExtractOp::create(b, request.loc, get, ValueRange());
        release(get);
      } else if (span.last != function) {
        held.emplace_back(get, span.last);
      }
      for (OpOperand *use : span.uses)
        use->set(weight);
    }
  }

  // With the requests in place, a release comes before the next op's requests.
  SmallVector<func::ReturnOp> returns = getReturns(function);
  DenseMap<Operation *, Operation *> releasePoints;
  for (auto [get, last] : held) {
    if (!last) {
      for (func::ReturnOp exit : returns) {
        b.setInsertionPoint(exit);
        release(get);
      }
      continue;
    }
    Operation *&point = releasePoints[last];
    if (!point)
      point = findReleasePoint(last);
    b.setInsertionPoint(point);
    release(get);
  }
}

static LogicalResult addSource(func::FuncOp function,
                               SymbolTableCollection &symbols) {
  unsigned numInputs = getNumInputs(function, /*ifAbsent=*/0);
  auto args = llvm::to_vector(function.getArguments());
  llvm::erase_if(args, [](Value arg) { return isa<SinkType>(arg.getType()); });
  if (numInputs > args.size())
    return emitError(function.getLoc())
           << kNumInputsAttr << " of @" << function.getName() << " is "
           << numInputs << ", but must be an integer from 0 to its "
           << args.size() << " arguments";

  Builder b(function);
  SmallVector<Request> requests;
  for (auto [index, arg] : llvm::enumerate(llvm::drop_begin(args, numInputs))) {
    if (failed(checkCarrierType(function, "weight", index, arg.getType())))
      return failure();
    if (!getCarrierType(arg.getType()).hasStaticShape())
      return emitError(function.getLoc())
             << "weight " << index << " of @" << function.getName()
             << " has type " << arg.getType()
             << ", but must have a static shape; count an input in "
             << kNumInputsAttr;
    auto name =
        function.getArgAttrOfType<StringAttr>(arg.getArgNumber(), kNameAttr);
    if (!name)
      name = b.getStringAttr("");
    ArrayRef<NamedAttribute> attrs =
        function_interface_impl::getArgAttrs(function, arg.getArgNumber());
    requests.push_back({arg, nullptr, index, name, getElementMarks(attrs),
                        getNamedLoc(name, arg.getLoc())});
  }

  if (failed(function.insertArgument(
          numInputs, b.getType<SourceType>(), /*argAttrs=*/nullptr,
          getNamedLoc(b.getStringAttr("source"), function.getLoc()))))
    return failure();
  BitVector isWeight(function.getNumArguments());
  for (Request &request : requests) {
    request.source = function.getArgument(numInputs);
    isWeight.set(cast<BlockArgument>(request.placeholder).getArgNumber());
  }
  fetchWeights(function, requests, symbols);
  return function.eraseArguments(isWeight);
}

/// The weights that --lazy-get-input left unreleased, as they may be returned.
static SetVector<Operation *> findUnreleased(func::FuncOp function) {
  DenseSet<uint64_t> released;
  function.walk(
      [&](ReleaseOp release) { released.insert(release.getIndex()); });
  SetVector<Operation *> unreleased;
  for (GetOp get : function.front().getOps<GetOp>())
    if (isa<BlockArgument>(get.getSource()) && !get->use_empty() &&
        !released.contains(get.getIndex()))
      unreleased.insert(get);
  return unreleased;
}

static LogicalResult addSink(func::FuncOp function,
                             SymbolTableCollection &symbols) {
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    if (failed(checkCarrierType(function, "result", index, type)))
      return failure();
  OpBuilder b(function);
  if (failed(function.insertArgument(
          function.getNumArguments(), b.getType<SinkType>(),
          /*argAttrs=*/nullptr,
          getNamedLoc(b.getStringAttr("sink"), function.getLoc()))))
    return failure();
  Value sink = function.getArguments().back();
  BitVector isOutput(function.getNumResults());
  for (unsigned i = 0; i < isOutput.size(); ++i)
    isOutput[i] = !function.getResultAttr(i, kStateAttr);

  // Returned weights are delivered like arguments and then fetched anew, which
  // gives what the other order of the passes would.
  SetVector<Operation *> unreleased = findUnreleased(function);
  SmallVector<func::ReturnOp> returns = getReturns(function);
  for (func::ReturnOp exit : returns) {
    // Only a sole return is sure to follow from the entry block.
    Block *earliest =
        returns.size() == 1 ? &function.front() : exit->getBlock();
    int64_t index = isOutput.count();
    for (OpOperand &operand : llvm::reverse(exit->getOpOperands())) {
      if (!isOutput[operand.getOperandNumber()])
        continue;
      Value result = operand.get();
      Block *block =
          result.getParentBlock() == earliest ? earliest : exit->getBlock();
      Operation *maker = result.getDefiningOp();
      if (isa<MemRefType>(result.getType()))
        b.setInsertionPoint(exit);
      else if (maker && maker->getBlock() == block &&
               !unreleased.contains(maker))
        b.setInsertionPointAfter(maker);
      else
        b.setInsertionPointToStart(block);
      if (ShapedType type = getCarrierType(result.getType());
          type != result.getType())
        result = tensor::FromElementsOp::create(b, exit.getLoc(), type, result);
      auto set = SetOp::create(b, exit.getLoc(), sink, --index, result);
      for (StringRef name :
           {kComplexAttr, kNameAttr, kUnsignedAttr, kWritesBackAttr})
        if (Attribute value =
                function.getResultAttr(operand.getOperandNumber(), name))
          set->setAttr(name, value);
    }
    exit->eraseOperands(isOutput);
  }

  auto requests = llvm::map_to_vector(unreleased, [](Operation *op) {
    auto get = cast<GetOp>(op);
    return Request{get,
                   get.getSource(),
                   get.getIndex(),
                   get.getNameAttr(),
                   getElementMarks(get->getAttrs()),
                   get.getLoc()};
  });
  fetchWeights(function, requests, symbols);
  for (Operation *get : unreleased)
    get->erase();
  return function.eraseResults(isOutput);
}

/// Points the users of `functions` at private copies, which keep their types.
static void detachCallers(Operation *root,
                          const SetVector<Operation *> &functions,
                          SymbolTableCollection &symbols) {
  SmallVector<Operation *> users;
  auto addUsers = [&](Operation *scope) {
    scope->walk([&](Operation *op) {
      if (isa<func::CallOp, func::ConstantOp>(op))
        users.push_back(op);
    });
  };
  addUsers(root);
  DenseMap<Operation *, func::FuncOp> copies;
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    StringRef attrName = isa<func::CallOp>(user) ? "callee" : "value";
    auto name = user->getAttrOfType<SymbolRefAttr>(attrName);
    auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(user, name);
    if (!functions.contains(callee))
      continue;
    func::FuncOp &copy = copies[callee];
    if (!copy) {
      copy = callee.clone();
      copy.setPrivate();
      symbols.getSymbolTable(callee->getParentOp())
          .insert(copy, std::next(callee->getIterator()));
      addUsers(copy);
    }
    user->setAttr(attrName, SymbolRefAttr::get(copy));
  }
}

/// Runs `addHandle` on each public function with no argument of type `Handle`.
template <typename Handle>
static LogicalResult addToPublicFunctions(
    Operation *root,
    LogicalResult addHandle(func::FuncOp, SymbolTableCollection &)) {
  SetVector<Operation *> functions;
  root->walk([&](func::FuncOp function) {
    if (function.isPublic() && !function.isExternal() &&
        llvm::none_of(function.getArgumentTypes(), llvm::IsaPred<Handle>))
      functions.insert(function);
  });
  SymbolTableCollection symbols;
  if (root->hasTrait<OpTrait::SymbolTable>())
    detachCallers(root, functions, symbols);
  bool ok = true;
  for (Operation *function : functions)
    ok &= succeeded(addHandle(cast<func::FuncOp>(function), symbols));
  return success(ok);
}

static LogicalResult verifyReleases(func::FuncOp function,
                                    SymbolTableCollection &symbols) {
  SmallVector<ReleaseOp> releases;
  function.walk([&](ReleaseOp release) { releases.push_back(release); });
  if (releases.empty())
    return success();
  Lifetimes lifetimes(function, symbols);
  bool ok = true;
  for (ReleaseOp release : releases) {
    auto get = release.getValue().getDefiningOp<GetOp>();
    if (!get || get->getBlock() != release->getBlock())
      continue;
    for (OpOperand &use : get->getUses()) {
      if (isa<ReleaseOp>(use.getOwner()))
        continue;
      Operation *reader = lifetimes.getEnd(use);
      Operation *end = release->getBlock()->findAncestorOpInBlock(*reader);
      if (end && end->isBeforeInBlock(release))
        continue;
      InFlightDiagnostic diag = emitError(reader->getLoc())
                                << "weight " << get.getNameAttr()
                                << " may be read after its release";
      diag.attachNote(release.getLoc()) << "it is released here";
      ok = false;
      break;
    }
  }
  return success(ok);
}

namespace {
struct GetInputPass : lazy::impl::GetInputBase<GetInputPass> {
  void runOnOperation() override {
    if (failed(addToPublicFunctions<SourceType>(getOperation(), addSource)))
      signalPassFailure();
  }
};

struct SetOutputPass : lazy::impl::SetOutputBase<SetOutputPass> {
  void runOnOperation() override {
    if (failed(addToPublicFunctions<SinkType>(getOperation(), addSink)))
      signalPassFailure();
  }
};

struct VerifyReleasesPass : lazy::impl::VerifyReleasesBase<VerifyReleasesPass> {
  void runOnOperation() override {
    SymbolTableCollection symbols;
    getOperation()->walk([&](func::FuncOp function) {
      if (failed(verifyReleases(function, symbols)))
        signalPassFailure();
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
