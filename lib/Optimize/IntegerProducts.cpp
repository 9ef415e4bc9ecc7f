//===- IntegerProducts.cpp - Products of floats, in integers --------------===//

#include "IntegerProducts.h"

#include "Words.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;

bool te::gainsFromIntegers(const Target &target, MLIRContext *context) {
  using enum Element;
  return llvm::any_of(std::array{I8, U8, I16}, [&](Element lhs) {
    return llvm::any_of(std::array{I8, I16}, [&](Element rhs) {
      return findLaneInstruction(target, getElementType(lhs, context),
                                 getElementType(rhs, context),
                                 getElementType(I32, context));
    });
  });
}

//===----------------------------------------------------------------------===//
// Rounding
//===----------------------------------------------------------------------===//

Scalar te::findPeak(dsl::Builder &te, const dsl::Extents &extents,
                    dsl::Body term) {
  // Magnitudes order as their bits do, with NaN last. That takes one
  // instruction, where a float maximum that keeps NaN takes several.
  Scalar bits = te.reduce(ReduceKind::Max, extents, [&](const Indices &k) {
    return reinterpret(term(k), DType::Int32) & INT32_MAX;
  });
  return reinterpret(bits, DType::Float32);
}

/// A factor and an addend that round the terms of a row. The last bit of the
/// addend is worth one step, so the low bits of the sum count the steps.
static dsl::Scalars planRounding(Scalar peak, int64_t largest) {
  // For a tiny peak, a step of 1 would take a factor that overflows.
  Scalar one = peak.builder->constant(1, DType::Float32);
  Scalar step = select(peak < 0x1p-32, 0x1p-64, one);
  return {step * largest / select(peak == 0, 1, peak), step * 0x1.8p23};
}

static Scalar roundByAdding(Scalar x, Scalar factor, Scalar addend) {
  return reinterpret(x * factor + addend, DType::Int32);
}

QuantizedRows te::quantizeRows(dsl::Builder &te, dsl::Tensor rows,
                               int64_t largest) {
  auto load = [&](const Indices &i) { return rows.loadInBounds(i); };
  return quantizeRows(te, rows.extents(), load, largest, /*unit=*/1);
}

QuantizedRows te::quantizeRows(dsl::Builder &te, const dsl::Extents &extents,
                               dsl::Body term, int64_t largest, double unit) {
  Sizes shape = extents;
  Size length = shape.pop_back_val();
  dsl::Tensors plans = te.compute(shape, 3, [&](const Indices &row) {
    Scalar peak = findPeak(te, {length},
                           [&](const Indices &k) { return term(row.then(k)); });
    dsl::Scalars plan = planRounding(peak, largest);
    plan.push_back(unit == 1 ? peak : peak * unit);
    return plan;
  });
  DType dtype = largest <= INT8_MAX    ? DType::Int8
                : largest == UINT8_MAX ? DType::UInt8
                                       : DType::Int16;
  dsl::Tensor steps = te.compute(extents, [&](const Indices &i) {
    Indices row = i.first(shape.size());
    Scalar factor = plans[0].loadInBounds(row);
    Scalar addend = plans[1].loadInBounds(row);
    return roundByAdding(term(i), factor, addend).to(dtype);
  });
  return {steps, plans[2], largest};
}

//===----------------------------------------------------------------------===//
// The rows that a load reads
//===----------------------------------------------------------------------===//

namespace {
/// The indices that some subscripts of a load change with, be it through data.
/// A new compute can run over them, ahead of the load's own.
class IndexSlice {
public:
  IndexSlice(LoadOp load, ArrayRef<IndexExpr> subscripts);

  /// Whether such a compute has a shape, and can work out the data.
  bool canStandAlone() const;
  /// In the new compute's body: the subscripts at its indices.
  Indices emit(dsl::Builder &te, ArrayRef<IndexExpr> at) const;

  /// Outer ones first.
  SmallVector<Value> indices;

private:
  Operation *scope;
  IndexExprs subscripts;
  /// The ops that make the data, in order.
  SmallVector<Operation *> ops;
};
} // namespace

IndexSlice::IndexSlice(LoadOp load, ArrayRef<IndexExpr> subscripts)
    : scope(getTensorOp(load)), subscripts(subscripts) {
  SetVector<Value> sources;
  for (const IndexExpr &subscript : subscripts)
    sources.insert_range(subscript.getVariables());
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *op = sources[i].getDefiningOp();
        op && scope->isProperAncestor(op))
      sources.insert_range(getInputs(op));
  auto isSource = [&](Value value) { return sources.contains(value); };
  scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != load && llvm::any_of(op->getResults(), isSource))
      ops.push_back(op);
    for (Region &region : op->getRegions())
      llvm::append_range(
          indices, llvm::make_filter_range(region.getArguments(), isSource));
  });
}

