//===- Tensor.h - Element types, shapes and DLPack --------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_FORMATS_TENSOR_H
#define INGLE_RUNTIME_FORMATS_TENSOR_H

#include "ingle/Runtime/Platform/Memory.h"

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingle::runtime {

inline constexpr size_t kMaxRank = 64;

/// DLPack's code for bool, which its headers name only from version 0.8.
inline constexpr uint8_t kDLPackBool = 6;

inline constexpr DLDevice kHostDevice = {kDLCPU, 0};

/// An element type, as each format spells it.
struct DType {
  std::string_view name;
  std::string_view safetensorsName;
  DLDataType dlpack;

  size_t size() const { return dlpack.bits / 8; }
  bool isBool() const { return dlpack.code == kDLPackBool; }
  bool matches(DLDataType other) const;

  /// Each is one object, so pointers to them compare as the types do.
  static std::span<const DType> all();
  /// Throws if no type has this name.
  static const DType *get(std::string_view name);
};

using Shape = std::vector<int64_t>;

/// The product of `elementSize` and the extents. Throws for a negative extent,
/// too many dimensions, or a size that overflows.
size_t getByteSize(std::span<const int64_t> shape, size_t elementSize);

/// NumPy's name for any DLPack type, Ingle's or not.
std::string formatDType(DLDataType dtype);
/// "float32[2, 3]".
std::string formatType(std::string_view dtype, std::span<const int64_t> shape);

/// An input, weight, output or state.
struct TensorInfo {
  std::string name;
  const DType *dtype;
  Shape shape;

  /// Whether each call decides one of the extents. Then there is no `byteSize`.
  bool isDynamic() const;
  /// Whether a tensor of this kind may have these extents.
  bool admits(std::span<const int64_t> extents) const;
  size_t byteSize() const { return getByteSize(shape, dtype->size()); }
  /// "float32[?, 3]".
  std::string formatType() const;
};

/// Memory on a GPU, for use on the stream of the call that gave it.
class DeviceMemory {
public:
  DeviceMemory(void *data, int device) : data(data), device(device) {}
  virtual ~DeviceMemory() = default;
  /// Lets another stream use it too.
  virtual void shareWith(void *stream) {}

  void *data;
  int device;
};

/// A dense row-major tensor that owns its elements.
struct Tensor {
  /// It refers to this tensor's memory and shape.
  DLTensor view() const;

  const DType *dtype = nullptr;
  Shape shape;
  /// The elements are in one of these.
  Memory memory;
  std::shared_ptr<DeviceMemory> deviceMemory = nullptr;
};

inline bool isOnGpu(const DLTensor &tensor) {
  return tensor.device.device_type == kDLCUDA;
}

/// Says why neither the CPU nor `device` can read a caller's tensor ("is on
/// ..."), or nothing.
std::string findMemoryFault(const DLTensor &tensor,
                            DLDevice device = kHostDevice);

inline std::byte *getFirstElement(const DLTensor &tensor) {
  return static_cast<std::byte *>(tensor.data) + tensor.byte_offset;
}

bool isRowMajor(const DLTensor &tensor);

/// The elements of `tensor` as the ABI wants them: dense, aligned, and with
/// bools of 0 or 1. Null if they are not so, or if there are none.
const void *findDenseData(const DLTensor &tensor);

/// The bytes that `copyToDense` writes.
size_t getDenseSize(const DLTensor &tensor);
/// Copies the elements of `tensor` to `dense`, in the form of `findDenseData`.
void copyToDense(const DLTensor &tensor, std::byte *dense);
/// Sets the elements of `tensor`, which may have any strides.
void copyFromDense(const std::byte *dense, const DLTensor &tensor);

/// Describes row-major `data`. It refers to `info`.
DLTensor getView(const TensorInfo &info, const void *data);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_TENSOR_H
