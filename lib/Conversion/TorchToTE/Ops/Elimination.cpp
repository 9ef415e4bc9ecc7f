//===- Elimination.cpp - LU, Cholesky and triangular solves ---------------===//
//
// Each is a loop whose step k finishes row k of every matrix in the batch, in
// place. So the code is the same for any size.
//
//   LU        a[i, j] -= a[i, k] * a[k, j]                  for i, j > k
//   Cholesky  u[k, j] = (a[k, j] - sum of u[i, k] * u[i, j]) / u[k, k]
//   Solve     x[k, j] = (b[k, j] - sum of t[k, i] * x[i, j]) / t[k, k]
//
// The sums are over the rows i that are finished. They store less than LU's
// updates do, but only updates keep two equal rows equal, so that one of them
// cancels to an exact zero.
//
//===----------------------------------------------------------------------===//

#include "Elimination.h"

#include "Call.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace ingle::lowering {

namespace {

/// An element of one matrix in a `MatrixBatch`, or of a vector that it has.
struct BatchPoint {
  const Index &operator[](size_t axis) const { return own[axis]; }
  /// The subscripts of another element of the same matrix.
  Indices locate(const Indices &at) const {
    return at.inserting(isInterleaved ? at.size() : 0, matrix);
  }
  /// A tensor with a batch of one serves every matrix.
  Scalar read(Tensor x, const Indices &at) const {
    BatchPoint point = *this;
    if (x.extent(isInterleaved ? -1 : 0) == 1)
      point.matrix = Index(0);
    return x.loadInBounds(point.locate(at));
  }

  Index matrix;
  Indices own;
  bool isInterleaved;
};

/// Tensors with one axis for the whole batch. Vectors run along a tensor's last
/// axis, so that is the batch if the rows are short: the matrices are then
/// interleaved. No later pass could choose this, since a loop carries them.
class MatrixBatch {
public:
  MatrixBatch(Lowering &te, const Sizes &shape, const Size &rowLength)
      : te(te), shape(shape), count(getProduct(shape)) {
    // A batch that varies may be one matrix, which then gets no vectors.
    constexpr int64_t kLongestForAnyBatch = 24;
    isInterleaved =
        count.isStatic()
            ? count != 1 && 2 * count.getStatic() > rowLength.estimate()
            : rowLength.estimate() <= kLongestForAnyBatch;
  }

  /// The axis that is the first of a matrix or a vector.
  int64_t getFirstAxis() const { return isInterleaved ? 0 : 1; }

  Tensor compute(const Sizes &own,
                 function_ref<Scalar(const BatchPoint &)> body) const {
    return te.compute(getExtents(own),
                      [&](const Indices &i) { return body(getPoint(i)); });
  }
  Tensors computePair(const Sizes &own,
                      function_ref<Scalars(const BatchPoint &)> body) const {
    return te.compute(getExtents(own), 2,
                      [&](const Indices &i) { return body(getPoint(i)); });
  }
  /// As `Builder::scatter`, within each matrix.
  Tensor scatter(Tensor x, const Sizes &range,
                 function_ref<Put(const BatchPoint &)> body,
                 function_ref<Scalar(Term, Term)> combine = nullptr) const {
    auto define = [&](const Indices &i) {
      BatchPoint point = getPoint(i);
      Put put = body(point);
      return Put{point.locate(put.at), put.value};
    };
    return te.scatter(x, getExtents(range), define, combine);
  }
  Tensor subtract(Tensor x, const Sizes &range,
                  function_ref<Put(const BatchPoint &)> body) const {
    return scatter(x, range, body, [](Term a, Term b) { return a - b; });
  }

