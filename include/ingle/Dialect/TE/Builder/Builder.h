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

/// The size of an axis: static, or ShapedType::kDynamic and an index value.
struct Extent {
  bool operator==(const Extent &) const = default;

  int64_t size = 0;
  mlir::Value dynamic = nullptr;
};

/// A shape whose sizes may be known only at run time.
using Sizes = SmallVector<Extent, 6>;

/// A tensor's SSA value, which bodies read with subscripts.
struct Tensor {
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
  /// Outside any body: the size of an axis, or of each, even if it is dynamic.
  Extent extent(int64_t axis) const;
  Sizes extents() const;

  /// The subscripts must be in bounds, unless the shape is dynamic.
  Scalar operator[](const Indices &i) const;
  /// Gives `pad` where a subscript is out of bounds.
  Scalar loadOr(const Indices &i, Number pad) const;
  /// Reads the tensor as if it were broadcast to the axes of `i`.
  Scalar broadcast(const Indices &i) const {
    return (*this)[i.broadcastFrom(getType().getShape())];
  }

  Builder *builder = nullptr;
  mlir::Value value;
  DType dtype = DType::Float32;
};

/// The extents of a compute or a reduction. As in upstream dialects, each entry
/// that is ShapedType::kDynamic takes the next SSA value.
struct Extents {
  Extents(const Shape &shape, mlir::ValueRange dynamic = {})
      : shape(shape), dynamic(dynamic) {}
  Extents(std::initializer_list<int64_t> shape) : shape(shape) {}
  Extents(const Sizes &sizes);

  bool isEmpty() const { return llvm::is_contained(shape, 0); }

  Shape shape;
  SmallVector<mlir::Value> dynamic;
};

/// A value, and the element that gets it.
struct Put {
  Indices at;
  Scalar value;
};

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

  /// Each element is what `body` gives for its indices.
  Tensor compute(const Extents &extents, Body body);
  /// Several tensors from one body.
  Tensors compute(const Extents &extents, size_t count, TupleBody body);
  Tensor fill(const Extents &extents, Number value, DType dtype);
  /// The running combination of the body's terms along an axis.
  Tensor scan(const Extents &extents, int64_t axis, Scalar identity, Body body,
              function_ref<Scalar(Term, Term)> combine);
  /// `destination`, but for what `body` puts at each point of the range. That
  /// is cast to its dtype, and replaces the element unless there is a combiner.
  Tensor scatter(Tensor destination, const Shape &range,
                 function_ref<Put(const Indices &)> body,
                 function_ref<Scalar(Term, Term)> combine = nullptr);
  /// Fails the call unless `ok`. Each {} in the message shows the next value.
  void check(Scalar ok, StringRef message, ArrayRef<Scalar> values = {});

  /// Inside a body: combines the terms over a range, in any order.
  Scalar reduce(ReduceKind kind, const Extents &extents, Body body);
  Scalar sum(const Extents &extents, Body body) {
    return reduce(ReduceKind::Add, extents, body);
  }
  Scalars reduce(ArrayRef<Scalar> identities, const Extents &extents,
                 TupleBody body, Combiner combine);

  /// An integer wraps to fit.
  Scalar constant(Number number, DType dtype);
  /// The value of a subscript, as an int64.
  Scalar position(Index index);
  /// An integer as a subscript.
  Index subscript(Scalar integer);

  /// The value of an extent, as an int64.
  Scalar size(Extent extent);
  /// An int64 that is not negative as an extent, static if it is a constant.
  Extent extent(Scalar size);

  /// Makes one scalar op, or folds it.
  template <typename Op, typename... Args>
  Scalar emit(DType dtype, Args... args) {
    return {this, ops.createOrFold<Op>(loc, args...), dtype};
  }

private:
  friend struct Tensor;

  Scalar load(Tensor tensor, const Indices &i, mlir::Value pad);
  /// The map of some subscripts, and its operands.
  std::pair<mlir::AffineMap, SmallVector<mlir::Value>> getMap(const Indices &i);
  mlir::Value findOnlyElement(Tensor tensor);
  Index addIndex(mlir::Value value);
  /// Runs `fill` for a region's block, and gives the values to yield.
  SmallVector<mlir::Value> enter(mlir::Location inner,
                                 function_ref<Scalars()> fill);
  SmallVector<mlir::Value> enterBody(mlir::Location inner,
                                     mlir::ValueRange indices, TupleBody body);
  Scalars wrap(mlir::ValueRange values, ArrayRef<Scalar> like);
  SmallVector<mlir::OpFoldResult> getMixedExtents(const Extents &extents);
  mlir::RankedTensorType getTensorType(const Extents &extents, DType dtype);

  mlir::OpBuilder ops;
  mlir::Location loc;
  /// What the dimensions of an Index stand for, outermost first.
  SmallVector<mlir::Value> indexValues;
};

} // namespace ingle::te::dsl

#endif // INGLE_DIALECT_TE_BUILDER_BUILDER_H