bool IndexSlice::canStandAlone() const {
  return hasFixedExtents(scope) && llvm::all_of(indices, isIndex);
}

Indices IndexSlice::emit(dsl::Builder &te, ArrayRef<IndexExpr> at) const {
  OpBuilder &builder = te.getOpBuilder();
  IRMapping mapping;
  if (!ops.empty())
    for (auto [index, own] : llvm::zip_equal(indices, at))
      mapping.map(index, own.materialize(builder, scope->getLoc()));
  SmallVector<Value> from(indices);
  IndexExprs to(at);
  for (Operation *op : ops)
    for (auto [result, copy] : llvm::zip(
             op->getResults(), builder.clone(*op, mapping)->getResults())) {
      from.push_back(result);
      to.push_back(IndexExpr::unknown(copy));
    }
  Indices result;
  for (const IndexExpr &subscript : subscripts)
    result.push_back(subscript.substitute(from, to));
  return result;
}

static Indices toIndices(ArrayRef<IndexExpr> subscripts) {
  return Indices(subscripts.begin(), subscripts.end());
}

void te::readUnrotated(dsl::Builder &te, LoadOp load, int64_t axis,
                       dsl::Body read) {
  Indices at = getLoadIndices(load), row = at.drop(axis);
  Sizes shape = getSizes(load.getTensor());
  Rotation rotation(shape[axis].getStatic());
  Sizes rows = dsl::Axes::only(axis).drop(shape);
  IndexSlice slice(load, row);
  bool takesFew =
      slice.canStandAlone() &&
      estimateProduct(getExtents(slice.indices)) <= estimateProduct(rows);
  if (takesFew) {
    rows = getExtents(slice.indices);
    row = toIndices(getIndexExprs(slice.indices));
  }

  te.insertBefore(getTensorOp(load));
  shape = rows;
  shape.push_back(rotation.getLength());
  dsl::Tensor taken = te.compute(shape, [&](const Indices &i) {
    return read(takesFew ? slice.emit(te, i.first(rows.size())).then({i.back()})
                         : i);
  });
  dsl::Tensor restored = rotation.undo(
      te, rows, [&](const Indices &i) { return taken.loadInBounds(i); });
  replaceLoad(te, load, [&](const Indices &) {
    return restored.loadInBounds(row.then({at[axis]}));
  });
}

//===----------------------------------------------------------------------===//
// Linear layers
//===----------------------------------------------------------------------===//

/// The axis of `tensor` that `index` runs over, if it runs over all of it and
/// no other subscript changes with it.
static std::optional<int64_t>
findWholeAxis(Value tensor, ArrayRef<IndexExpr> subscripts, Value index) {
  int64_t axis =
      llvm::find(subscripts, getIndexExpr(index)) - subscripts.begin();
  auto usesIndex = [&](const IndexExpr &own) { return own.uses(index); };
  if (axis == std::ssize(subscripts) ||
      llvm::count_if(subscripts, usesIndex) != 1 ||
      getSizes(tensor)[axis] != getExtent(index))
    return std::nullopt;
  return axis;
}

std::optional<int64_t> te::findLinearAxis(const Contraction &product) {
  Value term = getInnermost(product.getReductionIndices());
  if (!term || product.countTerms() != getExtent(term) ||
      !hasFixedExtents(product.compute))
    return std::nullopt;
  LoadOp other = product.lhs.load, weight = product.rhs.load;
  if (other.getPad() && !matchPattern(other.getPad(), m_AnyZeroFloat()))
    return std::nullopt;
  return findWholeAxis(weight.getTensor(), getSubscripts(weight), term);
}

/// The most steps for the input of a linear layer.
static int64_t chooseLargestInput(const Contraction &product, int64_t terms) {
  // A product of so few rows waits for its weight, so more bits are free.
  constexpr double kFewRows = 4;
  LoadOp weight = product.rhs.load;
  IndexExprs subscripts = getSubscripts(weight);
  double rows = 1;
  for (Value index : ComputeOp(product.compute).getIndices())
    if (llvm::none_of(subscripts,
                      [&](const IndexExpr &own) { return own.uses(index); }))
      rows *= getExtent(index).getBounds().max;
  // Rows that pick their matrix are spread over all the matrices.
  for (auto [subscript, extent] : llvm::zip(subscripts, weight.getShape()))
    if (!llvm::all_of(subscript.getVariables(), isIndex))
      rows /= extent;
  if (rows > kFewRows)
    return INT8_MAX;
  int64_t largest =
      std::clamp<int64_t>(INT32_MAX / INT8_MAX / terms, INT8_MAX, INT16_MAX);
  // `quantizeRows` makes that many steps unsigned.
  return largest == UINT8_MAX ? largest - 1 : largest;
}

namespace {
/// A tensor whose rows lie along one axis, and the row that a product reads.
struct InputRows {
  Value tensor;
  int64_t axis;
  Indices row;
};
} // namespace