  /// Takes in a tensor whose axes, but for the last `rank`, broadcast to the
  /// batch. If it is one matrix, it stays one.
  Tensor pack(Tensor x, size_t rank = 2) const {
    Sizes own(ArrayRef<Size>(x.extents()).take_back(rank));
    MatrixBatch batch = *this;
    if (getProduct(getBatchOf(x, rank)) == 1)
      batch.count = 1;
    else
      x = te.compute(extendShape(shape, own),
                     [&](const Indices &i) { return x.broadcast(i); });
    Tensor flat = te.reshape(x, extendShape({batch.count}, own));
    return batch.compute(own, [&](const BatchPoint &i) {
      return flat.loadInBounds(i.own.inserting(0, i.matrix));
    });
  }
  Tensor unpack(Tensor x) const {
    Sizes own = Axes::only(isInterleaved ? x.rank() - 1 : 0).drop(x.extents());
    Tensor flat = te.compute(extendShape({count}, own), [&](const Indices &i) {
      return BatchPoint{i[0], {}, isInterleaved}.read(x, i.drop(0));
    });
    return te.reshape(flat, extendShape(shape, own));
  }

private:
  Sizes getExtents(const Sizes &own) const {
    return isInterleaved ? extendShape(own, {count})
                         : extendShape({count}, own);
  }
  BatchPoint getPoint(const Indices &i) const {
    int64_t axis = isInterleaved ? std::ssize(i) - 1 : 0;
    return {i[axis], i.drop(axis), isInterleaved};
  }

  Lowering &te;
  Sizes shape;
  Size count;
  bool isInterleaved;
};

} // namespace

/// The number of steps before `step`, in a loop of `count`.
static Size countSteps(Lowering &te, const Index &step, const Size &count) {
  return te.extent(te.position(step), count - 1);
}

/// A sum of products that is no contraction, so that `precision=` leaves it
/// alone and no operand is packed anew in each step.
static Scalar sumInFull(Lowering &te, const Size &count, DType dtype,
                        function_ref<Scalar(const Index &)> term) {
  return te.reduce(
      {te.constant(0, dtype)}, {count},
      [&](const Indices &k) { return Scalars{term(k[0])}; },
      [](ArrayRef<Scalar> a, ArrayRef<Scalar> b) {
        return Scalars{a[0] + b[0]};
      })[0];
}

Tensor transposeMatrices(Lowering &te, Tensor x) {
  return *call(te, "aten.transpose.int", {x, -2, -1});
}

Size countDiagonal(Lowering &te, Tensor x) {
  Size rows = x.extent(-2), columns = x.extent(-1);
  if (rows.isAtMost(columns))
    return rows;
  return columns.isAtMost(rows)
             ? columns
             : te.extent(minimum(te.size(rows), te.size(columns)), rows);
}

Tensor findOnDiagonal(Lowering &te, Tensor x,
                      function_ref<Scalar(Scalar)> isBad) {
  Size length = countDiagonal(te, x);
  return te.compute(getBatchOf(x), [&](const Indices &i) {
    Scalar first = te.reduce(ReduceKind::Min, {length}, [&](const Indices &k) {
      return select(isBad(x.loadInBounds(i.then(k).then(k))),
                    te.position(k[0] + 1).to(DType::Int32), INT32_MAX);
    });
    return select(first == INT32_MAX, 0, first);
  });
}

//===----------------------------------------------------------------------===//
// LU
//===----------------------------------------------------------------------===//

/// The first row from `k` on whose element in column `k` is largest. As in
/// LAPACK, a NaN wins only in row `k` itself.
static Tensor choosePivotRows(Lowering &te, const MatrixBatch &batch, Tensor a,
                              const Size &rows, const Index &k) {
  Tensor sizes = batch.compute({rows}, [&](const BatchPoint &i) {
    Scalar size = abs(i.read(a, {i[0], k}));
    Scalar row = te.position(i[0]), own = te.position(k);
    return select((row >= own) & ~isNaN(size), size,
                  select(row == own, te.constant(HUGE_VAL, size.dtype), -1));
  });
  return *call(te, "aten.argmax", {sizes, batch.getFirstAxis(), false});
}

