//===- GroupRows.cpp - Multiply the rows of one matrix together -----------===//
//
// Rows that each pick their own matrix share no loads. So the rows are sorted
// by their choice, and each matrix gets an ordinary product of its group:
//
//   y[r, n] = sum over k of x[r, k] * w[expert[r], n, k]
//
// becomes
//
//   order     = the rows, sorted by expert
//   starts[e] = how many rows pick a matrix before e
//   sorted[r] = x[order[r]]
//   for each e that some row picks:
//     part[i, n] = sum over k of sorted[starts[e] + i, k] * w[e, n, k]
//     y[order[starts[e] + i]] = part[i]
//
// Each matrix that is picked is read once, and no other is read. The product
// needs one matrix at a time, so that is all that a memory budget must hold.
// Layouts have been chosen already, and so methods share their packed weights
// whether or not their rows are grouped.
//
//===----------------------------------------------------------------------===//

#include "PickedMatrix.h"
#include "Weights.h"
#include "Words.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetOperations.h"

namespace ingle::te {
#define GEN_PASS_DEF_GROUPROWS
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// How many matrices there are, if one value of data is a whole subscript of
/// the load, and nothing else tells the rows' matrices apart. Otherwise 0.
static int64_t countMatrices(const PickedMatrix &picked) {
  LoadOp load = picked.matrix.load;
  if (load.getPad() || picked.matrix.dataIndices.size() != 1)
    return 0;
  IndexExpr choice = getIndexExpr(picked.matrix.dataIndices.front());
  int64_t count = 0;
  for (auto [subscript, extent] :
       llvm::zip(getSubscripts(load), load.getShape())) {
    if (llvm::any_of(picked.pickers,
                     [&](Value picker) { return subscript.uses(picker); }))
      return 0;
    if (subscript == choice && ShapedType::isStatic(extent))
      count = extent;
  }
  return count;
}

static bool gainsByGrouping(const PickedMatrix &picked, int64_t matrices) {
  // A small matrix stays in the cache, and takes less time than a launch. And
  // finding the groups compares each row with each matrix.
  constexpr int64_t kFewestElements = 4096;
  if (matrices == 0 || picked.servesManyRows() ||
      picked.elements < std::max(kFewestElements, matrices))
    return false;
  // So few rows, such as those of one token, seldom pick the same matrix.
  int64_t rows = getProduct(getExtents(picked.pickers)).getBounds().max;
  return rows > std::max<int64_t>(matrices / 4, 2);
}

namespace {
class RowGrouper {
public:
  RowGrouper(ComputeOp compute, const PickedMatrix &picked, int64_t matrices)
      : te(compute.getContext()), builder(te.getOpBuilder()),
        loc(compute.getLoc()), compute(compute), picked(picked),
        matrices(matrices), pickerShape(getExtents(picked.pickers)),
        rows(getProduct(pickerShape)) {}

  void run();

private:
  /// Some of the sorted rows, which all pick one matrix.
  struct Group {
    Size matrix, start, count;
  };

  bool usesPicker(const IndexExpr &subscript) const {
    return llvm::any_of(picked.pickers,
                        [&](Value picker) { return subscript.uses(picker); });
  }
  ComputeOp createCompute(ArrayRef<Size> shape, Type element,
                          function_ref<Value(ValueRange)> body);
  Size bound(Value index, int64_t least, int64_t most);
  dsl::Tensor emitChoices();
  IndexExprs findPickers(const IndexExpr &place);
  IndexExprs findInResult(const Group &group, ArrayRef<IndexExpr> inPart);
  void sortOtherOperand();
  void readGroupInPlace(ComputeOp part, const Group &group);
  dsl::Tensor multiply(const Group &group, dsl::Tensor result);
  dsl::Tensor updateIf(dsl::Scalar condition, dsl::Tensor result,
                       function_ref<dsl::Tensor(dsl::Tensor)> update);

