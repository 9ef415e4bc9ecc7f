//===- OutlineKernels.cpp - Bodies of launches as kernels -----------------===//

#include "ingle/Backend/Common/LLVMBuilder.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"
#include "ingle/Dialect/Ingle/IR/Symbols.h"

#include "ScheduleLimits.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Backend/Target.h"
#include "ingle/Support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

#include <unordered_map>

namespace ingle {
#define GEN_PASS_DEF_OUTLINEKERNELS
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

namespace {
/// Gives a kernel what its launch uses from outside, in words of 64 bits.
class KernelArguments {
public:
  /// `builder` is in the kernel's entry block.
  KernelArguments(LLVMBuilder &builder, gpu::LaunchOp launch)
      : builder(builder), launch(launch), i64(builder.getI64Type()) {}

  /// What stands for a value of the host in the kernel.
  Value take(Value value);

  SmallVector<Value> words;
  /// The words that point to what the kernel only reads.
  SmallVector<unsigned> readOnly;

private:
  Value pass(function_ref<Value()> getWord);
  Value takeBuffer(Value buffer);
  Value takeScalar(Value scalar);

  LLVMBuilder &builder;
  gpu::LaunchOp launch;
  Type i64;
};

class KernelOutliner {
public:
  explicit KernelOutliner(ModuleOp module) : builder(module) {}

  LogicalResult outline(gpu::LaunchOp launch, func::FuncOp parent);

private:
  gpu::GPUFuncOp intern(OwningOpRef<gpu::GPUFuncOp> kernel, func::FuncOp parent,
                        const Target &target);

  LLVMBuilder builder;
  std::unordered_multimap<size_t, gpu::GPUFuncOp> kernels;
};
} // namespace

Value KernelArguments::pass(function_ref<Value()> getWord) {
  Block *entry = builder.getBlock();
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(launch);
  words.push_back(getWord());
  return entry->addArgument(words.back().getType(), launch.getLoc());
}

Value KernelArguments::takeBuffer(Value buffer) {
  if (llvm::all_of(buffer.getUsers(), [&](Operation *user) {
        return !launch->isAncestor(user) ||
               (isa<MemoryEffectOpInterface>(user) &&
                !isa<ViewLikeOpInterface>(user) &&
                !hasEffect<MemoryEffects::Write>(user, buffer));
      }))
    readOnly.push_back(words.size());
  Value pointer = pass([&] { return builder.toPointer(buffer); });
  auto type = cast<MemRefType>(buffer.getType());
  if (type.hasStaticShape())
    return builder.toBuffer(pointer, type);
  SmallVector<Value> sizes;
  for (int64_t axis : llvm::seq(type.getRank()))
    sizes.push_back(type.isDynamicDim(axis)
                        ? pass([&] { return builder.getSizes(buffer)[axis]; })
                        : builder.constant(i64, type.getDimSize(axis)));
  return builder.toBuffer(pointer, type, sizes);
}

Value KernelArguments::takeScalar(Value scalar) {
  Type type = scalar.getType();
  if (type.isIndex())
    return builder.castTo(type,
                          pass([&] { return builder.castTo(i64, scalar); }));
  Type bits = builder.getIntegerType(type.getIntOrFloatBitWidth());
  Value word = pass([&]() -> Value {
    Value own = builder.createOrFold<arith::BitcastOp>(bits, scalar);
    return bits == i64 ? own : arith::ExtUIOp::create(builder, i64, own);
  });
  if (bits != i64)
    word = arith::TruncIOp::create(builder, bits, word);
  return builder.createOrFold<arith::BitcastOp>(type, word);
}

/// Null if a word cannot stand for it.
Value KernelArguments::take(Value value) {
  Operation *maker = value.getDefiningOp();
  if (maker && maker->hasTrait<OpTrait::ConstantLike>())
    return builder.clone(*maker)->getResult(0);
  Type type = value.getType();
  if (auto buffer = dyn_cast<MemRefType>(type))
    return isDense(buffer) ? takeBuffer(value) : nullptr;
  return type.isIndex() ||
                 (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64)
             ? takeScalar(value)
             : nullptr;
}

/// Returns an earlier kernel that does the same, or gives this one a module.
gpu::GPUFuncOp KernelOutliner::intern(OwningOpRef<gpu::GPUFuncOp> kernel,
                                      func::FuncOp parent,
                                      const Target &target) {
  llvm::hash_code hash = hash_value(kernel.get()->getAttrDictionary());
  kernel->getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, op->getName(), op->hashProperties());
  });
  for (auto [_, known] : llvm::make_range(kernels.equal_range(hash)))
    if (known.getAllArgAttrs() == kernel->getAllArgAttrs() &&
        known->getAttr(kSharedBytesAttr) ==
            kernel.get()->getAttr(kSharedBytesAttr) &&
        known.getKnownBlockSize() == kernel->getKnownBlockSize() &&
        OperationEquivalence::isRegionEquivalentTo(
            &known.getBody(), &kernel->getBody(),
            OperationEquivalence::IgnoreLocations))
      return known;

  // A name in PTX has no dots.
  std::string name = "kernel_" + sanitizeSymbol(parent.getName());
  llvm::replace(name, '.', '_');
  builder.clearInsertionPoint();
  Attribute chip = NVVM::NVVMTargetAttr::get(
      builder.getContext(), /*optLevel=*/3, target.codegen.triple,
      target.codegen.cpu, target.codegen.features);
  auto module = gpu::GPUModuleOp::create(builder, name, ArrayRef(chip));
  kernel->setName(builder.symbols.insert(module, parent->getIterator()));
  module.getBody()->push_back(*kernel);
  return kernels.emplace(hash, kernel.release())->second;
}