LUFactors factorLU(Lowering &te, Tensor a) {
  Size m = a.extent(-2), n = a.extent(-1), steps = countDiagonal(te, a);
  Tensor pivots = te.fill(extendShape(getBatchOf(a), {steps}), 0, DType::Int32);
  if (Extents(a.extents()).isEmpty())
    return {a, pivots};
  MatrixBatch batch(te, getBatchOf(a), n);
  auto eliminate = [&](const Index &k, const Tensors &now) -> Tensors {
    Tensor lu = now[0], chosen = choosePivotRows(te, batch, lu, m, k);
    auto getChosen = [&](const BatchPoint &i) {
      return te.subscript(i.read(chosen, {}), m);
    };
    Tensors rows = batch.computePair({n}, [&](const BatchPoint &j) -> Scalars {
      return {j.read(lu, {getChosen(j), j[0]}), j.read(lu, {k, j[0]})};
    });
    Tensor row = rows[0], displaced = rows[1];
    // Dividing, unlike multiplying by a reciprocal, makes a row that repeats
    // the pivot's exactly zero. A pivot of zero has only zeros below it.
    Tensor column = batch.compute({m}, [&](const BatchPoint &i) {
      Scalar pivot = i.read(row, {k});
      return select(te.position(i[0]) == i.read(chosen, {}),
                    i.read(displaced, {k}), i.read(lu, {i[0], k})) /
             select(pivot == 0, 1, pivot);
    });

    lu = batch.scatter(lu, {n}, [&](const BatchPoint &j) {
      return Put{{getChosen(j), j[0]}, j.read(displaced, j.own)};
    });
    lu = batch.scatter(lu, {n}, [&](const BatchPoint &j) {
      return Put{{k, j[0]}, j.read(row, j.own)};
    });
    Size done = countSteps(te, k, steps) + 1, below = m - done;
    lu = batch.scatter(lu, {below}, [&](const BatchPoint &i) {
      return Put{{i[0] + k + 1, k}, i.read(column, {i[0] + k + 1})};
    });
    lu = batch.subtract(lu, {below, n - done}, [&](const BatchPoint &at) {
      Index i = at[0] + k + 1, j = at[1] + k + 1;
      return Put{{i, j}, at.read(column, {i}) * at.read(row, {j})};
    });
    return {lu, batch.scatter(now[1], {}, [&](const BatchPoint &i) {
              return Put{{k}, i.read(chosen, {}) + 1};
            })};
  };
  Tensors last =
      te.loop(steps, {batch.pack(a), batch.pack(pivots, 1)}, eliminate);
  return {batch.unpack(last[0]), batch.unpack(last[1])};
}

Tensor followSwaps(Lowering &te, Tensor pivots, const Size &count,
                   bool undone) {
  Sizes shape = extendShape(getBatchOf(pivots, 1), {count});
  Tensor places = te.compute(shape, [&](const Indices &i) {
    return te.position(i.back()).to(DType::Int32);
  });
  if (Extents(pivots.extents()).isEmpty())
    return places;
  MatrixBatch batch(te, getBatchOf(pivots, 1), count);
  Tensor swaps = batch.pack(pivots, 1);
  Size steps = pivots.extent(-1);
  auto swap = [&](const Index &step, const Tensors &now) -> Tensors {
    Index k = undone ? step : Index(steps - 1) - step;
    return {batch.compute({count}, [&](const BatchPoint &i) {
      Scalar place = i.read(now[0], i.own), other = i.read(swaps, {k}) - 1;
      Scalar own = te.position(k).to(DType::Int32);
      return select(place == own, other, select(place == other, own, place));
    })};
  };
  return batch.unpack(te.loop(steps, {batch.pack(places, 1)}, swap)[0]);
}

//===----------------------------------------------------------------------===//
// Cholesky
//===----------------------------------------------------------------------===//

