//===- LowerToABI.cpp - From functions on memrefs to a library ------------===//

#include "ABIBuilder.h"
#include "EntryPoints.h"
#include "ExternalCalls.h"
#include "Polls.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Ingle/IR/Symbols.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Program/LibraryDescription.h"
#include "ingle/Program/Passes.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <cstddef>

namespace ingle {
#define GEN_PASS_DEF_LOWERTOABI
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

static constexpr StringLiteral kTaskPrefix = "task.";

/// The buffer that `value` is a view of. Views of the workspace count as
/// buffers: the planner keeps those apart that one call uses.
static Value getRoot(Value value) {
  while (auto view = value.getDefiningOp<ViewLikeOpInterface>()) {
    if (auto argument = dyn_cast<BlockArgument>(view.getViewSource())) {
      auto function =
          dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
      if (function && argument.getOwner()->isEntryBlock() &&
          isa<memref::ViewOp>(view) &&
          function.getArgAttr(argument.getArgNumber(), kWorkspaceAttr))
        break;
    }
    value = view.getViewSource();
  }
  return value;
}

static bool needsHost(func::FuncOp function) {
  return getBackend(function).getTarget().needsHost();
}

namespace {
class LibraryBuilder {
public:
  explicit LibraryBuilder(ModuleOp module) : module(module), builder(module) {
    for (auto function : module.getOps<func::FuncOp>()) {
      functions.push_back(function);
      function.walk([&](func::CallOp call) {
        calls[builder.symbols.lookup(call.getCallee())].push_back(call);
      });
    }
  }

  LogicalResult build() {
    FailureOr<std::vector<FunctionInfo>> infos = getFunctionInfo(module);
    if (failed(infos) || failed(checkFunctions()))
      return failure();
    FailureOr<SmallVector<func::FuncOp>> methods = findDescribed(*infos);
    if (failed(methods))
      return failure();

    // A work item's arguments are distinct if those of its task are.
    SmallVector<func::FuncOp> tasks;
    for (bool isItem : {false, true})
      for (func::FuncOp function : functions)
        if (!function.isPublic() && function->hasAttr(kWorkItemAttr) == isItem)
          tasks.push_back(function);
    for (func::FuncOp task : tasks)
      markDistinctBuffers(task);
    for (func::FuncOp task : tasks) {
      rename(task);
      passPointers(task);
    }
    for (func::FuncOp function : functions)
      addPolls(builder, function, [&] { return getInstance(function); });
    for (func::FuncOp task : tasks)
      if (task->hasAttr(kWorkItemAttr)) {
        moveOffStack(task);
        for (func::CallOp call : calls.lookup(task))
          lowerParallelLoop(call, task);
      }

    for (func::FuncOp function : functions)
      if (function
              .walk([&](gpu::LaunchFuncOp launch) {
                return WalkResult(lowerLaunch(launch, function));
              })
              .wasInterrupted())
        return failure();

    SmallVector<LLVM::LLVMFuncOp> entryPoints;
    for (auto [method, info] : llvm::zip_equal(*methods, *infos)) {
      FailureOr<LLVM::LLVMFuncOp> entry = buildEntryPoint(
          builder, method, getInstance(method), info, getState(*infos));
      if (failed(entry))
        return failure();
      entryPoints.push_back(*entry);
    }
    if (failed(lowerExternalCalls(builder, module)))
      return failure();
    defineLibrary(entryPoints, getDescription(*infos, target->name, deviceName,
                                              describeCheckpoints(module)));
    return success();
  }

private:
  /// Also finds the targets of the library.
  LogicalResult checkFunctions() {
    for (func::FuncOp function : functions) {
      if (function.isExternal())
        return emitError(function.getLoc())
               << "@" << function.getName()
               << " has no body, but a library must hold all its code";
      if (function.isPublic() && calls.contains(function))
        return emitError(calls[function].front().getLoc())
               << "cannot call the public function @" << function.getName()
               << "; move its work to a private function";
      FailureOr<Target> own = getTarget(function);
      if (failed(own))
        return failure();
      if (target && own->getHost().architecture != target->architecture)
        return emitError(function.getLoc())
               << "@" << function.getName() << " is for " << own->name
               << ", but another function of the library is for "
               << target->name;
      if (!target || !runsOn(*own, *target))
        target = own->getHost();
      if (own->needsHost() && deviceName.empty())
        deviceName = own->name;
    }
    return success(deviceName.empty() ||
                   llvm::all_of(functions, [&](func::FuncOp function) {
                     return succeeded(checkSide(function));
                   }));
  }

