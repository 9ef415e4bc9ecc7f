//===- Views.cpp - Which ops share memory, and which change it ------------===//
//
// Ops go by name here, so that it does not matter whether they have a record.
//
//===----------------------------------------------------------------------===//

#include "Views.h"

#include "Utils.h"

#include "ingle/Dialect/Torch/IR/TorchAttributes.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace ingle::torch {

/// "add_" for `aten.add_.Tensor`.
static StringRef getStem(Operation *op) {
  return getTorchName(op).split('.').second.split('.').first;
}

static bool isOneOf(StringRef name, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, name);
}

namespace {
/// Writes ATen ops on tensors of unknown shape.
struct AtenWriter {
  Value op(StringRef name, ValueRange operands, Type type = {}) {
    return createTorchOp(builder, loc, name, operands,
                         type ? type : getTensorType());
  }
  Value integer(int64_t value) {
    return ConstantIntOp::create(builder, loc, builder.getType<IntType>(),
                                 builder.getI64IntegerAttr(value));
  }
  Value list(Type element, ValueRange elements) {
    return PrimListConstructOp::create(
        builder, loc, builder.getType<ListType>(element), elements);
  }
  Value reshapeLike(Value tensor, Value model) {
    Type sizes = builder.getType<ListType>(builder.getType<IntType>());
    return op("aten.view", {tensor, op("aten.size", model, sizes)});
  }
  Value copy(Value into, Value from) {
    Value nonBlocking = ConstantBoolOp::create(
        builder, loc, builder.getType<BoolType>(), builder.getBoolAttr(false));
    return op("aten.copy", {into, from, nonBlocking});
  }
  Type getTensorType() {
    return ValueTensorType::get(builder.getContext(), false, {}, nullptr,
                                nullptr);
  }

  OpBuilder &builder;
  Location loc;
};
} // namespace

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

static bool isWholeSlice(Operation *slice) {
  auto isNoneOr = [&](unsigned index, int64_t value) {
    Value operand = slice->getOperand(index);
    return isa<NoneType>(operand.getType()) || getConstantInt(operand) == value;
  };
  return isNoneOr(2, 0) && isNoneOr(3, INT64_MAX) && isNoneOr(4, 1);
}

View View::of(Operation *op) {
  using Rule = std::pair<Kind, unsigned>; // With the number of operands.
  auto [kind, numOperands] =
      llvm::StringSwitch<Rule>(getTorchName(op))
          .Cases({"aten.alias", "aten.detach", "aten.detach_", "prim.data"},
                 {Identity, 1})
          .Case("aten.requires_grad_", {Identity, 2})
          .Case("aten.squeeze", {Reshape, 1})
          .Cases({"aten.view", "aten.view_as", "aten._unsafe_view",
                  "aten.squeeze.dim", "aten.squeeze.dims", "aten.unsqueeze"},
                 {Reshape, 2})
          .Case("aten.unflatten.int", {Reshape, 3})
          .Cases({"aten.t", "aten.mT", "aten.mT.a", "aten.numpy_T",
                  "aten.numpy_T.a"},
                 {Swap, 1})
          .Cases({"aten.transpose.int", "aten.swapaxes", "aten.swapdims"},
                 {Swap, 3})
          .Case("aten.permute", {Permute, 2})
          .Cases({"aten.movedim.int", "aten.movedim.intlist",
                  "aten.moveaxis.int", "aten.moveaxis.intlist"},
                 {Move, 3})
          .Case("aten.slice.Tensor", {Slice, 5})
          .Case("aten.narrow", {Narrow, 4})
          .Case("aten.select.int", {Select, 3})
          .Cases({"aten.chunk", "aten.split", "aten.split.Tensor",
                  "aten.split.sizes", "aten.split_with_sizes",
                  "aten.unsafe_chunk"},
                 {Split, 3})
          .Case("aten.unbind.int", {Unbind, 2})
          .Cases({"aten.expand_as", "aten.broadcast_to"}, {ReadOnly, 2})
          .Case("aten.expand", {ReadOnly, 3})
          .Cases({"aten.diagonal", "aten.unfold"}, {ReadOnly, 4})
          .Default({None, 0});
  if (op->getNumOperands() != numOperands || op->getNumResults() != 1)
    return {};
  return {kind == Slice && isWholeSlice(op) ? Identity : kind, op};
}

