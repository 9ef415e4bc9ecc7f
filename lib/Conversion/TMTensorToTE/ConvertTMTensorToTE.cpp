//===- ConvertTMTensorToTE.cpp - From tm_tensor to tensor expressions -----===//
//
// torch-mlir makes these ops of ATen ops, so they go through the lowerings of
// those, and get the same kernels as a model that comes from PyTorch.
//
//===----------------------------------------------------------------------===//

#include "Ops/Indexing.h"

#include "ingle/Conversion/TMTensorToTE/Passes.h"
#include "ingle/Conversion/TorchToTE/Arguments.h"
#include "ingle/Dialect/TE/Analysis/Limits.h"
#include "ingle/Dialect/TMTensor/IR/TMTensorOps.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTTMTENSORTOTE
#include "ingle/Conversion/TMTensorToTE/Passes.h.inc"
} // namespace ingle

using namespace ingle;
using namespace ingle::lowering;
using mlir::Operation;
using mlir::Value;
namespace arith = mlir::arith;

static Value getYielded(mlir::Block &body) { return body.back().getOperand(0); }

namespace {
/// The order that the body of a sort or a topk states.
struct SortOrder {
  /// The tensor whose elements it compares.
  unsigned key;
  bool descends;
  bool isUnsigned;
};

class TMTensorConverter {
public:
  explicit TMTensorConverter(mlir::MLIRContext *context) : te(context) {}

  LogicalResult replace(mlir::DestinationStyleOpInterface op);

private:
  /// Each gives the op's first results, or all of them.
  FailureOr<Tensors> convert(tm_tensor::AttentionOp op);
  FailureOr<Tensors> convert(tm_tensor::ScanOp op);
  FailureOr<Tensors> convert(tm_tensor::ScatterOp op);
  FailureOr<Tensors> convert(tm_tensor::SortOp op);
  FailureOr<Tensors> convert(tm_tensor::TopkOp op);

  Tensor wrap(Value tensor);
  FailureOr<Tensors> lower(StringRef atenOp, ArrayRef<TorchValue> arguments);
  FailureOr<SortOrder> readOrder(mlir::Block &body);
  FailureOr<Tensors> takeFirst(const Tensors &tensors, int64_t axis,
                               const Size &count, SortOrder order);
  FailureOr<Value> fit(Tensor tensor, Value destination);

  Lowerings table;
  Lowering te;
};
} // namespace

/// Integers count as signed.
Tensor TMTensorConverter::wrap(Value tensor) {
  mlir::Type element = mlir::getElementTypeOrSelf(tensor);
  if (element.isInteger())
    element =
        mlir::IntegerType::get(te.getContext(), element.getIntOrFloatBitWidth(),
                               mlir::IntegerType::Signed);
  return {&te, tensor, *getDType(element)};
}

FailureOr<Tensors> TMTensorConverter::lower(StringRef atenOp,
                                            ArrayRef<TorchValue> arguments) {
  FailureOr<TorchValue> result = (*table.find(atenOp))(te, arguments);
  if (failed(result))
    return failure();
  List *list = result->getList();
  Tensors tensors;
  for (const TorchValue &value :
       list ? ArrayRef(list->elements) : ArrayRef<TorchValue>(*result))
    tensors.push_back(std::get<Tensor>(value));
  return tensors;
}

FailureOr<Tensors> TMTensorConverter::convert(tm_tensor::AttentionOp op) {
  mlir::ValueRange inputs = op.getInputs();
  TorchValue mask, scale;
  if (inputs.size() == 4)
    mask = wrap(inputs[3]);
  if (op.getScale())
    scale = Number(op.getScale()->convertToDouble());
  return lower("aten.scaled_dot_product_attention",
               {wrap(inputs[0]), wrap(inputs[1]), wrap(inputs[2]), mask,
                /*dropout=*/Number(0.0), /*isCausal=*/Number(false), scale,
                /*sharesHeads=*/Number(false)});
}