  /// In a library for a GPU, the runtime gives every method the device's
  /// memory, and `prepare` the host's.
  LogicalResult checkSide(func::FuncOp function) {
    bool isCalledByCPU = llvm::any_of(calls.lookup(function), [](auto call) {
      return !needsHost(call->template getParentOfType<func::FuncOp>());
    });
    StringRef own = getTarget(function)->name;
    if (function->hasAttr(kPrepareAttr) || isCalledByCPU) {
      if (needsHost(function))
        return emitError(function.getLoc())
               << "@" << function.getName() << " is for " << own
               << ", but prepare and what the CPU calls must be for a CPU";
    } else if (own != deviceName &&
               (function.isPublic() || needsHost(function))) {
      return emitError(function.getLoc())
             << "@" << function.getName() << " is for " << own
             << ", but the library is for " << deviceName;
    }
    return success();
  }

  LogicalResult lowerLaunch(gpu::LaunchFuncOp launch, func::FuncOp parent) {
    auto kernel = cast<FunctionOpInterface>(SymbolTable::lookupSymbolIn(
        builder.symbols.lookup(launch.getKernelModuleName()),
        launch.getKernelName()));
    if (!needsHost(parent) || !isa<gpu::GPUFuncOp>(*kernel) ||
        !cast<gpu::GPUFuncOp>(*kernel).getKnownBlockSize() ||
        !kernel->hasAttrOfType<IntegerAttr>(kSharedBytesAttr))
      return emitError(launch.getLoc(),
                       "a kernel must come from --ingle-outline-kernels");
    kernels.insert(cast<gpu::GPUFuncOp>(*kernel));
    int64_t number =
        llvm::find(kernels, kernel.getOperation()) - kernels.begin();

    Value instance = getInstance(parent);
    builder.moveTo(launch);
    Type i64 = builder.getI64Type();
    builder.callField(offsetof(abi::Instance, launch), Type(),
                      {instance, builder.constant(i64, number),
                       builder.castTo(i64, launch.getGridSizeX()),
                       builder.storeOnStack(launch.getKernelOperands()).first,
                       builder.constant(i64, launch.getNumKernelOperands())});
    launch.erase();
    return success();
  }

  FailureOr<SmallVector<func::FuncOp>>
  findDescribed(ArrayRef<FunctionInfo> infos) {
    SetVector<func::FuncOp> described;
    for (const FunctionInfo &info : infos)
      if (auto function = builder.symbols.lookup<func::FuncOp>(info.name);
          function && function.isPublic())
        described.insert(function);
    if (described.size() != infos.size() ||
        described.size() !=
            llvm::count_if(functions, [](func::FuncOp function) {
              return function.isPublic();
            }))
      return emitError(module.getLoc())
             << kFunctionInfoAttr << " must list each public function once";
    return llvm::to_vector(described);
  }