bool View::repeatsElements() const {
  return kind == ReadOnly && getStem(op) != "diagonal";
}

static Value reapply(OpBuilder &builder, Operation *op, Value tensor) {
  Operation *copy = builder.clone(*op);
  copy->setOperand(0, tensor);
  return copy->getResult(0);
}

static ValueRange getPieces(AtenWriter &aten, const View &view, Value base) {
  SmallVector<Type> types(view.numPieces, aten.getTensorType());
  return PrimListUnpackOp::create(aten.builder, aten.loc, types,
                                  reapply(aten.builder, view.op, base))
      .getElements();
}

Value View::apply(OpBuilder &builder, Value base, Value first) const {
  if (base == op->getOperand(0))
    return first;
  AtenWriter aten{builder, op->getLoc()};
  // The list of sizes may have changed since.
  if (kind == Reshape)
    return aten.reshapeLike(base, first);
  return numPieces ? getPieces(aten, *this, base)[piece]
                   : reapply(builder, op, base);
}

/// Null unless `dims` is a constant permutation.
static Value invertPermutation(AtenWriter &aten, Value dims) {
  auto list = dims.getDefiningOp<PrimListConstructOp>();
  if (!list)
    return nullptr;
  int64_t rank = list->getNumOperands();
  SmallVector<Value> inverse(rank);
  for (auto [index, element] : llvm::enumerate(list.getElements())) {
    std::optional<int64_t> dim = getConstantInt(element);
    if (!dim || *dim < -rank || *dim >= rank || inverse[(*dim + rank) % rank])
      return nullptr;
    inverse[(*dim + rank) % rank] = aten.integer(static_cast<int64_t>(index));
  }
  return aten.list(aten.builder.getType<IntType>(), inverse);
}

static Value invertNarrow(AtenWriter &aten, Operation *narrow, Value base,
                          Value value) {
  Type intType = aten.builder.getType<IntType>();
  Value dim = narrow->getOperand(1);
  Value start = narrow->getOperand(2);
  // A negative start plus the length may be 0, which as an end is the front.
  if (getConstantInt(start).value_or(-1) < 0)
    start = aten.op("aten.remainder.int",
                    {start, aten.op("aten.size.int", {base, dim}, intType)},
                    intType);
  Value end = aten.op("aten.add.int", {start, narrow->getOperand(3)}, intType);
  return aten.op("aten.slice_scatter",
                 {base, value, dim, start, end, aten.integer(1)});
}

Value View::invert(OpBuilder &builder, Location loc, Value base,
                   Value value) const {
  AtenWriter aten{builder, loc};
  OperandRange arguments = op->getOperands().drop_front();
  switch (kind) {
  case Identity:
    return value;
  case Reshape:
    return aten.reshapeLike(value, base);
  case Swap:
    return aten.op(getTorchName(op), llvm::to_vector(llvm::concat<Value>(
                                         ValueRange(value), arguments)));
  case Permute: {
    Value dims = invertPermutation(aten, arguments[0]);
    return dims ? aten.op("aten.permute", {value, dims}) : nullptr;
  }
  case Move:
    return aten.op(getTorchName(op), {value, arguments[1], arguments[0]});
  case Slice:
  case Select: {
    SmallVector<Value> operands = {base, value};
    llvm::append_range(operands, arguments);
    return aten.op(kind == Slice ? "aten.slice_scatter" : "aten.select_scatter",
                   operands);
  }
  case Narrow:
    return invertNarrow(aten, op, base, value);
  case Split:
  case Unbind: {
    SmallVector<Value> pieces = getPieces(aten, *this, base);
    pieces[piece] = value;
    return aten.op(kind == Split ? "aten.cat" : "aten.stack",
                   {aten.list(aten.getTensorType(), pieces), arguments.back()});
  }
  case None:
  case ReadOnly:
    return nullptr;
  }
  llvm_unreachable("unknown kind of view");
}

bool readsNoElements(Operation *op) {
  return isOneOf(getStem(op), {"device", "dim", "dtype", "numel", "size"});
}

