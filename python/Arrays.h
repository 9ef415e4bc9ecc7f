//===- Arrays.h - Between Python's arrays and tensors -----------*- C++ -*-===//

#ifndef INGLE_PYTHON_ARRAYS_H
#define INGLE_PYTHON_ARRAYS_H

#include "ingle/Runtime/Execution/Instance.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace ingle::python {

using Array = nanobind::ndarray<nanobind::ro>;

inline DLTensor toDLTensor(const Array &array) {
  return {const_cast<void *>(array.data()),
          {DLDeviceType(array.device_type()), array.device_id()},
          int(array.ndim()),
          {array.dtype().code, array.dtype().bits, array.dtype().lanes},
          const_cast<int64_t *>(array.shape_ptr()),
          const_cast<int64_t *>(array.stride_ptr()),
          /*byte_offset=*/0};
}

inline std::vector<DLTensor> toDLTensors(const std::vector<Array> &arrays) {
  std::vector<DLTensor> tensors;
  tensors.reserve(arrays.size());
  for (const Array &array : arrays)
    tensors.push_back(toDLTensor(array));
  return tensors;
}

/// An array that owns the memory of a tensor on the host.
template <typename... Framework>
nanobind::ndarray<Framework...> toArray(runtime::Tensor tensor,
                                        DLDataType type) {
  auto memory = std::make_unique<runtime::Memory>(std::move(tensor.memory));
  nanobind::capsule owner(memory.get(), [](void *pointer) noexcept {
    delete static_cast<runtime::Memory *>(pointer);
  });
  void *data = memory.release()->data();
  std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return {data,  shape.size(),        shape.data(),
          owner, /*strides=*/nullptr, {type.code, type.bits, type.lanes}};
}

/// NumPy has no bfloat16, so those elements go as their bits, in uint16.
inline nanobind::ndarray<nanobind::numpy> toNumPy(runtime::Tensor tensor) {
  DLDataType type = tensor.dtype->dlpack;
  if (type.code == kDLBfloat)
    type.code = kDLUInt;
  return toArray<nanobind::numpy>(std::move(tensor), type);
}

} // namespace ingle::python

#endif // INGLE_PYTHON_ARRAYS_H
