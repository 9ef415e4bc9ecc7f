//===- IrregularOps.cpp - Scans, scatters and sorts -----------------------===//
//
// Upstream has no ops for these, so they become scf loops over tensors.
//
//===----------------------------------------------------------------------===//

#include "Conversion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ingle::to_linalg {

/// `row` with `index` before its place `axis`.
static Values withIndex(ValueRange row, size_t axis, Value index) {
  Values indices = row;
  indices.insert(indices.begin() + axis, index);
  return indices;
}

static Values concatenate(ValueRange first, ValueRange second) {
  Values both = first;
  llvm::append_range(both, second);
  return both;
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

Values emitScan(Ops &ops, te::ScanOp scan) {
  Extents extents = getTensorExtents(ops, scan.getResult(0));
  Block &body = *scan.getBody();
  Values terms = emitTensors(ops, {scan, Values(scan.getIndices()), extents},
                             body, body.getTerminator()->getOperands());
  Values empties = llvm::map_to_vector(scan.getResults(), [&](Value result) {
    return Value(
        tensor::EmptyOp::create(ops, extents, getElementTypeOrSelf(result)));
  });

  size_t axis = scan.getAxis(), count = terms.size();
  auto step = [&](ValueRange at, ValueRange totals, ValueRange tensors) {
    Values arguments = totals;
    for (Value term : terms)
      arguments.push_back(tensor::ExtractOp::create(ops, term, at));
    Values next = emitBlock(ops, scan.getCombiner().front(), arguments);
    for (auto [number, tensor] : llvm::enumerate(tensors)) {
      Value element = next[number];
      if (Type type = getElementTypeOrSelf(tensor); type != element.getType())
        element = arith::TruncFOp::create(ops, type, element);
      next.push_back(tensor::InsertOp::create(ops, element, tensor, at));
    }
    return next;
  };
  Extents rows = extents;
  rows.erase(rows.begin() + axis);
  return emitLoops(ops, rows, empties, [&](ValueRange row, ValueRange tensors) {
    Values last = emitLoops(
        ops, extents[axis], concatenate(scan.getIdentities(), tensors),
        [&](ValueRange index, ValueRange carried) {
          return step(withIndex(row, axis, index.front()),
                      carried.take_front(count), carried.drop_front(count));
        });
    return Values(ArrayRef(last).drop_front(count));
  });
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

/// Emits a tensor.insert_slice, if the scatter replaces each element of a slice
/// once. Otherwise it gives null.
static Value emitSliceUpdate(Ops &ops, te::ScatterOp scatter,
                             const Nest &range) {
  te::PutOp put = scatter.getPut();
  std::optional<SmallVector<LinearSubscript>> subscripts =
      findLinearSubscripts(ops, put.getMap(), put.getIndices(), range);
  if (!subscripts || !scatter.getCombiner().empty())
    return nullptr;

  Nest slice = {scatter, {}, {}};
  SmallVector<Range> reaches;
  for (const LinearSubscript &subscript : *subscripts) {
    Value index = subscript.terms.empty()
                      ? Value()
                      : range.indices[subscript.terms[0].loop];
    if (subscript.terms.size() > 1 ||
        (index && llvm::is_contained(slice.indices, index)))
      return nullptr;
    reaches.push_back(getReach(ops, subscript, range));
    slice.indices.push_back(index);
    slice.extents.push_back(reaches.back().size);
  }
  if (!isValidSlice(scatter.getDestination(), reaches))
    return nullptr;
  for (auto [index, extent] : llvm::zip_equal(range.indices, range.extents)) {
    if (llvm::is_contained(slice.indices, index))
      continue;
    if (!isOneInteger(extent))
      return nullptr;
    Value(index).replaceAllUsesWith(arith::ConstantIndexOp::create(ops, 0));
  }
  Value values =
      emitTensors(ops, slice, *scatter.getBody(), put.getValue()).front();
  return tensor::InsertSliceOp::create(ops, values, scatter.getDestination(),
                                       reaches);
}

Values emitScatter(Ops &ops, te::ScatterOp scatter) {
  Nest range = {scatter, Values(scatter.getIndices()),
                getMixedValues(scatter.getStaticExtents(),
                               scatter.getDynamicExtents(), ops)};
  if (range.isEmpty())
    return {scatter.getDestination()};
  if (Value updated = emitSliceUpdate(ops, scatter, range))
    return {updated};

  auto putOne = [&](ValueRange indices, ValueRange carried) -> Values {
    Values put = emitBlock(ops, *scatter.getBody(), indices);
    Value value = put.front(), tensor = carried.front();
    Values at = emitSubscripts(ops, scatter.getPut().getMap(),
                               ArrayRef(put).drop_front());
    if (!scatter.getCombiner().empty()) {
      Value old = tensor::ExtractOp::create(ops, tensor, at);
      value = emitBlock(ops, scatter.getCombiner().front(), {old, value})[0];
    }
    return {tensor::InsertOp::create(ops, value, tensor, at)};
  };
  return emitLoops(ops, range.extents, scatter.getDestination(), putOne);
}

//===----------------------------------------------------------------------===//
// Sorts
//===----------------------------------------------------------------------===//

namespace {
/// A bottom-up merge sort of each row's positions, which is stable.
class MergeSort {
public:
  MergeSort(Ops &ops, te::SortOp sort)
      : ops(ops), sort(sort), keys(sort.getKeys()),
        extents(getTensorExtents(ops, keys)),
        zero(arith::ConstantIndexOp::create(ops, 0)),
        one(arith::ConstantIndexOp::create(ops, 1)),
        length(toValue(ops, extents.back())),
        last(arith::SubIOp::create(ops, length, one)) {}

  /// For each place of each row, the position of the key that comes there.
  Value findOrder();
  /// The op's results.
  Values pick(Value order);

private:
  /// Merges each pair of sorted runs of `width` positions.
  Value merge(Value order, Value width);
  Value read(Value tensor, ValueRange row, Value place) {
    return tensor::ExtractOp::create(ops, tensor, concatenate(row, place));
  }
  Value compare(arith::CmpIPredicate predicate, Value a, Value b) {
    return arith::CmpIOp::create(ops, predicate, a, b);
  }
  /// Emits tensors whose elements `body` works out from their indices.
  Values generate(const Extents &shape,
                  function_ref<Values(ValueRange row, Value place)> body);

  Ops &ops;
  te::SortOp sort;
  Value keys;
  Extents extents;
  Value zero, one, length, last;
};
} // namespace

Values MergeSort::generate(const Extents &shape,
                           function_ref<Values(ValueRange, Value)> body) {
  Nest nest = {sort, {}, shape};
  Block block;
  while (nest.indices.size() < shape.size())
    nest.indices.push_back(block.addArgument(ops.getIndexType(), ops.getLoc()));
  OpBuilder::InsertPoint outside = ops.saveInsertionPoint();
  ops.setInsertionPointToStart(&block);
  Values elements =
      body(ArrayRef(nest.indices).drop_back(), nest.indices.back());
  ops.restoreInsertionPoint(outside);
  return emitTensors(ops, nest, block, elements);
}

Value MergeSort::merge(Value order, Value width) {
  using namespace arith;
  Value pair = AddIOp::create(ops, width, width);
  // `left` and `right` are the next places in the two runs. The loops carry the
  // first, and the second follows from how many positions have been taken.
  auto step = [&](ValueRange row, Value place, ValueRange carried) -> Values {
    Value start = SubIOp::create(ops, place, RemUIOp::create(ops, place, pair));
    Value middle = AddIOp::create(ops, start, width);
    Value end = MinSIOp::create(ops, AddIOp::create(ops, start, pair), length);
    Value isFirst = compare(CmpIPredicate::eq, place, start);
    Value left = SelectOp::create(ops, isFirst, start, carried[1]);
    Value right = AddIOp::create(ops, middle, SubIOp::create(ops, place, left));

    Value a = read(order, row, MinSIOp::create(ops, left, last));
    Value b = read(order, row, MinSIOp::create(ops, right, last));
    Value keyOfA = read(keys, row, a), keyOfB = read(keys, row, b);
    Value hasLeft = compare(CmpIPredicate::slt, left, middle);
    Value lacksRight = compare(CmpIPredicate::sge, right, end);
    Value isInOrder = compare(CmpIPredicate::sle, keyOfA, keyOfB);
    Value takesLeft =
        AndIOp::create(ops, hasLeft, OrIOp::create(ops, lacksRight, isInOrder));
    return {
        tensor::InsertOp::create(ops, SelectOp::create(ops, takesLeft, a, b),
                                 carried[0], concatenate(row, place)),
        SelectOp::create(ops, takesLeft, AddIOp::create(ops, left, one), left)};
  };
  Value empty = tensor::EmptyOp::create(ops, extents, ops.getIndexType());
  return emitLoops(ops, extents, {empty, zero},
                   [&](ValueRange indices, ValueRange carried) {
                     return step(indices.drop_back(), indices.back(), carried);
                   })
      .front();
}

Value MergeSort::findOrder() {
  Value unsorted = generate(extents, [](ValueRange, Value place) {
                     return Values{place};
                   }).front();
  Values initial = {unsorted, one};
  auto test = [&](OpBuilder &, Location, ValueRange carried) {
    scf::ConditionOp::create(
        ops, compare(arith::CmpIPredicate::slt, carried[1], length), carried);
  };
  auto round = [&](OpBuilder &, Location, ValueRange carried) {
    Value width = carried[1];
    scf::YieldOp::create(ops, Values{merge(carried[0], width),
                                     arith::AddIOp::create(ops, width, width)});
  };
  return scf::WhileOp::create(ops, TypeRange(initial), initial, test, round)
      .getResult(0);
}

Values MergeSort::pick(Value order) {
  auto body = [&](ValueRange row, Value place) -> Values {
    if (Value ranks = sort.getRanks()) {
      place = arith::IndexCastOp::create(ops, ops.getIndexType(),
                                         read(ranks, row, zero));
      place = arith::MaxSIOp::create(
          ops, arith::MinSIOp::create(ops, place, last), zero);
    }
    Value position = read(order, row, place);
    return {read(keys, row, position),
            arith::IndexCastOp::create(ops, ops.getI64Type(), position)};
  };
  return generate(getTensorExtents(ops, sort.getSorted()), body);
}

Values emitSort(Ops &ops, te::SortOp sort) {
  MergeSort sorter(ops, sort);
  return sorter.pick(sorter.findOrder());
}

} // namespace ingle::to_linalg
