//===- Solvers.cpp - Small linear algebra ---------------------------------===//
//
// These check their arguments and their results as eager does. The algorithms
// are in Elimination.cpp.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Elimination.h"
#include "Families.h"
#include "Products.h"

#include "ingle/Dialect/Torch/IR/TorchTypes.h"

#include <cmath>

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Arguments and failures
//===----------------------------------------------------------------------===//

static LogicalResult requireMatrices(Lowering &te, Tensor a) {
  if (a.dtype != DType::Float32 && a.dtype != DType::Float64)
    return te.refuse() << "expected a tensor of float32 or float64, not "
                       << show(a.dtype);
  return requireRank(te, a, 2);
}

/// Gives `a` with one size for its rows and its columns.
static FailureOr<Tensor> requireSquare(Lowering &te, Tensor a) {
  if (failed(requireRank(te, a, 2)))
    return failure();
  optional<Size> n = te.unify(a.extent(-2), a.extent(-1));
  if (!n)
    return te.refuse() << "shape " << show(a.shape())
                       << " does not hold square matrices";
  return te.compute(extendShape(getBatchOf(a), {*n, *n}),
                    [&](const Indices &i) { return a[i]; });
}

static FailureOr<Tensor> requireSquareOfFloats(Lowering &te, Tensor a) {
  if (failed(requireMatrices(te, a)))
    return failure();
  return requireSquare(te, a);
}

/// Fails the call unless each element of LAPACK's `info` is 0. The `problem`
/// has a {} for the first that is not.
static void checkInfo(Lowering &te, Tensor info, const llvm::Twine &problem) {
  constexpr int kInfoBits = 31;
  Tensor flat = flattenAll(te, info);
  Tensor first = te.compute({}, [&](const Indices &) {
    return te.reduce(ReduceKind::Min, flat.extents(), [&](const Indices &i) {
      Scalar code = flat[i].to(DType::Int64);
      return select(code == 0, INT64_MAX,
                    (te.position(i[0]) << kInfoBits) | code);
    });
  });
  Scalar found = first[{}], code = found & INT32_MAX;
  if (info.rank() == 0)
    return te.check(found == INT64_MAX, ("the matrix " + problem).str(), code);
  te.check(found == INT64_MAX, ("matrix {} of the batch " + problem).str(),
           {found >> kInfoBits, code});
}

static constexpr llvm::StringLiteral
    kIsSingular = "is singular: element {} of its factor's diagonal is zero",
    kIsNotDefinite = "is not positive definite: its leading minor of order {} "
                     "is not positive";

static Tensor findZeroPivots(Lowering &te, Tensor factor, bool mustHaveNone) {
  Tensor info = findOnDiagonal(te, factor, [](Scalar x) { return x == 0; });
  if (mustHaveNone)
    checkInfo(te, info, kIsSingular);
  return info;
}

/// Keeps pivots that come from the user in bounds, and reports those that were
/// not.
static FailureOr<Tensor> checkPivots(Lowering &te, Tensor lu, Tensor pivots) {
  Sizes shape = extendShape(getBatchOf(lu), {countDiagonal(te, lu)});
  if (failed(te.requireType("pivots", pivots, shape, DType::Int32)))
    return failure();
  Scalar rows = te.size(lu.extent(-2)).to(DType::Int32);
  checkEach(
      te, pivots, [&](Scalar row) { return (row >= 1) & (row <= rows); },
      "each pivot must be from 1 to the number of rows, as lu_factor gives it");
  return te.compute(shape, [&](const Indices &i) {
    return minimum(maximum(pivots[i], 1), rows);
  });
}