bool copiesOnlyIfNeeded(Operation *op) {
  return isOneOf(getStem(op),
                 {"alpha_dropout", "atleast_1d", "atleast_2d", "atleast_3d",
                  "contiguous", "cpu", "dropout", "feature_alpha_dropout",
                  "feature_dropout", "flatten", "positive", "ravel", "reshape",
                  "reshape_as", "to", "type_as"});
}

//===----------------------------------------------------------------------===//
// In-place ops
//===----------------------------------------------------------------------===//

/// PyTorch ends the name of an in-place op, before its overload, with one '_'.
static bool hasInPlaceName(Operation *op) {
  StringRef stem = getStem(op);
  return (stem.ends_with("_") && !stem.ends_with("__")) ||
         isOneOf(stem, {"__iand__", "__ilshift__", "__ior__", "__irshift__",
                        "__ixor__"});
}

bool changesContainer(Operation *op) {
  if (op->getNumOperands() == 0 ||
      !isa<ListType, DictType>(op->getOperand(0).getType()))
    return false;
  return op->hasTrait<Mutates>() || hasInPlaceName(op) ||
         isOneOf(getStem(op), {"Delete", "_set_item", "append", "clear",
                               "extend", "insert", "pop", "popitem", "remove",
                               "reverse", "setdefault", "sort", "update"});
}

bool changesTensor(Operation *op) {
  return op->getNumOperands() != 0 && op->getNumResults() <= 1 &&
         isa<NonValueTensorType>(op->getOperand(0).getType()) &&
         hasInPlaceName(op) && View::of(op).kind != View::Identity;
}

bool changesLayout(Operation *op) {
  return isOneOf(getStem(op),
                 {"as_strided_", "resize_", "resize_as_", "set_", "squeeze_",
                  "swapaxes_", "swapdims_", "t_", "transpose_", "unsqueeze_"});
}

static std::string getTwinName(Operation *op) {
  StringRef name = getTorchName(op);
  StringRef irregular =
      llvm::StringSwitch<StringRef>(name)
          .Case("aten._index_put_impl_", "aten.index_put")
          .Case("aten.bernoulli_.float", "aten.bernoulli.p")
          .Cases({"aten.copy_.Tensor", "aten.copy_"}, "aten.copy")
          .Cases({"aten.copy_.int", "aten.copy_.float", "aten.zero_"},
                 "aten.fill.Scalar")
          .Case("aten.float_power_.Scalar", "aten.float_power.Tensor_Scalar")
          .Case("aten.float_power_.Tensor", "aten.float_power.Tensor_Tensor")
          .Case("aten.floor_divide_.Tensor", "aten.floor_divide")
          .Case("aten.normal_", "aten.normal_functional")
          .Case("aten.pow_.Scalar", "aten.pow.Tensor_Scalar")
          .Case("aten.pow_.Tensor", "aten.pow.Tensor_Tensor")
          .Default("");
  if (!irregular.empty())
    return irregular.str();
  StringRef stem = getStem(op);
  size_t start = stem.data() - name.data();
  // The '_' of "add_", or the 'i' of "__iand__".
  return name.str().erase(
      stem.ends_with("__") ? start + 2 : start + stem.size() - 1, 1);
}

Value createFunctionalTwin(OpBuilder &builder, Operation *op,
                           SmallVector<Value> operands) {
  AtenWriter aten{builder, op->getLoc()};
  StringRef name = getTorchName(op);
  if (name == "aten.zero_")
    operands.push_back(aten.integer(0));
  if (name == "aten.copy_.Tensor" && operands.size() == 2)
    return aten.copy(operands[0], operands[1]);
  if (name == "aten._index_put_impl_" && operands.size() == 5)
    operands.pop_back();
  Value self = operands[0];
  if (name == "aten.polygamma_" && operands.size() == 2)
    std::swap(operands[0], operands[1]);
  Value result = aten.op(getTwinName(op), operands);
  // These keep shape and dtype anyway, and a copy would hide that only a part
  // is written.
  if (isOneOf(getStem(result.getDefiningOp()),
              {"copy", "fill", "index_add", "index_copy", "index_fill",
               "index_put", "relu", "scatter", "scatter_add"}))
    return result;
  Value stored = aten.copy(self, result);
  stored.getDefiningOp()->setAttr(kInPlaceAttr, builder.getStringAttr(name));
  return stored;
}

} // namespace ingle::torch
