//===- Creation.cpp - New tensors, and changes of dtype -------------------===//

#include "Families.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/DynamicAPInt.h"

#include <cmath>

namespace ingle::lowering {

static FailureOr<Tensor> fill(Lowering &te, const Sizes &shape, Operand value,
                              DType dtype) {
  if (!value.shape().empty())
    return te.refuse() << "the value must have no dimensions";
  if (failed(te.requireFit(value, dtype)))
    return failure();
  return te.compute(shape,
                    [&](const Indices &i) { return value.read(te, i, dtype); });
}

static FailureOr<Tensor> full(Lowering &te, const Sizes &shape, Operand value,
                              TensorOptions options) {
  return fill(te, shape, value, options.dtype.value_or(value.dtype()));
}

static FailureOr<Tensor> fullLike(Lowering &te, Tensor self, Operand value,
                                  TensorOptions options,
                                  NoEffect /*memoryFormat*/) {
  return fill(te, self.extents(), value, options.dtype.value_or(self.dtype));
}

static FailureOr<Tensor> newFull(Lowering &te, Tensor self, const Sizes &shape,
                                 Operand value, TensorOptions options) {
  return fill(te, shape, value, options.dtype.value_or(self.dtype));
}

static auto fullOf(double value) {
  return [=](Lowering &te, const Sizes &shape, TensorOptions options) {
    return full(te, shape, Number(value), options);
  };
}

static auto fullLikeOf(double value) {
  return [=](Lowering &te, Tensor self, TensorOptions options,
             NoEffect memoryFormat) {
    return fullLike(te, self, Number(value), options, memoryFormat);
  };
}

static auto newFullOf(double value) {
  return [=](Lowering &te, Tensor self, const Sizes &shape,
             TensorOptions options) {
    return newFull(te, self, shape, Number(value), options);
  };
}

static FailureOr<Tensor> scalarTensor(Lowering &te, Operand value,
                                      TensorOptions options) {
  return fill(te, {}, value, options.dtype.value_or(DType::Float32));
}

static FailureOr<Tensor> fillWith(Lowering &te, Tensor self, Operand value) {
  return fill(te, self.extents(), value, self.dtype);
}

static FailureOr<Tensor> fromNumber(Lowering &te, Operand value,
                                    optional<DType> dtype,
                                    optional<Device> /*device*/,
                                    NoEffect /*requiresGradient*/) {
  return full(te, {}, value, {dtype});
}

static FailureOr<Tensor> fromList(Lowering &te,
                                  const SmallVector<Scalar> &values,
                                  optional<DType> requested,
                                  optional<Device> /*device*/,
                                  NoEffect /*requiresGradient*/) {
  constexpr size_t kMaxValues = 1024;
  if (values.empty() || values.size() > kMaxValues)
    return te.refuse("use torch.zeros(0), or a buffer")
           << "the list must have from 1 to " << kMaxValues << " numbers";
  DType dtype = requested.value_or(Operand(values.front()).dtype());
  for (Scalar value : values)
    if (failed(te.requireFit(value, dtype)))
      return failure();
  return te.compute({std::ssize(values)}, [&](const Indices &i) {
    Scalar position = te.position(i[0]), element = values.front().to(dtype);
    for (int64_t index = 1; index < std::ssize(values); ++index)
      element = select(position == index, values[index].to(dtype), element);
    return element;
  });
}

static Tensor eye(Lowering &te, const Size &rows, const Size &columns,
                  TensorOptions options) {
  return te.compute({rows, columns}, [&](const Indices &i) {
    return (te.position(i[0] - i[1]) == 0)
        .to(options.dtype.value_or(DType::Float32));
  });
}

/// How many of start, start + step, ... come before `end`. Negative if the step
/// leads away from it.
static double countSteps(Number start, Number end, Number step) {
  if (start.isFloat() || end.isFloat() || step.isFloat())
    return std::ceil((end.toDouble() - start.toDouble()) / step.toDouble());
  // A double cannot tell large integers apart.
  auto exact = [](Number x) { return llvm::DynamicAPInt(x.toInt()); };
  llvm::DynamicAPInt count = ceilDiv(exact(end) - exact(start), exact(step));
  return llvm::abs(count) > INT64_MAX ? HUGE_VAL : int64_t(count);
}

static FailureOr<Tensor> constantRange(Lowering &te, Number start, Number end,
                                       Number step, TensorOptions options) {
  DType dtype = options.dtype.value_or(promote({start, end, step}));
  if (!isFloat(dtype) && !(start.is(start.toInt()) && end.is(end.toInt()) &&
                           step.is(step.toInt())))
    return te.refuse("make a range of floats, and convert that")
           << "a range of " << show(dtype) << " needs whole numbers";
  double count = step.is(0) ? -1 : countSteps(start, end, step);
  if (!(count >= 0 && count <= kMaxElements))
    return te.refuse() << "there is no range from " << show(start) << " to "
                       << show(end) << " by " << show(step)
                       << " of at most 2^40 elements";
  DType wide = isFloat(dtype) ? DType::Float64 : DType::Int64;
  return te.compute({int64_t(count)}, [&](const Indices &i) {
    return (te.position(i[0]).to(wide) * step + start).to(dtype);
  });
}

static FailureOr<Tensor> arange(Lowering &te, Scalar start, Scalar end,
                                Number step, TensorOptions options) {
  optional<Number> first = start.getConstant(), last = end.getConstant();
  if (first && last)
    return constantRange(te, *first, *last, step, options);
  if (step.is(0) || !std::isfinite(step.toDouble()))
    return te.refuse() << "there is no range with a step of " << show(step);
  DType dtype = options.dtype.value_or(promote({start, end, step}));
  bool isWhole = !isFloat(promote({start, end, step}));
  if (!isWhole && !isFloat(dtype))
    return te.refuse("make a range of floats, and convert that")
           << "a range of " << show(dtype) << " needs whole numbers";
  DType wide = isWhole ? DType::Int64 : DType::Float64;
  start = start.to(wide);
  Scalar span =
      isWhole ? te.distance(start, end.to(wide)) : end.to(wide) - start;
  span = step.toDouble() < 0 ? -span : span;
  te.check(span >= 0, "the step of a range leads away from its end");
  Scalar stride = abs(te.constant(step, wide));
  Scalar count = isWhole ? (maximum(span, 0) + (stride - 1)) / stride
                         : ceil(span / stride).to(DType::Int64);
  Size length = te.toSize(count, "there is no range of {} elements");
  return te.compute({length}, [&](const Indices &i) {
    return (te.position(i[0]).to(wide) * step + start).to(dtype);
  });
}

/// It rounds where eager does, which decides what a later `.long()` gives. Each
/// half counts from its own end, so that both ends are exact.
static FailureOr<Tensor> linspace(Lowering &te, Scalar start, Scalar end,
                                  const Size &steps, TensorOptions options) {
  DType dtype = options.dtype.value_or(DType::Float32);
  if (dtype == DType::Bool)
    return te.refuse() << "dtype " << show(dtype) << " is not supported";
  if (failed(te.requireFit(start, dtype)) || failed(te.requireFit(end, dtype)))
    return failure();
  DType wide = isFloat(dtype) ? getWorkingDType(dtype) : DType::Float64;
  start = start.to(dtype).rounded().to(wide);
  end = end.to(dtype).rounded().to(wide);
  Scalar last = te.size(steps - 1), half = te.size(te.floorDiv(steps, 2));
  Scalar step = (end - start) / maximum(last, 1).to(wide);
  return te.compute({steps}, [&](const Indices &i) {
    Scalar k = te.position(i[0]), isEarly = k < half;
    Scalar from = select(isEarly, start, end);
    Scalar count = select(isEarly, k, k - last).to(wide);
    Scalar value =
        te.emit<mlir::math::FmaOp>(wide, step.value, count.value, from.value);
    return select(last == 0, start, value).to(dtype);
  });
}

static Tensor toCopy(Lowering &te, Tensor self, TensorOptions options,
                     NoEffect /*nonBlocking*/, NoEffect /*memoryFormat*/) {
  return te.convert(self, options.dtype.value_or(self.dtype));
}

static Tensor toDType(Lowering &te, Tensor self, optional<DType> dtype,
                      NoEffect /*nonBlocking*/, NoEffect /*copy*/) {
  return te.convert(self, dtype.value_or(self.dtype));
}

static void addConversions(Lowerings &table) {
  table.add("aten._to_copy", toCopy);
  table.add("aten.type_as", [](Lowering &te, Tensor self, Tensor other) {
    return te.convert(self, other.dtype);
  });
  table.add("prims.convert_element_type",
            [](Lowering &te, Tensor self, DType dtype) {
              return te.convert(self, dtype);
            });
  table.add("aten.to.prim_dtype", toDType);
  // What is left unnamed is non_blocking, copy and memory_format.
  table.add("aten.to.dtype",
            [](Lowering &te, Tensor self, DType dtype, NoEffect, NoEffect,
               NoEffect) { return te.convert(self, dtype); });
  table.add("aten.to.other",
            [](Lowering &te, Tensor self, Tensor other, NoEffect, NoEffect,
               NoEffect) { return te.convert(self, other.dtype); });
  table.add("aten.to.device",
            [](Lowering &te, Tensor self, Device, DType dtype, NoEffect,
               NoEffect, NoEffect) { return te.convert(self, dtype); });
  table.add("aten.to.prim_Device",
            [](Lowering &te, Tensor self, optional<Device>,
               optional<DType> dtype, NoEffect,
               NoEffect) { return toDType(te, self, dtype, {}, {}); });
  table.add("aten.to.dtype_layout",
            [](Lowering &te, Tensor self, TensorOptions options, NoEffect,
               NoEffect,
               NoEffect) { return toCopy(te, self, options, {}, {}); });
}

void addCreation(Lowerings &table) {
  table.add("aten.full", full);
  table.add("aten.zeros", fullOf(0));
  table.add("aten.ones", fullOf(1));
  table.add("aten.full_like", fullLike);
  table.add({"aten.zeros_like", "aten.empty_like"}, fullLikeOf(0));
  table.add("aten.ones_like", fullLikeOf(1));
  table.add("aten.new_full", newFull);
  table.add({"aten.new_zeros", "aten.new_empty"}, newFullOf(0));
  table.add("aten.new_ones", newFullOf(1));
  table.add("aten.empty.memory_format",
            [](Lowering &te, const Sizes &shape, TensorOptions options,
               NoEffect /*memoryFormat*/) {
              return full(te, shape, Number(0.0), options);
            });
  table.add("aten.scalar_tensor", scalarTensor);
  table.add({"aten.fill.Scalar", "aten.fill.Tensor"}, fillWith);
  table.add("aten.zero", [](Lowering &te, Tensor self) {
    return fillWith(te, self, Number(0));
  });
  table.add({"aten.tensor.bool", "aten.tensor.int", "aten.tensor.float"},
            fromNumber);
  table.add("aten.tensor", fromList);

  table.add("aten.eye.m", eye);
  table.add("aten.eye", [](Lowering &te, const Size &n, TensorOptions options) {
    return eye(te, n, n, options);
  });
  table.add("aten.arange.start_step", arange);
  table.add("aten.arange.start",
            [](Lowering &te, Scalar start, Scalar end, TensorOptions options) {
              return arange(te, start, end, 1, options);
            });
  table.add("aten.arange", [](Lowering &te, Scalar end, TensorOptions options) {
    return arange(te, te.constant(0, DType::Int64), end, 1, options);
  });
  table.add("aten.linspace", linspace);
  addConversions(table);
}

} // namespace ingle::lowering