/// Checks the system A X = B, or X A = B unless `isLeft`. Gives the right side
/// with the batch of both, and transposed unless `isLeft`.
static FailureOr<Tensor> prepareRightSide(Lowering &te, FailureOr<Tensor> a,
                                          Tensor b, bool isLeft) {
  if (failed(a) || failed(requireRank(te, b, 2)) ||
      failed(te.requireDType(b, a->dtype)))
    return failure();
  if (!te.unify(a->extent(-1), b.extent(isLeft ? -2 : -1)))
    return te.refuse() << "shapes " << show(a->shape()) << " and "
                       << show(b.shape()) << " do not fit the system "
                       << (isLeft ? "A X = B" : "X A = B");
  FailureOr<Sizes> batch = te.broadcast({getBatchOf(*a), getBatchOf(b)});
  if (failed(batch))
    return failure();
  if (!isLeft)
    b = transposeMatrices(te, b);
  return te.compute(extendShape(*batch, {a->extent(-1), b.extent(-1)}),
                    [&](const Indices &i) { return b.broadcast(i); });
}

static Tensor makeIdentityLike(Lowering &te, Tensor a) {
  return te.compute(a.extents(), [&](const Indices &i) {
    return (te.position(i[a.rank() - 2]) == te.position(i.back())).to(a.dtype);
  });
}

/// The first `count` results of an op.
static FailureOr<Tensors> keepResults(FailureOr<Tensors> results,
                                      size_t count) {
  if (llvm::succeeded(results))
    results->truncate(count);
  return results;
}

//===----------------------------------------------------------------------===//
// Triangular systems
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> solveTriangular(Lowering &te, Tensor self, Tensor b,
                                         bool isUpper, bool isLeft,
                                         bool hasUnitDiagonal) {
  FailureOr<Tensor> a = requireSquareOfFloats(te, self);
  FailureOr<Tensor> side =
      prepareRightSide(te, a, te.convert(b, self.dtype), isLeft);
  if (failed(side))
    return failure();
  Triangle triangle{*a, isUpper, hasUnitDiagonal};
  return isLeft ? solveTriangle(te, triangle, *side)
                : transposeMatrices(
                      te, solveTriangle(te, triangle.transposed(te), *side));
}

/// Also gives A, with the solution's batch.
static FailureOr<Tensors> solveTriangularAndCopy(Lowering &te, Tensor b,
                                                 Tensor self, bool isUpper,
                                                 bool isTransposed,
                                                 bool hasUnitDiagonal) {
  FailureOr<Tensor> a = requireSquareOfFloats(te, self);
  FailureOr<Tensor> side = prepareRightSide(te, a, b, /*isLeft=*/true);
  if (failed(side))
    return failure();
  Triangle triangle{*a, isUpper, hasUnitDiagonal};
  Size n = a->extent(-1);
  return Tensors{
      solveTriangle(te, isTransposed ? triangle.transposed(te) : triangle,
                    *side),
      te.compute(extendShape(getBatchOf(*side), {n, n}),
                 [&](const Indices &i) { return a->broadcast(i); })};
}

//===----------------------------------------------------------------------===//
// LU
//===----------------------------------------------------------------------===//

static FailureOr<Tensors> factorWithInfo(Lowering &te, Tensor a, bool pivots,
                                         bool checks) {
  if (!pivots)
    return te.refuse() << "pivot=False is not supported, as in eager on a CPU";
  if (failed(requireMatrices(te, a)))
    return failure();
  LUFactors lu = factorLU(te, a);
  return Tensors{lu.matrix, lu.pivots, findZeroPivots(te, lu.matrix, checks)};
}

/// The P of P A = L U.
static Tensor makePermutation(Lowering &te, const LUFactors &lu) {
  Size m = lu.matrix.extent(-2);
  Tensor sources = followSwaps(te, lu.pivots, m, /*undone=*/false);
  return te.compute(extendShape(sources.extents(), {m}), [&](const Indices &i) {
    return (sources[i.first(sources.rank())] ==
            te.position(i.back()).to(DType::Int32))
        .to(lu.matrix.dtype);
  });
}

