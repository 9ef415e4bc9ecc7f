//===- EntryPoints.cpp - Public functions as the runtime calls them -------===//

#include "EntryPoints.h"

#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/ComplexPairs.h"
#include "ingle/Dialect/Ingle/IR/Locations.h"
#include "ingle/Dialect/Ingle/IR/Symbols.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Dialect/TE/Analysis/Buffers.h"
#include "ingle/Dialect/TE/IR/TEOps.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Types.h"

#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cstddef>

using namespace mlir;
using namespace ingle;

namespace {
class EntryPointBuilder {
public:
  EntryPointBuilder(ABIBuilder &builder, FunctionInfo &info,
                    ArrayRef<TensorInfo> state)
      : builder(builder), info(info), state(state), i32(builder.getI32Type()),
        i64(builder.getI64Type()) {
    for (auto [index, tensor] : llvm::enumerate(state))
      statePlaces[tensor.name] = index;
  }

  FailureOr<LLVM::LLVMFuncOp> build(func::FuncOp function,
                                    BlockArgument oldInstance) {
    if (function.getNumResults() != 0)
      return mismatch(function, "its results; --lazy-set-output removes them");
    describeLoans(function);
    describeSteps(function);
    // A failure returns at once, which structured control flow cannot.
    if (failed(flattenControlFlow(function)))
      return failure();

    entry =
        builder.addFunction("method." + sanitizeSymbol(info.name),
                            LLVM::LLVMFunctionType::get(
                                i32, SmallVector<Type>(4, builder.pointerType)),
                            function);
    instance = entry.getArgument(0);
    source = entry.getArgument(2);
    sink = entry.getArgument(3);
    if (failed(replaceArguments(function, oldInstance)))
      return failure();
    Block &first = function.front();
    entry.front().getOperations().splice(entry.front().end(),
                                         first.getOperations());
    entry.getBlocks().splice(entry.getBlocks().end(), function.getBlocks(),
                             std::next(first.getIterator()), function.end());

    if (failed(lowerBody()))
      return failure();
    builder.symbols.erase(function);
    return entry;
  }

private:
  void describeLoans(func::FuncOp function) {
    constexpr uint64_t kUnreleased = UINT64_MAX;
    DenseMap<Value, size_t> places;
    function.walk([&](Operation *op) {
      if (auto get = dyn_cast<lazy::GetOp>(op)) {
        places[get] = info.liveRanges.size();
        info.liveRanges.push_back({get.getIndex(), kUnreleased, std::nullopt});
        if (TypedValue<ShapedType> rows = get.getRows())
          info.liveRanges.back().rows = rows.getType().hasStaticShape()
                                            ? rows.getType().getNumElements()
                                            : abi::kDynamicExtent;
      } else if (auto release = dyn_cast<lazy::ReleaseOp>(op)) {
        if (auto place = places.find(release.getValue()); place != places.end())
          info.liveRanges[place->second].until = info.liveRanges.size() - 1;
      }
    });
    for (LiveRangeInfo &range : info.liveRanges)
      range.until = std::min<uint64_t>(range.until, info.liveRanges.size() - 1);
  }

  void describeSteps(func::FuncOp function) {
    function.walk([&](lazy::BeginStepOp step) {
      stepPlaces[step] = info.steps.size();
      info.steps.push_back({joinModulePaths(step.getLoc()),
                            step.getKind().str(), step.getShape().str(),
                            step.getKernel().value_or("").str()});
    });
  }

