//===- BodyEmitter.h - Bodies as scalar or vector code ----------*- C++ -*-===//
//
// A tile is a list of points. Emitting a body for all of them at once, with one
// loop for each reduction, is what unrolls, jams and vectorises it.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_COMMON_BODYEMITTER_H
#define INGLE_BACKEND_COMMON_BODYEMITTER_H

#include "ingle/Backend/Common/KernelBuilder.h"

#include "ingle/Backend/Common/IntegerForms.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"
#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/IR/IRMapping.h"

namespace ingle::te {

/// One instance of a body, over `width` lanes.
struct Point {
  void bind(mlir::ValueRange from, llvm::ArrayRef<IndexExpr> to) {
    for (auto [index, expr] : llvm::zip_equal(from, to))
      indices[index] = expr;
  }

  int64_t width = 1;
  /// The lanes that count, unless all do. The first always does.
  mlir::Value mask;
  llvm::DenseMap<mlir::Value, IndexExpr> indices;
  llvm::DenseMap<mlir::Value, mlir::Value> values;
  IntegerForms forms;
};

/// The part of a reduction that one pass over a tile covers.
struct ReductionBlock {
  /// Which of `count` equal parts of the terms.
  IndexExpr index = 0;
  int64_t count = 1;
  /// Called at the top of each innermost iteration, with its first term's
  /// position in the block.
  llvm::function_ref<void(const IndexExpr &)> onIteration = nullptr;
};

class BodyEmitter {
public:
  /// `outer` has the scalars and the buffers of the enclosing function. With no
  /// target, no product is fused with its sum.
  BodyEmitter(KernelBuilder &builder, const mlir::IRMapping &outer,
              std::optional<Target> target = std::nullopt)
      : builder(builder), outer(outer), target(target) {}

  /// Holds `tensor` in memory for one value of its first `axes` indices.
  void setSlice(mlir::Value tensor, mlir::Value memory, int64_t axes);
  /// Holds the part of `tensor` that starts at `origin` and has this shape.
  void setPart(mlir::Value tensor, mlir::Value memory, IndexExprs origin,
               Sizes shape);
  /// Makes `stage` apply to `reduce`. Other reductions are plain loops.
  void setAnchor(ReduceOp reduce, StageAttr stage);

  /// Emits the ops for every point, but for those that have a value there.
  void emit(llvm::iterator_range<mlir::Block::iterator> ops,
            llvm::MutableArrayRef<Point> points);
  void emitOp(mlir::Operation &op, Point &point);
  /// Emits a whole body, and returns what each point yields, point by point.
  Values emitBody(mlir::Block *body, llvm::MutableArrayRef<Point> points);
  /// What a value of the body, or from outside it, is at a point.
  mlir::Value get(mlir::Value value, Point &point);
  mlir::Value emitLoad(LoadOp load, Point &point);
  /// Stores the elements of `op`'s results at a point.
  void store(mlir::Operation *op, mlir::ValueRange elements,
             llvm::ArrayRef<IndexExpr> subscripts, const Point &point);
  void store(mlir::Value tensor, mlir::Value element,
             llvm::ArrayRef<IndexExpr> subscripts, const Point &point);

  /// The starting accumulators of a reduction or a scan, point by point.
  Values getIdentities(mlir::Operation *op,
                       llvm::MutableArrayRef<Point> points);
  Values combine(mlir::Operation *op, mlir::ValueRange lhs,
                 mlir::ValueRange rhs, const Point &point);
  /// Adds a block of terms to the accumulators of all points.
  Values accumulate(ReduceOp reduce, llvm::ArrayRef<Point> points,
                    Values accumulators, const ReductionBlock &block = {});

  /// The flat memref that `load` reads, and the offset there.
  std::pair<mlir::Value, IndexExpr> locate(LoadOp load, Point &point);
  /// Whether `load` is in bounds, or null if it always is.
  mlir::Value emitGuard(LoadOp load, Point &point);

  /// Adds one term to each accumulator. The points have the term's indices.
  Values addTerms(ReduceOp reduce, llvm::MutableArrayRef<Point> terms,
                  mlir::ValueRange accumulators);
  /// Combines the lanes of accumulators by halves, down to scalars.
  Values foldLanes(ReduceOp reduce, mlir::ValueRange vectors, Point point);

private:
  struct Buffer {
    mlir::Value memory;
    Sizes shape;
    IndexExprs origin = {};
  };

  const Buffer &getBuffer(mlir::Value tensor);
  IndexExpr getOffset(mlir::Value tensor, llvm::ArrayRef<IndexExpr> subscripts);
  IndexExprs getSubscripts(LoadOp load, Point &point);
  mlir::Value emitBoundsCheck(const IndexExpr &subscript, const Size &extent,
                              int64_t width);
  mlir::Value foldScalarOp(mlir::Operation &op, Point &point);
  void emitScalarOp(mlir::Operation &op, Point &point);
  mlir::Value expandDot(DotOp dot, Point &point, mlir::Value sum);
  mlir::Value emitChoice(ChooseOp choice, Point &point);
  mlir::Value emitFallback(FallbackOp fallback, Point &point);
  void emitReduction(ReduceOp reduce, llvm::MutableArrayRef<Point> points);
  Sizes getRange(ReduceOp reduce, Point point);
  Values reduceAlongLanes(ReduceOp reduce, llvm::ArrayRef<Point> points);

  KernelBuilder &builder;
  const mlir::IRMapping &outer;
  std::optional<Target> target;
  llvm::DenseMap<mlir::Value, Buffer> buffers;
  ReduceOp anchor;
  StageAttr anchorStage;
};

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_BODYEMITTER_H