/// P, L and U, as A = P L U. Those that are not wanted are empty.
static Tensors separateFactors(Lowering &te, const LUFactors &lu, bool givesLU,
                               bool givesP) {
  Tensor a = lu.matrix;
  Tensors factors(3, te.fill({0}, 0, a.dtype));
  if (givesP)
    factors[0] = transposeMatrices(te, makePermutation(te, lu));
  if (!givesLU)
    return factors;
  auto getHeight = [&](const Indices &i) {
    return te.position(i.back()) - te.position(i[a.rank() - 2]);
  };
  Size inner = countDiagonal(te, a);
  factors[1] = te.compute(
      extendShape(getBatchOf(a), {a.extent(-2), inner}), [&](const Indices &i) {
        Scalar height = getHeight(i);
        return select(height < 0, a[i], (height == 0).to(a.dtype));
      });
  factors[2] = te.compute(
      extendShape(getBatchOf(a), {inner, a.extent(-1)}),
      [&](const Indices &i) { return select(getHeight(i) < 0, 0, a[i]); });
  return factors;
}

static FailureOr<Tensors> factorAndSeparate(Lowering &te, Tensor a,
                                            bool pivots) {
  FailureOr<Tensors> lu = factorWithInfo(te, a, pivots, /*checks=*/false);
  if (failed(lu))
    return failure();
  return separateFactors(te, {(*lu)[0], (*lu)[1]}, true, true);
}

static FailureOr<Tensors> unpackLU(Lowering &te, Tensor lu, Tensor given,
                                   bool givesLU, bool givesP) {
  if (failed(requireRank(te, lu, 2)))
    return failure();
  FailureOr<Tensor> pivots = givesP ? checkPivots(te, lu, given) : given;
  if (failed(pivots))
    return failure();
  return separateFactors(te, {lu, *pivots}, givesLU, givesP);
}

/// The X of L U X = B, or of (L U)^T X = B.
static Tensor solveBothTriangles(Lowering &te, Tensor lu, Tensor b,
                                 bool isTransposed) {
  Triangle lower{lu, /*isUpper=*/false, /*hasUnitDiagonal=*/true};
  Triangle upper{lu, /*isUpper=*/true};
  if (isTransposed)
    std::tie(lower, upper) =
        std::pair{upper.transposed(te), lower.transposed(te)};
  return solveTriangle(te, upper, solveTriangle(te, lower, b));
}

/// `side` is from `prepareRightSide`.
static Tensor solveWithFactors(Lowering &te, const LUFactors &lu, Tensor side,
                               bool isLeft, bool isAdjoint) {
  bool isTransposed = isLeft == isAdjoint;
  Size n = side.extent(-2);
  Tensor rows = followSwaps(te, lu.pivots, n, /*undone=*/isTransposed);
  auto pickRows = [&](Tensor x) {
    return te.compute(x.extents(), [&](const Indices &i) {
      Scalar row = rows.broadcast(i.first(x.rank() - 1));
      return x.loadInBounds(i.with(x.rank() - 2, te.subscript(row, n)));
    });
  };
  Tensor x = isTransposed
                 ? pickRows(solveBothTriangles(te, lu.matrix, side, true))
                 : solveBothTriangles(te, lu.matrix, pickRows(side), false);
  return isLeft ? x : transposeMatrices(te, x);
}

static FailureOr<Tensor> solveWithGivenLU(Lowering &te, Tensor factors,
                                          Tensor given, Tensor b, bool isLeft,
                                          bool isAdjoint) {
  FailureOr<Tensor> lu = requireSquareOfFloats(te, factors);
  FailureOr<Tensor> side = prepareRightSide(te, lu, b, isLeft);
  if (failed(side))
    return failure();
  FailureOr<Tensor> pivots = checkPivots(te, *lu, given);
  if (failed(pivots))
    return failure();
  return solveWithFactors(te, {*lu, *pivots}, *side, isLeft, isAdjoint);
}

//===----------------------------------------------------------------------===//
// Inverses and solutions
//===----------------------------------------------------------------------===//

static FailureOr<Tensors> invertWithInfo(Lowering &te, Tensor self,
                                         bool checks) {
  FailureOr<Tensor> a = requireSquareOfFloats(te, self);
  if (failed(a))
    return failure();
  LUFactors lu = factorLU(te, *a);
  Tensor info = findZeroPivots(te, lu.matrix, checks);
  return Tensors{
      solveBothTriangles(te, lu.matrix, makePermutation(te, lu), false), info};
}