  static LogicalResult flattenControlFlow(func::FuncOp function) {
    RewritePatternSet patterns(function.getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    ConversionTarget target(*function.getContext());
    target.addIllegalDialect<scf::SCFDialect>();
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    return applyPartialConversion(function, target, std::move(patterns));
  }

  LogicalResult mismatch(Operation *op, const Twine &what) {
    return emitError(op->getLoc())
           << "'" << info.name << "' and " << kFunctionInfoAttr
           << " disagree on " << what;
  }

  static bool fits(Type type, const TensorInfo &tensor) {
    if (!llvm::is_contained(tensor.shape, abi::kDynamicExtent))
      return ABIBuilder::isPlainBuffer(type) &&
             tensor.getBytes() == getBufferBytes(cast<ShapedType>(type));
    SmallVector<int64_t> shape = tensor.shape;
    llvm::replace(shape, abi::kDynamicExtent, ShapedType::kDynamic);
    if (StringRef(tensor.dtype).starts_with("complex")) {
      RankedTensorType complex = getComplexType(type);
      return complex && getElementBytes(type) &&
             getDTypeName(complex.getElementType(), false) == tensor.dtype &&
             complex.getShape() == ArrayRef(shape);
    }
    return getElementBytes(type) ==
               TensorInfo{"", tensor.dtype, {}, {}}.getBytes() &&
           cast<MemRefType>(type).getShape() == ArrayRef(shape);
  }

  /// The runtime sizes buffers by the description, so the code must agree.
  LogicalResult checkBuffer(Operation *op, StringRef kind,
                            ArrayRef<TensorInfo> tensors, uint64_t index,
                            Type type) {
    if (index < tensors.size() && fits(type, tensors[index]))
      return success();
    return mismatch(op, kind + " " + Twine(index) +
                            ", which must be a dense memref of the size given");
  }

  /// The data of an element of an array of abi::Buffer.
  Value loadBuffer(Value buffers, size_t index, Type type) {
    size_t start = index * sizeof(abi::Buffer);
    Value data =
        builder.loadPointer(buffers, start + offsetof(abi::Buffer, data));
    auto buffer = cast<MemRefType>(type);
    if (buffer.hasStaticShape())
      return builder.toBuffer(data, type);
    Value shape =
        builder.loadPointer(buffers, start + offsetof(abi::Buffer, shape));
    // The runtime's shape of a complex tensor lacks the last axis.
    SmallVector<Value> sizes;
    for (int32_t axis = 0; axis < buffer.getRank(); ++axis)
      sizes.push_back(
          buffer.isDynamicDim(axis)
              ? LLVM::LoadOp::create(
                    builder, i64,
                    LLVM::GEPOp::create(builder, builder.pointerType, i64,
                                        shape, ArrayRef<LLVM::GEPArg>{axis}))
                    .getResult()
              : builder.constant(i64, buffer.getDimSize(axis)));
    return builder.toBuffer(data, buffer, sizes);
  }

  /// Every extent of a buffer that has these dynamic ones.
  SmallVector<Value> getSizes(MemRefType type, ValueRange dynamic) {
    auto next = dynamic.begin();
    return llvm::map_to_vector(type.getShape(), [&](int64_t extent) {
      return ShapedType::isDynamic(extent) ? builder.castTo(i64, *next++)
                                           : builder.constant(i64, extent);
    });
  }

  Value multiply(int64_t factor, ValueRange sizes) {
    Value product = builder.constant(i64, factor);
    for (Value size : sizes)
      product = LLVM::MulOp::create(builder, product, size);
    return product;
  }

  LogicalResult replaceArguments(func::FuncOp function,
                                 BlockArgument oldInstance) {
    oldInstance.replaceAllUsesWith(instance);
    info.workspaceBytes = 0;
    size_t input = 0;
    bool hasWorkspace = false;
    for (BlockArgument argument : function.getArguments()) {
      Type type = argument.getType();
      if (argument == oldInstance)
        continue;
      Value replacement;
      if (isa<lazy::SourceType, lazy::SinkType>(type)) {
        replacement =
            builder.castTo(type, isa<lazy::SourceType>(type) ? source : sink);
        handles.push_back(replacement.getDefiningOp());
      } else if (function.getArgAttr(argument.getArgNumber(), kWorkspaceAttr) &&
                 ABIBuilder::isPlainBuffer(type) && !hasWorkspace) {
        hasWorkspace = true;
        info.workspaceBytes = *getBufferBytes(cast<ShapedType>(type));
        replacement = builder.toBuffer(
            builder.loadPointer(instance, offsetof(abi::Instance, workspace)),
            type);
      } else if (function.getArgAttr(argument.getArgNumber(), kStateAttr)) {
        auto name = function.getArgAttrOfType<StringAttr>(
            argument.getArgNumber(), kNameAttr);
        auto place = name ? statePlaces.find(name) : statePlaces.end();
        if (place == statePlaces.end())
          return mismatch(function, "the names of the state");
        if (failed(checkBuffer(function, "state", state, place->second, type)))
          return failure();
        replacement = loadBuffer(
            builder.loadPointer(instance, offsetof(abi::Instance, state)),
            place->second, type);
      } else {
        if (failed(checkBuffer(function, "input", info.inputs, input, type)))
          return failure();
        replacement = loadBuffer(entry.getArgument(1), input++, type);
      }
      argument.replaceAllUsesWith(replacement);
    }
    if (input != info.inputs.size())
      return mismatch(function, "the number of inputs");
    return success();
  }

  LogicalResult lowerBody() {
    SmallVector<Operation *> ops;
    for (Operation &op : entry.getBody().getOps()) {
      ops.push_back(&op);
      if (auto reserve = dyn_cast<lazy::ReserveOp>(op))
        reserved.insert(reserve.getIndex());
    }
    builder.createBlock(&entry.getBody(), entry.getBody().end());
    failureBlock = builder.getBlock();
    LLVM::ReturnOp::create(builder, builder.constant(i32, 1));

    // Backwards, splitting a block moves each op only once.
    for (Operation *op : llvm::reverse(ops)) {
      builder.moveTo(op);
      LogicalResult result =
          TypeSwitch<Operation *, LogicalResult>(op)
              .Case<lazy::GetOp, lazy::ReleaseOp, lazy::ReserveOp, lazy::SetOp,
                    lazy::MarkWrittenOp, lazy::BeginStepOp, lazy::EndStepOp,
                    memref::AllocOp, gpu::MemcpyOp, te::CheckOp,
                    func::ReturnOp>([&](auto request) {
                if (failed(lower(request)))
                  return failure();
                request.erase();
                return success();
              })
              .Default(success());
      if (failed(result))
        return failure();
    }
    for (Operation *handle : handles)
      if (handle->use_empty())
        handle->erase();
    if (delivered.size() != info.outputs.size())
      return mismatch(entry, "the number of outputs");
    return success();
  }

  /// Goes on only if `condition` holds, and else to `otherwise`.
  void require(Value condition, Block *otherwise) {
    Block *before = builder.getBlock();
    Block *after = before->splitBlock(builder.getInsertionPoint());
    builder.setInsertionPointToEnd(before);
    LLVM::CondBrOp::create(builder, condition, after, otherwise);
    builder.setInsertionPointToStart(after);
  }

  void requireSuccess(Value status) {
    require(LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::eq, status,
                                 builder.constant(i32, 0)),
            failureBlock);
  }

