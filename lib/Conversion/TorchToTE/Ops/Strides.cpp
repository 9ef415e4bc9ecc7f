//===- Strides.cpp - Views whose axes cross or overlap the tensor's -------===//

#include "Call.h"
#include "Families.h"
#include "Windows.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Torch/IR/TorchOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace ingle::lowering {

namespace {
/// A diagonal of two axes, which gives way to a new last axis.
struct Diagonal {
  static FailureOr<Diagonal> get(Lowering &te, Tensor self, int64_t offset,
                                 int64_t row, int64_t column);

  /// Where the tensor has the diagonal's element `i`.
  Indices locate(const Indices &i) const {
    return i.first(i.size() - 1)
        .inserting(std::min(row, column), 0)
        .inserting(std::max(row, column), 0)
        .with(row, i.back() + firstRow)
        .with(column, i.back() + firstColumn);
  }

  Sizes shape;
  int64_t row, column, firstRow, firstColumn;
};
} // namespace

FailureOr<Diagonal> Diagonal::get(Lowering &te, Tensor self, int64_t offset,
                                  int64_t row, int64_t column) {
  if (row == column)
    return te.refuse() << "it needs two different dimensions";
  offset = std::clamp(offset, -kMaxElements, kMaxElements);
  int64_t firstRow = std::max<int64_t>(-offset, 0);
  int64_t firstColumn = std::max<int64_t>(offset, 0);
  Scalar length = minimum(te.size(self.extent(row)) - firstRow,
                          te.size(self.extent(column)) - firstColumn);
  Sizes shape = Axes::only(row).insert(column).drop(self.extents());
  shape.push_back(te.extent(maximum(length, 0)));
  return Diagonal{shape, row, column, firstRow, firstColumn};
}

static FailureOr<Tensor> diagonal(Lowering &te, Tensor self, int64_t offset,
                                  Axis row, Axis column) {
  FailureOr<Diagonal> part = Diagonal::get(te, self, offset, row, column);
  if (failed(part))
    return failure();
  return te.compute(part->shape,
                    [&](const Indices &i) { return self[part->locate(i)]; });
}

static FailureOr<Tensor> diagonalScatter(Lowering &te, Tensor self,
                                         Tensor source, int64_t offset,
                                         Axis row, Axis column) {
  FailureOr<Diagonal> part = Diagonal::get(te, self, offset, row, column);
  if (failed(part) ||
      failed(te.requireType("source", source, part->shape, source.dtype)))
    return failure();
  return te.scatter(self, part->shape, [&](const Indices &i) {
    return Put{part->locate(i), source[i]};
  });
}

static FailureOr<Tensor> embedDiagonal(Lowering &te, Tensor self,
                                       int64_t offset, int64_t dim1,
                                       int64_t dim2) {
  if (failed(requireRank(te, self, 1)))
    return failure();
  FailureOr<int64_t> row = te.wrapAxis(dim1, self.rank() + 1);
  FailureOr<int64_t> column =
      failed(row) ? row : te.wrapAxis(dim2, self.rank() + 1);
  if (failed(column))
    return failure();
  if (*row == *column)
    return te.refuse() << "it needs two different dimensions";
  Sizes shape = self.extents();
  Size side = shape.pop_back_val() +
              std::abs(std::clamp(offset, -kMaxElements, kMaxElements));
  for (int64_t axis : {std::min(*row, *column), std::max(*row, *column)})
    shape.insert(shape.begin() + axis, side);
  return diagonalScatter(te, te.round(te.fill(shape, 0, self.dtype)), self,
                         offset, {*row}, {*column});
}

