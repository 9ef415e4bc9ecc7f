//===- Variants.cpp - Other spellings of ops that have a lowering ---------===//

#include "Call.h"
#include "Families.h"

#include <numeric>

namespace ingle::lowering {

//===----------------------------------------------------------------------===//
// Assertions
//===----------------------------------------------------------------------===//

/// Compiled tensors have no strides, and are all dense and on one device.
static FailureOr<TorchValue>
assertMetadata(Lowering &te, Tensor self, const optional<Sizes> &sizes,
               NoEffect /*strides*/, optional<DType> dtype, NoEffect /*device*/,
               NoEffect /*layout*/) {
  if (failed(te.requireType("tensor", self, sizes.value_or(self.extents()),
                            dtype.value_or(self.dtype))))
    return failure();
  return TorchValue();
}

static TorchValue assertTrue(Lowering &te, Tensor self, StringRef message) {
  checkEach(
      te, self, [](Scalar x) { return x.to(DType::Bool); },
      te::escapeBraces(message));
  return {};
}

static auto constrainRange(int64_t lowest) {
  return [=](Lowering &te, Integer number, optional<int64_t> min,
             optional<int64_t> max) {
    Scalar value = number;
    Scalar low = te.constant(min.value_or(lowest), DType::Int64);
    Scalar high = te.constant(max.value_or(INT64_MAX), DType::Int64);
    te.check((value >= low) & (value <= high), "{} must be from {} to {}",
             {value, low, high});
    return TorchValue();
  };
}

//===----------------------------------------------------------------------===//
// Shapes and lists
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> splitDim(Lowering &te, Tensor self, Axis dim,
                                  const Size &outer) {
  return call(te, "aten.unflatten.int", {self, dim, Sizes{outer, -1}});
}

static FailureOr<Tensor> iota(Lowering &te, const Size &length, Integer start,
                              Integer step, DType dtype, Device,
                              NoEffect /*requiresGradient*/) {
  return te.compute({length}, [&](const Indices &i) {
    return (te.position(i[0]) * Scalar(step) + Scalar(start)).to(dtype);
  });
}

static FailureOr<Tensor> logspace(Lowering &te, Scalar start, Scalar end,
                                  const Size &steps, double base,
                                  TensorOptions options) {
  DType dtype = options.dtype.value_or(DType::Float32);
  if (!isFloat(dtype)) {
    // Eager makes the ends whole, unless there is only one step.
    start = start.to(DType::Float64);
    start = select(te.size(steps) == 1, start, trunc(start));
    end = trunc(end.to(DType::Float64));
  }
  FailureOr<Tensor> exponents =
      call(te, "aten.linspace",
           {start, end, steps, DType::Float64, kNone, kNone, kNone});
  if (failed(exponents))
    return failure();
  return te.map(*exponents, [&](Scalar x) { return pow(base, x).to(dtype); });
}

/// The op `name`, where a tensor may stand for either end of the range.
static Lowerings::Function withTensorEnds(StringRef name) {
  return
      [=](Lowering &te, ArrayRef<TorchValue> given) -> FailureOr<TorchValue> {
        std::vector<TorchValue> arguments = given;
        for (TorchValue &end : llvm::MutableArrayRef(arguments).take_front(2)) {
          FailureOr<TorchValue> number =
              end.is<Tensor>() ? callWith(te, "aten.item", end) : end;
          if (failed(number))
            return failure();
          end = *number;
        }
        return callWith(te, name, arguments);
      };
}

static FailureOr<Tensor> shapeAsTensor(Lowering &te, Tensor self) {
  if (self.rank() == 0)
    return te.fill({0}, 0, DType::Int64);
  return call(te, "aten.tensor", {self.extents(), DType::Int64, kNone, false});
}

/// TorchScript adds the rank and the kind of number, and torch-mlir does not.
static FailureOr<TorchValue> toList(Lowering &te, ArrayRef<TorchValue> values) {
  constexpr int64_t kMaxLength = 1024;
  Tensor self;
  if (failed(Arguments(te, values).read(self)) ||
      failed(requireRank(te, self, 1, 1)) || failed(te.requireStatic(self, 0)))
    return failure();
  if (self.size(0) > kMaxLength)
    return te.refuse("work on the tensor instead")
           << "it makes " << self.size(0) << " numbers, and the limit is "
           << kMaxLength;
  std::vector<TorchValue> numbers;
  numbers.reserve(self.size(0));
  for (int64_t index = 0; index < self.size(0); ++index)
    numbers.push_back(TorchValue::of(self[{index}]));
  return TorchValue(te.makeList(std::move(numbers)));
}

static FailureOr<Tensors> splitAtTensor(Lowering &te, Tensor self,
                                        Tensor places, int64_t dim) {
  if (places.rank() == 0)
    return te.refuse("pass an int")
           << "the number of sections must be known at compile time";
  return callForAll(te, "aten.tensor_split.indices",
                    {self, toList(te, TorchValue(places)), dim});
}

/// An `order` that is a number or a name, over two dimensions.
static FailureOr<Tensor> matrixNorm(Lowering &te, Tensor self,
                                    const TorchValue &order,
                                    const optional<Shape> &dims, bool keepDims,
                                    optional<DType> dtype) {
  int64_t count = dims ? std::ssize(*dims) : self.rank();
  if (count != 2)
    return te.refuse() << "the norm of a matrix is over 2 dimensions, not "
                       << count;
  const auto *name = std::get_if<StringRef>(&order);
  if (name && *name != "fro")
    return te.refuse("use \"fro\", or an order of 1, -1, inf or -inf")
           << "the norm '" << *name << "' is not supported";
  return call(te, "aten.linalg_norm",
              {self, name ? TorchValue() : order, dims, keepDims, dtype});
}

static auto ofBools(bool needsAll) {
  return [=](Lowering &te, const SmallVector<Scalar> &values) {
    Scalar result = te.constant(needsAll, DType::Bool);
    for (Scalar value : values)
      result = needsAll ? result & value.to(DType::Bool)
                        : result | value.to(DType::Bool);
    return TorchValue::of(result);
  };
}

//===----------------------------------------------------------------------===//
// Layers
//===----------------------------------------------------------------------===//

/// A row that is all -inf gives zeros.
static FailureOr<Tensor> safeSoftmax(Lowering &te, Tensor self, int64_t dim,
                                     optional<DType> dtype) {
  FailureOr<Tensor> weights = call(te, "aten.softmax.int", {self, dim, dtype});
  if (failed(weights))
    return failure();
  FailureOr<Tensor> isMasked =
      call(te, "aten.all.dim",
           {te.map(self,
                   [](Scalar x) {
                     return x.to(promoteToFloat(x.dtype)) == -HUGE_VAL;
                   }),
            dim, true});
  return call(te, "aten.masked_fill.Scalar", {weights, isMasked, 0});
}

/// Gives `y`, and the mean and the inverse deviation of `x` over some axes.
static FailureOr<Tensors> withStatistics(Lowering &te, FailureOr<Tensor> y,
                                         FailureOr<Tensor> x, const Shape &axes,
                                         bool keepDims, double epsilon) {
  if (failed(y))
    return failure();
  FailureOr<Tensors> moments =
      callForAll(te, "aten.var_mean.correction", {x, axes, 0, keepDims});
  if (failed(moments))
    return failure();
  Tensor scale =
      te.map((*moments)[0], [&](Scalar v) { return rsqrt(v + epsilon); });
  return Tensors{*y, (*moments)[1], scale};
}

static FailureOr<Tensors> nativeLayerNorm(Lowering &te, Tensor x,
                                          const Sizes &sizes,
                                          optional<Tensor> weight,
                                          optional<Tensor> bias,
                                          double epsilon) {
  Shape axes(sizes.size());
  std::iota(axes.begin(), axes.end(), -std::ssize(sizes));
  return withStatistics(
      te, call(te, "aten.layer_norm", {x, sizes, weight, bias, epsilon, false}),
      x, axes, /*keepDims=*/true, epsilon);
}

static FailureOr<Tensors>
nativeGroupNorm(Lowering &te, Tensor x, optional<Tensor> weight,
                optional<Tensor> bias, const Size &batch, const Size &channels,
                const Size &pixels, int64_t groups, double epsilon) {
  FailureOr<Tensor> flat =
      call(te, "aten.view", {x, Sizes{batch, channels, pixels}});
  FailureOr<Tensor> y =
      call(te, "aten.group_norm", {flat, groups, weight, bias, epsilon, false});
  if (failed(y))
    return failure();
  Sizes grouped = {batch, groups, pixels * (y->size(1) / groups)};
  return withStatistics(te, te.reshape(*y, x.extents()),
                        te.reshape(*flat, grouped), {2}, /*keepDims=*/false,
                        epsilon);
}

static FailureOr<Tensors>
nativeBatchNorm(Lowering &te, FloatTensor x, optional<Tensor> weight,
                optional<Tensor> bias, optional<Tensor> mean,
                optional<Tensor> variance, bool isTraining,
                NoEffect /*momentum*/, double epsilon) {
  constexpr llvm::StringLiteral kFrozen =
      "aten._native_batch_norm_legit_no_training";
  if (!isTraining)
    return callForAll(te, kFrozen,
                      {x, weight, bias, mean, variance, 0.0, epsilon});
  if (mean || variance)
    return te.refuse("call .eval() on the module")
           << "it updates its running statistics";
  if (failed(requireRank(te, x, 2)))
    return failure();
  Shape axes(x.rank() - 1);
  std::iota(axes.begin() + 1, axes.end(), 2);
  FailureOr<Tensors> moments =
      callForAll(te, "aten.var_mean.correction", {x, axes, 0, false});
  if (failed(moments))
    return failure();
  FailureOr<Tensor> y =
      call(te, kFrozen,
           {x, weight, bias, (*moments)[1], (*moments)[0], 0.0, epsilon});
  return withStatistics(te, y, x, axes, /*keepDims=*/false, epsilon);
}

static FailureOr<TorchValue> convolutionWithMode(Lowering &te,
                                                 ArrayRef<TorchValue> values) {
  Tensor input, weight;
  Arguments arguments(te, values);
  if (failed(arguments.read(input)) || failed(arguments.read(weight)) ||
      failed(requireRank(te, weight, 3, 5)))
    return failure();
  return callWith(te,
                  "aten.conv" + std::to_string(weight.rank() - 2) + "d.padding",
                  values);
}

/// Applies a pool of images to rows. Its lists get `first` for the new axis.
static FailureOr<Tensors> poolRows(Lowering &te, StringRef name, Tensor self,
                                   ArrayRef<std::pair<int64_t, Shape>> lists,
                                   optional<bool> ceilMode) {
  if (failed(requireRank(te, self, 2, 3)))
    return failure();
  Tensor image = te.unsqueeze(self, self.rank() - 1);
  SmallVector<Shape> sizes;
  for (auto [first, list] : lists) {
    if (!list.empty())
      list.insert(list.begin(), first);
    sizes.push_back(list);
  }
  FailureOr<Tensors> results = ceilMode
                                   ? callForAll(te, name,
                                                {image, sizes[0], sizes[1],
                                                 sizes[2], sizes[3], ceilMode})
                                   : callForAll(te, name, {image, sizes[0]});
  if (failed(results))
    return failure();
  for (Tensor &result : *results)
    result =
        te.reshape(result, Axes::only(self.rank() - 1).drop(result.extents()));
  return results;
}

static void addLayers(Lowerings &table) {
  addVariant(table, "aten._log_softmax", "aten.log_softmax.int", 1,
             {TorchValue()});
  table.add("aten._safe_softmax", safeSoftmax);
  table.add("aten.native_layer_norm", nativeLayerNorm);
  table.add("aten.native_group_norm", nativeGroupNorm);
  table.add({"aten.native_batch_norm", "aten._native_batch_norm_legit"},
            nativeBatchNorm);
  table.add("aten._native_batch_norm_legit.no_stats",
            [](Lowering &te, FloatTensor x, optional<Tensor> weight,
               optional<Tensor> bias, bool isTraining, NoEffect momentum,
               double epsilon) {
              return nativeBatchNorm(te, x, weight, bias, kNone, kNone,
                                     isTraining, momentum, epsilon);
            });
  table.addVariadic("aten._convolution_mode", convolutionWithMode);
  addVariant(table, "aten._adaptive_avg_pool2d", "aten.adaptive_avg_pool2d");
  addVariant(table, "aten._adaptive_avg_pool3d", "aten.adaptive_avg_pool3d");
  table.add("aten.adaptive_max_pool1d", [](Lowering &te, Tensor self,
                                           const Shape &size) {
    return poolRows(te, "aten.adaptive_max_pool2d", self, {{1, size}}, kNone);
  });
  table.add(
      "aten.max_pool1d_with_indices",
      [](Lowering &te, Tensor self, const Shape &size, const Shape &stride,
         const Shape &padding, const Shape &dilation, bool ceilMode) {
        return poolRows(te, "aten.max_pool2d_with_indices", self,
                        {{1, size}, {1, stride}, {0, padding}, {1, dilation}},
                        ceilMode);
      });
  for (StringRef name : {"aten.reflection_pad1d", "aten.reflection_pad2d",
                         "aten.reflection_pad3d"})
    addVariant(table, name, "aten.pad", 0,
               {StringRef("reflect"), TorchValue()});
  for (StringRef name : {"aten.replication_pad1d", "aten.replication_pad2d",
                         "aten.replication_pad3d"})
    addVariant(table, name, "aten.pad", 0,
               {StringRef("replicate"), TorchValue()});
}

/// Ops that take the same arguments as another.
static constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral>
    kSynonyms[] = {
        // torch-mlir's forms, whose indices are never None.
        {"aten.index.Tensor_hacked_twin", "aten.index.Tensor"},
        {"aten.index_put.hacked_twin", "aten.index_put"},
        {"aten._unsafe_index.Tensor", "aten.index.Tensor"},
        {"aten._unsafe_index_put", "aten.index_put"},
        // A copy of a view is the view, since no lowering changes a tensor.
        {"aten.alias_copy", "aten.alias"},
        {"aten.detach_copy", "aten.alias"},
        {"aten.diagonal_copy", "aten.diagonal"},
        {"aten.expand_copy", "aten.expand"},
        {"aten.lift_fresh_copy", "aten.alias"},
        {"aten.narrow_copy", "aten.narrow"},
        {"aten.permute_copy", "aten.permute"},
        {"aten.select_copy.int", "aten.select.int"},
        {"aten.slice_copy.Tensor", "aten.slice.Tensor"},
        {"aten.split_copy.Tensor", "aten.split.Tensor"},
        {"aten.split_with_sizes_copy", "aten.split_with_sizes"},
        {"aten.squeeze_copy", "aten.squeeze"},
        {"aten.squeeze_copy.dim", "aten.squeeze.dim"},
        {"aten.squeeze_copy.dims", "aten.squeeze.dims"},
        {"aten.t_copy", "aten.t"},
        {"aten.transpose_copy.int", "aten.transpose.int"},
        {"aten.unbind_copy.int", "aten.unbind.int"},
        {"aten.unfold_copy", "aten.unfold"},
        {"aten.unsqueeze_copy", "aten.unsqueeze"},
        {"aten.view_copy", "aten.view"},
        // No tensor is complex.
        {"aten.conj", "aten.alias"},
        {"aten.conj_physical", "aten.alias"},
        {"aten.real", "aten.alias"},
        {"aten.resolve_conj", "aten.alias"},
        {"aten.resolve_neg", "aten.alias"},
        {"aten.sgn", "aten.sign"},
        {"aten.vdot", "aten.dot"},
        // Others.
        {"aten.clamp_max.Tensor", "aten.clamp_max"},
        {"aten.clamp_min.Tensor", "aten.clamp_min"},
        {"aten.cpu", "aten.alias"},
        {"aten.linalg_diagonal", "aten.diagonal"},
        {"aten.positive", "aten.alias"},
        {"aten.remainder.Scalar_Tensor", "aten.remainder.Tensor"},
        {"aten.unsafe_split.Tensor", "aten.split.Tensor"},
        {"prims.collapse", "aten.flatten.using_ints"},
        {"prims.sqrt", "aten.sqrt"},
        {"prims.view_of", "aten.alias"},
};

void addVariants(Lowerings &table) {
  for (auto [name, target] : kSynonyms)
    addVariant(table, name, target);
  addVariant(table, "aten._index_put_impl", "aten.index_put", 1);
  addVariant(table, "aten._cast_Long", "prims.convert_element_type", 1,
             {Number(getCode(DType::Int64))});
  table.add({"aten.empty_strided", "aten.empty_permuted"},
            [](Lowering &te, const Sizes &shape, NoEffect /*order*/,
               TensorOptions options) {
              return te.fill(shape, 0, options.dtype.value_or(DType::Float32));
            });
  table.add("aten.new_empty_strided",
            [](Lowering &te, Tensor self, const Sizes &shape,
               NoEffect /*strides*/, TensorOptions options) {
              return te.fill(shape, 0, options.dtype.value_or(self.dtype));
            });

  table.add("aten._assert_tensor_metadata", assertMetadata);
  table.add("aten._assert_async.msg", assertTrue);
  table.add("aten.sym_constrain_range", constrainRange(INT64_MIN));
  table.add("aten.sym_constrain_range_for_size", constrainRange(0));

  table.add("prims.split_dim", splitDim);
  table.add("prims.iota", iota);
  table.add("aten.logspace", logspace);
  for (StringRef name :
       {"aten.linspace.Tensor_Tensor", "aten.linspace.Tensor_Scalar",
        "aten.linspace.Scalar_Tensor", "aten.logspace.Tensor_Tensor",
        "aten.logspace.Tensor_Scalar", "aten.logspace.Scalar_Tensor"})
    table.addVariadic(name, withTensorEnds(name.rsplit('.').first));
  table.add("aten._shape_as_tensor", shapeAsTensor);
  table.addVariadic("prim.tolist", toList);
  table.add("aten.tensor_split.tensor_indices_or_sections", splitAtTensor);
  table.add({"aten.linalg_norm.ord_str", "aten.linalg_matrix_norm",
             "aten.linalg_matrix_norm.str_ord"},
            matrixNorm);
  table.add("aten.all.bool", ofBools(/*needsAll=*/true));
  table.add("aten.any.bool", ofBools(/*needsAll=*/false));
  addLayers(table);
}

} // namespace ingle::lowering