  Value requirePointer(Value pointer) {
    Value null = LLVM::ZeroOp::create(builder, builder.pointerType);
    require(
        LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, pointer, null),
        failureBlock);
    return pointer;
  }

  /// `sizes` count only if the description leaves one open.
  Value reserve(uint64_t index, ValueRange sizes) {
    ArrayRef<int64_t> described = info.outputs[index].shape;
    Value shape = llvm::is_contained(described, abi::kDynamicExtent)
                      ? builder.storeOnStack(sizes).first
                      : builder.addressOfShape(described);
    return requirePointer(
        builder.callField(offsetof(abi::Sink, reserve), builder.pointerType,
                          {sink, builder.constant(i64, index), shape}));
  }

  /// The bytes of one element of a dense buffer of any shape.
  static std::optional<int64_t> getElementBytes(Type type) {
    auto buffer = dyn_cast<MemRefType>(type);
    if (!buffer || !isDense(buffer))
      return std::nullopt;
    return getBufferBytes(MemRefType::get({}, buffer.getElementType()));
  }

  /// The planner leaves those of dynamic shape, and numbers their buffers.
  LogicalResult lower(memref::AllocOp op) {
    MemRefType type = op.getType();
    std::optional<int64_t> elementBytes = getElementBytes(type);
    bool isOnHost =
        op->hasAttr(kHostBufferAttr) && getBackend(entry).hasOwnMemory();
    auto number = op->getAttrOfType<IntegerAttr>(isOnHost ? kHostBufferAttr
                                                          : kDynamicBufferAttr);
    if (!elementBytes || (type.hasStaticShape() && !isOnHost) || !number)
      return emitError(op.getLoc())
             << "cannot allocate " << type
             << ": --ingle-plan-workspace places buffers, which must be dense";
    SmallVector<Value> sizes = getSizes(type, op.getDynamicSizes());
    Value data = requirePointer(builder.callField(
        isOnHost ? offsetof(abi::Instance, allocateOnHost)
                 : offsetof(abi::Instance, allocate),
        builder.pointerType,
        {instance, builder.constant(i64, number.getInt()),
         builder.storeOnStack(sizes).first, builder.constant(i64, sizes.size()),
         builder.constant(i64, *elementBytes)}));
    op.replaceAllUsesWith(builder.toBuffer(data, type, sizes));
    return success();
  }