  /// Gives `noalias` to each argument that no call lets overlap another.
  void markDistinctBuffers(func::FuncOp task) {
    llvm::BitVector distinct(task.getNumArguments(), true);
    for (func::CallOp call : calls.lookup(task)) {
      DenseMap<Value, unsigned> firstUse;
      for (auto [index, operand] : llvm::enumerate(call.getOperands())) {
        if (!isa<BaseMemRefType>(operand.getType()))
          continue;
        Value root = getRoot(operand);
        auto [first, isNew] = firstUse.try_emplace(root, index);
        if (!isNew)
          distinct.reset(index).reset(first->second);
        auto caller = call->getParentOfType<func::FuncOp>();
        auto argument = dyn_cast<BlockArgument>(root);
        if (argument && argument.getOwner() == &caller.front()) {
          if (!caller.isPublic() &&
              !caller.getArgAttr(argument.getArgNumber(),
                                 LLVM::LLVMDialect::getNoAliasAttrName()))
            distinct.reset(index);
        } else if (!isa_and_present<lazy::GetOp, lazy::ReserveOp,
                                    memref::AllocOp, memref::AllocaOp,
                                    memref::ViewOp>(root.getDefiningOp())) {
          // A buffer that is chosen at run time may be any of the others.
          return;
        }
      }
    }
    for (unsigned index : distinct.set_bits())
      if (ABIBuilder::isPlainBuffer(task.getArgumentTypes()[index]))
        task.setArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName(),
                        builder.getUnitAttr());
  }

  /// No function of libc or libm has a dot in its name.
  void rename(func::FuncOp task) {
    StringRef name = task.getName();
    name.consume_front(kTaskPrefix);
    bool isPlain = llvm::all_of(
        name, [](char c) { return llvm::isAlnum(c) || c == '.' || c == '_'; });
    std::string symbol =
        kTaskPrefix.str() + (isPlain ? name.str() : sanitizeSymbol(name));
    if (symbol == task.getName())
      return;
    builder.symbols.remove(task);
    task.setName(symbol);
    builder.symbols.insert(task);
    for (func::CallOp call : calls.lookup(task))
      call.setCallee(task.getName());
  }

  void passPointers(func::FuncOp task) {
    for (BlockArgument argument : task.getArguments()) {
      Type type = argument.getType();
      if (!ABIBuilder::isPlainBuffer(type))
        continue;
      SmallVector<OpOperand *> uses =
          llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
      argument.setType(builder.pointerType);
      builder.moveTo(&task.front().front());
      Value buffer = builder.toBuffer(argument, type);
      for (OpOperand *use : uses)
        use->set(buffer);

      for (func::CallOp call : calls.lookup(task)) {
        auto loop = getLoopOfWorkItem(call, task);
        builder.moveTo(loop ? loop : call.getOperation());
        OpOperand &operand = call->getOpOperand(argument.getArgNumber());
        operand.set(builder.toPointer(operand.get()));
      }
    }
    updateType(task);
  }

  void updateType(func::FuncOp function) {
    function.setType(builder.getFunctionType(
        function.front().getArgumentTypes(), function.getResultTypes()));
  }

  /// The abi::Instance, as an argument that is added when first needed.
  BlockArgument getInstance(func::FuncOp function) {
    if (BlockArgument known = instances.lookup(function))
      return known;
    // The index of a work item stays last.
    unsigned place = function.getNumArguments();
    if (function->hasAttr(kWorkItemAttr) && place > 0)
      --place;
    // It cannot fail for a func.func.
    (void)function.insertArgument(place, builder.pointerType, {},
                                  function.getLoc());
    BlockArgument instance = function.getArgument(place);
    instances[function] = instance;
    for (func::CallOp call : calls.lookup(function))
      call->insertOperands(place,
                           getInstance(call->getParentOfType<func::FuncOp>()));
    return instance;
  }

  /// The loop around `call`, if it is as --ingle-outline-work-items leaves it.
  static scf::ParallelOp getLoopOfWorkItem(func::CallOp call,
                                           func::FuncOp callee) {
    auto loop = dyn_cast<scf::ParallelOp>(call->getParentOp());
    if (!loop || !callee->hasAttr(kWorkItemAttr) || loop.getNumLoops() != 1 ||
        loop.getNumResults() != 0 || call.getNumOperands() == 0 ||
        !llvm::hasSingleElement(loop.getBody()->without_terminator()) ||
        !isZeroInteger(loop.getLowerBound().front()) ||
        !isOneInteger(loop.getStep().front()))
      return {};
    Value index = loop.getInductionVars().front();
    return index.hasOneUse() && call.getOperands().back() == index
               ? loop
               : scf::ParallelOp();
  }