  dsl::Builder te;
  OpBuilder &builder;
  Location loc;
  ComputeOp compute;
  PickedMatrix picked;
  int64_t matrices;
  Sizes pickerShape;
  Size rows;
  /// The number of the row at each place in the sorted order.
  dsl::Tensor order;
  /// The other operand's rows in that order, unless they cannot be copied.
  Value sorted;
};
} // namespace

/// Runs `body` once the compute exists, so that its indices have extents.
ComputeOp RowGrouper::createCompute(ArrayRef<Size> shape, Type element,
                                    function_ref<Value(ValueRange)> body) {
  SmallVector<Value> extents = getDynamicExtents(builder, shape);
  auto created = ComputeOp::create(
      builder, loc, RankedTensorType::get(getStaticShape(shape), element),
      extents,
      [](OpBuilder &, Location, ValueRange) { return SmallVector<Value>(); });
  OpBuilder::InsertionGuard guard(builder);
  Operation *yield = created.getBody()->getTerminator();
  builder.setInsertionPoint(yield);
  yield->setOperands(body(created.getIndices()));
  return created;
}

Size RowGrouper::bound(Value index, int64_t least, int64_t most) {
  return Size::of(
      BoundedOp::create(builder, loc, index.getType(), index, least, most));
}

/// The matrix of each row, with the pickers as one axis.
dsl::Tensor RowGrouper::emitChoices() {
  Type element = builder.getI32Type();
  ComputeOp byPickers =
      createCompute(pickerShape, element, [&](ValueRange indices) {
        IRMapping mapping;
        mapping.map(picked.pickers, indices);
        for (Operation *op : picked.matrix.indexOps)
          builder.clone(*op, mapping);
        return arith::IndexCastOp::create(
            builder, loc, element,
            mapping.lookupOrDefault(picked.matrix.dataIndices.front()));
      });
  ComputeOp flat = createCopy(builder, loc, byPickers.getResult(0), rows,
                              /*pad=*/nullptr, [&](ArrayRef<IndexExpr> at) {
                                return delinearize(at[0], pickerShape);
                              });
  return wrapTensor(te, flat.getResult(0));
}

/// In a body: the pickers of the row at this place in the sorted order.
IndexExprs RowGrouper::findPickers(const IndexExpr &place) {
  return delinearize(te.subscript(order.loadInBounds({place})), pickerShape);
}

/// A part has the group's rows as its first axis, and then the result's axes
/// that are no pickers.
IndexExprs RowGrouper::findInResult(const Group &group,
                                    ArrayRef<IndexExpr> inPart) {
  IndexExprs pickers = findPickers(inPart.front() + group.start);
  const IndexExpr *picker = pickers.begin(), *other = inPart.begin() + 1;
  return llvm::map_to_vector<4>(compute.getIndices(), [&](Value index) {
    return llvm::is_contained(picked.pickers, index) ? *picker++ : *other++;
  });
}

/// The copy has one axis in the place of those that pickers run along. With it
/// no subscript of a part's operands comes from data.
void RowGrouper::sortOtherOperand() {
  LoadOp load = picked.other.load;
  IndexExprs subscripts = getSubscripts(load);
  Sizes shape = {rows};
  for (auto [subscript, extent] :
       llvm::zip(subscripts, getSizes(load.getTensor()))) {
    if (!usesPicker(subscript))
      shape.push_back(extent);
    else if (!llvm::set_is_subset(
                 subscript.getVariables(),
                 DenseSet<Value>(llvm::from_range, picked.pickers)))
      return;
  }
  if (load.getPad() || !picked.other.dataIndices.empty() ||
      shape.size() > subscripts.size())
    return;

  ComputeOp copy =
      createCompute(shape, load.getType(), [&](ValueRange indices) {
        IndexExprs own = getIndexExprs(indices),
                   pickers = findPickers(own.front());
        const IndexExpr *next = own.begin() + 1;
        for (IndexExpr &subscript : subscripts)
          subscript = usesPicker(subscript)
                          ? subscript.substitute(picked.pickers, pickers)
                          : *next++;
        auto [map, operands] = toAffineMap(builder.getContext(), subscripts);
        return LoadOp::create(builder, loc, load.getTensor(), map, operands);
      });
  sorted = copy.getResult(0);
}

/// Makes a copy of the product's body read the group's matrix, and its rows
/// among the sorted ones.
void RowGrouper::readGroupInPlace(ComputeOp part, const Group &group) {
  SmallVector<LoadOp> originals = getLoads(compute), copies = getLoads(part);
  auto getCopy = [&](LoadOp load) {
    return copies.end()[llvm::find(originals, load) - originals.end()];
  };
  Value choice =
      *llvm::find_if_not(getCopy(picked.matrix.load).getDims(), isIndex);
  // Scales may be picked by the same value.
  for (LoadOp load : copies)
    if (llvm::is_contained(load.getDims(), choice))
      redirect(load, load.getTensor(),
               getSubscripts(load, choice, IndexExpr(group.matrix)));
  if (!sorted)
    return;
  LoadOp other = getCopy(picked.other.load);
  IndexExprs at = {getIndexExpr(part.getIndices().front()) + group.start};
  for (auto [original, own] :
       llvm::zip(getSubscripts(picked.other.load), getSubscripts(other)))
    if (!usesPicker(original))
      at.push_back(own);
  redirect(other, sorted, at);
}

/// Gives `result` with the rows of the group filled in.
dsl::Tensor RowGrouper::multiply(const Group &group, dsl::Tensor result) {
  Sizes shape = {group.count};
  for (Value index : compute.getIndices())
    if (!llvm::is_contained(picked.pickers, index))
      shape.push_back(getExtent(index));
  Type element = getElementTypeOrSelf(compute.getType(0));
  ComputeOp part = createCompute(shape, element, [&](ValueRange indices) {
    IndexExprs at = findInResult(group, getIndexExprs(indices));
    return inlineBody(builder, compute, at).front();
  });
  readGroupInPlace(part, group);
  auto put = [&](const dsl::Indices &i) {
    IndexExprs at = findInResult(group, i);
    return dsl::Put{{at.begin(), at.end()},
                    wrapTensor(te, part.getResult(0)).loadInBounds(i)};
  };
  return te.scatter(result, shape, put, /*combine=*/nullptr, dsl::Order::Any);
}

/// A loop that runs once or not at all. Unlike a branch, it keeps the result's
/// shape, and so updates it in place even if that varies.
dsl::Tensor
RowGrouper::updateIf(dsl::Scalar condition, dsl::Tensor result,
                     function_ref<dsl::Tensor(dsl::Tensor)> update) {
  Size trips = te.extent(condition.to(dsl::DType::Int64), 1);
  auto step = [&](const IndexExpr &, const dsl::Tensors &before) {
    return dsl::Tensors{update(before.front())};
  };
  return te.loop(trips, {result}, step).front();
}

void RowGrouper::run() {
  te.insertBefore(compute);
  dsl::Tensor choices = emitChoices();
  order = te.sort(choices, rows)[1];
  dsl::Tensor starts = te.compute({matrices + 1}, [&](const dsl::Indices &e) {
    return te.sum({rows}, [&](const dsl::Indices &row) {
      return (choices[row].to(dsl::DType::Int64) < te.position(e[0]))
          .to(dsl::DType::Int64);
    });
  });
  sortOtherOperand();

  int64_t mostRows = std::min(rows.getBounds().max, kMaxElements);
  auto toIndex = [&](dsl::Scalar integer) -> Value {
    return arith::IndexCastOp::create(builder, loc, builder.getIndexType(),
                                      integer.value);
  };
  auto multiplyGroup = [&](const IndexExpr &matrix,
                           const dsl::Tensors &before) {
    dsl::Scalar start = starts[{matrix}], count = starts[{matrix + 1}] - start;
    Group group{bound(matrix.materialize(builder, loc), 0, matrices - 1),
                bound(toIndex(start), 0, mostRows), 1};
    // A single row, as when decoding, is worth a kernel of its own.
    dsl::Tensor result =
        updateIf(count == 1, before.front(),
                 [&](dsl::Tensor sofar) { return multiply(group, sofar); });
    return dsl::Tensors{updateIf(count > 1, result, [&](dsl::Tensor sofar) {
      // A minimum makes the workspace's planner keep room for so many rows. If
      // their number varies, its bound may be far more than memory holds.
      Value several = toIndex(count);
      if (rows.isStatic())
        several = arith::MinUIOp::create(builder, loc, several,
                                         rows.getValue(builder));
      return multiply({group.matrix, group.start, bound(several, 2, mostRows)},
                      sofar);
    })};
  };
  dsl::Tensor zeros = te.fill(getExtents(compute), 0,
                              wrapTensor(te, compute.getResult(0)).dtype);
  compute.getResult(0).replaceAllUsesWith(
      te.loop(matrices, {zeros}, multiplyGroup).front().value);
  compute.erase();
}

namespace {
struct GroupRowsPass : te::impl::GroupRowsBase<GroupRowsPass> {
  void runOnOperation() override;
};
} // namespace

void GroupRowsPass::runOnOperation() {
  func::FuncOp function = getOperation();
  if (!function.isPublic() || function->hasAttr(kTaskAttr) ||
      function->hasAttr(kScheduleAttr) || function->hasAttr(kPrepareAttr) ||
      getPhase(function) != Phase::Tensors)
    return;
  SmallVector<ComputeOp> computes;
  function.walk([&](ComputeOp compute) { computes.push_back(compute); });
  DenseSet<Value> constants(llvm::from_range,
                            function.getArguments().drop_front(getNumInputs(
                                function, function.getNumArguments())));
  bool hasChanged = false;
  for (ComputeOp compute : computes) {
    // A loop could not move to `prepare`.
    noteIfConstant(compute, constants);
    if (compute.getNumResults() != 1 ||
        constants.contains(compute.getResult(0)) || !hasFixedExtents(compute))
      continue;
    std::optional<Contraction> product = Contraction::match(compute);
    std::optional<PickedMatrix> picked =
        product && product->estimateProducts() > 0
            ? PickedMatrix::find(*product)
            : std::nullopt;
    if (!picked)
      continue;
    if (int64_t matrices = countMatrices(*picked);
        gainsByGrouping(*picked, matrices)) {
      RowGrouper(compute, *picked, matrices).run();
      hasChanged = true;
    }
  }
  if (hasChanged)
    eraseUnused(function);
}