static FailureOr<Tensor> blockDiagonal(Lowering &te, Tensors blocks) {
  if (blocks.empty())
    return te.fill({1, 0}, 0, DType::Float32);
  DType dtype = promote(SmallVector<Operand>(blocks.begin(), blocks.end()));
  Sizes shape = {0, 0};
  for (Tensor &block : blocks) {
    if (failed(requireRank(te, block, 0, 2)))
      return failure();
    if (block.rank() < 2)
      block = te.reshape(block, {1, getProduct(block.extents())});
    shape = {shape[0] + block.extent(0), shape[1] + block.extent(1)};
  }
  Tensor result = te.round(te.fill(shape, 0, dtype));
  Size top = 0, left = 0;
  for (Tensor block : blocks) {
    result = te.scatter(result, block.extents(), [&](const Indices &i) {
      return Put{{i[0] + top, i[1] + left}, block[i]};
    });
    top = top + block.extent(0);
    left = left + block.extent(1);
  }
  return result;
}

static FailureOr<Tensor> unfold(Lowering &te, Tensor self, int64_t dim,
                                int64_t size, int64_t step) {
  FailureOr<int64_t> axis = te.wrapAxis(dim, std::max<int64_t>(self.rank(), 1));
  if (failed(axis))
    return failure();
  Scalar room = te.size(self.rank() == 0 ? Size(1) : self.extent(*axis)) - size;
  if (size < 0 || step < 1 || room.getConstant().value_or(0).toInt() < 0)
    return te.refuse() << "shape " << show(self.shape())
                       << " has no windows of size " << size << " and step "
                       << step << " in dimension " << dim;
  if (self.rank() == 0)
    return te.compute({size}, [&](const Indices &) { return self[{}]; });
  te.check(room >= 0, "a window is larger than its dimension");
  step = std::min(step, kMaxElements);
  Sizes sizes = self.extents();
  sizes[*axis] = te.extent(maximum(room, 0) / step + 1);
  sizes.push_back({size});
  return te.compute(sizes, [&](const Indices &i) {
    return self[i.first(self.rank()).with(*axis, i[*axis] * step + i.back())];
  });
}

/// Each pixel sums the windows that cover it. Along an axis, the pixels are
/// taken as `step * stride + phase`, and element `k` of window `w` goes to
/// `w * stride + k * dilation`. With no dilation only the elements
/// `tap * stride + phase` can reach a pixel, and they come from `step - tap`.
static FailureOr<Tensor> columnsToImage(Lowering &te, Tensor columns,
                                        Sizes size, const Shape &kernel,
                                        const Shape &dilation,
                                        const Shape &padding,
                                        const Shape &stride) {
  if (size.size() == 1)
    size.push_back(Size(size.front()));
  if (size.size() != 2 || !te.areAtMost({1, 1}, size))
    return te.refuse() << "there is no image of size " << show(size);
  if (failed(requireRank(te, columns, 2, 3)))
    return failure();
  Window window{kernel, stride, padding, dilation};
  Tensor plane = te.fill({1, size[0], size[1]}, 0, columns.dtype);
  if (failed(window.resolve(te, plane, 2)))
    return failure();
  FailureOr<Sizes> counts = window.getResultShape(te, plane);
  if (failed(counts))
    return failure();
  int64_t area = window.size[0] * window.size[1];
  Sizes planes = columns.extents();
  planes.pop_back();
  planes.back() = te.floorDiv(planes.back(), area);
  if (!te.unify(planes.back() * area, columns.extent(-2)) ||
      !te.unify((*counts)[1] * (*counts)[2], columns.extent(-1)))
    return te.refuse() << "shape " << show(columns.shape())
                       << " does not hold the windows of size "
                       << show(window.size) << " of an image of size "
                       << show(size);
  Sizes split = planes, phased = planes, shape = planes, taps;
  split.append({window.size[0], window.size[1], (*counts)[1], (*counts)[2]});
  shape.append(size);
  for (size_t axis : {0, 1}) {
    int64_t step = window.stride[axis];
    phased.append(
        {te.floorDiv(size[axis] + window.padding[axis] + step - 1, step),
         step});
    taps.push_back(window.dilation[axis] == 1
                       ? (window.size[axis] + step - 1) / step
                       : window.size[axis]);
  }
  Tensor windows = te.reshape(columns, split);
  size_t first = planes.size();
  Tensor sums = te.compute(phased, [&](const Indices &i) {
    return te.sum(taps, [&](const Indices &k) {
      Indices elements, sources;
      Scalar isCovered = te.constant(true, DType::Bool);
      for (size_t axis : {0, 1}) {
        const Index &step = i[first + 2 * axis];
        const Index &phase = i[first + 2 * axis + 1];
        if (window.dilation[axis] == 1) {
          elements.push_back(k[axis] * window.stride[axis] + phase);
          sources.push_back(step - k[axis]);
          continue;
        }
        Index start = phase - k[axis] * window.dilation[axis];
        elements.push_back(k[axis]);
        sources.push_back(step + start / window.stride[axis]);
        isCovered = isCovered & (te.position(start % window.stride[axis]) == 0);
      }
      return select(
          isCovered,
          windows.loadOr(i.first(first).then(elements).then(sources), 0), 0);
    });
  });
  return te.compute(shape, [&](const Indices &i) {
    Indices at = i.first(first);
    for (size_t axis : {0, 1}) {
      Index padded = i[first + axis] + window.padding[axis];
      at.append({padded / window.stride[axis], padded % window.stride[axis]});
    }
    return sums[at];
  });
}