/// The first tensor that has the rows of `load`, in the chain of views that it
/// reads. Rotating that one lets the work join the task that makes it.
static std::optional<InputRows> findInputRows(LoadOp load, Value term,
                                              double elementsRead) {
  if (load.getPad() || dependsThroughData(load, term))
    return std::nullopt;
  std::optional<InputRows> found;
  Value tensor = load.getTensor();
  IndexExprs at = getSubscripts(load);
  while (true) {
    std::optional<int64_t> axis = findWholeAxis(tensor, at, term);
    if (axis && estimateElements(tensor) <= elementsRead)
      found = {tensor, *axis, toIndices(at).drop(*axis)};
    auto view = tensor.getDefiningOp<ComputeOp>();
    LoadOp viewed = view ? getViewedLoad(view) : nullptr;
    if (!viewed || !staysSimple(view, at))
      return found;
    at = getSubscripts(viewed, view.getIndices(), at);
    tensor = viewed.getTensor();
  }
}

/// Copies just the rows that `load` reads.
static InputRows copyInputRows(dsl::Builder &te, LoadOp load, Value term,
                               const IndexSlice &slice) {
  te.insertBefore(getTensorOp(load));
  SmallVector<Value> rows = slice.indices;
  llvm::erase(rows, term);
  Sizes shape = getExtents(rows);
  shape.push_back(getExtent(term));
  dsl::Tensor source = wrapTensor(te, load.getTensor());
  dsl::Tensor copy = te.compute(shape, [&](const Indices &i) {
    IndexExprs own = llvm::map_to_vector<4>(slice.indices, [&](Value index) {
      return i[llvm::find(rows, index) - rows.begin()];
    });
    Indices at = slice.emit(te, own);
    return load.getPad() ? source.loadOr(at, 0) : source.loadInBounds(at);
  });
  return {copy.value, std::ssize(rows), toIndices(getIndexExprs(rows))};
}

/// The ops that give a tensor's sizes may follow it, and new computes use them.
static void insertAfterSizesOf(OpBuilder &builder, Value tensor) {
  builder.setInsertionPointAfterValue(tensor);
  while (isa<tensor::DimOp, arith::ConstantOp, SizeOp>(
      *builder.getInsertionPoint()))
    builder.setInsertionPointAfter(&*builder.getInsertionPoint());
}

LinearInput te::quantizeInput(dsl::Builder &te, const Contraction &product,
                              std::optional<dsl::Tensor> factors) {
  LoadOp load = product.lhs.load;
  Value term = getInnermost(product.getReductionIndices());
  IndexSlice slice(load, getSubscripts(load));
  std::optional<InputRows> input =
      findInputRows(load, term, estimateProduct(getExtents(slice.indices)));
  if (!input)
    input = copyInputRows(te, load, term, slice);

  // Each layer makes its own copy, and --te-merge-duplicates keeps one.
  bool waitsForFactors =
      factors && DominanceInfo().properlyDominates(
                     input->tensor, factors->value.getDefiningOp());
  insertAfterSizesOf(te.getOpBuilder(),
                     waitsForFactors ? factors->value : input->tensor);
  te.setLocation(product.compute->getLoc());
  Rotation rotation(getExtent(term).getStatic());
  dsl::Tensor rotated =
      rotation.apply(te, wrapTensor(te, input->tensor), input->axis, factors);
  int64_t largest =
      factors ? INT8_MAX : chooseLargestInput(product, rotation.getLength());
  return {quantizeRows(te, rotated, largest), input->row};
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

Scalar te::sumIntegerProducts(dsl::Builder &te, const dsl::Shape &extents,
                              int64_t largest, dsl::Body lhs, dsl::Body rhs) {
  // From the last index on, each takes as much of its range as still fits.
  dsl::Shape parts(extents.size(), 1), inner = extents;
  int64_t room = INT32_MAX / largest;
  for (auto [count, extent] :
       llvm::zip(llvm::reverse(parts), llvm::reverse(inner))) {
    while (extent / count > room || extent % count != 0)
      ++count;
    extent /= count;
    room /= std::max<int64_t>(extent, 1);
  }
  auto sumPart = [&](const Indices &part) {
    auto multiply = [&](Indices k) {
      for (auto [index, number, extent] : llvm::zip(k, part, inner))
        index = number * extent + index;
      Scalar first = lhs(k).to(DType::Int32);
      return first * rhs(k).to(DType::Int32);
    };
    return te.sum(inner, multiply).to(DType::Float32);
  };
  return inner == extents ? sumPart({}) : te.sum(parts, sumPart);
}

void te::replaceSum(dsl::Builder &te, const Contraction &product,
                    function_ref<Scalar()> make) {
  ReduceOp reduce = product.reduce;
  te.insertBefore(reduce);
  reduce.getResult(0).replaceAllUsesWith(make().value);
  reduce.erase();
}