  /// If an item's scratch memory is too much for the stack, gives it a last
  /// argument for its thread's.
  void moveOffStack(func::FuncOp item) {
    SmallVector<std::pair<memref::AllocaOp, int64_t>> offsets;
    int64_t total = 0;
    for (auto alloca : item.front().getOps<memref::AllocaOp>()) {
      offsets.emplace_back(alloca, total);
      total += llvm::alignTo(getBufferBytes(alloca.getType()).value_or(0),
                             abi::kAlignment);
    }
    if (total <= abi::kStackBytes || total > abi::kScratchBytes)
      return;
    // It cannot fail for a func.func.
    (void)item.insertArgument(
        item.getNumArguments(), builder.pointerType,
        builder.getDictionaryAttr(NamedAttribute(
            LLVM::LLVMDialect::getNoAliasAttrName(), builder.getUnitAttr())),
        item.getLoc());
    for (auto [alloca, offset] : offsets) {
      builder.moveTo(alloca);
      Value start = LLVM::GEPOp::create(
          builder, builder.pointerType, builder.getI8Type(),
          item.getArguments().back(),
          ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(offset)});
      alloca.replaceAllUsesWith(builder.toBuffer(start, alloca.getType()));
      alloca.erase();
    }
  }

  void lowerParallelLoop(func::CallOp call, func::FuncOp item) {
    scf::ParallelOp loop = getLoopOfWorkItem(call, item);
    if (!loop)
      return;
    Value instance = getInstance(loop->getParentOfType<func::FuncOp>());
    builder.moveTo(loop);
    auto [context, contextType] =
        builder.storeOnStack(call.getOperands().drop_back());
    LLVM::LLVMFuncOp unpacker = addUnpacker(item, contextType);
    builder.moveTo(loop);
    builder.callField(
        offsetof(abi::Instance, parallelFor), Type(),
        {instance, LLVM::AddressOfOp::create(builder, unpacker), context,
         builder.castTo(builder.getI64Type(), loop.getUpperBound().front())});
    loop.erase();
  }

  /// An abi::WorkItem that calls `item`. Keeping the two apart keeps `noalias`,
  /// which only arguments can have.
  LLVM::LLVMFuncOp addUnpacker(func::FuncOp item,
                               LLVM::LLVMStructType contextType) {
    LLVM::LLVMFuncOp unpacker = builder.addFunction(
        item.getName() + ".unpack",
        LLVM::LLVMFunctionType::get(
            LLVM::LLVMVoidType::get(module.getContext()),
            {builder.pointerType, builder.getI64Type(), builder.pointerType}),
        item);
    SmallVector<Value> operands;
    for (auto [index, type] : llvm::enumerate(contextType.getBody())) {
      Value field = LLVM::GEPOp::create(
          builder, builder.pointerType, contextType, unpacker.getArgument(0),
          ArrayRef<LLVM::GEPArg>{0, static_cast<int32_t>(index)});
      operands.push_back(
          builder.castTo(item.getArgumentTypes()[index],
                         LLVM::LoadOp::create(builder, type, field)));
    }
    operands.push_back(
        builder.castTo(builder.getIndexType(), unpacker.getArgument(1)));
    if (operands.size() < item.getNumArguments())
      operands.push_back(unpacker.getArgument(2));
    func::CallOp::create(builder, item, operands);
    LLVM::ReturnOp::create(builder, ValueRange());
    return unpacker;
  }

  Value makeAggregate(Type type, ValueRange fields) {
    Value value = LLVM::PoisonOp::create(builder, type);
    for (auto [index, field] : llvm::enumerate(fields))
      value = LLVM::InsertValueOp::create(
          builder, value, field, ArrayRef{static_cast<int64_t>(index)});
    return value;
  }