//===----------------------------------------------------------------------===//
// Views of memory
//===----------------------------------------------------------------------===//

/// Whether eager would hold this tensor in row-major order, and with
/// `startsMemory`, at the start of its storage. A model sees its inputs so. The
/// strides of weights and state are lost, and those of other results are not
/// followed.
static bool isRowMajorInEager(mlir::Value tensor, bool startsMemory) {
  if (auto argument = mlir::dyn_cast<mlir::BlockArgument>(tensor)) {
    auto function = mlir::dyn_cast<mlir::FunctionOpInterface>(
        argument.getOwner()->getParentOp());
    unsigned number = argument.getArgNumber();
    return function &&
           number < getNumInputs(function, function.getNumArguments()) &&
           !function.getArgAttr(number, kStateAttr);
  }
  mlir::Operation *op = tensor.getDefiningOp();
  if (mlir::isa<torch::CopyToValueTensorOp, torch::CopyToNonValueTensorOp,
                torch::TensorStaticInfoCastOp>(op))
    return isRowMajorInEager(op->getOperand(0), startsMemory);
  StringRef name = torch::isTorchOp(op) ? torch::getTorchName(op) : "";
  if (name != "aten.clone" && name != "aten.contiguous")
    return false;
  mlir::Value format = op->getOperand(1);
  if (mlir::isa<torch::NoneType>(format.getType()))
    return isRowMajorInEager(op->getOperand(0), /*startsMemory=*/false);
  auto code = format.getDefiningOp<torch::ConstantIntOp>();
  return code && code.getValue() == 0 &&
         (name == "aten.clone" || !startsMemory ||
          isRowMajorInEager(op->getOperand(0), startsMemory));
}

namespace {
/// The elements that `as_strided` picks from a tensor's memory.
struct StridedView {
  /// A view that `isWritten` must not have an element twice.
  static FailureOr<StridedView> get(Lowering &te, Tensor self,
                                    const Sizes &shape, const Shape &strides,
                                    optional<int64_t> offset, bool isWritten);

  Indices locate(const Indices &i) const {
    Index place = start;
    for (auto [index, stride] : llvm::zip_equal(i, strides))
      place = place + index * stride;
    return {place};
  }

  Shape strides;
  int64_t start;
};
} // namespace

