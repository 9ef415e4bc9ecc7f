//===- Quantization.cpp - Between floats and integer levels ---------------===//
//
//   level = clamp(round(x * (1 / scale)) + zero, lowest, highest)
//   x     = (level - zero) * scale
//
// The ops differ in which elements share a scale and a zero point, in whether
// they add the zero point before they round, and in the dtypes that they work
// in. Each follows eager in those, since a tie that is rounded the other way is
// off by a whole level. The levels always get a tensor of their own, so that
// --te-fold-dequantization can multiply them.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Products.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cfloat>

namespace ingle::lowering {

namespace {
/// The scales and zero points of a tensor. They broadcast to it, once its last
/// subscript is divided by `group`.
struct LevelGrid {
  Scalar read(Tensor parameter, const Indices &i) const;

  Tensor scales;
  optional<Tensor> zeros;
  int64_t group = 1;
};

struct LevelRange {
  bool contains(int64_t level) const {
    return lowest <= level && level <= highest;
  }
  bool fitsIn(DType dtype) const {
    return Number::lowest(dtype).toInt() <= lowest &&
           highest <= Number::highest(dtype).toInt();
  }
  /// The dtype of a byte, if one holds every level.
  DType getNarrowest(DType otherwise) const {
    return fitsIn(DType::UInt8)  ? DType::UInt8
           : fitsIn(DType::Int8) ? DType::Int8
                                 : otherwise;
  }