  LLVM::GlobalOp addAggregate(StringRef name, Type type, LLVM::Linkage linkage,
                              function_ref<SmallVector<Value>()> buildFields) {
    builder.clearInsertionPoint();
    builder.setLoc(module.getLoc());
    auto global = LLVM::GlobalOp::create(builder, type, /*isConstant=*/true,
                                         linkage, name, Attribute());
    builder.symbols.insert(global);
    builder.createBlock(&global.getInitializerRegion());
    LLVM::ReturnOp::create(builder, makeAggregate(type, buildFields()));
    return global;
  }

  /// An array of abi::Kernel.
  LLVM::GlobalOp defineKernels() {
    Type pointer = builder.pointerType, i64 = builder.getI64Type();
    auto type = LLVM::LLVMStructType::getLiteral(module.getContext(),
                                                 {pointer, pointer, i64, i64});
    auto describe = [&](gpu::GPUFuncOp kernel) {
      OpBuilder detached(module.getContext());
      StringRef name = kernel->getParentOfType<gpu::GPUModuleOp>().getName();
      auto ptx = LLVM::GlobalOp::create(
          detached, kernel.getLoc(), builder.getI8Type(), /*isConstant=*/true,
          LLVM::Linkage::External, (name + kPTXSuffix).str(), Attribute());
      builder.symbols.insert(ptx);
      return makeAggregate(
          type,
          {LLVM::AddressOfOp::create(builder, ptx),
           builder.addressOfString(kernel.getName()),
           builder.constant(i64, kernel.getKnownBlockSize()->front()),
           builder.constant(
               i64,
               kernel->getAttrOfType<IntegerAttr>(kSharedBytesAttr).getInt())});
    };
    return addAggregate("library.kernels",
                        LLVM::LLVMArrayType::get(type, kernels.size()),
                        LLVM::Linkage::Private,
                        [&] { return llvm::map_to_vector(kernels, describe); });
  }

  void defineLibrary(ArrayRef<LLVM::LLVMFuncOp> entryPoints,
                     StringRef description) {
    Type pointer = builder.pointerType;
    LLVM::GlobalOp table =
        addAggregate("library.entries",
                     LLVM::LLVMArrayType::get(pointer, entryPoints.size()),
                     LLVM::Linkage::Private, [&] {
                       return llvm::map_to_vector(
                           entryPoints, [&](LLVM::LLVMFuncOp entry) -> Value {
                             return LLVM::AddressOfOp::create(builder, entry);
                           });
                     });
    Type i64 = builder.getI64Type();
    SmallVector<Type> fields = {builder.getI32Type(), pointer, pointer};
    LLVM::GlobalOp kernelTable;
    if (!deviceName.empty()) {
      kernelTable = defineKernels();
      fields.append({pointer, i64});
    }
    addAggregate(abi::kLibrarySymbol,
                 LLVM::LLVMStructType::getLiteral(module.getContext(), fields),
                 LLVM::Linkage::External, [&] {
                   SmallVector<Value> values = {
                       builder.constant(builder.getI32Type(), abi::kVersion),
                       builder.addressOfString(description),
                       LLVM::AddressOfOp::create(builder, table)};
                   if (kernelTable)
                     values.append(
                         {LLVM::AddressOfOp::create(builder, kernelTable),
                          builder.constant(i64, kernels.size())});
                   return values;
                 });
    module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                    builder.getStringAttr(target->codegen.triple));
    module->setAttr(
        kTargetAttr,
        builder.getStringAttr(deviceName.empty() ? target->name : deviceName));
  }

  ModuleOp module;
  ABIBuilder builder;
  SmallVector<func::FuncOp> functions;
  /// By callee.
  DenseMap<Operation *, SmallVector<func::CallOp>> calls;
  DenseMap<Operation *, BlockArgument> instances;
  SetVector<gpu::GPUFuncOp> kernels;
  /// The CPU that runs every function, and the GPU if there is one.
  std::optional<Target> target;
  StringRef deviceName;
};

struct LowerToABIPass : ingle::impl::LowerToABIBase<LowerToABIPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!module->hasAttr(kFunctionInfoAttr) || getPhase(module) != Phase::Loops)
      return;
    if (failed(LibraryBuilder(module).build()))
      signalPassFailure();
  }
};
} // namespace