FailureOr<StridedView> StridedView::get(Lowering &te, Tensor self,
                                        const Sizes &shape,
                                        const Shape &strides,
                                        optional<int64_t> offset,
                                        bool isWritten) {
  auto isInRange = [](int64_t n) { return n >= 0 && n <= INT32_MAX; };
  int64_t start = offset.value_or(0);
  if (shape.size() != strides.size() || !isInRange(start) ||
      !llvm::all_of(strides, isInRange) ||
      !te.areAtMost(Sizes(shape.size(), 0), shape))
    return te.refuse() << "there is no view of shape " << show(shape)
                       << " with strides " << show(strides) << " at offset "
                       << start;
  StridedView view{strides, start};
  if (Extents(shape).isEmpty())
    return view;
  // From the smallest stride up, each must step over all that those before it
  // reach.
  SmallVector<size_t> order = llvm::to_vector(llvm::seq(shape.size()));
  llvm::sort(order,
             [&](size_t a, size_t b) { return strides[a] < strides[b]; });
  Size reach = 1;
  bool fits = true;
  for (size_t axis : order) {
    fits &= !isWritten || shape[axis] == 1 || reach.isAtMost(strides[axis]);
    reach = reach + (shape[axis] - 1) * strides[axis];
  }
  if (!fits || !te.isAtMost(reach + start, getProduct(self.extents())))
    return te.refuse("use slices, unfold and diagonal")
           << "its strides may reach outside the tensor's own elements, or "
              "write to an element twice";
  if (!isRowMajorInEager(te.getOp()->getOperand(0), offset || isWritten))
    return te.refuse("give it an input, or a "
                     ".clone(memory_format=torch.contiguous_format)")
           << "it depends on how its tensor lies in memory";
  return view;
}

static FailureOr<Tensor> readStrided(Lowering &te, Tensor self,
                                     const Sizes &shape, const Shape &strides,
                                     optional<int64_t> offset) {
  FailureOr<StridedView> view =
      StridedView::get(te, self, shape, strides, offset, /*isWritten=*/false);
  if (failed(view))
    return failure();
  Tensor memory = flattenAll(te, self);
  return te.compute(shape,
                    [&](const Indices &i) { return memory[view->locate(i)]; });
}

static FailureOr<Tensor> writeStrided(Lowering &te, Tensor self, Tensor source,
                                      const Sizes &shape, const Shape &strides,
                                      optional<int64_t> offset) {
  FailureOr<StridedView> view =
      StridedView::get(te, self, shape, strides, offset, /*isWritten=*/true);
  if (failed(view) ||
      failed(te.requireType("source", source, shape, source.dtype)))
    return failure();
  // A scatter trusts its subscripts, so the bounds must not rest on a check.
  for (Tensor x : {self, source})
    for (int64_t axis = 0; axis < x.rank(); ++axis)
      if (failed(te.requireStatic(x, axis)))
        return failure();
  Tensor memory = te.scatter(
      te.round(flattenAll(te, self)), source.extents(),
      [&](const Indices &i) { return Put{view->locate(i), source[i]}; });
  return te.reshape(memory, self.extents());
}

/// Keeps the elements that come first in memory.
static FailureOr<Tensor> resizeMemory(Lowering &te, Tensor self,
                                      const Sizes &shape,
                                      optional<int64_t> format) {
  if (!te.areAtMost(Sizes(shape.size(), 0), shape) ||
      !te.isAtMost(getProduct(shape), getProduct(self.extents())))
    return te.refuse("use pad") << "shape " << show(self.shape())
                                << " has too few elements for " << show(shape);
  if (format.value_or(0) != 0 ||
      !isRowMajorInEager(te.getOp()->getOperand(0), /*startsMemory=*/false))
    return te.refuse("use flatten, a slice and reshape")
           << "it depends on how its tensor lies in memory";
  Tensor memory = flattenAll(te, self);
  Tensor kept = te.compute({getProduct(shape)},
                           [&](const Indices &i) { return memory[i]; });
  return te.reshape(kept, shape);
}

void addStrides(Lowerings &table) {
  table.add("aten.diagonal", diagonal);
  table.add("aten.diagonal_scatter", diagonalScatter);
  table.add("aten.diag_embed", embedDiagonal);
  table.add("aten.block_diag", blockDiagonal);
  table.add("aten.unfold", unfold);
  table.add("aten.col2im", columnsToImage);
  table.add({"aten.as_strided", "aten.as_strided_copy"}, readStrided);
  table.add("aten.as_strided_scatter", writeStrided);
  table.add("aten.resize", resizeMemory);
}

} // namespace ingle::lowering