/// The same size, from 1 to `most`. A minimum with a constant makes the
/// workspace keep room for it, so a model of static shapes needs no dynamic
/// buffer.
static Size keepInWorkspace(Lowering &te, const Size &size, const Size &most) {
  if (!most.isStatic())
    return size;
  mlir::OpBuilder &ops = te.getOpBuilder();
  mlir::Location loc = te.getOp()->getLoc();
  mlir::Value least = mlir::arith::MinUIOp::create(ops, loc, size.getValue(ops),
                                                   most.getValue(ops));
  return Size::of(te::BoundedOp::create(ops, loc, ops.getIndexType(), least, 1,
                                        most.getStatic()));
}

Tensors factorCholesky(Lowering &te, Tensor a) {
  Size n = a.extent(-1);
  Tensor reduced = a;
  if (!Extents(a.extents()).isEmpty()) {
    MatrixBatch batch(te, getBatchOf(a), n);
    // The diagonal keeps its squares, whose signs tell of a failure.
    auto findRow = [&](const Index &k, const Tensors &now) -> Tensors {
      Tensor u = now[0];
      Size done = countSteps(te, k, n), rest = keepInWorkspace(te, n - done, n);
      Tensor row = batch.compute({rest}, [&](const BatchPoint &at) {
        Index j = at[0] + k;
        return at.read(u, {k, j}) -
               sumInFull(te, done, u.dtype, [&](const Index &i) {
                 return at.read(u, {i, k}) * at.read(u, {i, j});
               });
      });
      return {batch.scatter(u, {rest}, [&](const BatchPoint &j) {
        Scalar value = j.read(row, j.own), root = sqrt(j.read(row, {Index(0)}));
        return Put{{k, j[0] + k},
                   select(te.position(j[0]) == 0, value, value / root)};
      })};
    };
    reduced = batch.unpack(te.loop(n, {batch.pack(a)}, findRow)[0]);
  }
  Tensor info = findOnDiagonal(te, reduced, [](Scalar x) { return ~(x > 0); });
  Tensor factor = te.compute(a.extents(), [&](const Indices &at) {
    Indices matrix = at.first(info.rank());
    Scalar i = te.position(at[matrix.size()]), j = te.position(at.back());
    Scalar own = reduced[at], value = select(i == j, sqrt(own), own);
    // LAPACK stops at an element that has no root, and leaves the rest of A.
    Scalar stop = info[matrix].to(DType::Int64) - 1;
    Scalar left = select((i == stop) & (j == stop), own, a[at]);
    return select(j < i, 0, select((stop < 0) | (i < stop), value, left));
  });
  return {factor, info};
}

//===----------------------------------------------------------------------===//
// Triangular solves
//===----------------------------------------------------------------------===//

Tensor solveTriangle(Lowering &te, const Triangle &triangle, Tensor b) {
  if (Extents(b.extents()).isEmpty())
    return b;
  Size n = b.extent(-2), width = b.extent(-1);
  MatrixBatch batch(te, getBatchOf(b), width == 1 ? n : width);
  Tensor t = batch.pack(triangle.matrix);
  auto findRow = [&](const Index &step, const Tensors &now) -> Tensors {
    Tensor x = now[0];
    Index k = triangle.isUpper ? Index(n - 1) - step : step;
    Size done = countSteps(te, step, n);
    Tensor row = batch.compute({width}, [&](const BatchPoint &j) {
      Scalar rest = j.read(x, {k, j[0]}) -
                    sumInFull(te, done, x.dtype, [&](const Index &term) {
                      Index i = triangle.isUpper ? term + k + 1 : term;
                      return j.read(t, {k, i}) * j.read(x, {i, j[0]});
                    });
      return triangle.hasUnitDiagonal ? rest : rest / j.read(t, {k, k});
    });
    return {batch.scatter(x, {width}, [&](const BatchPoint &j) {
      return Put{{k, j[0]}, j.read(row, j.own)};
    })};
  };
  return batch.unpack(te.loop(n, {batch.pack(b)}, findRow)[0]);
}

} // namespace ingle::lowering
