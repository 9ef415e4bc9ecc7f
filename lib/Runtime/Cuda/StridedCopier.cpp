//===- StridedCopier.cpp - Copy tensors on the device ---------------------===//

#include "StridedCopier.h"

namespace ingle::runtime::cuda {

static constexpr size_t kCopyAxes = 6;
static constexpr int64_t kCopyThreads = 256;

/// Each thread moves `width` bytes. Its index is split over the axes.
std::string StridedCopier::getPtx() {
  std::string parameters, walk;
  auto append = [](std::string &text, std::string_view pattern, size_t axis) {
    for (char c : pattern)
      text += c == '#' ? char('0' + axis) : c;
  };
  for (size_t axis = 0; axis < kCopyAxes; ++axis) {
    append(
        parameters,
        ",\n  .param .u64 extent#, .param .u64 toStep#, .param .u64 fromStep#",
        axis);
    append(walk, R"(
  setp.eq.u64 %p, %rest, 0;
  @%p bra MOVE;
  ld.param.u64 %word, [extent#];
  rem.u64 %index, %rest, %word;
  div.u64 %rest, %rest, %word;
  ld.param.u64 %word, [toStep#];
  mad.lo.s64 %to, %index, %word, %to;
  ld.param.u64 %word, [fromStep#];
  mad.lo.s64 %from, %index, %word, %from;)",
           axis);
  }
  return R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry ingle_copy(
  .param .u64 to, .param .u64 from, .param .u64 count, .param .u64 width,
  .param .u64 largestByte)" +
         parameters + R"() {
  .reg .pred %p;
  .reg .b32 %block, %threads, %thread;
  .reg .b64 %to, %from, %rest, %index, %word, %value;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mul.wide.u32 %rest, %block, %threads;
  cvt.u64.u32 %index, %thread;
  add.s64 %rest, %rest, %index;
  ld.param.u64 %word, [count];
  setp.ge.u64 %p, %rest, %word;
  @%p bra END;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];)" +
         walk + R"(
MOVE:
  ld.param.u64 %word, [width];
  setp.eq.u64 %p, %word, 8;
  @%p ld.global.u64 %value, [%from];
  @%p st.global.u64 [%to], %value;
  setp.eq.u64 %p, %word, 4;
  @%p ld.global.u32 %value, [%from];
  @%p st.global.u32 [%to], %value;
  setp.eq.u64 %p, %word, 2;
  @%p ld.global.u16 %value, [%from];
  @%p st.global.u16 [%to], %value;
  setp.ne.u64 %p, %word, 1;
  @%p bra END;
  ld.global.u8 %value, [%from];
  ld.param.u64 %word, [largestByte];
  min.u64 %value, %value, %word;
  st.global.u8 [%to], %value;
END:
  ret;
}
)";
}

static Address getFirstAddress(const DLTensor &tensor) {
  return toAddress(tensor.data) + tensor.byte_offset;
}

std::vector<StridedCopier::Axis>
StridedCopier::getAxes(const DLTensor &tensor) {
  int64_t elementSize = tensor.dtype.bits / 8, denseStep = elementSize;
  std::vector<Axis> axes = {{elementSize, 1, 1}};
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    int64_t extent = tensor.shape[axis];
    if (extent == 1)
      continue;
    int64_t step =
        tensor.strides ? tensor.strides[axis] * elementSize : denseStep;
    if (step == axes.back().extent * axes.back().fromStep)
      axes.back().extent *= extent;
    else
      axes.push_back({extent, denseStep, step});
    denseStep *= extent;
  }
  return axes;
}

std::optional<Address> StridedCopier::findDenseData(const DLTensor &tensor) {
  // Only the device can tell whether each bool is 0 or 1.
  Address first = getFirstAddress(tensor);
  if (getDenseSize(tensor) == 0 || tensor.dtype.code == kDLPackBool ||
      first % abi::kDeviceAlignment != 0 || !isRowMajor(tensor))
    return std::nullopt;
  return first;
}

void StridedCopier::copyToDense(const DLTensor &tensor, Address dense) {
  if (getDenseSize(tensor) > 0)
    copy(dense, getFirstAddress(tensor), getAxes(tensor),
         tensor.dtype.code == kDLPackBool);
}

void StridedCopier::copyFromDense(Address dense, const DLTensor &tensor) {
  if (getDenseSize(tensor) == 0)
    return;
  std::vector<Axis> axes = getAxes(tensor);
  for (Axis &axis : axes)
    std::swap(axis.toStep, axis.fromStep);
  copy(getFirstAddress(tensor), dense, axes, /*isBool=*/false);
}

void StridedCopier::copy(Address to, Address from, std::span<const Axis> axes,
                         bool isBool) {
  if (axes.size() > kCopyAxes) {
    const Axis &outer = axes.back();
    for (int64_t i = 0; i < outer.extent; ++i)
      copy(to + i * outer.toStep, from + i * outer.fromStep,
           axes.first(axes.size() - 1), isBool);
    return;
  }
  // The largest power of two that divides all of these.
  uint64_t bits = (isBool ? 1 : 8) | to | from | axes[0].extent;
  for (const Axis &axis : axes.subspan(1))
    bits |= axis.toStep | axis.fromStep;
  int64_t width = bits & -bits, count = axes[0].extent / width;

  std::vector<int64_t> walk = {count, width, width};
  for (const Axis &axis : axes.subspan(1)) {
    walk.insert(walk.end(), {axis.extent, axis.toStep, axis.fromStep});
    count *= axis.extent;
  }
  walk.resize(3 * kCopyAxes, 1);
  walk.insert(walk.begin(),
              {int64_t(to), int64_t(from), count, width, isBool ? 1 : 255});
  if (!kernel)
    kernel.emplace(context, abi::Kernel{getPtx().c_str(), "ingle_copy",
                                        kCopyThreads, /*sharedBytes=*/0});
  queue.launch(*kernel, (count + kCopyThreads - 1) / kCopyThreads, walk);
}

} // namespace ingle::runtime::cuda
