//===- Builder.h - Tensor expressions written as C++ ------------*- C++ -*-===//
//
//   Tensor product = te.compute({rows, columns}, [&](const Indices &i) {
//     return te.sum({depth}, [&](const Indices &k) {
//       return a[{i[0], k[0]}] * b[{k[0], i[1]}];
//     });
//   });
//
// The builder trusts its caller: shapes and dtypes must fit.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_BUILDER_BUILDER_H
#define INGLE_DIALECT_TE_BUILDER_BUILDER_H

#include "ingle/Dialect/TE/Builder/Indices.h"
#include "ingle/Dialect/TE/Builder/Scalar.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

namespace ingle::te::dsl {

/// A tensor's SSA value, which bodies read with subscripts.
struct Tensor {
  /// `shape`, `size` and `count` are for static shapes. Any shape has extents.
  Shape shape() const { return Shape(getType().getShape()); }
  int64_t rank() const { return getType().getRank(); }
  /// A negative axis counts from the end.
  int64_t size(int64_t axis) const {
    return getType().getDimSize(axis < 0 ? axis + rank() : axis);
  }
  int64_t count() const { return countElements(getType().getShape()); }
  mlir::RankedTensorType getType() const {
    return mlir::cast<mlir::RankedTensorType>(value.getType());
  }

  bool isDynamic() const { return !getType().hasStaticShape(); }
  Size extent(int64_t axis) const {
    return extents()[axis < 0 ? axis + rank() : axis];
  }
  Sizes extents() const { return getSizes(value); }

  /// The subscripts must be in bounds. Where that rests on a check of sizes
  /// that vary, the load gets a guard.
  Scalar operator[](const Indices &i) const;
  /// For subscripts that are in bounds whatever the sizes.
  Scalar loadInBounds(const Indices &i) const;
  /// Gives `pad` where a subscript is out of bounds.
  Scalar loadOr(const Indices &i, Number pad) const;
  /// Reads the tensor as if it were broadcast to the axes of `i`.
  Scalar broadcast(const Indices &i) const {
    return (*this)[i.broadcastFrom(extents())];
  }

  Builder *builder = nullptr;
  mlir::Value value;
  DType dtype = DType::Float32;
};

/// A value, and the element that gets it.
struct Put {
  Indices at;
  Scalar value;
};

/// Whether the points of a scan or a scatter must be taken in order.
enum class Order { Fixed, Any };

using Scalars = SmallVector<Scalar, 2>;
using Tensors = SmallVector<Tensor, 2>;
using Body = function_ref<Scalar(const Indices &)>;
using TupleBody = function_ref<Scalars(const Indices &)>;
using Combiner = function_ref<Scalars(ArrayRef<Scalar>, ArrayRef<Scalar>)>;

/// Makes te ops. Scalars and tensors point to their builder, which must outlive
/// them. Unused ops may be left behind.
class Builder {
public:
  explicit Builder(mlir::MLIRContext *context)
      : ops(context), loc(mlir::UnknownLoc::get(context)) {}
  Builder(const Builder &) = delete;
  Builder &operator=(const Builder &) = delete;

  /// New ops go before `op` and get its location.
  void insertBefore(mlir::Operation *op);
  void setLocation(mlir::Location location) { loc = location; }
  /// For the insertion point, and for ops of other kinds.
  mlir::OpBuilder &getOpBuilder() { return ops; }