/// The ATen op for a scan with this body, or "".
static StringRef findRunningOp(mlir::Block &body) {
  Operation *step = getYielded(body).getDefiningOp();
  if (!step || body.getArgument(0).getType().isInteger(1) ||
      !std::is_permutation(step->operand_begin(), step->operand_end(),
                           body.args_begin(), body.args_end(),
                           std::equal_to<Value>()))
    return "";
  return llvm::TypeSwitch<Operation *, StringRef>(step)
      .Case<arith::AddFOp, arith::AddIOp>([](auto) { return "aten.cumsum"; })
      .Case<arith::MulFOp, arith::MulIOp>([](auto) { return "aten.cumprod"; })
      .Case<arith::MaximumFOp, arith::MaxSIOp>(
          [](auto) { return "aten.cummax"; })
      .Case<arith::MinimumFOp, arith::MinSIOp>(
          [](auto) { return "aten.cummin"; })
      .Default([](Operation *) { return ""; });
}

FailureOr<Tensors> TMTensorConverter::convert(tm_tensor::ScanOp op) {
  StringRef workaround = "state it as a te.scan or an scf.for";
  if (!op.getInclusive())
    return te.refuse(workaround) << "it is not inclusive";
  if (!op.getResult(1).use_empty())
    return te.refuse("take the last slice of its first result")
           << "its accumulator is used";
  StringRef running = findRunningOp(*op.getBody());
  if (running.empty())
    return te.refuse(workaround)
           << "its body must be one sum, product, maximum or minimum, of "
              "floats or of signed integers";
  Tensor x = wrap(op.getInputs()[0]);
  SmallVector<TorchValue> arguments = {x, Number(op.getDimension())};
  // Without a dtype, a total of integers would be int64.
  if (running == "aten.cumsum" || running == "aten.cumprod")
    arguments.emplace_back(Number(getCode(x.dtype)));
  FailureOr<Tensors> results = lower(running, arguments);
  if (succeeded(results))
    results->truncate(1);
  return results;
}

/// Gives `scatter` a copy of `body`, which takes its arguments the other way
/// round.
static void copyCombiner(te::ScatterOp scatter, mlir::Block &body) {
  mlir::OpBuilder builder(scatter.getContext());
  mlir::Location loc = body.back().getLoc();
  mlir::Block *combiner = builder.createBlock(
      &scatter.getCombiner(), {}, body.getArgumentTypes(), {loc, loc});
  mlir::IRMapping mapping;
  mapping.map(body.getArguments(), llvm::reverse(combiner->getArguments()));
  for (Operation &op : body.without_terminator())
    builder.clone(op, mapping);
  te::YieldOp::create(builder, loc, mapping.lookupOrDefault(getYielded(body)));
}

FailureOr<Tensors> TMTensorConverter::convert(tm_tensor::ScatterOp op) {
  Tensor updates = wrap(op.getInputs()[0]), indices = wrap(op.getInputs()[1]);
  Tensor self = wrap(op.getOutputs()[0]);
  Sizes range = updates.extents(), sizes = self.extents();
  // The part of the destination that one update covers.
  Sizes window(self.rank() + 1 - updates.rank(), 1);
  window.append(range.begin() + 1, range.end());
  if (Extents(range).isEmpty())
    return Tensors{self};
  if (!te.unify(range[0], indices.extent(0)) || !te.areAtMost(window, sizes))
    return te.refuse() << "updates of shape " << show(range)
                       << " with indices of shape " << show(indices.extents())
                       << " do not fit shape " << show(sizes);

  ArrayRef<int64_t> axes = op.getDimensionMap();
  auto countPlaces = [&](int64_t axis) {
    return sizes[axis] - window[axis] + 1;
  };
  for (int64_t column : llvm::seq<int64_t>(std::ssize(axes))) {
    Tensor offsets = te.compute({indices.extent(0)}, [&](const Indices &i) {
      return indices[{i[0], column}].to(DType::Int64);
    });
    if (failed(checkIndices(te, offsets, countPlaces(axes[column]),
                            Negative::IsError)))
      return failure();
  }
  Tensor result = te.scatter(self, range, [&](const Indices &i) {
    Indices at =
        Indices(self.rank() + 1 - updates.rank(), 0).then(i.last(i.size() - 1));
    for (auto [column, axis] : llvm::enumerate(axes))
      at[axis] = at[axis] +
                 clampIndex(te, indices[{i[0], static_cast<int64_t>(column)}],
                            countPlaces(axis), Negative::IsError);
    return Put{at, updates[i]};
  });
  if (mlir::Block &body = *op.getBody();
      getYielded(body) != body.getArgument(0))
    copyCombiner(result.value.getDefiningOp<te::ScatterOp>(), body);
  return Tensors{result};
}