LogicalResult KernelOutliner::outline(gpu::LaunchOp launch,
                                      func::FuncOp parent) {
  FailureOr<Target> target = getTarget(parent);
  if (failed(target))
    return failure();
  Value shared = launch.getDynamicSharedMemorySize();
  int64_t threads = getConstantIntValue(launch.getBlockSizeX()).value_or(0);
  int64_t sharedBytes = shared ? getConstantIntValue(shared).value_or(-1) : 0;
  Region &body = launch.getBody();
  if (target->architecture != Architecture::NVPTX || threads < 1 ||
      threads > 1024 || sharedBytes < 0 || sharedBytes > te::kMaxSharedBytes ||
      launch.getAsyncToken() || !body.hasOneBlock() ||
      !llvm::all_of(body.getArguments(), std::mem_fn(&Value::use_empty)) ||
      !llvm::all_of(std::array{launch.getGridSizeY(), launch.getGridSizeZ(),
                               launch.getBlockSizeY(), launch.getBlockSizeZ()},
                    isOneInteger))
    return emitModelError(launch.getLoc())
           << "cannot compile this gpu.launch: it must be in a function for a "
              "GPU, have one dimension, use no argument of its body, and have "
              "constant blocks of up to 1024 threads and 99 KiB";
  auto refuseCall = [](func::CallOp call) -> WalkResult {
    return emitModelError(call.getLoc())
           << "cannot call @" << call.getCallee()
           << " from a kernel; run --inline first";
  };
  if (body.walk(refuseCall).wasInterrupted())
    return failure();

  builder.clearInsertionPoint();
  builder.setLoc(launch.getLoc());
  OwningOpRef<gpu::GPUFuncOp> kernel = gpu::GPUFuncOp::create(
      builder, "kernel", builder.getFunctionType({}, {}));
  Block &entry = kernel->getBody().front();
  builder.setInsertionPointToEnd(&entry);
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(body, captured);
  KernelArguments arguments(builder, launch);
  IRMapping mapping;
  for (Value value : captured) {
    Value own = arguments.take(value);
    if (!own)
      return emitModelError(launch.getLoc())
             << "cannot pass " << value.getType() << " to a kernel";
    mapping.map(value, own);
  }
  for (Operation &op : body.front().without_terminator())
    builder.clone(op, mapping);
  gpu::ReturnOp::create(builder);

  kernel->setType(builder.getFunctionType(entry.getArgumentTypes(), {}));
  kernel->setKnownBlockSize(ArrayRef<int32_t>{int32_t(threads), 1, 1});
  kernel.get()->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                        builder.getUnitAttr());
  kernel.get()->setAttr(kSharedBytesAttr,
                        builder.getI64IntegerAttr(sharedBytes));
  // Without this, ptxas spills a few registers to fit in one more block.
  kernel.get()->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                        builder.getI32IntegerAttr(1));
  // A task writes only fresh buffers. Those must not be `noalias`, with which
  // LLVM would move their accesses across barriers.
  if (parent->hasAttr(kTaskAttr))
    for (unsigned index : arguments.readOnly)
      for (StringRef name : {LLVM::LLVMDialect::getNoAliasAttrName(),
                             LLVM::LLVMDialect::getReadonlyAttrName()})
        kernel->setArgAttr(index, name, builder.getUnitAttr());

  gpu::GPUFuncOp callee = intern(std::move(kernel), parent, *target);
  builder.moveTo(launch);
  gpu::LaunchFuncOp::create(builder, callee, launch.getGridSizeOperandValues(),
                            launch.getBlockSizeOperandValues(), shared,
                            arguments.words);
  launch.erase();
  return success();
}

namespace {
struct OutlineKernelsPass
    : ingle::impl::OutlineKernelsBase<OutlineKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    KernelOutliner outliner(module);
    for (auto function : module.getOps<func::FuncOp>()) {
      WalkResult result = function.walk([&](gpu::LaunchOp launch) {
        module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                        UnitAttr::get(&getContext()));
        return WalkResult(outliner.outline(launch, function));
      });
      if (result.wasInterrupted())
        return signalPassFailure();
    }
  }
};
} // namespace