static FailureOr<Tensor> invertMatrices(Lowering &te, Tensor a) {
  return getFirst(invertWithInfo(te, a, /*checks=*/true));
}

/// PyTorch takes B for vectors if it has one axis, or the shape of A's rows.
/// Where only run time can tell, the declared result decides and is checked.
static bool holdsVectors(Lowering &te, Tensor a, Tensor b) {
  if (b.rank() == 1 || b.rank() != a.rank() - 1)
    return b.rank() == 1;
  Scalar matches = te.constant(true, DType::Bool);
  for (int64_t axis = 0; axis < b.rank(); ++axis)
    matches = matches & (te.size(a.extent(axis)) == te.size(b.extent(axis)));
  if (optional<Number> known = matches.getConstant())
    return !known->is(0);
  auto result = mlir::dyn_cast<torch::BaseTensorType>(te.getResultType());
  bool isMatrix =
      result && result.hasSizes() && std::ssize(result.getSizes()) == a.rank();
  te.check(isMatrix ? ~matches : matches,
           isMatrix ? "B was compiled as a matrix, but has the shape of A's "
                      "rows, and so holds vectors"
                    : "B was compiled as vectors, but lacks the shape of A's "
                      "rows");
  return !isMatrix;
}

/// Gives the solution, the factors, the pivots and `info`.
static FailureOr<Tensors> solveAndFactor(Lowering &te, Tensor self, Tensor b,
                                         bool isLeft, bool checks) {
  FailureOr<Tensor> a = requireSquareOfFloats(te, self);
  if (failed(a))
    return failure();
  bool hasVectors = holdsVectors(te, *a, b);
  if (hasVectors && !isLeft)
    return te.refuse() << "with left=False, B must hold matrices, and shape "
                       << show(b.shape()) << " holds vectors";
  FailureOr<Tensor> side = prepareRightSide(
      te, a, hasVectors ? te.unsqueeze(b, b.rank()) : b, isLeft);
  if (failed(side))
    return failure();
  LUFactors lu = factorLU(te, *a);
  Tensor info = findZeroPivots(te, lu.matrix, checks);
  Tensor x = solveWithFactors(te, lu, *side, isLeft, /*isAdjoint=*/false);
  return Tensors{hasVectors ? te.reshape(x, getBatchOf(x, 1)) : x, lu.matrix,
                 lu.pivots, info};
}

static FailureOr<Tensor> solveSystems(Lowering &te, Tensor a, Tensor b,
                                      bool isLeft) {
  return getFirst(solveAndFactor(te, a, b, isLeft, /*checks=*/true));
}

/// A tensor as one matrix, whose rows are its first `count` axes.
static FailureOr<Tensor> flattenToSquare(Lowering &te, Tensor x,
                                         int64_t count) {
  Axes columns = Axes::from(count);
  Size m = getProduct(columns.drop(x.extents()));
  Size n = getProduct(columns.take(x.extents()));
  if (!te.unify(m, n))
    return te.refuse() << "the first " << count << " dimensions of shape "
                       << show(x.shape())
                       << " must have as many elements as the others";
  return te.reshape(x, {m, n});
}

static FailureOr<Tensor> invertTensor(Lowering &te, Tensor self,
                                      int64_t count) {
  if (count < 1 || count > self.rank())
    return te.refuse() << "ind must be from 1 to " << self.rank() << ", not "
                       << count;
  Sizes shape = self.extents();
  std::rotate(shape.begin(), shape.begin() + count, shape.end());
  return call(
      te, "aten.view",
      {call(te, "aten.linalg_inv", {flattenToSquare(te, self, count)}), shape});
}