  /// Each element is what `body` gives for its indices. A result of a 16-bit
  /// float dtype is kept as float32, unless it needs no rounding.
  Tensor compute(const Extents &extents, Body body);
  /// Several tensors from one body.
  Tensors compute(const Extents &extents, size_t count, TupleBody body);
  /// Gives such a result the type of its dtype.
  Tensor round(Tensor tensor);
  Tensor fill(const Extents &extents, Number value, DType dtype);
  /// The running combination of the body's terms along an axis. Floats may be
  /// `stored` with fewer bits than the identity has.
  Tensor scan(const Extents &extents, int64_t axis, Scalar identity, Body body,
              function_ref<Scalar(Term, Term)> combine, Order order,
              std::optional<DType> stored = std::nullopt);
  /// `destination`, but for what `body` puts at each point of the range. That
  /// is cast to its dtype, and replaces the element unless there is a combiner.
  Tensor scatter(Tensor destination, const Extents &range,
                 function_ref<Put(const Indices &)> body,
                 function_ref<Scalar(Term, Term)> combine = nullptr,
                 Order order = Order::Fixed);
  /// The `count` smallest keys of each row in a stable order, and where they
  /// lie. Keys are int32 or int64, and a row has at least `count` of them. With
  /// `ranks`, `count` is 1, and each row gives the key of its rank.
  Tensors sort(Tensor keys, const Size &count,
               std::optional<Tensor> ranks = std::nullopt);
  /// Applies `step` to the tensors for each number below `count`. They must
  /// keep their shapes and dtypes.
  Tensors loop(const Size &count, const Tensors &initial,
               function_ref<Tensors(const Index &, const Tensors &)> step);
  /// Fails the call unless `ok`. Each {} in the message shows the next value.
  void check(Scalar ok, StringRef message, ArrayRef<Scalar> values = {});

  /// Inside a body: combines the terms over a range, in any order.
  Scalar reduce(ReduceKind kind, const Extents &extents, Body body);
  Scalar sum(const Extents &extents, Body body) {
    return reduce(ReduceKind::Add, extents, body);
  }
  Scalars reduce(ArrayRef<Scalar> identities, const Extents &extents,
                 TupleBody body, Combiner combine);
  /// The option at `position`. Neighbours that share their options share the
  /// work.
  Scalar choose(const Index &position, ArrayRef<Scalar> options);
  /// Inside a compute's own body: `quick` if `ok`, and otherwise what `careful`
  /// makes, which costs nothing while it is not needed.
  Scalar fallback(Scalar ok, Scalar quick, function_ref<Scalar()> careful);

  /// An integer wraps to fit.
  Scalar constant(Number number, DType dtype);
  /// The value of a subscript, as an int64.
  Scalar position(const Index &index);
  /// An integer as a subscript.
  Index subscript(Scalar integer);
  /// The same, for one that is from 0 to `extent` - 1 unless that is 0.
  Index subscript(Scalar integer, const Size &extent);

  /// The value of a size, as an int64.
  Scalar size(const Size &size);
  /// Outside any body: an int64 from 0 to `most` as a size.
  Size extent(Scalar size, const Size &most = kMaxElements);
  Size floorDiv(const Size &size, int64_t divisor);

  /// Makes one scalar op, or folds it.
  template <typename Op, typename... Args>
  Scalar emit(DType dtype, const Args &...args) {
    return {this, ops.createOrFold<Op>(loc, args...), dtype};
  }

private:
  friend struct Tensor;

  Scalar load(Tensor tensor, const Indices &i, mlir::Value pad);
  mlir::Value findOnlyElement(Tensor tensor);
  /// A scalar as an element of this type, and the reverse.
  mlir::Value toStored(Scalar scalar, mlir::Type element);
  Scalar fromStored(mlir::Value element, DType dtype);
  /// For the ops that make sizes, which no body may hold.
  mlir::OpBuilder getOutside() const { return outside.value_or(ops); }
  /// Runs `fill` for a region's block, and gives the values to yield.
  SmallVector<mlir::Value> enter(mlir::Location inner,
                                 function_ref<Scalars()> fill);
  SmallVector<mlir::Value> enterBody(mlir::Location inner,
                                     mlir::ValueRange indices,
                                     const Extents &extents, TupleBody body);
  Scalars wrap(mlir::ValueRange values, ArrayRef<Scalar> like);
  SmallVector<mlir::Value> getDynamicExtents(const Extents &extents);
  SmallVector<mlir::OpFoldResult> getMixedExtents(const Extents &extents);

  mlir::OpBuilder ops;
  mlir::Location loc;
  /// While a body is being made: the place before its tensor's op.
  std::optional<mlir::OpBuilder> outside;
};

} // namespace ingle::te::dsl

#endif // INGLE_DIALECT_TE_BUILDER_BUILDER_H