FailureOr<SortOrder> TMTensorConverter::readOrder(mlir::Block &body) {
  Operation *test = getYielded(body).getDefiningOp();
  // The name of a predicate that orders is a kind, and lt, le, gt or ge.
  StringRef predicate;
  if (auto ints = mlir::dyn_cast_if_present<arith::CmpIOp>(test))
    predicate = stringifyEnum(ints.getPredicate());
  else if (auto floats = mlir::dyn_cast_if_present<arith::CmpFOp>(test))
    predicate = stringifyEnum(floats.getPredicate());
  if (predicate.size() == 3 && (predicate[1] == 'l' || predicate[1] == 'g')) {
    for (unsigned first : llvm::seq(body.getNumArguments()))
      if (test->getOperand(0) == body.getArgument(first) &&
          test->getOperand(1) == body.getArgument(first ^ 1))
        return SortOrder{first / 2, (predicate[1] == 'g') == (first % 2 == 0),
                         mlir::isa<arith::CmpIOp>(test) && predicate[0] == 'u'};
  }
  return te.refuse("compute a tensor of keys, and sort by that")
         << "its body must be one comparison that orders a pair of its "
            "arguments";
}

/// The first `count` elements of each tensor, in the order of one of them.
FailureOr<Tensors> TMTensorConverter::takeFirst(const Tensors &tensors,
                                                int64_t axis, const Size &count,
                                                SortOrder order) {
  Tensor keys = tensors[order.key];
  for (Tensor other : tensors)
    if (!te.agree(other.extents(), keys.extents()))
      return te.refuse() << "shapes " << show(other.extents()) << " and "
                         << show(keys.extents()) << " differ";
  // The other reading of the top bit is the order with that bit flipped.
  bool flips =
      !isFloat(keys.dtype) && order.isUnsigned != isUnsigned(keys.dtype);
  if (flips)
    keys = te.map(keys, [](Scalar x) {
      return x.dtype == DType::Bool ? ~x : x ^ Number::lowest(x.dtype);
    });
  FailureOr<Tensors> found = lower(
      "aten.topk", {keys, TorchValue::of(te.size(count)), Number(axis),
                    Number(order.descends), /*mustBeSorted=*/Number(true)});
  if (failed(found))
    return failure();

  Tensor positions = (*found)[1];
  Tensors results;
  for (Tensor x : tensors)
    results.push_back(
        x.value == keys.value
            ? found->front()
            : te.compute(positions.extents(), [&](const Indices &i) {
                return x[i.with(axis, te.subscript(positions[i]))];
              }));
  return results;
}

FailureOr<Tensors> TMTensorConverter::convert(tm_tensor::SortOp op) {
  FailureOr<SortOrder> order = readOrder(*op.getBody());
  if (failed(order))
    return failure();
  Tensors tensors;
  for (Value output : op.getOutputs())
    tensors.push_back(wrap(output));
  int64_t axis = op.getDimension();
  return takeFirst(tensors, axis, tensors[order->key].extent(axis), *order);
}

