//===- TensorOps.cpp - Ops on tensors that have no indexing maps ----------===//

#include "ComputeBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

//===----------------------------------------------------------------------===//
// New tensors
//===----------------------------------------------------------------------===//

static Sizes checkSizes(ComputeBuilder &te, ArrayRef<OpFoldResult> old) {
  Sizes shape;
  for (OpFoldResult size : old)
    shape.push_back(te.sizes.toExtent(te.getInteger(size)));
  return te.sizes.resolve(shape);
}

static Value convertFill(ComputeBuilder &te, RankedTensorType type,
                         ValueRange dynamic, Value element) {
  return te.fill(checkSizes(te, getMixedValues(type.getShape(), dynamic, te)),
                 element);
}

/// A constant that is no splat stays, and will be a weight if a load needs it.
static Value convertConstant(ComputeBuilder &te, arith::ConstantOp constant) {
  auto type = cast<RankedTensorType>(constant.getType());
  if (auto splat = dyn_cast<SplatElementsAttr>(constant.getValue()))
    return convertFill(
        te, type, {},
        arith::ConstantOp::create(te, splat.getSplatValue<TypedAttr>()));
  auto indices = dyn_cast<DenseIntElementsAttr>(constant.getValue());
  if (!indices || !type.getElementType().isIndex())
    return constant;
  return arith::ConstantOp::create(
      te, indices.mapValues(te.getI64Type(),
                            [](const APInt &index) { return index; }));
}