  LogicalResult lower(gpu::MemcpyOp op) {
    bool isDownload = te::liesOnHost(op.getDst());
    Value onHost = isDownload ? op.getDst() : op.getSrc();
    Value onDevice = isDownload ? op.getSrc() : op.getDst();
    auto type = cast<MemRefType>(onDevice.getType());
    std::optional<int64_t> elementBytes = getElementBytes(onHost.getType());
    bool isOneElement = type.hasStaticShape() && type.getNumElements() == 1;
    if (!getBackend(entry).hasOwnMemory() || op.getAsyncToken() ||
        !elementBytes || isDownload == te::liesOnHost(op.getSrc()) ||
        !(type.getLayout().isIdentity() || isOneElement))
      return emitError(op.getLoc(), "gpu.memcpy must copy a dense buffer "
                                    "between a function's GPU and its host");
    Value device =
        MemRefDescriptor(
            builder.castTo(builder.converter.convertType(type), onDevice))
            .bufferPtr(builder, op.getLoc(), builder.converter, type);
    Value host = builder.toPointer(onHost);
    requireSuccess(builder.callField(
        isDownload ? offsetof(abi::Instance, download)
                   : offsetof(abi::Instance, upload),
        i32,
        {instance, isDownload ? host : device, isDownload ? device : host,
         multiply(*elementBytes, builder.getSizes(onHost))}));
    return success();
  }

  LogicalResult lower(lazy::GetOp op) {
    if (failed(checkBuffer(op, "weight", info.weights, op.getIndex(),
                           op.getType())))
      return failure();
    SmallVector<Value> operands = {source,
                                   builder.constant(i64, op.getIndex())};
    TypedValue<ShapedType> rows = op.getRows();
    if (rows && !getElementBytes(rows.getType()))
      return emitError(op.getLoc(), "the rows of lazy.get must be dense");
    if (rows)
      operands.append(
          {builder.toPointer(rows), multiply(1, builder.getSizes(rows))});
    Value data = requirePointer(builder.callField(
        rows ? offsetof(abi::Source, getRows) : offsetof(abi::Source, get),
        builder.pointerType, operands));
    op.replaceAllUsesWith(builder.toBuffer(data, op.getType()));
    return success();
  }

  LogicalResult lower(lazy::ReleaseOp op) {
    builder.callField(offsetof(abi::Source, release), Type(),
                      {source, builder.constant(i64, op.getIndex())});
    return success();
  }

  LogicalResult lower(lazy::ReserveOp op) {
    if (failed(checkBuffer(op, "output", info.outputs, op.getIndex(),
                           op.getType())))
      return failure();
    SmallVector<Value> sizes = getSizes(op.getType(), op.getDynamicExtents());
    Value data = reserve(op.getIndex(), sizes);
    op.replaceAllUsesWith(op.getType().hasStaticShape()
                              ? builder.toBuffer(data, op.getType())
                              : builder.toBuffer(data, op.getType(), sizes));
    return success();
  }

