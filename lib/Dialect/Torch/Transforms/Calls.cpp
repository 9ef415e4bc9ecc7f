//===- Calls.cpp - Makes calls direct, and inlines them -------------------===//

#include "Utils.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Inlining.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Torch/Transforms/Passes.h"

using namespace mlir;

namespace ingle::torch {

#define GEN_PASS_DEF_PREPAREFORGLOBALIZEOBJECTGRAPH
#define GEN_PASS_DEF_INLINECALLS
#include "ingle/Dialect/Torch/Transforms/Passes.h.inc"

//===----------------------------------------------------------------------===//
// Direct calls
//===----------------------------------------------------------------------===//

static LogicalResult makeDirect(PrimCallMethodOp call, func::FuncOp callee) {
  auto emitMismatch = [&] {
    InFlightDiagnostic diag = emitModelError(call.getLoc())
                              << "this call of method '" << call.getName()
                              << "' does not fit its type "
                              << callee.getFunctionType();
    diag.attachNote(callee.getLoc()) << "the method is defined here";
    return diag;
  };
  if (callee.getNumArguments() != call.getNumOperands() ||
      callee.getNumResults() != 1)
    return emitMismatch();

  OpBuilder builder(call);
  SmallVector<Value> operands;
  for (auto [value, type] :
       llvm::zip_equal(call.getOperands(), callee.getArgumentTypes())) {
    if (!isSubtype(value.getType(), type))
      return emitMismatch();
    operands.push_back(castValue(builder, call.getLoc(), value, type));
  }
  if (!isSubtype(callee.getResultTypes()[0], call.getType()))
    return emitMismatch();
  auto direct = func::CallOp::create(builder, call.getLoc(), callee, operands);
  call.replaceAllUsesWith(
      castValue(builder, call.getLoc(), direct.getResult(0), call.getType()));
  call.erase();
  return success();
}

static LogicalResult makeDirect(func::CallIndirectOp call) {
  auto callee = call.getCallee().getDefiningOp<func::ConstantOp>();
  if (!callee)
    return emitModelError(call.getLoc())
           << "the function that is called here is chosen at run time; call "
              "each candidate by name, in a branch of its own";
  OpBuilder builder(call);
  call.replaceAllUsesWith(
      func::CallOp::create(builder, call.getLoc(), callee.getValueAttr(),
                           call.getResultTypes(), call.getCalleeOperands()));
  call.erase();
  return success();
}

namespace {
struct PrepareForGlobalizeObjectGraphPass
    : impl::PrepareForGlobalizeObjectGraphBase<
          PrepareForGlobalizeObjectGraphPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (getPhase(module) != Phase::Torch)
      return;
    SymbolTable symbols(module);
    DenseMap<std::pair<StringRef, StringRef>, func::FuncOp> methods;
    for (ClassTypeOp classType : module.getOps<ClassTypeOp>())
      for (MethodOp method : classType.getOps<MethodOp>())
        methods[{classType.getSymName(), method.getName()}] =
            symbols.lookup<func::FuncOp>(method.getFunction());

    module.walk([&](PrimCallMethodOp call) {
      StringRef className = call.getReceiver().getType().getClassName();
      func::FuncOp callee = methods.lookup({className, call.getName()});
      if (!callee)
        emitModelError(call.getLoc())
            << "class '" << className << "' has no method '" << call.getName()
            << "'";
      if (!callee || failed(makeDirect(call, callee)))
        signalPassFailure();
    });
    module.walk([&](func::CallIndirectOp call) {
      if (failed(makeDirect(call)))
        signalPassFailure();
    });
    module.walk([&](func::ConstantOp constant) {
      if (constant.use_empty())
        return constant.erase();
      emitModelError(constant->user_begin()->getLoc())
          << "function '" << constant.getValue()
          << "' is used as a value; it can only be called";
      signalPassFailure();
    });
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Inlining
//===----------------------------------------------------------------------===//

namespace {
struct InlineCallsPass : impl::InlineCallsBase<InlineCallsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (getPhase(module) == Phase::Torch &&
        failed(inlineCalls(module, [](func::FuncOp) { return true; })))
      signalPassFailure();
  }
};
} // namespace

} // namespace ingle::torch
