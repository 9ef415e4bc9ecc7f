//===- FourierStages.cpp - The fast Fourier transform of one axis ---------===//
//
// The length is split into radices, n = r1 r2 ... rs, and each gets a stage.
// Before the stage of radix r, L = r1 r2 ... frequencies are known for each of
// the r M interleaved sequences x[m], x[m + r M], ... The stage joins r of
// them:
//
//   next[m, k + L q] = sum over j < r of last[m + M j, k] * w^(j (k + L q))
//
// where w = exp(-2 pi i / (L r)). With the two parts of each number side by
// side, that is a product with a real matrix of 2r by 2r, which the kernels for
// contractions run near the machine's peak. So a radix of 8 or 16 costs less
// than several passes over memory with fewer operations would.
//
// Each k has a matrix of its own. Where those would outgrow the cache, a pass
// multiplies by the twiddle factors w^(j k) first, and all share one matrix.
//
// A length with a large prime factor becomes a convolution of a longer length
// that has none, by Bluestein's method.
//
//===----------------------------------------------------------------------===//

#include "FourierStages.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <complex>
#include <numbers>

namespace ingle::lowering {

using Phasor = std::complex<double>;
using Phasors = std::vector<Phasor>;

static constexpr int64_t kMaxRadix = 16;
/// Up to here, one stage for a prime is cheaper than Bluestein's two FFTs.
static constexpr int64_t kMaxPrimeRadix = 127;
/// The most elements in the matrices of one stage.
static constexpr int64_t kMaxStageElements = 1 << 17;

/// From the smallest to the largest.
static Shape findPrimeFactors(int64_t n) {
  Shape factors;
  for (int64_t factor = 2; factor * factor <= n; ++factor)
    for (; n % factor == 0; n /= factor)
      factors.push_back(factor);
  if (n > 1 || factors.empty())
    factors.push_back(n);
  return factors;
}

/// The fewest stages, with radices that are about equal. The largest is first.
static Shape chooseRadices(int64_t length) {
  // Two stages would have too few columns to fill a vector.
  if (length <= 2 * kMaxRadix)
    return {length};
  Shape factors = findPrimeFactors(length);
  for (size_t stages = 1;; ++stages) {
    Shape radices(stages, 1);
    for (int64_t factor : llvm::reverse(factors))
      *llvm::min_element(radices) *= factor;
    llvm::sort(radices, std::greater());
    if (radices.front() <= std::max(kMaxRadix, factors.back()))
      return radices;
  }
}

/// exp(2 pi i step / steps), which is exact at each quarter turn. So a real
/// signal's spectrum is exactly real where it must be, and has a sure angle.
static Phasor getRootOfUnity(int64_t step, int64_t steps) {
  int64_t quarters = (8 * step + steps) / (2 * steps);
  double rest = double(4 * step - quarters * steps) / double(steps);
  Phasor root = std::polar(1.0, rest * std::numbers::pi / 2);
  for (; quarters > 0; --quarters)
    root = {-root.imag(), root.real()};
  return root;
}

static Phasors listRootsOfUnity(int64_t steps) {
  Phasors roots(steps);
  for (int64_t step = 0; step < steps; ++step)
    roots[step] = getRootOfUnity(step, steps);
  return roots;
}

template <typename Float>
static mlir::Attribute getPairsAttr(mlir::ShapedType type,
                                    const Phasors &numbers) {
  std::vector<Float> parts;
  parts.reserve(2 * numbers.size());
  for (Phasor number : numbers)
    parts.insert(parts.end(), {Float(number.real()), Float(number.imag())});
  return mlir::DenseElementsAttr::get(type, ArrayRef<Float>(parts));
}

/// A weight of shape [numbers, 2], which comes with its data. It is marked as a
/// constant, so no checkpoint need have it. Equal tables share one weight.
static Tensor tabulate(Lowering &te, const Phasors &numbers, DType dtype) {
  mlir::OpBuilder &ops = te.getOpBuilder();
  auto function = te.getOp()->getParentOfType<mlir::func::FuncOp>();
  auto type = mlir::RankedTensorType::get(
      {std::ssize(numbers), 2}, getElementType(dtype, te.getContext()));
  mlir::Attribute data = dtype == DType::Float64
                             ? getPairsAttr<double>(type, numbers)
                             : getPairsAttr<float>(type, numbers);
  ArrayRef<char> bytes = llvm::cast<mlir::DenseElementsAttr>(data).getRawData();
  mlir::StringAttr name = ops.getStringAttr(
      llvm::formatv("fourier.{0}.{1}.{2:x-16}", show(dtype), numbers.size(),
                    llvm::xxh3_64bits(StringRef(bytes.data(), bytes.size()))));
  for (mlir::BlockArgument known : function.getArguments())
    if (known.getType() == type &&
        function.getArgAttr(known.getArgNumber(), kNameAttr) == name)
      return {&te, known, dtype};

  auto addEntry = [&](StringRef table, mlir::Attribute value) {
    mlir::Operation *module = function->getParentOp();
    mlir::NamedAttrList entries(
        module->getAttrOfType<mlir::DictionaryAttr>(table));
    entries.set(name, value);
    module->setAttr(table, entries.getDictionary(te.getContext()));
  };
  addEntry(kWeightDataAttr, data);
  addEntry(kCheckpointNamesAttr, ops.getArrayAttr({}));
  unsigned count = function.getNumArguments();
  function->setAttr(kNumInputsAttr,
                    ops.getI64IntegerAttr(getNumInputs(function, count)));
  (void)function.insertArgument(
      count, type, ops.getDictionaryAttr(ops.getNamedAttr(kNameAttr, name)),
      mlir::NameLoc::get(name));
  return {&te, function.getArgument(count), dtype};
}

/// Has `prepare` compute a table. `precision` leaves such weights as they are.
static Tensor storeTable(Tensor table) {
  table.value.getDefiningOp()->setAttr(
      te::kStoredAttr, mlir::UnitAttr::get(table.value.getContext()));
  return table;
}

static int64_t countGiven(const Signal &x, int64_t axis, int64_t length) {
  return std::min(x.real.extent(axis).getConstant().value_or(length), length);
}

namespace {
/// The stages of one transform. A stage's result has the axes
///
///   [batch..., m, the q of each earlier stage..., part * outputs + q]
class StagedTransform {
public:
  StagedTransform(Lowering &te, const Signal &x, int64_t axis,
                  const Transform &transform)
      : te(te), x(x), axis(axis), transform(transform),
        batch(Axes::only(axis).drop(x.real.extents())),
        roots(tabulate(te, listRootsOfUnity(transform.length), x.real.dtype)),
        parts(x.imag ? 2 : 1), sequences(transform.length) {}

