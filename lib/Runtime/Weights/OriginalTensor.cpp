//===- OriginalTensor.cpp - Reading one original weight -------------------===//

#include "OriginalTensor.h"

#include "FloatConversion.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>
#include <cstring>

using namespace ingle;
using namespace ingle::runtime;

static constexpr size_t kPieceElements = 1 << 19;

WeightData WeightData::from(std::string name, const DLTensor &tensor,
                            std::shared_ptr<void> owner) {
  if (std::string fault = findMemoryFault(tensor); !fault.empty())
    throw Error("the tensor for '" + name + "' " + fault);
  WeightData weight{std::move(name), formatDType(tensor.dtype),
                    Shape(tensor.shape, tensor.shape + tensor.ndim)};
  if (tensor.data)
    weight.data = static_cast<std::byte *>(tensor.data) + tensor.byte_offset;
  if (tensor.strides)
    weight.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  weight.owner = std::move(owner);
  return weight;
}

OriginalTensor::OriginalTensor(const TensorInfo &wanted, WeightData data)
    : wanted(&wanted), data(std::move(data)) {}

OriginalTensor::OriginalTensor(const TensorInfo &wanted, FileTensor stored)
    : wanted(&wanted), stored(stored) {}

void OriginalTensor::forEachPiece(const Visit &visit) const {
  if (!stored) {
    Memory staging;
    const auto *dense = static_cast<const std::byte *>(getData(staging));
    return visit(0, {dense, wanted->byteSize()});
  }
  const DType &from = *DType::get(stored->tensor->dtype), &to = *wanted->dtype;
  size_t total = getByteSize(wanted->shape, 1);
  size_t most = std::min(total, kPieceElements);
  Memory raw(most * from.size()), converted(most * to.size());
  for (size_t first = 0; first < total; first += most) {
    size_t count = std::min(most, total - first);
    std::span piece(raw.data(), count * from.size());
    stored->file->read(
        stored->tensor->bytes.subspan(first * from.size(), piece.size()),
        piece.data());
    if (&from != &to) {
      piece = {converted.data(), count * to.size()};
      convertFloats(from, raw.data(), to, piece.data(), count);
    } else if (to.isBool()) {
      for (std::byte &byte : piece)
        byte = std::min(byte, std::byte{1});
    }
    visit(first * to.size(), piece);
  }
}

static DLTensor viewOf(const TensorInfo &info, const WeightData &data) {
  DLTensor view = getView(info, data.data);
  if (!data.strides.empty())
    view.strides = const_cast<int64_t *>(data.strides.data());
  return view;
}

const void *OriginalTensor::getData(Memory &staging) const {
  if (!stored)
    if (const void *dense = findDenseData(viewOf(*wanted, data)))
      return dense;
  staging = copy();
  return staging.data();
}

Memory OriginalTensor::copy() const {
  Memory memory(wanted->byteSize());
  if (!stored) {
    copyToDense(viewOf(*wanted, data), memory.data());
    return memory;
  }
  forEachPiece([&](size_t offset, std::span<const std::byte> piece) {
    std::ranges::copy(piece, memory.data() + offset);
  });
  return memory;
}

bool runtime::haveSameElements(FileTensor first, FileTensor second) {
  if (first.tensor->dtype != second.tensor->dtype)
    return false;
  size_t total = first.tensor->bytes.size();
  Memory left(kPieceElements), right(kPieceElements);
  for (size_t offset = 0; offset < total; offset += kPieceElements) {
    size_t size = std::min(kPieceElements, total - offset);
    first.file->read(first.tensor->bytes.subspan(offset, size), left.data());
    second.file->read(second.tensor->bytes.subspan(offset, size), right.data());
    if (std::memcmp(left.data(), right.data(), size) != 0)
      return false;
  }
  return true;
}

bool runtime::haveSameElements(const TensorInfo &info, const WeightData &first,
                               const WeightData &second) {
  if (first.data == second.data && first.strides == second.strides)
    return true;
  OriginalTensor left(info, first), right(info, second);
  Memory leftStaging, rightStaging;
  return std::memcmp(left.getData(leftStaging), right.getData(rightStaging),
                     info.byteSize()) == 0;
}
