//===- Algebra.cpp - Products that are written as other products ----------===//

#include "Call.h"
#include "Families.h"

#include <cmath>

namespace ingle::lowering {

/// The subscripts of an einsum.
static constexpr llvm::StringLiteral kEinsumLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

static FailureOr<Tensor> addBatchProducts(Lowering &te, Tensor self, Tensor a,
                                          Tensor b, Number beta, Number alpha) {
  if (failed(requireRank(te, a, 3, 3)) || failed(requireRank(te, b, 3, 3)))
    return failure();
  if (!te.unify(a.extent(0), b.extent(0)))
    return te.refuse() << "shapes " << show(a.shape()) << " and "
                       << show(b.shape()) << " cannot be multiplied";
  FailureOr<Tensor> rows = call(te, "aten.transpose.int", {a, 0, 1});
  return call(te, "aten.addmm",
              {self, call(te, "aten.flatten.using_ints", {rows, 1, 2}),
               call(te, "aten.flatten.using_ints", {b, 0, 1}), beta, alpha});
}

static FailureOr<Tensor> addVectorProduct(Lowering &te, Tensor self,
                                          Tensor matrix, Tensor vector,
                                          Number beta, Number alpha) {
  FailureOr<Tensor> column =
      call(te, "aten.addmm",
           {te.unsqueeze(self, self.rank()), matrix,
            te.unsqueeze(vector, vector.rank()), beta, alpha});
  return call(te, "aten.squeeze.dim", {column, 1});
}

static FailureOr<Tensor> tensorDot(Lowering &te, Tensor a, Tensor b,
                                   const SmallVector<Axis> &ofA,
                                   const Shape &ofB) {
  if (ofA.size() != ofB.size())
    return te.refuse() << "it sums over " << ofA.size()
                       << " dimensions of one tensor and " << ofB.size()
                       << " of the other";
  if (failed(requireRank(te, b, 0, std::ssize(kEinsumLetters) - a.rank())))
    return failure();
  std::string first = kEinsumLetters.take_front(a.rank()).str();
  std::string second = kEinsumLetters.substr(a.rank(), b.rank()).str();
  std::string kept = first + second;
  for (auto [own, dim] : llvm::zip_equal(ofA, ofB)) {
    FailureOr<int64_t> other = te.wrapAxis(dim, b.rank());
    if (failed(other))
      return failure();
    if (std::erase(kept, first[own]) + std::erase(kept, second[*other]) != 2)
      return te.refuse() << "a dimension is listed twice";
    second[*other] = first[own];
  }
  return call(
      te, "aten.einsum",
      {te.save(first + "," + second + "->" + kept), Tensors{a, b}, kNone});
}

static FailureOr<Tensor> innerProduct(Lowering &te, Tensor a, Tensor b) {
  if (a.rank() == 0 || b.rank() == 0)
    return call(te, "aten.mul.Tensor", {a, b});
  return tensorDot(te, a, b, {Axis{a.rank() - 1}}, {-1});
}

/// Each list says which of the common dimensions a tensor lacks.
static FailureOr<Tensor> trilinear(Lowering &te, Tensor a, Tensor b, Tensor c,
                                   const Shape &notInA, const Shape &notInB,
                                   const Shape &notInC, const Shape &summed,
                                   NoEffect /*unrolledDim*/) {
  int64_t rank = a.rank() + std::ssize(notInA);
  std::string equation;
  for (auto [absent, end] : {std::pair(&notInA, ","),
                             {&notInB, ","},
                             {&notInC, "->"},
                             {&summed, ""}}) {
    StringRef letters = kEinsumLetters.take_front(rank);
    std::string kept = letters.str();
    for (int64_t dim : *absent) {
      FailureOr<int64_t> axis = te.wrapAxis(dim, std::ssize(letters));
      if (failed(axis))
        return failure();
      std::erase(kept, letters[*axis]);
    }
    equation += kept + end;
  }
  return call(te, "aten.einsum", {te.save(equation), Tensors{a, b, c}, kNone});
}

static FailureOr<Tensor> bilinear(Lowering &te, Tensor a, Tensor b,
                                  Tensor weight, optional<Tensor> bias) {
  FailureOr<Tensor> product = call(
      te, "aten.einsum", {"...i,oij,...j->...o", Tensors{a, weight, b}, kNone});
  return bias ? call(te, "aten.add.Tensor", {product, bias, 1}) : product;
}

static FailureOr<Tensor> kronecker(Lowering &te, Tensor a, Tensor b) {
  Sizes ofA, ofB, shape;
  for (int64_t axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    auto getSize = [&](Tensor x) {
      return -axis > x.rank() ? 1 : x.extent(axis);
    };
    ofA.append({getSize(a), 1});
    ofB.append({1, getSize(b)});
    shape.push_back(getSize(a) * getSize(b));
  }
  return call(
      te, "aten.view",
      {call(te, "aten.mul.Tensor", {te.reshape(a, ofA), te.reshape(b, ofB)}),
       shape});
}

/// Without a dimension, it takes the first of size 3.
static FailureOr<Tensor> crossProduct(Lowering &te, Tensor a, Tensor b,
                                      optional<Axis> dim) {
  for (int64_t axis = 0; !dim && axis < a.rank(); ++axis) {
    FailureOr<int64_t> size = te.requireStatic(a, axis);
    if (failed(size))
      return failure();
    if (*size == 3)
      dim = Axis{axis};
  }
  if (!dim || a.rank() != b.rank() || !te.unify(a.extent(*dim), 3) ||
      !te.unify(b.extent(*dim), 3))
    return te.refuse() << "shapes " << show(a.shape()) << " and "
                       << show(b.shape())
                       << " do not hold vectors of 3 elements";
  FailureOr<Sizes> shape = te.broadcast({a.extents(), b.extents()});
  if (failed(shape) || failed(te.requireDType(b, a.dtype)))
    return failure();
  return te.compute(*shape, [&](const Indices &i) {
    Indices next = i.with(*dim, (i[*dim] + 1) % 3),
            last = i.with(*dim, (i[*dim] + 2) % 3);
    return a.broadcast(next) * b.broadcast(last) -
           a.broadcast(last) * b.broadcast(next);
  });
}

/// For factors `first` to `last`, where the cheapest order splits them.
using ChainSplits = llvm::DenseMap<std::pair<size_t, size_t>, size_t>;

static ChainSplits planChain(const Tensors &factors) {
  constexpr int64_t kGuessedSize = 256;
  auto guess = [&](Tensor x, int64_t axis) -> double {
    return x.extent(axis).getConstant().value_or(kGuessedSize);
  };
  SmallVector<double> sizes;
  sizes.push_back(factors.front().rank() == 1 ? 1 : guess(factors.front(), 0));
  for (Tensor factor : llvm::drop_begin(factors))
    sizes.push_back(guess(factor, 0));
  sizes.push_back(factors.back().rank() == 1 ? 1 : guess(factors.back(), 1));

  ChainSplits splits;
  llvm::DenseMap<std::pair<size_t, size_t>, double> costs;
  for (size_t last = 1; last < factors.size(); ++last) {
    for (size_t first : llvm::reverse(llvm::seq(last))) {
      double least = HUGE_VAL;
      for (size_t split = first; split < last; ++split) {
        double cost = costs.lookup({first, split}) +
                      costs.lookup({split + 1, last}) +
                      sizes[first] * sizes[split + 1] * sizes[last + 1];
        if (cost < least) {
          least = cost;
          splits[{first, last}] = split;
        }
      }
      costs[{first, last}] = least;
    }
  }
  return splits;
}

static FailureOr<Tensor> multiplyAsPlanned(Lowering &te, const Tensors &factors,
                                           const ChainSplits &splits,
                                           size_t first, size_t last) {
  if (first == last)
    return factors[first];
  size_t split = splits.at({first, last});
  return call(te, "aten.matmul",
              {multiplyAsPlanned(te, factors, splits, first, split),
               multiplyAsPlanned(te, factors, splits, split + 1, last)});
}

static FailureOr<Tensor> multiplyChain(Lowering &te, const Tensors &factors) {
  if (factors.size() < 2)
    return te.refuse() << "it needs at least two tensors";
  size_t last = factors.size() - 1;
  for (auto [place, factor] : llvm::enumerate(factors))
    if (failed(requireRank(te, factor, place == 0 || place == last ? 1 : 2, 2)))
      return failure();
  return multiplyAsPlanned(te, factors, planChain(factors), 0, last);
}

static FailureOr<Tensor> vandermonde(Lowering &te, Tensor self,
                                     const optional<Size> &count) {
  if (failed(requireRank(te, self, 1)))
    return failure();
  Sizes shape = self.extents();
  shape.push_back(count.value_or(self.extent(-1)));
  Tensor factors = te.compute(shape, [&](const Indices &i) {
    return select(te.position(i.back()) == 0, 1, self[i.first(self.rank())]);
  });
  return call(te, "aten.cumprod", {factors, -1, kNone});
}

void addAlgebra(Lowerings &table) {
  table.add("aten.addbmm", addBatchProducts);
  table.add("aten.addmv", addVectorProduct);
  table.add("aten.tensordot", tensorDot);
  table.add("aten.inner", innerProduct);
  table.add("aten._trilinear", trilinear);
  table.add("aten.bilinear", bilinear);
  table.add("aten.kron", kronecker);
  table.add({"aten.cross", "aten.linalg_cross"}, crossProduct);
  table.add(
      "aten.linalg_vecdot", [](Lowering &te, Tensor a, Tensor b, int64_t dim) {
        return call(te, "aten.sum.dim_IntList",
                    {call(te, "aten.mul.Tensor", {a, b}), dim, false, kNone});
      });
  table.add("aten.linalg_multi_dot", multiplyChain);
  table.add("aten.linalg_vander", vandermonde);
}

} // namespace ingle::lowering