  int64_t lowest, highest;
};

enum class ZeroIsAdded { AfterRounding, BeforeRounding };
} // namespace

//===----------------------------------------------------------------------===//
// Scales and zero points
//===----------------------------------------------------------------------===//

/// The element of a tensor that is filled with a constant.
static optional<Number> getFilling(Tensor x) {
  auto source = x.value.getDefiningOp<te::ComputeOp>();
  if (!source || source.getNumResults() != 1)
    return std::nullopt;
  return Scalar{x.builder, source.getYielded().front(), x.dtype}.getConstant();
}

static Scalar readParameter(Tensor x, const Indices &i) {
  optional<Number> filling = getFilling(x);
  return filling ? x.builder->constant(*filling, x.dtype) : x.broadcast(i);
}

Scalar LevelGrid::read(Tensor parameter, const Indices &i) const {
  return readParameter(parameter,
                       group == 1 ? i : i.with(i.size() - 1, i.back() / group));
}

/// Like `Lowering::map`, but a constant stays one.
static Tensor mapParameter(Tensor x, function_ref<Scalar(Scalar)> formula) {
  return x.builder->compute(x.extents(), [&](const Indices &i) {
    return formula(readParameter(x, i));
  });
}

static Tensor convertParameter(Tensor x, DType dtype) {
  return x.dtype == dtype
             ? x
             : mapParameter(x, [&](Scalar v) { return v.to(dtype).rounded(); });
}

static FailureOr<Tensor> reshapeParameter(Lowering &te, StringRef role,
                                          const Operand &parameter,
                                          const Sizes &shape) {
  const auto *tensor = std::get_if<Tensor>(&parameter);
  if (!tensor)
    return te.compute(shape, [&](const Indices &) {
      const auto *known = std::get_if<Number>(&parameter);
      return known ? te.toScalar(*known) : std::get<Scalar>(parameter);
    });
  if (!te.unify(getProduct(tensor->extents()), getProduct(shape)))
    return te.refuse() << "the number of " << role << " must be "
                       << show(getProduct(shape)) << ", not "
                       << show(getProduct(tensor->extents()));
  optional<Number> filling = getFilling(*tensor);
  return filling ? te.fill(shape, *filling, tensor->dtype)
                 : te.reshape(*tensor, shape);
}

static FailureOr<LevelGrid> makeGrid(Lowering &te, const Operand &scales,
                                     const optional<Operand> &zeros,
                                     const Sizes &shape, int64_t group = 1) {
  FailureOr<Tensor> shaped = reshapeParameter(te, "scales", scales, shape);
  if (failed(shaped))
    return failure();
  if (!isFloat(shaped->dtype))
    return te.refuse() << "the scales must be floats, not "
                       << show(shaped->dtype);
  LevelGrid grid{*shaped, std::nullopt, group};
  if (!zeros)
    return grid;
  shaped = reshapeParameter(te, "zero points", *zeros, shape);
  if (failed(shaped))
    return failure();
  grid.zeros = *shaped;
  return grid;
}

static FailureOr<LevelGrid> perChannel(Lowering &te, Tensor x, Tensor scales,
                                       const optional<Operand> &zeros,
                                       int64_t axis) {
  Sizes shape(x.rank(), 1);
  shape[axis] = getProduct(scales.extents()) == 1 ? 1 : x.extent(axis);
  return makeGrid(te, scales, zeros, shape);
}

static FailureOr<LevelGrid> perToken(Lowering &te, Tensor x, Tensor scales,
                                     Tensor zeros) {
  if (failed(te.requireBroadcast(scales.extents(), x.extents())) ||
      failed(te.requireBroadcast(zeros.extents(), x.extents())))
    return failure();
  FailureOr<LevelGrid> grid =
      makeGrid(te, scales, std::nullopt, scales.extents());
  if (succeeded(grid))
    grid->zeros = zeros;
  return grid;
}

static FailureOr<LevelGrid> perGroup(Lowering &te, Tensor x, Tensor scales,
                                     const optional<Operand> &zeros,
                                     int64_t group) {
  if (x.rank() != 2)
    return te.refuse() << "it takes a matrix";
  FailureOr<int64_t> length = te.requireStatic(x, 1);
  if (failed(length))
    return failure();
  group = std::min(group, *length);
  if (group < 1 || *length % group != 0)
    return te.refuse() << "rows of " << *length
                       << " elements do not divide into groups of " << group;
  return makeGrid(te, scales, zeros, {x.extent(0), *length / group}, group);
}

//===----------------------------------------------------------------------===//
// The two formulas
//===----------------------------------------------------------------------===//

static LogicalResult requireLevels(Lowering &te, LevelRange range,
                                   DType dtype) {
  if (isFloat(dtype) || dtype == DType::Bool || dtype == DType::Int64)
    return te.refuse("quantize to int8, uint8, int16 or int32")
           << "levels of " << show(dtype) << " are not supported";
  if (range.lowest > range.highest || !range.fitsIn(dtype))
    return te.refuse() << "the levels from " << range.lowest << " to "
                       << range.highest << " are no range of " << show(dtype);
  return success();
}

/// `finish` gets each level as a float, before it is clamped.
static Tensor findLevels(Lowering &te, Tensor x, const LevelGrid &grid,
                         Tensor reciprocals, ZeroIsAdded order,
                         function_ref<Scalar(Scalar)> finish) {
  DType product = promote({x, reciprocals});
  DType sum = promote(product, grid.zeros->dtype);
  Tensor zeros = convertParameter(*grid.zeros, sum);
  return te.compute(x.extents(), [&](const Indices &i) {
    Scalar steps =
        (x[i].to(product) * grid.read(reciprocals, i).to(product)).rounded();
    Scalar zero = grid.read(zeros, i);
    if (order == ZeroIsAdded::BeforeRounding)
      return finish(roundEven((steps.to(sum) + zero).rounded()));
    return finish((roundEven(steps).to(sum) + zero).rounded());
  });
}

static Tensor getReciprocals(Tensor scales) {
  return mapParameter(scales, [](Scalar s) { return (1 / s).rounded(); });
}

/// Clamps a whole number, and converts it. NaN gives the lowest level.
static Scalar clampLevel(Scalar level, LevelRange range, DType dtype) {
  level = select(level > range.lowest, level, range.lowest);
  level = select(level < range.highest, level, range.highest);
  if (getBitWidth(dtype) >= 32)
    return level.to(dtype);
  // It is in range, which spares the tests that `to` makes.
  mlir::Type word = getElementType(DType::Int32, level.value.getContext());
  return level.builder
      ->emit<mlir::arith::FPToSIOp>(DType::Int32, word, level.value)
      .to(dtype);
}

static FailureOr<Tensor> quantize(Lowering &te, Tensor x, const LevelGrid &grid,
                                  Tensor reciprocals, ZeroIsAdded order,
                                  LevelRange range, DType dtype) {
  if (failed(requireLevels(te, range, dtype)))
    return failure();
  // Eager's clamp keeps NaN, which is then converted as it always is.
  return findLevels(te, x, grid, reciprocals, order, [&](Scalar level) {
    if (dtype == DType::Int32 || !range.contains(0))
      return minimum(maximum(level, range.lowest), range.highest).to(dtype);
    return clampLevel(select(isNaN(level), 0, level), range, dtype);
  });
}

/// Subtracts in `difference`, multiplies in `product`, and gives `dtype`.
static Tensor dequantize(Lowering &te, Tensor levels, LevelGrid grid,
                         DType difference, DType product, DType dtype) {
  if (grid.zeros && !isFloat(difference)) {
    if (getBitWidth(levels.dtype) == 8 && getBitWidth(difference) >= 32) {
      // Nothing wraps, and floats are quicker.
      difference = getWorkingDType(product);
    } else {
      Tensor zeros = *std::exchange(grid.zeros, std::nullopt);
      levels = te.compute(levels.extents(), [&](const Indices &i) {
        return levels[i].to(difference) - grid.read(zeros, i).to(difference);
      });
    }
  }
  if (grid.zeros)
    grid.zeros = convertParameter(*grid.zeros, difference);
  Tensor scales = convertParameter(grid.scales, getWorkingDType(product));
  return te.compute(levels.extents(), [&](const Indices &i) {
    Scalar steps = levels[i];
    if (grid.zeros)
      steps = (steps.to(difference).rounded() - grid.read(*grid.zeros, i))
                  .rounded();
    Scalar x = steps.to(product).rounded() * grid.read(scales, i).to(product);
    return dtype == product ? x : x.rounded().to(dtype);
  });
}

/// In the dtypes that PyTorch's promotion gives.
static FailureOr<Tensor> dequantize(Lowering &te, Tensor levels,
                                    const FailureOr<LevelGrid> &grid,
                                    DType dtype) {
  if (failed(grid))
    return failure();
  DType difference =
      grid->zeros ? promote({levels, *grid->zeros}) : levels.dtype;
  return dequantize(te, levels, *grid, difference,
                    promote(difference, grid->scales.dtype), dtype);
}

//===----------------------------------------------------------------------===//
// PT2E's ops
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> quantizePerTensor(Lowering &te, FloatTensor x,
                                           const Operand &scale,
                                           const Operand &zero, int64_t lowest,
                                           int64_t highest, DType dtype) {
  FailureOr<LevelGrid> grid = makeGrid(te, scale, zero, {});
  if (failed(grid))
    return failure();
  // Both are Python's numbers by the time that they are used.
  grid->zeros = convertParameter(*grid->zeros, DType::Float32);
  Tensor reciprocal = mapParameter(grid->scales, [](Scalar s) {
    return (1 / s.to(DType::Float64)).to(DType::Float32);
  });
  return quantize(te, te.convert(x, DType::Float32), *grid, reciprocal,
                  ZeroIsAdded::AfterRounding, {lowest, highest}, dtype);
}

static FailureOr<Tensor> dequantizePerTensor(Lowering &te, Tensor levels,
                                             const Operand &scale,
                                             const Operand &zero, NoEffect,
                                             NoEffect, DType stored,
                                             optional<DType> wanted) {
  FailureOr<LevelGrid> grid = makeGrid(te, scale, zero, {});
  if (failed(grid) || failed(te.requireDType(levels, stored)))
    return failure();
  DType dtype = promoteToFloat(wanted.value_or(DType::Float32));
  return dequantize(te, levels, *grid, dtype, dtype, dtype);
}

static FailureOr<Tensor> quantizePerChannel(Lowering &te, FloatTensor x,
                                            Tensor scales, Tensor zeros,
                                            Axis axis, int64_t lowest,
                                            int64_t highest, DType dtype) {
  FailureOr<LevelGrid> grid = perChannel(te, x, scales, zeros, axis);
  if (failed(grid))
    return failure();
  return quantize(te, te.convert(x, DType::Float32), *grid,
                  getReciprocals(grid->scales), ZeroIsAdded::AfterRounding,
                  {lowest, highest}, dtype);
}

static FailureOr<Tensor>
dequantizePerChannel(Lowering &te, Tensor levels, Tensor scales,
                     const optional<Operand> &zeros, Axis axis, NoEffect,
                     NoEffect, DType stored, optional<DType> wanted) {
  if (failed(te.requireDType(levels, stored)))
    return failure();
  return dequantize(te, levels, perChannel(te, levels, scales, zeros, axis),
                    wanted.value_or(DType::Float32));
}

static FailureOr<Tensor> quantizePerToken(Lowering &te, FloatTensor x,
                                          Tensor scales, Tensor zeros,
                                          int64_t lowest, int64_t highest,
                                          DType dtype) {
  FailureOr<LevelGrid> grid = perToken(te, x, scales, zeros);
  if (failed(grid))
    return failure();
  return quantize(te, x, *grid, getReciprocals(grid->scales),
                  ZeroIsAdded::BeforeRounding, {lowest, highest}, dtype);
}

static FailureOr<Tensor> dequantizePerToken(Lowering &te, Tensor levels,
                                            Tensor scales, Tensor zeros,
                                            NoEffect, NoEffect, NoEffect,
                                            DType dtype) {
  return dequantize(te, levels, perToken(te, levels, scales, zeros), dtype);
}

static FailureOr<Tensor> quantizePerGroup(Lowering &te, FloatTensor x,
                                          Tensor scales, Tensor zeros,
                                          int64_t lowest, int64_t highest,
                                          DType dtype, int64_t group) {
  FailureOr<LevelGrid> grid = perGroup(te, x, scales, zeros, group);
  if (failed(grid))
    return failure();
  Tensor hasNaN = Reduction(x, Axes::all())
                      .apply(te, ReduceKind::Or,
                             [&](const Indices &i) { return isNaN(x[i]); });
  te.check(~hasNaN[{}], "a tensor that is quantized in groups has a NaN");
  return quantize(te, x, *grid, getReciprocals(grid->scales),
                  ZeroIsAdded::BeforeRounding, {lowest, highest}, dtype);
}

static FailureOr<Tensor> dequantizePerGroup(Lowering &te, Tensor levels,
                                            Tensor scales,
                                            const optional<Operand> &zeros,
                                            NoEffect, NoEffect, NoEffect,
                                            int64_t group, DType dtype) {
  return dequantize(te, levels, perGroup(te, levels, scales, zeros, group),
                    dtype);
}

//===----------------------------------------------------------------------===//
// Scales that are chosen at run time
//===----------------------------------------------------------------------===//

/// The least and the greatest element, with 0 between them.
static FailureOr<Tensors> findSpan(Lowering &te, Tensor x,
                                   const Reduction &reduction) {
  if (!te.isAtMost(1, reduction.count()))
    return te.refuse() << "an empty tensor has no range";
  auto read = [&](const Indices &i) { return x[i]; };
  return Tensors{te.map(reduction.apply(te, ReduceKind::Min, read),
                        [](Scalar least) { return minimum(least, 0); }),
                 te.map(reduction.apply(te, ReduceKind::Max, read),
                        [](Scalar most) { return maximum(most, 0); })};
}

/// The zero points pass through a byte, which shows later passes their range.
static Tensors widenParameters(Lowering &te, Tensor scales, Tensor zeros) {
  return {te.convert(scales, DType::Float64),
          convertParameter(zeros, DType::Int64)};
}

static auto chooseForTensor(bool isSymmetric) {
  return [=](Lowering &te, FloatTensor x, int64_t lowest, int64_t highest,
             double epsilon, DType dtype) -> FailureOr<Tensors> {
    LevelRange range{lowest, highest};
    if (failed(requireLevels(te, range, dtype)))
      return failure();
    FailureOr<Tensors> span = findSpan(te, x, Reduction(x, Axes::all()));
    if (failed(span))
      return failure();
    Tensor least = (*span)[0], most = (*span)[1];
    Tensor scale = te.compute(Shape{1}, [&](const Indices &) {
      auto steps = static_cast<double>(highest - lowest);
      Scalar exact = isSymmetric ? maximum(-least[{}], most[{}]) / (steps / 2)
                                 : (most[{}] - least[{}]).rounded() / steps;
      return maximum(exact.rounded().to(DType::Float32), epsilon);
    });
    Tensor zero = te.map(scale, [&](Scalar s) {
      if (isSymmetric)
        return te.constant(dtype == DType::UInt8 ? 128 : 0, dtype);
      Scalar below = roundEven(least[{}].to(DType::Float32) / s);
      Scalar level = lowest - below.to(DType::Int32);
      return minimum(maximum(level, lowest), highest).to(dtype);
    });
    return widenParameters(te, scale, zero);
  };
}

/// PyTorch takes the range of int8, whatever the dtype.
static FailureOr<Tensors> chooseForTokens(Lowering &te, FloatTensor x,
                                          NoEffect) {
  constexpr int64_t kLowest = -128, kHighest = 127;
  FailureOr<int64_t> axis = te.wrapAxis(-1, x.rank());
  if (failed(axis))
    return failure();
  FailureOr<Tensors> span =
      findSpan(te, x, Reduction(x, Axes::only(*axis), /*keepDims=*/true));
  if (failed(span))
    return failure();
  Tensor least = (*span)[0], most = (*span)[1];
  Tensor scales = te.compute(least.extents(), [&](const Indices &i) {
    Scalar exact = (most[i] - least[i]).rounded() / (kHighest - kLowest);
    return maximum(exact.rounded(), double(FLT_EPSILON)).rounded();
  });
  Tensor zeros = te.compute(least.extents(), [&](const Indices &i) {
    Scalar below = (least[i] / scales[i]).rounded();
    Scalar above = (most[i] / scales[i]).rounded();
    Scalar lean = (kLowest + below).rounded() + (kHighest + above).rounded();
    Scalar zero = select(lean > 0, kLowest - below, kHighest - above).rounded();
    return clampLevel(roundEven(zero), {kLowest, kHighest}, DType::Int8);
  });
  return widenParameters(te, scales, zeros);
}

//===----------------------------------------------------------------------===//
// Fake quantization
//===----------------------------------------------------------------------===//

/// Quantizes and dequantizes. With `goesThroughInt64`, eager converts a level
/// before it clamps it, so that one too large for that becomes the lowest.
static FailureOr<Tensor> fakeQuantize(Lowering &te, Tensor x, LevelGrid grid,
                                      LevelRange range, bool goesThroughInt64) {
  if (failed(requireLevels(te, range, DType::Int32)))
    return failure();
  ZeroIsAdded order = isFloat(grid.zeros->dtype) ? ZeroIsAdded::BeforeRounding
                                                 : ZeroIsAdded::AfterRounding;
  grid.scales = convertParameter(grid.scales, DType::Float32);
  grid.zeros = convertParameter(*grid.zeros, DType::Float32);
  Tensor levels = findLevels(
      te, te.convert(x, getWorkingDType(x.dtype)), grid,
      getReciprocals(grid.scales), order, [&](Scalar level) {
        if (goesThroughInt64)
          level = select(level < 0x1p63, level, range.lowest);
        return clampLevel(level, range, range.getNarrowest(DType::Int64));
      });
  // Only the per-channel kernel multiplies in float64.
  DType product = goesThroughInt64 && x.dtype == DType::Float64
                      ? DType::Float64
                      : DType::Float32;
  return dequantize(te, levels, grid, product, product, x.dtype);
}

/// Eager tests the zero points that are integers.
static LogicalResult requireZerosWithin(Lowering &te, Tensor zeros,
                                        LevelRange range) {
  if (isFloat(zeros.dtype))
    return success();
  constexpr llvm::StringLiteral kMessage =
      "a zero point lies outside the range of the levels";
  if (optional<Number> zero = getFilling(zeros)) {
    if (range.contains(zero->toInt()))
      return success();
    return te.refuse() << kMessage;
  }
  Tensor areWithin =
      Reduction(zeros, Axes::all())
          .apply(te, ReduceKind::And, [&](const Indices &i) {
            Scalar zero = zeros[i].to(DType::Int64);
            return (zero >= range.lowest) & (zero <= range.highest);
          });
  te.check(areWithin[{}], kMessage);
  return success();
}

static FailureOr<Tensor>
fakeQuantizePerTensor(Lowering &te, FloatTensor x, const Operand &scale,
                      const Operand &zero, int64_t lowest, int64_t highest) {
  FailureOr<LevelGrid> grid = makeGrid(te, scale, zero, {});
  if (failed(grid) ||
      (!std::holds_alternative<Tensor>(zero) &&
       failed(requireZerosWithin(te, *grid->zeros, {lowest, highest}))))
    return failure();
  grid->zeros = convertParameter(*grid->zeros, DType::Int32);
  return fakeQuantize(te, x, *grid, {lowest, highest}, false);
}

static FailureOr<Tensor> fakeQuantizePerChannel(Lowering &te, FloatTensor x,
                                                Tensor scales, Tensor zeros,
                                                Axis axis, int64_t lowest,
                                                int64_t highest) {
  FailureOr<LevelGrid> grid = perChannel(te, x, scales, zeros, axis);
  if (failed(grid) ||
      failed(requireZerosWithin(te, *grid->zeros, {lowest, highest})))
    return failure();
  return fakeQuantize(te, x, *grid, {lowest, highest}, true);
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> multiplyBytes(Lowering &te, Tensor a, Tensor b) {
  if (a.rank() != 2 || b.rank() != 2 || getBitWidth(a.dtype) != 8 ||
      b.dtype != DType::Int8)
    return te.refuse() << "it takes a matrix of int8 or uint8, and one of int8";
  return multiply(te, te.convert(a, DType::Int32), te.convert(b, DType::Int32),
                  Second::Plain);
}

static FailureOr<Tensor> multiplyByLevels(Lowering &te, FloatTensor x,
                                          Tensor weight, Tensor scales) {
  if (x.rank() != 2 || weight.rank() != 2)
    return te.refuse() << "it takes two matrices";
  if (failed(te.requireDType(weight, DType::Int8)) ||
      failed(te.requireType("scales", scales, {weight.extent(0)}, x.dtype)))
    return failure();
  FailureOr<Tensor> product =
      multiply(te, x, te.convert(weight, x.dtype), Second::Transposed);
  if (failed(product))
    return failure();
  return te.compute(product->extents(), [&](const Indices &i) {
    return (*product)[i] * scales[{i[1]}];
  });
}

void addQuantization(Lowerings &table) {
  table.add({"quantized_decomposed.quantize_per_tensor",
             "quantized_decomposed.quantize_per_tensor.tensor"},
            quantizePerTensor);
  table.add({"quantized_decomposed.dequantize_per_tensor",
             "quantized_decomposed.dequantize_per_tensor.tensor",
             "quantized_decomposed.dequantize_per_tensor.tensor2"},
            dequantizePerTensor);
  table.add("quantized_decomposed.quantize_per_channel", quantizePerChannel);
  table.add("quantized_decomposed.dequantize_per_channel",
            dequantizePerChannel);
  table.add("quantized_decomposed.quantize_per_token", quantizePerToken);
  table.add("quantized_decomposed.dequantize_per_token", dequantizePerToken);
  table.add("quantized_decomposed.quantize_per_channel_group",
            quantizePerGroup);
  table.add("quantized_decomposed.dequantize_per_channel_group",
            dequantizePerGroup);
  table.add("quantized_decomposed.choose_qparams.tensor",
            chooseForTensor(false));
  table.add("quantized_decomposed.choose_qparams_symmetric.tensor",
            chooseForTensor(true));
  table.add("quantized_decomposed.choose_qparams_per_token_asymmetric",
            chooseForTokens);
  table.add({"aten.fake_quantize_per_tensor_affine",
             "aten.fake_quantize_per_tensor_affine.tensor_qparams"},
            fakeQuantizePerTensor);
  table.add("aten.fake_quantize_per_channel_affine", fakeQuantizePerChannel);
  table.add("aten._int_mm", multiplyBytes);
  table.add("aten._weight_int8pack_mm", multiplyByLevels);
}

} // namespace ingle::lowering