static FailureOr<Tensor> solveTensor(Lowering &te, Tensor self, Tensor b,
                                     const optional<Shape> &movedLast) {
  if (failed(requireRank(te, self, b.rank())))
    return failure();
  FailureOr<Tensor> a = self;
  if (movedLast)
    a = call(te, "aten.movedim.intlist",
             {self, *movedLast,
              llvm::to_vector(llvm::seq<int64_t>(-std::ssize(*movedLast), 0))});
  if (failed(a))
    return failure();
  return call(
      te, "aten.view",
      {call(te, "aten.linalg_solve",
            {flattenToSquare(te, *a, b.rank()), flattenAll(te, b), true}),
       Axes::from(b.rank()).take(a->extents())});
}

//===----------------------------------------------------------------------===//
// Determinants
//===----------------------------------------------------------------------===//

/// Gives the determinant, or its sign and the logarithm of its size, and then
/// the factors and the pivots.
static FailureOr<Tensors> findDeterminant(Lowering &te, Tensor self,
                                          bool isLogarithm) {
  FailureOr<Tensor> a = requireSquareOfFloats(te, self);
  if (failed(a))
    return failure();
  // Eager factors the transpose too, which decides what cancels exactly.
  LUFactors lu = factorLU(te, transposeMatrices(te, *a));
  auto combine = [&](ReduceKind kind, function_ref<Scalar(Scalar)> getTerm) {
    return te.compute(getBatchOf(*a), [&](const Indices &i) {
      auto body = [&](const Indices &k) {
        Scalar x = lu.matrix[i.then(k).then(k)];
        Scalar row = te.position(k[0] + 1).to(DType::Int32);
        return getTerm(select(lu.pivots[i.then(k)] == row, x, -x));
      };
      return te.reduce(kind, {a->extent(-1)}, body).to(a->dtype);
    });
  };
  if (!isLogarithm)
    return Tensors{
        combine(ReduceKind::Mul, [](Scalar x) { return x.to(DType::Float64); }),
        lu.matrix, lu.pivots};
  Tensor sign = combine(ReduceKind::Mul, [](Scalar x) {
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype);
  });
  return Tensors{sign,
                 combine(ReduceKind::Add, [](Scalar x) { return log(abs(x)); }),
                 lu.matrix, lu.pivots};
}

static FailureOr<Tensor> logDeterminant(Lowering &te, Tensor a) {
  FailureOr<Tensors> parts = findDeterminant(te, a, /*isLogarithm=*/true);
  if (failed(parts))
    return failure();
  return te.compute(parts->front().extents(), [&](const Indices &i) {
    return select((*parts)[0][i] < 0, double(NAN), (*parts)[1][i]);
  });
}

//===----------------------------------------------------------------------===//
// Cholesky
//===----------------------------------------------------------------------===//

static FailureOr<Tensors> choleskyWithInfo(Lowering &te, Tensor self,
                                           bool isUpper, bool checks) {
  FailureOr<Tensor> a = requireSquareOfFloats(te, self);
  if (failed(a))
    return failure();
  Tensors results =
      factorCholesky(te, isUpper ? *a : transposeMatrices(te, *a));
  if (checks)
    checkInfo(te, results[1], kIsNotDefinite);
  if (!isUpper)
    results[0] = transposeMatrices(te, results[0]);
  return results;
}

static FailureOr<Tensor> solveWithCholesky(Lowering &te, Tensor b,
                                           Tensor factor, bool isUpper) {
  FailureOr<Tensor> a = requireSquareOfFloats(te, factor);
  FailureOr<Tensor> side = prepareRightSide(te, a, b, /*isLeft=*/true);
  if (failed(side))
    return failure();
  Triangle lower{*a, isUpper}, upper = lower.transposed(te);
  if (isUpper)
    std::swap(lower, upper);
  return solveTriangle(te, upper, solveTriangle(te, lower, *side));
}