  Signal run();

private:
  /// One part of what is known, for the frequency k with the given digits.
  Scalar read(const Indices &b, const Index &m, const Indices &k,
              const Index &part) const;
  Index getFrequency(const Indices &k) const;
  /// What `from`, a part of a number, adds to the part `to` of its product with
  /// the root of unity whose exponent is `a * b`.
  Scalar getFactor(const Index &a, const Index &b, const Index &from,
                   const Index &to) const;
  Tensor applyTwiddles(int64_t radix);
  void addStage(int64_t radix, bool isLast);

  Lowering &te;
  const Signal &x;
  int64_t axis;
  const Transform &transform;
  Sizes batch;
  Tensor roots;

  /// The latest stage's result. Before the first, that is the input.
  Tensor known = x.real;
  int64_t parts, sequences;
  /// How many values of q each stage so far gives.
  Shape digits;
};
} // namespace

Scalar StagedTransform::read(const Indices &b, const Index &m, const Indices &k,
                             const Index &part) const {
  if (digits.empty())
    return known.loadOr(x.imag ? b.then({part, m}) : b.inserting(axis, m), 0);
  return known[b.then({m})
                   .then(k.first(k.size() - 1))
                   .then({part * digits.back() + k.back()})];
}

Index StagedTransform::getFrequency(const Indices &k) const {
  Index frequency = 0;
  for (size_t digit = k.size(); digit-- > 0;)
    frequency = frequency * digits[digit] + k[digit];
  return frequency;
}

Scalar StagedTransform::getFactor(const Index &a, const Index &b,
                                  const Index &from, const Index &to) const {
  Index step = te.subscript(te.position(a) * te.position(b) % transform.length,
                            transform.length);
  Scalar cosine = roots[{step, 0}], sine = roots[{step, 1}];
  Scalar turn = te.position(transform.isInverse ? to - from : from - to);
  return select(turn == 0, cosine, select(turn > 0, sine, -sine));
}

/// Gives [batch..., m, k..., part, j].
Tensor StagedTransform::applyTwiddles(int64_t radix) {
  int64_t rest = sequences / radix;
  size_t rank = digits.size();
  Shape inner = digits;
  inner.append({2, radix});
  Tensor twiddles = storeTable(te.compute(inner, [&](const Indices &i) {
    return getFactor(i.back() * rest, getFrequency(i.first(rank)), 0, i[rank]);
  }));
  Sizes shape = batch;
  shape.push_back(rest);
  llvm::append_range(shape, inner);
  return te.compute(shape, [&](const Indices &i) {
    Indices b = i.first(batch.size()), k = i.slice(batch.size() + 1, rank);
    Index j = i.back(), part = i[i.size() - 2], m = i[batch.size()] + j * rest;
    Scalar across = read(b, m, k, Index(1) - part) * twiddles[k.then({1, j})];
    return read(b, m, k, part) * twiddles[k.then({0, j})] +
           select(te.position(part) == 0, -across, across);
  });
}

void StagedTransform::addStage(int64_t radix, bool isLast) {
  int64_t rest = sequences / radix, frequencies = countElements(digits);
  // Terms that are all padding, and results that nobody wants, are left out.
  int64_t terms =
      digits.empty()
          ? llvm::divideCeilSigned(countGiven(x, axis, transform.length), rest)
          : radix;
  int64_t outputs =
      isLast ? llvm::divideCeilSigned(transform.count, frequencies) : radix;
  int64_t newParts = isLast && transform.givesReal ? 1 : 2;
  int64_t columns = newParts * outputs;
  optional<Tensor> twiddled;
  if (frequencies * parts * terms * columns > kMaxStageElements)
    twiddled = applyTwiddles(radix);

  size_t rank = twiddled ? 0 : digits.size();
  Shape matrixShape = twiddled ? Shape() : digits;
  matrixShape.append({parts, terms, columns});
  Tensor matrix = storeTable(te.compute(matrixShape, [&](const Indices &i) {
    Index frequency =
        getFrequency(i.first(rank)) + i.back() % outputs * frequencies;
    return getFactor(i[rank + 1] * rest, frequency, i[rank],
                     i.back() / outputs) *
           (isLast ? transform.scale : 1);
  }));

  Sizes shape = batch;
  shape.push_back(rest);
  llvm::append_range(shape, digits);
  shape.push_back(columns);
  known = te.compute(shape, [&](const Indices &i) {
    Indices k = i.slice(batch.size() + 1, digits.size());
    return te.sum({parts, terms}, [&](const Indices &j) {
      Scalar term = twiddled ? (*twiddled)[i.first(i.size() - 1).then(j)]
                             : read(i.first(batch.size()),
                                    i[batch.size()] + j[1] * rest, k, j[0]);
      return term * matrix[k.first(rank).then(j).then({i.back()})];
    });
  });
  digits.push_back(outputs);
  parts = newParts;
  sequences = rest;
}

Signal StagedTransform::run() {
  if (x.imag) {
    Sizes shape = batch;
    shape.append({2, countGiven(x, axis, transform.length)});
    known = te.compute(shape, [&](const Indices &i) {
      Indices at = i.first(batch.size()).inserting(axis, i.back());
      return te.choose(i[batch.size()],
                       {x.real.loadOr(at, 0), x.imag->loadOr(at, 0)});
    });
  }
  Shape radices = chooseRadices(transform.length);
  for (auto [stage, radix] : llvm::enumerate(radices))
    addStage(radix, stage + 1 == radices.size());

  Sizes shape = x.real.extents();
  shape[axis] = transform.count;
  auto getPart = [&](int64_t part) {
    return te.compute(shape, [&](const Indices &i) {
      Indices k;
      Index rest = i[axis];
      for (int64_t count : llvm::drop_end(digits)) {
        k.push_back(rest % count);
        rest = rest / count;
      }
      return read(i.drop(axis), 0, k.then({rest}), part);
    });
  };
  return {getPart(0), parts == 2 ? optional(getPart(1)) : std::nullopt};
}

//===----------------------------------------------------------------------===//
// Bluestein's method
//===----------------------------------------------------------------------===//

/// The forward transform of every `stride`-th number, at compile time.
static Phasors transformNow(ArrayRef<Phasor> x, const Phasors &roots,
                            int64_t stride = 1) {
  int64_t length = std::ssize(roots) / stride;
  if (length == 1)
    return {x.front()};
  int64_t radix = 2;
  while (length % radix != 0)
    ++radix;
  Phasors result(length);
  for (int64_t j = 0; j < radix; ++j) {
    Phasors part =
        transformNow(x.drop_front(j * stride), roots, stride * radix);
    for (int64_t k = 0; k < length; ++k)
      result[k] += part[k % part.size()] * conj(roots[j * k % length * stride]);
  }
  return result;
}

/// Multiplies the first `count` elements along an axis by those of a table.
static Signal modulate(Lowering &te, const Signal &x, int64_t axis,
                       int64_t count, Tensor table) {
  Sizes shape = x.real.extents();
  shape[axis] = count;
  auto getPart = [&](int64_t part) {
    return te.compute(shape, [&](const Indices &i) {
      Scalar first = x.real.loadOr(i, 0) * table[{i[axis], part}];
      if (!x.imag)
        return first;
      Scalar second = x.imag->loadOr(i, 0) * table[{i[axis], 1 - part}];
      return part == 0 ? first - second : first + second;
    });
  };
  return {getPart(0), getPart(1)};
}

/// As 2 k t = k^2 + t^2 - (k - t)^2, with chirp[t] = exp(-pi i t^2 / n),
///
///   result[k] = chirp[k] * sum over t of x[t] chirp[t] / chirp[k - t]
static Signal transformByChirps(Lowering &te, const Signal &x, int64_t axis,
                                const Transform &transform) {
  constexpr int64_t kMaxPaddedPrime = 5;
  int64_t n = transform.length, count = transform.count;
  int64_t given = countGiven(x, axis, n), padded = given + count - 1;
  while (findPrimeFactors(padded).back() > kMaxPaddedPrime)
    ++padded;
  Phasors chirp(std::max(given, count)), kernel(padded);
  for (int64_t t = 0; t < std::ssize(chirp); ++t) {
    Phasor root = getRootOfUnity(t * t % (2 * n), 2 * n);
    chirp[t] = transform.isInverse ? root : conj(root);
  }
  for (int64_t lag = 1 - given; lag < count; ++lag)
    kernel[(lag + padded) % padded] =
        conj(chirp[std::abs(lag)]) * (transform.scale / double(padded));
  DType dtype = x.real.dtype;
  Tensor chirps = tabulate(te, chirp, dtype);
  Tensor response =
      tabulate(te, transformNow(kernel, listRootsOfUnity(padded)), dtype);

  Signal y = modulate(te, x, axis, given, chirps);
  y = applyTransform(te, y, axis, {padded, padded, /*isInverse=*/false});
  y = modulate(te, y, axis, padded, response);
  y = applyTransform(te, y, axis, {padded, count, /*isInverse=*/true});
  y = modulate(te, y, axis, count, chirps);
  if (transform.givesReal)
    return {y.real};
  if (x.imag)
    return y;
  // Rounding must not give these a sign, on which their angle would hang.
  return {y.real, te.compute(y.real.extents(), [&](const Indices &i) {
            return select(te.position(i[axis]) * 2 % n == 0, 0, (*y.imag)[i]);
          })};
}

Signal applyTransform(Lowering &te, const Signal &x, int64_t axis,
                      const Transform &transform) {
  if (x.real.extent(axis) == 0) {
    Sizes shape = x.real.extents();
    shape[axis] = transform.count;
    Tensor zeros = te.fill(shape, 0, x.real.dtype);
    return {zeros, transform.givesReal ? std::nullopt : optional(zeros)};
  }
  if (findPrimeFactors(transform.length).back() > kMaxPrimeRadix)
    return transformByChirps(te, x, axis, transform);
  return StagedTransform(te, x, axis, transform).run();
}

} // namespace ingle::lowering
