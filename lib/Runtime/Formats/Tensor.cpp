//===- Tensor.cpp - Element types, shapes and DLPack ----------------------===//

#include "ingle/Runtime/Formats/Tensor.h"

#include "StridedCopy.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>
#include <cstring>

using namespace ingle::runtime;

static constexpr DType kDTypes[] = {
    {"bool", "BOOL", {kDLPackBool, 8, 1}},
    {"uint8", "U8", {kDLUInt, 8, 1}},
    {"int8", "I8", {kDLInt, 8, 1}},
    {"int16", "I16", {kDLInt, 16, 1}},
    {"int32", "I32", {kDLInt, 32, 1}},
    {"int64", "I64", {kDLInt, 64, 1}},
    {"float16", "F16", {kDLFloat, 16, 1}},
    {"bfloat16", "BF16", {kDLBfloat, 16, 1}},
    {"float32", "F32", {kDLFloat, 32, 1}},
    {"float64", "F64", {kDLFloat, 64, 1}},
    {"complex64", "C64", {kDLComplex, 64, 1}},
    // The safetensors format has no name for this one.
    {"complex128", "C128", {kDLComplex, 128, 1}},
};

bool DType::matches(DLDataType other) const {
  return dlpack.code == other.code && dlpack.bits == other.bits &&
         dlpack.lanes == other.lanes;
}

std::span<const DType> DType::all() { return kDTypes; }

const DType *DType::get(std::string_view name) {
  for (const DType &dtype : kDTypes)
    if (dtype.name == name)
      return &dtype;
  throw Error("unknown dtype '" + std::string(name) + "'");
}

static std::string formatShape(std::span<const int64_t> shape,
                               bool isDescribed = false) {
  std::string text;
  for (int64_t extent : shape) {
    bool varies = isDescribed && extent == ingle::abi::kDynamicExtent;
    text +=
        (text.empty() ? "" : ", ") + (varies ? "?" : std::to_string(extent));
  }
  return "[" + text + "]";
}

size_t ingle::runtime::getByteSize(std::span<const int64_t> shape,
                                   size_t elementSize) {
  if (shape.size() > kMaxRank)
    throw Error("a shape has " + std::to_string(shape.size()) +
                " dimensions, and the limit is " + std::to_string(kMaxRank));
  int64_t size = elementSize;
  for (int64_t extent : shape)
    if (extent < 0 || __builtin_mul_overflow(size, extent, &size))
      throw Error("the shape " + formatShape(shape) + " is " +
                  (extent < 0 ? "negative" : "too large"));
  return size;
}

std::string ingle::runtime::formatDType(DLDataType dtype) {
  static constexpr const char *kinds[] = {
      "int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  if (dtype.code >= std::size(kinds))
    return "DLPack type " + std::to_string(dtype.code);
  std::string name = kinds[dtype.code];
  if (dtype.code != kDLPackBool || dtype.bits != 8)
    name += std::to_string(dtype.bits);
  if (dtype.lanes != 1)
    name += "x" + std::to_string(dtype.lanes);
  return name;
}

std::string ingle::runtime::formatType(std::string_view dtype,
                                       std::span<const int64_t> shape) {
  return std::string(dtype) + formatShape(shape);
}

bool TensorInfo::isDynamic() const {
  return std::ranges::count(shape, abi::kDynamicExtent) > 0;
}

bool TensorInfo::admits(std::span<const int64_t> extents) const {
  return std::ranges::equal(shape, extents, [](int64_t stated, int64_t extent) {
    return stated == extent || stated == abi::kDynamicExtent;
  });
}

std::string TensorInfo::formatType() const {
  return std::string(dtype->name) + formatShape(shape, /*isDescribed=*/true);
}

std::string ingle::runtime::findMemoryFault(const DLTensor &tensor,
                                            DLDevice device) {
  bool readsGpu = device.device_type == kDLCUDA;
  if (isOnGpu(tensor) &&
      (!readsGpu || tensor.device.device_id != device.device_id))
    return "is on GPU " + std::to_string(tensor.device.device_id) +
           (readsGpu
                ? ", but the model is on GPU " +
                      std::to_string(device.device_id) +
                      "; move it there, or load the model while the tensor's "
                      "device is the current one"
                : ", but is needed on the CPU; move it to the CPU");
  if (!isOnGpu(tensor) && tensor.device.device_type != kDLCPU &&
      tensor.device.device_type != kDLCUDAHost)
    return "is on DLPack device type " +
           std::to_string(tensor.device.device_type) + "; move it to the CPU";
  if (size_t(tensor.ndim) > kMaxRank || (tensor.ndim > 0 && !tensor.shape) ||
      std::any_of(tensor.shape, tensor.shape + tensor.ndim,
                  [](int64_t extent) { return extent < 0; }))
    return "has no valid shape";
  return "";
}

bool ingle::runtime::isRowMajor(const DLTensor &tensor) {
  if (!tensor.strides)
    return true;
  int64_t stride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride)
      return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

size_t ingle::runtime::getDenseSize(const DLTensor &tensor) {
  return getByteSize({tensor.shape, size_t(tensor.ndim)},
                     tensor.dtype.bits / 8);
}

void ingle::runtime::copyToDense(const DLTensor &tensor, std::byte *dense) {
  if (getDenseSize(tensor) > 0)
    StridedCopy::toDense(tensor, dense).copyAll();
}

void ingle::runtime::copyFromDense(const std::byte *dense,
                                   const DLTensor &tensor) {
  if (getDenseSize(tensor) > 0)
    StridedCopy::fromDense(dense, tensor).copyAll();
}

static bool holdsOnlyZeroAndOne(std::span<const std::byte> bytes) {
  std::byte bits{0};
  for (std::byte byte : bytes)
    bits |= byte;
  return bits <= std::byte{1};
}

const void *ingle::runtime::findDenseData(const DLTensor &tensor) {
  size_t elementSize = tensor.dtype.bits / 8;
  size_t size = getDenseSize(tensor);
  const std::byte *data = size ? getFirstElement(tensor) : nullptr;
  bool isBool = tensor.dtype.code == kDLPackBool;
  if (data && isRowMajor(tensor) &&
      reinterpret_cast<uintptr_t>(data) % elementSize == 0 &&
      (!isBool || holdsOnlyZeroAndOne({data, size})))
    return data;
  return nullptr;
}

static DLTensor describeDense(const void *data, const DType &dtype,
                              const Shape &shape) {
  return {const_cast<void *>(data),
          kHostDevice,
          int(shape.size()),
          dtype.dlpack,
          const_cast<int64_t *>(shape.data()),
          /*strides=*/nullptr,
          /*byte_offset=*/0};
}

DLTensor Tensor::view() const {
  if (!deviceMemory)
    return describeDense(memory.data(), *dtype, shape);
  DLTensor tensor = describeDense(deviceMemory->data, *dtype, shape);
  tensor.device = {kDLCUDA, deviceMemory->device};
  return tensor;
}

DLTensor ingle::runtime::getView(const TensorInfo &info, const void *data) {
  return describeDense(data, *info.dtype, info.shape);
}