static FailureOr<Tensor> invertWithCholesky(Lowering &te, Tensor factor,
                                            bool isUpper) {
  FailureOr<Tensor> a = requireSquareOfFloats(te, factor);
  if (failed(a))
    return failure();
  findZeroPivots(te, *a, /*mustHaveNone=*/true);
  Tensor x = *solveWithCholesky(te, makeIdentityLike(te, *a), *a, isUpper);
  // Eager's result is exactly symmetric.
  Tensor mirrored = transposeMatrices(te, x);
  return te.compute(x.extents(), [&](const Indices &i) {
    return select(te.position(i[x.rank() - 2]) < te.position(i.back()),
                  mirrored[i], x[i]);
  });
}

//===----------------------------------------------------------------------===//
// Powers and exponentials
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> matrixPower(Lowering &te, Tensor self, int64_t power) {
  FailureOr<Tensor> square = requireSquare(te, self);
  if (failed(square))
    return failure();
  if (power == 0)
    return makeIdentityLike(te, *square);
  if (power < 0)
    square = invertMatrices(te, *square);
  optional<FailureOr<Tensor>> product;
  for (uint64_t bits = llvm::AbsoluteValue(power); bits != 0; bits >>= 1) {
    if (bits & 1)
      product = product ? call(te, "aten.matmul", {*product, square}) : square;
    if (bits > 1)
      square = call(te, "aten.matmul", {square, square});
  }
  return *product;
}

/// Taylor's series for e^A, as a polynomial in A^4 whose coefficients are
/// cubics in A. It reaches the digits of float64 where A's norm is below 0.5.
static Tensor sumExponentialSeries(Lowering &te, Tensor a) {
  constexpr int kBlock = 4;
  auto times = [&](Tensor x, Tensor y) {
    return *multiply(te, x, y, Second::Plain);
  };
  Tensors powers = {makeIdentityLike(te, a), a};
  while (powers.size() <= kBlock)
    powers.push_back(times(powers.back(), a));
  optional<Tensor> total;
  for (int first = kBlock * (kBlock - 1); first >= 0; first -= kBlock) {
    if (total)
      total = times(*total, powers[kBlock]);
    total = te.compute(a.extents(), [&](const Indices &i) {
      Scalar sum = total ? (*total)[i] : te.constant(0, a.dtype);
      for (int k = kBlock - 1; k >= 0; --k)
        sum = sum + powers[k][i] * (1 / std::tgamma(first + k + 1));
      return sum;
    });
  }
  return *total;
}

/// Halves each matrix until it is small, and squares its exponential as often.
/// Each squaring doubles the error, so all of it is in float64.
static FailureOr<Tensor> matrixExp(Lowering &te, FloatTensor self) {
  constexpr int64_t kMostHalvings = 1025;
  FailureOr<Tensor> square = requireSquare(te, self);
  if (failed(square) || Extents(square->extents()).isEmpty())
    return square;
  Tensor a = te.convert(*square, DType::Float64);
  Reduction columns(a, Axes::only(a.rank() - 2));
  Tensor sums = columns.sum(te, [&](const Indices &i) { return abs(a[i]); });
  Tensor norms = Reduction(sums, Axes::only(sums.rank() - 1))
                     .apply(te, ReduceKind::Max,
                            [&](const Indices &i) { return sums[i]; });
  Tensor halvings = te.map(norms, [](Scalar norm) {
    return select(isFinite(norm), maximum(ceil(log2(norm)) + 1, 0), 0);
  });
  auto ofMatrix = [](Tensor x, const Indices &i) {
    return x[i.first(x.rank())];
  };
  Tensor small = te.compute(a.extents(), [&](const Indices &i) {
    return a[i] * exp2(-ofMatrix(halvings, i));
  });
  Tensor most = Reduction(halvings, Axes::all())
                    .apply(te, ReduceKind::Max,
                           [&](const Indices &i) { return halvings[i]; });
  auto squareAgain = [&](const Index &step, const Tensors &now) -> Tensors {
    Tensor next = *multiply(te, now[0], now[0], Second::Plain);
    return {te.compute(a.extents(), [&](const Indices &i) {
      return select(te.position(step).to(a.dtype) < ofMatrix(halvings, i),
                    next[i], now[0][i]);
    })};
  };
  Tensor result =
      te.loop(te.extent(maximum(most[{}], 0).to(DType::Int64), kMostHalvings),
              {sumExponentialSeries(te, small)}, squareAgain)[0];
  return te.compute(a.extents(), [&](const Indices &i) {
    Scalar value = select(isFinite(ofMatrix(norms, i)), result[i], double(NAN));
    return select(te.size(a.extent(-1)) == 1, exp(a[i]), value).to(self.dtype);
  });
}