static Value convertList(ComputeBuilder &te, tensor::FromElementsOp list) {
  Type element = getConvertedType(list.getType().getElementType());
  auto elements = llvm::map_to_vector(list.getElements(), [&](Value old) {
    return te.castTo(te.lookup(old), element);
  });
  Sizes shape = toSizes(list.getType().getShape());
  Value result = te.compute(shape, element, [&](const IndexExprs &at) {
    return te.pick(linearize(at, shape).materialize(te, te.getLoc()), elements);
  });
  te.lists[result].assign(elements);
  return result;
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

static Value convertCast(ComputeBuilder &te, tensor::CastOp op) {
  Value source = te.lookup(op.getSource());
  if (tensor::preservesStaticInformation(getConvertedType(op.getType()),
                                         source.getType()))
    return source;
  return te.computeResult(
      op, te.getShape(op.getSource()),
      [&](const IndexExprs &at) { return te.read(source, at); });
}

/// Gives the elements of the op's first operand this shape. `locate` takes the
/// subscripts, the result's shape and the source's.
static Value createReshaped(
    ComputeBuilder &te, Operation *op, const Sizes &shape,
    function_ref<IndexExprs(const IndexExprs &, ArrayRef<Size>, ArrayRef<Size>)>
        locate) {
  Value source = te.lookup(op->getOperand(0));
  Sizes to = te.checkShape(op->getResult(0), shape);
  Sizes from = te.getShape(op->getOperand(0));
  // Ranges alone do not show that each quotient is in bounds.
  bool isProved = !isa<tensor::ExpandShapeOp>(op) && from == getSizes(source) &&
                  to == shape && getProduct(from) == getProduct(to);
  return te.compute(
      to, getElementTypeOrSelf(source), [&](const IndexExprs &at) {
        return isProved ? te.loadInBounds(source, locate(at, to, from))
                        : te.load(source, locate(at, to, from));
      });
}

template <typename T>
static ArrayRef<T> takeGroup(ArrayRef<T> list, ArrayRef<int64_t> group) {
  return list.slice(group.front(), group.size());
}

static Value convertCollapse(ComputeBuilder &te, tensor::CollapseShapeOp op) {
  SmallVector<ReassociationIndices, 4> groups = op.getReassociationIndices();
  Sizes parts = te.getShape(op.getSrc()), shape;
  for (ArrayRef<int64_t> group : groups)
    shape.push_back(getProduct(takeGroup<Size>(parts, group)));
  return createReshaped(
      te, op, shape,
      [&](const IndexExprs &at, ArrayRef<Size>, ArrayRef<Size> from) {
        IndexExprs subscripts;
        for (auto [index, group] : llvm::zip_equal(at, groups))
          subscripts.append(delinearize(index, takeGroup(from, group)));
        // A result with no axes has no groups.
        subscripts.resize(from.size());
        return subscripts;
      });
}

static Value convertExpand(ComputeBuilder &te, tensor::ExpandShapeOp op) {
  SmallVector<ReassociationIndices, 4> groups = op.getReassociationIndices();
  Sizes shape = checkSizes(te, op.getMixedOutputShape());
  for (auto [size, group] : llvm::zip_equal(te.getShape(op.getSrc()), groups))
    te.sizes.unify(size, getProduct(takeGroup<Size>(shape, group)));
  return createReshaped(
      te, op, shape,
      [&](const IndexExprs &at, ArrayRef<Size> to, ArrayRef<Size>) {
        IndexExprs subscripts;
        for (ArrayRef<int64_t> group : groups)
          subscripts.push_back(
              linearize(takeGroup<IndexExpr>(at, group), takeGroup(to, group)));
        return subscripts;
      });
}

static Value convertReshape(ComputeBuilder &te, tensor::ReshapeOp op) {
  // Frontends may leave any number where the type states the size.
  Sizes shape;
  for (auto [axis, stated] : llvm::enumerate(op.getType().getShape()))
    shape.push_back(ShapedType::isStatic(stated)
                        ? stated
                        : te.sizes.toExtent(te.sizes.toScalar(te.read(
                              te.lookup(op.getShape()), {int64_t(axis)}))));
  Size before = getProduct(te.getShape(op.getSource()));
  Size after = getProduct(shape);
  te.sizes.require(
      before, SizeChecks::Relation::Equal, after,
      te.sizes.describe("{} elements cannot take a shape that holds {}"),
      {before, after});
  return createReshaped(
      te, op, shape,
      [&](const IndexExprs &at, ArrayRef<Size> to, ArrayRef<Size> from) {
        return IndexExprs(
            dsl::Indices(at.begin(), at.end()).reshape(Sizes(to), Sizes(from)));
      });
}

/// Normalizing has left only the pads by one value.
static Value convertPad(ComputeBuilder &te, tensor::PadOp op) {
  Value source = te.lookup(op.getSource());
  Value value = te.castTo(te.lookup(op.getConstantPaddingValue()),
                          getElementTypeOrSelf(source));
  Sizes shape = te.getShape(op.getSource());
  IndexExprs before;
  for (auto [size, low, high] :
       llvm::zip_equal(shape, op.getMixedLowPad(), op.getMixedHighPad())) {
    dsl::Scalar start = te.getInteger(low);
    before.push_back(te.sizes.scalars.subscript(start));
    size = te.sizes.toExtent(te.sizes.scalars.size(size) + start +
                             te.getInteger(high));
  }
  Value result = te.computeResult(op, shape, [&](IndexExprs at) {
    for (auto [index, low] : llvm::zip_equal(at, before))
      index = index - low;
    return te.load(source, at, value);
  });
  te.paddings[result] = {source, value, before};
  return result;
}

/// Each part is the pad of the one before it.
static Value convertJoin(ComputeBuilder &te, tensor::ConcatOp join) {
  size_t along = join.getDim();
  Sizes shape = te.getShape(join.getInputs().front());
  for (Value part : join.getInputs().drop_front())
    for (auto [axis, size, own] : llvm::enumerate(shape, te.getShape(part)))
      size = axis == along ? size + own : te.sizes.unify(size, own);
  return te.computeResult(join, shape, [&](const IndexExprs &at) {
    Value element =
        te.createZero(getConvertedType(join.getType().getElementType()));
    Size start = te.sizes.resolve(shape[along]);
    for (Value part : llvm::reverse(join.getInputs())) {
      start = start - te.getShape(part)[along];
      IndexExprs within = at;
      within[along] = within[along] - start;
      element = te.load(te.lookup(part), within, element);
    }
    return element;
  });
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

namespace {
/// Where the axes of a tensor lie once it is packed. Upstream's own lowering
/// takes no tiles whose size varies.
struct TiledAxis {
  size_t outer = 0;
  std::optional<size_t> inner;
  Size tile = 1;
};
} // namespace

/// Checks that the tiles cover the plain tensor, and no more if `isExact`.
template <typename PackingOp>
static SmallVector<TiledAxis> checkTiles(ComputeBuilder &te, PackingOp op,
                                         Value plain, Value packed,
                                         bool isExact) {
  Sizes shape = te.getShape(plain), tiled = te.getShape(packed);
  SmallVector<TiledAxis> axes(shape.size());
  ArrayRef<int64_t> order = op.getOuterDimsPerm();
  for (size_t outer : llvm::seq(shape.size()))
    axes[order.empty() ? outer : order[outer]].outer = outer;
  for (auto [number, axis, tile] : llvm::enumerate(
           op.getInnerDimsPos(), checkSizes(te, op.getMixedTiles()))) {
    axes[axis].inner = shape.size() + number;
    axes[axis].tile = te.sizes.unify(tile, tiled[shape.size() + number]);
  }
  for (auto [axis, size] : llvm::zip_equal(axes, shape)) {
    Size room = tiled[axis.outer] * axis.tile;
    te.sizes.require(size,
                     isExact || !axis.inner ? SizeChecks::Relation::Equal
                                            : SizeChecks::Relation::AtMost,
                     room,
                     te.sizes.describe("{} elements do not fit {} tiles of {}"),
                     {size, tiled[axis.outer], axis.tile});
  }
  return axes;
}

static Value convertPack(ComputeBuilder &te, linalg::PackOp op) {
  Value source = te.lookup(op.getSource()), pad = op.getPaddingValue();
  SmallVector<TiledAxis> axes =
      checkTiles(te, op, op.getSource(), op.getDest(), /*isExact=*/!pad);
  if (pad)
    pad = te.castTo(te.lookup(pad), getElementTypeOrSelf(source));
  auto getElement = [&](const IndexExprs &at) {
    IndexExprs subscripts;
    for (const TiledAxis &axis : axes)
      subscripts.push_back(at[axis.outer] * axis.tile +
                           (axis.inner ? at[*axis.inner] : 0));
    return te.load(source, subscripts, pad);
  };
  return te.computeResult(op.getResult(), te.getShape(op.getDest()),
                          getElement);
}

static Value convertUnpack(ComputeBuilder &te, linalg::UnPackOp op) {
  SmallVector<TiledAxis> axes =
      checkTiles(te, op, op.getDest(), op.getSource(), /*isExact=*/false);
  auto getElement = [&](const IndexExprs &at) {
    IndexExprs subscripts(op.getSourceRank());
    for (auto [axis, index] : llvm::zip_equal(axes, at)) {
      subscripts[axis.outer] = index.floorDiv(axis.tile);
      if (axis.inner)
        subscripts[*axis.inner] = index.mod(axis.tile);
    }
    return te.load(te.lookup(op.getSource()), subscripts);
  };
  return te.computeResult(op.getResult(), te.getShape(op.getDest()),
                          getElement);
}

//===----------------------------------------------------------------------===//
// Softmax
//===----------------------------------------------------------------------===//

/// Upstream's decomposition has a maximum that skips NaN, which is no kind of
/// te.reduce, and it would add 16-bit floats in 16 bits.
static Value convertSoftmax(ComputeBuilder &te, linalg::SoftmaxOp op) {
  Sizes shape = te.getShape(op.getInput());
  for (auto [size, other] : llvm::zip_equal(shape, te.getShape(op.getOutput())))
    size = te.sizes.unify(size, other);
  shape = te.sizes.resolve(shape);
  Type stored = getElementTypeOrSelf(op.getInput());
  Type working = stored.isF64() ? stored : te.getF32Type();
  auto along = dsl::Axes::only(op.getDimension());

  auto getScore = [&](const IndexExprs &at) -> Value {
    Value score = te.load(te.lookup(op.getInput()), at);
    return stored == working ? score
                             : arith::ExtFOp::create(te, working, score);
  };
  auto reduceRows = [&](ReduceKind kind, ComputeBuilder::Body getTerm) {
    return te.compute(along.drop(shape), working, [&](const IndexExprs &row) {
      return te.reduce(kind, along.take(shape), [&](const IndexExprs &k) {
        IndexExprs at = row;
        at.insert(at.begin() + op.getDimension(), k.front());
        return getTerm(at);
      });
    });
  };
  Value peaks = reduceRows(ReduceKind::Max, getScore);
  Value powers = te.compute(shape, working, [&](const IndexExprs &at) -> Value {
    Value score = getScore(at), peak = te.load(peaks, along.drop(at));
    return math::ExpOp::create(te, arith::SubFOp::create(te, score, peak));
  });
  Value totals = reduceRows(ReduceKind::Add, [&](const IndexExprs &at) {
    return te.load(powers, at);
  });
  return te.compute(shape, stored, [&](const IndexExprs &at) -> Value {
    Value power = te.load(powers, at), total = te.load(totals, along.drop(at));
    Value share = arith::DivFOp::create(te, power, total);
    return stored == working ? share
                             : arith::TruncFOp::create(te, stored, share);
  });
}

FailureOr<ComputeBuilder::Elements> te::convertTensorOp(ComputeBuilder &te,
                                                        Operation *op) {
  if (auto join = dyn_cast<tensor::ConcatOp>(op);
      join && join.getDim() >= uint64_t(join.getRank()))
    return refuseToConvert(op) << "it has no axis " << int64_t(join.getDim());
  if (isa<linalg::SoftmaxOp>(op)) {
    Type element = getElementTypeOrSelf(op->getOperand(0));
    if (!isa<FloatType>(element) || op->getNumResults() != 1 ||
        op->getResult(0).getType() != op->getOperand(1).getType() ||
        getElementTypeOrSelf(op->getResult(0)) != element)
      return refuseToConvert(op) << "its input, its output and its one result "
                                    "must have floats of one type";
  }

  Value result =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](arith::ConstantOp own) { return convertConstant(te, own); })
          .Case([&](tensor::EmptyOp own) {
            return convertFill(te, own.getType(), own.getDynamicSizes(),
                               te.createZero(own.getType().getElementType()));
          })
          .Case([&](tensor::SplatOp own) {
            return convertFill(te, own.getType(), own.getDynamicSizes(),
                               te.lookup(own.getInput()));
          })
          .Case(
              [&](tensor::FromElementsOp own) { return convertList(te, own); })
          .Case([&](tensor::CastOp own) { return convertCast(te, own); })
          .Case([&](tensor::CollapseShapeOp own) {
            return convertCollapse(te, own);
          })
          .Case(
              [&](tensor::ExpandShapeOp own) { return convertExpand(te, own); })
          .Case([&](tensor::ReshapeOp own) { return convertReshape(te, own); })
          .Case([&](tensor::PadOp own) { return convertPad(te, own); })
          .Case([&](tensor::ConcatOp own) { return convertJoin(te, own); })
          .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp,
                tensor::InsertOp>(
              [&](auto own) { return convertSlice(te, own); })
          .Case([&](linalg::PackOp own) { return convertPack(te, own); })
          .Case([&](linalg::UnPackOp own) { return convertUnpack(te, own); })
          .Case([&](linalg::SoftmaxOp own) { return convertSoftmax(te, own); })
          .Default(Value());
  if (!result)
    return refuseToConvert(op) << "state it with linalg.generic or te.compute";
  return ComputeBuilder::Elements{result};
}