  LogicalResult lower(lazy::SetOp op) {
    uint64_t index = op.getIndex();
    Value value = op.getValue();
    if (failed(checkBuffer(op, "output", info.outputs, index, value.getType())))
      return failure();
    if (!reserved.contains(index)) {
      if (getBackend(entry).hasOwnMemory())
        return emitError(op.getLoc(),
                         "on a GPU, lazy.set needs a lazy.reserve");
      SmallVector<Value> sizes = builder.getSizes(value);
      Value to = reserve(index, sizes), from = builder.toPointer(value);
      // The sizes of an empty buffer of static shape are not to be trusted.
      Value bytes = ABIBuilder::isPlainBuffer(value.getType())
                        ? builder.constant(i64, *info.outputs[index].getBytes())
                        : multiply(*getElementBytes(value.getType()), sizes);
      LLVM::MemcpyOp::create(builder, to, from, bytes, /*isVolatile=*/false);
    } else if (!isReserved(value, index)) {
      return emitError(op.getLoc())
             << "output " << index << " of '" << info.name
             << "' is reserved, but lazy.set delivers another buffer";
    }
    return deliver(index);
  }

  LogicalResult deliver(uint64_t index) {
    delivered.insert(index);
    requireSuccess(builder.callField(offsetof(abi::Sink, deliver), i32,
                                     {sink, builder.constant(i64, index)}));
    return success();
  }

  static bool isReserved(Value value, uint64_t index) {
    while (auto view = value.getDefiningOp<ViewLikeOpInterface>())
      value = view.getViewSource();
    auto reserve = value.getDefiningOp<lazy::ReserveOp>();
    return reserve && reserve.getIndex() == index;
  }

  LogicalResult lower(lazy::MarkWrittenOp) {
    Value offset = builder.constant(i64, offsetof(abi::Instance, stateWritten));
    Value flag = LLVM::GEPOp::create(builder, builder.pointerType,
                                     builder.getI8Type(), instance, offset);
    LLVM::StoreOp::create(builder, builder.constant(i32, 1), flag);
    return success();
  }

  /// The calls are made even when nothing is timed. That costs nanoseconds, and
  /// a branch around each would give LLVM far more to compile.
  LogicalResult lower(lazy::BeginStepOp op) {
    builder.callField(offsetof(abi::Instance, beginStep), Type(),
                      {instance, builder.constant(i64, stepPlaces.at(op)),
                       builder.castTo(i64, op.getFlops()),
                       builder.castTo(i64, op.getBytes())});
    return success();
  }

  LogicalResult lower(lazy::EndStepOp) {
    builder.callField(offsetof(abi::Instance, endStep), Type(), instance);
    return success();
  }

  LogicalResult lower(te::CheckOp op) {
    Block *report = builder.createBlock(failureBlock);
    Value values = builder.storeOnStack(op.getValues()).first;
    builder.callField(offsetof(abi::Instance, fail), Type(),
                      {instance, builder.addressOfString(op.getMessage()),
                       builder.addressOfString(describePlace(op.getLoc())),
                       values, builder.constant(i64, op.getValues().size())});
    LLVM::BrOp::create(builder, failureBlock);
    builder.moveTo(op);
    require(op.getCondition(), report);
    return success();
  }

  LogicalResult lower(func::ReturnOp) {
    LLVM::ReturnOp::create(builder, builder.constant(i32, 0));
    return success();
  }

  ABIBuilder &builder;
  FunctionInfo &info;
  ArrayRef<TensorInfo> state;
  llvm::StringMap<size_t> statePlaces;
  DenseMap<Operation *, size_t> stepPlaces;
  Type i32, i64;
  LLVM::LLVMFuncOp entry;
  Value instance, source, sink;
  /// What stands for the source and the sink until their users are lowered.
  SmallVector<Operation *> handles;
  Block *failureBlock = nullptr;
  DenseSet<uint64_t> reserved, delivered;
};
} // namespace

FailureOr<LLVM::LLVMFuncOp> ingle::buildEntryPoint(ABIBuilder &builder,
                                                   func::FuncOp function,
                                                   BlockArgument instance,
                                                   FunctionInfo &info,
                                                   ArrayRef<TensorInfo> state) {
  return EntryPointBuilder(builder, info, state).build(function, instance);
}