FailureOr<Tensors> TMTensorConverter::convert(tm_tensor::TopkOp op) {
  if (op.getInputs().size() == 2)
    return te.refuse("look them up at the positions that it finds")
           << "it takes the positions of its values";
  FailureOr<SortOrder> order = readOrder(*op.getBody());
  if (failed(order))
    return failure();
  int64_t axis = op.getDimension();
  Tensor values = wrap(op.getInputs()[0]);
  Tensor positions = te.compute(values.extents(), [&](const Indices &i) {
    return te.position(i[axis]).to(DType::Int32);
  });
  // What the outs hold competes too. It comes last, so it loses a tie, as the
  // placeholders that torch-mlir puts there must.
  Tensors all = {values, positions};
  for (auto [tensor, output] : llvm::zip_equal(all, op.getOutputs())) {
    FailureOr<Tensors> joined =
        lower("aten.cat", {te.makeList({tensor, wrap(output)}), Number(axis)});
    if (failed(joined))
      return failure();
    tensor = joined->front();
  }
  return takeFirst(all, axis, wrap(op.getOutputs()[0]).extent(axis), *order);
}

/// The tensor with the type and the sizes of the result that it replaces.
FailureOr<Value> TMTensorConverter::fit(Tensor tensor, Value destination) {
  Sizes sizes = te::getSizes(destination);
  if (!te.agree(tensor.extents(), sizes))
    return te.refuse() << "it gives shape " << show(tensor.extents())
                       << ", but its outs have " << show(sizes);
  if (tensor.extents() != sizes)
    tensor = te.compute(sizes, [&](const Indices &i) { return tensor[i]; });
  return te.round(tensor).value;
}

LogicalResult TMTensorConverter::replace(mlir::DestinationStyleOpInterface op) {
  if (failed(te::verifyTensorTypes(op->getLoc(), op->getOperandTypes())))
    return failure();
  te.insertBefore(op);
  te.begin(op, op->getName().getStringRef().str());
  for (mlir::Type type : op->getOperandTypes())
    if (auto tensor = mlir::cast<mlir::RankedTensorType>(type);
        tensor.getRank() > kMaxRank || tensor.getEncoding())
      return te.refuse() << "it takes " << type << ", but the limit is "
                         << kMaxRank << " axes and no encoding";
  for (mlir::Region &region : op->getRegions())
    for (Operation &inner : region.front().without_terminator())
      if (!mlir::isa_and_present<arith::ArithDialect, mlir::math::MathDialect>(
              inner.getDialect()) ||
          !mlir::isPure(&inner))
        return te.refuse("use ops of arith and math that cannot fail")
               << "its body has " << inner.getName().getStringRef();

  using namespace tm_tensor;
  FailureOr<Tensors> results =
      llvm::TypeSwitch<Operation *, FailureOr<Tensors>>(op)
          .Case<AttentionOp, ScanOp, ScatterOp, SortOp, TopkOp>(
              [&](auto known) { return convert(known); });
  if (failed(results))
    return failure();
  for (auto [old, tensor, destination] :
       llvm::zip(op->getResults(), *results, op.getDpsInits())) {
    FailureOr<Value> fitted = fit(tensor, destination);
    if (failed(fitted))
      return failure();
    old.replaceAllUsesWith(*fitted);
  }
  op->erase();
  return success();
}

namespace {
struct ConvertTMTensorToTEPass
    : ingle::impl::ConvertTMTensorToTEBase<ConvertTMTensorToTEPass> {
  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    SmallVector<mlir::DestinationStyleOpInterface> ops;
    if (auto *dialect =
            getContext().getLoadedDialect<tm_tensor::TMTensorDialect>())
      module.walk([&](mlir::DestinationStyleOpInterface op) {
        if (op->getDialect() == dialect)
          ops.push_back(op);
      });
    if (ops.empty())
      return markAllAnalysesPreserved();
    if (failed(te::verifyLimits(module)))
      return signalPassFailure();

    TMTensorConverter converter(&getContext());
    for (mlir::DestinationStyleOpInterface op : ops)
      if (failed(converter.replace(op)))
        signalPassFailure();
    eraseUnused(module);
  }
};
} // namespace
