//===- Convolutions.cpp - Convolutions, plain and transposed --------------===//

#include "Families.h"
#include "TransposedConvolution.h"
#include "Windows.h"

namespace ingle::lowering {

static FailureOr<Window> getKernelWindow(Lowering &te, size_t rank,
                                         Tensor input, Tensor weight,
                                         const Shape &stride,
                                         const Shape &padding,
                                         const Shape &dilation) {
  if (weight.shape().size() != rank + 2)
    return te.refuse() << "the weight must have " << rank + 2
                       << " dimensions, not " << weight.rank();
  for (int64_t axis = 0; axis < weight.rank(); ++axis)
    if (failed(te.requireStatic(weight, axis)))
      return failure();
  Window window{Axes::from(2).take(weight.shape()), stride, padding, dilation};
  if (failed(te.requireDType(weight, input.dtype)) ||
      failed(window.resolve(te, input, rank)))
    return failure();
  return window;
}

static LogicalResult requireGroups(Lowering &te, const Size &channels,
                                   Tensor weight, int64_t groups,
                                   bool transposed) {
  if (groups < 1 || weight.size(0) % groups != 0 || channels == 0 ||
      !te.unify(channels, transposed ? weight.size(0)
                                     : countElements({weight.size(1), groups})))
    return te.refuse() << "a weight of shape " << show(weight.shape())
                       << " does not fit " << show(channels) << " channels in "
                       << groups << " groups";
  return success();
}

static FailureOr<Tensor> addChannelBias(Lowering &te, Tensor x, int64_t axis,
                                        optional<Tensor> bias) {
  if (failed(te.requireType("bias", bias, {x.size(axis)}, x.dtype)))
    return failure();
  if (!bias)
    return x;
  return te.compute(
      x.extents(), [&](const Indices &i) { return x[i] + (*bias)[{i[axis]}]; });
}

static FailureOr<Tensor> convolve(Lowering &te, Tensor input, Tensor weight,
                                  optional<Tensor> bias, const Window &window,
                                  int64_t groups) {
  int64_t axis = input.rank() - window.size.size() - 1;
  if (failed(requireGroups(te, input.extent(axis), weight, groups, false)))
    return failure();
  FailureOr<Sizes> shape = window.getResultShape(te, input);
  if (failed(shape))
    return failure();
  (*shape)[axis] = weight.size(0);
  Tensor product = te.compute(*shape, [&](const Indices &i) {
    // The first input channel of the result's group.
    Index start =
        groups == 1 ? 0 : i[axis] / (weight.size(0) / groups) * weight.size(1);
    return te.sum(Axes::from(1).take(weight.shape()), [&](const Indices &k) {
      Indices at = window.locate(i, k.drop(0)).with(axis, start + k[0]);
      return input.loadOr(at, 0) * weight[k.inserting(0, i[axis])];
    });
  });
  return addChannelBias(te, product, axis, bias);
}

static auto conv(size_t rank) {
  return [=](Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
             const Shape &stride, const Shape &padding, const Shape &dilation,
             int64_t groups) -> FailureOr<Tensor> {
    FailureOr<Window> window =
        getKernelWindow(te, rank, input, weight, stride, padding, dilation);
    if (failed(window))
      return failure();
    return convolve(te, input, weight, bias, *window, groups);
  };
}

static auto convWithNamedPadding(size_t rank) {
  return [=](Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
             const Shape &stride, StringRef padding, const Shape &dilation,
             int64_t groups) -> FailureOr<Tensor> {
    FailureOr<Window> window =
        getKernelWindow(te, rank, input, weight, stride, {0}, dilation);
    if (failed(window))
      return failure();
    if (padding == "same" && countElements(window->stride) == 1) {
      for (size_t axis = 0; axis < rank; ++axis) {
        window->padding[axis] = (window->getSpan(axis) - 1) / 2;
        window->endPadding[axis] = window->getSpan(axis) / 2;
      }
    } else if (padding != "valid") {
      return te.refuse() << "padding must be 'valid', or 'same' with a stride "
                            "of 1";
    }
    return convolve(te, input, weight, bias, *window, groups);
  };
}

static auto convTranspose(size_t rank) {
  return [=](Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
             const Shape &stride, const Shape &padding, Shape outputPadding,
             int64_t groups, const Shape &dilation) -> FailureOr<Tensor> {
    FailureOr<Window> window =
        getKernelWindow(te, rank, input, weight, stride, padding, dilation);
    int64_t channelAxis = input.rank() - rank - 1;
    if (failed(window) ||
        failed(resolveList(te, "output_padding", outputPadding, rank, 0)) ||
        failed(
            requireGroups(te, input.extent(channelAxis), weight, groups, true)))
      return failure();
    Sizes shape = input.extents();
    shape[channelAxis] = weight.size(1) * groups;
    for (size_t axis = 0; axis < rank; ++axis) {
      Size &extent = shape[channelAxis + 1 + axis];
      if (countElements({extent.getBounds().min, window->stride[axis]}) >
          kMaxElements)
        return te.refuse() << "its result has more than 2^40 elements";
      extent = (extent - 1) * window->stride[axis] + window->getSpan(axis) -
               2 * window->padding[axis] + outputPadding[axis];
      if (extent != 0 && !te.isAtMost(1, extent))
        return te.refuse() << "its padding leaves no pixels";
    }
    Tensor product =
        convolveTransposed(te, input, weight, *window, groups, shape);
    return addChannelBias(te, product, channelAxis, bias);
  };
}

static FailureOr<Tensor>
convolution(Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
            const Shape &stride, const Shape &padding, const Shape &dilation,
            bool transposed, const Shape &outputPadding, int64_t groups) {
  size_t rank = std::clamp<int64_t>(weight.rank() - 2, 1, 3);
  if (transposed)
    return convTranspose(rank)(te, input, weight, bias, stride, padding,
                               outputPadding, groups, dilation);
  return conv(rank)(te, input, weight, bias, stride, padding, dilation, groups);
}

void addConvolutions(Lowerings &table) {
  table.add("aten.conv1d", conv(1));
  table.add("aten.conv2d", conv(2));
  table.add("aten.conv3d", conv(3));
  table.add("aten.conv1d.padding", convWithNamedPadding(1));
  table.add("aten.conv2d.padding", convWithNamedPadding(2));
  table.add("aten.conv3d.padding", convWithNamedPadding(3));
  table.add("aten.conv_transpose1d", convTranspose(1));
  table.add("aten.conv_transpose2d.input", convTranspose(2));
  table.add("aten.conv_transpose3d.input", convTranspose(3));
  table.add("aten.convolution", convolution);
  // Traces have this form, whose last four flags are for GPUs.
  table.add("aten._convolution",
            [](Lowering &te, Tensor input, Tensor weight, optional<Tensor> bias,
               const Shape &stride, const Shape &padding, const Shape &dilation,
               bool transposed, const Shape &outputPadding, int64_t groups,
               NoEffect, NoEffect, NoEffect, NoEffect) {
              return convolution(te, input, weight, bias, stride, padding,
                                 dilation, transposed, outputPadding, groups);
            });
}

} // namespace ingle::lowering