void addSolvers(Lowerings &table) {
  table.add("aten.linalg_solve_triangular", solveTriangular);
  table.add("aten.triangular_solve", solveTriangularAndCopy);

  table.add("aten.linalg_lu_factor_ex", factorWithInfo);
  table.add("aten.linalg_lu_factor", [](Lowering &te, Tensor a, bool pivots) {
    return keepResults(factorWithInfo(te, a, pivots, /*checks=*/true), 2);
  });
  // Eager never checks here.
  addVariant(table, "aten._lu_with_info", "aten.linalg_lu_factor_ex", 1,
             {Number(false)});
  table.add("aten.linalg_lu", factorAndSeparate);
  table.add("aten.lu_unpack", unpackLU);
  table.add("aten.linalg_lu_solve", solveWithGivenLU);
  table.add("aten.lu_solve",
            [](Lowering &te, Tensor b, Tensor lu, Tensor pivots) {
              return solveWithGivenLU(te, lu, pivots, b, /*isLeft=*/true,
                                      /*isAdjoint=*/false);
            });

  table.add("aten.linalg_inv_ex", invertWithInfo);
  table.add({"aten.linalg_inv", "aten.inverse"}, invertMatrices);
  table.add("aten._linalg_solve_ex", solveAndFactor);
  table.add("aten.linalg_solve_ex",
            [](Lowering &te, Tensor a, Tensor b, bool isLeft,
               bool checks) -> FailureOr<Tensors> {
              FailureOr<Tensors> all = solveAndFactor(te, a, b, isLeft, checks);
              if (failed(all))
                return failure();
              return Tensors{all->front(), all->back()};
            });
  table.add("aten.linalg_solve", solveSystems);
  table.add("aten.linalg_tensorinv", invertTensor);
  table.add("aten.linalg_tensorsolve", solveTensor);
  table.add(
      "aten._linalg_check_errors",
      [](Lowering &te, Tensor info, StringRef name, NoEffect /*isMatrix*/) {
        checkInfo(te, info,
                  name.contains("cholesky") ? kIsNotDefinite : kIsSingular);
        return TorchValue();
      });

  table.add("aten._linalg_det", [](Lowering &te, Tensor a) {
    return findDeterminant(te, a, /*isLogarithm=*/false);
  });
  table.add({"aten.linalg_det", "aten.det"}, [](Lowering &te, Tensor a) {
    return getFirst(findDeterminant(te, a, /*isLogarithm=*/false));
  });
  table.add("aten._linalg_slogdet", [](Lowering &te, Tensor a) {
    return findDeterminant(te, a, /*isLogarithm=*/true);
  });
  table.add(
      {"aten.linalg_slogdet", "aten.slogdet"}, [](Lowering &te, Tensor a) {
        return keepResults(findDeterminant(te, a, /*isLogarithm=*/true), 2);
      });
  table.add("aten.logdet", logDeterminant);

  table.add("aten.linalg_cholesky_ex", choleskyWithInfo);
  table.add("aten.linalg_cholesky", [](Lowering &te, Tensor a, bool isUpper) {
    return getFirst(choleskyWithInfo(te, a, isUpper, /*checks=*/true));
  });
  table.add("aten.cholesky_solve", solveWithCholesky);
  table.add("aten.cholesky_inverse", invertWithCholesky);

  table.add({"aten.linalg_matrix_power", "aten.matrix_power"}, matrixPower);
  table.add({"aten.linalg_matrix_exp", "aten.matrix_exp"}, matrixExp);
}

} // namespace ingle::lowering
