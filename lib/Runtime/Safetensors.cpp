//===- Safetensors.cpp - Reading and writing safetensors ------------------===//
//
// A file is a 64-bit little-endian length, a JSON header of that length, and
// the tensors' bytes.
//
//===----------------------------------------------------------------------===//

#include "Safetensors.h"

#include "Json.h"

#include <cstring>

using namespace ingle;
using namespace ingle::runtime;

static constexpr const char *kMetadataKey = "__metadata__";

std::string runtime::listMisfits(std::span<const TensorInfo> wanted,
                                 const StoredTensors &found) {
  std::string faults;
  for (const TensorInfo &info : wanted) {
    auto entry = found.find(info.name);
    std::string fault = "missing";
    if (entry != found.end()) {
      const StoredTensor &tensor = entry->second;
      if (tensor.dtype == info.dtype->name && tensor.shape == info.shape)
        continue;
      fault = formatType(tensor.dtype, tensor.shape);
    }
    faults += "\n  '" + info.name + "' is " + fault + ", expected " +
              info.formatType();
  }
  return faults;
}

static StoredTensor readStoredTensor(const Json &entry,
                                     std::span<const std::byte> data) {
  StoredTensor tensor{
      entry.at("dtype").get<std::string>(), getShape(entry.at("shape")), {}};
  uint64_t begin = getSize(entry.at("data_offsets").at(0));
  uint64_t end = getSize(entry.at("data_offsets").at(1));
  if (begin > end)
    throw Error("it ends before it begins");
  if (end > data.size())
    throw Error("the file is truncated, " + std::to_string(end - data.size()) +
                " bytes before this tensor's end");
  tensor.bytes = data.subspan(begin, end - begin);
  for (const DType &dtype : DType::all()) {
    if (dtype.safetensorsName != tensor.dtype)
      continue;
    tensor.dtype = dtype.name;
    if (getByteSize(tensor.shape, dtype.size()) != tensor.bytes.size())
      throw Error(std::to_string(tensor.bytes.size()) + " bytes cannot be " +
                  formatType(tensor.dtype, tensor.shape));
    return tensor;
  }
  // In quotes, so that it cannot pass for a name of Ingle's.
  tensor.dtype = "'" + tensor.dtype + "'";
  return tensor;
}

SafetensorsFile::SafetensorsFile(const std::string &path) : file(path) {
  std::span<const std::byte> bytes = file.bytes();
  uint64_t headerSize = 0;
  if (bytes.size() < sizeof(headerSize))
    throw Error(path + ": the file is truncated, before its header");
  std::memcpy(&headerSize, bytes.data(), sizeof(headerSize));
  if (std::string_view(reinterpret_cast<const char *>(bytes.data()),
                       bytes.size())
          .starts_with("version https://git-lfs"))
    throw Error(path +
                ": is a Git LFS pointer; fetch the file with git lfs pull");
  bytes = bytes.subspan(sizeof(headerSize));
  if (headerSize > kMaxJsonBytes)
    throw Error(path + ": not a safetensors file: its header would be longer "
                       "than the limit of 100 MB");
  if (headerSize > bytes.size())
    throw Error(path + ": the file is truncated, within its header");

  std::string_view header(reinterpret_cast<const char *>(bytes.data()),
                          headerSize);
  readJson(header, path + ": not valid safetensors", [&](const Json &json) {
    for (const auto &[name, entry] : json.get_ref<const Json::object_t &>()) {
      if (name != kMetadataKey)
        tensors[name] = withContext("tensor '" + name + "'", [&] {
          return readStoredTensor(entry, bytes.subspan(headerSize));
        });
      else if (!entry.is_null())
        entry.get_to(metadata);
    }
  });
  // Bytes that were added in the middle, as by a download that resumed at the
  // wrong place, would shift every value after them.
  uint64_t described = 0, present = bytes.size() - headerSize;
  for (const auto &[name, tensor] : tensors)
    described += tensor.bytes.size();
  if (described != present)
    throw Error(path + ": is damaged: its tensors take " +
                std::to_string(described) + " bytes, but " +
                std::to_string(present) +
                " follow its header; copy or download it again");
  // Reading the header may have brought in megabytes around it.
  Mapping::evict(file.bytes());
}

static uint64_t getPadding(uint64_t offset, uint64_t alignment) {
  return -offset % alignment;
}

static Json describeTensor(std::string_view dtype, const Shape &shape,
                           uint64_t offset, uint64_t size) {
  return {{"dtype", dtype},
          {"shape", shape},
          {"data_offsets", {offset, offset + size}}};
}

SafetensorsWriter::SafetensorsWriter(const PendingFile &file,
                                     std::span<const TensorInfo> tensors,
                                     const Metadata &metadata,
                                     uint64_t alignment)
    : file(file) {
  Json header = {{kMetadataKey, metadata}};
  uint64_t end = 0;
  for (const TensorInfo &info : tensors) {
    uint64_t offset = offsets.emplace_back(end + getPadding(end, alignment));
    if (header.contains(info.name))
      throw Error(file.name() + ": the name '" + info.name +
                  "' is already taken");
    header[info.name] = describeTensor(info.dtype->safetensorsName, info.shape,
                                       offset, info.byteSize());
    end = offset + info.byteSize();
  }

  // The format allows no gaps, so each one is a tensor too.
  for (size_t i = 1; i < offsets.size(); ++i) {
    uint64_t begin = offsets[i - 1] + tensors[i - 1].byteSize();
    int64_t size = offsets[i] - begin;
    if (size == 0)
      continue;
    std::string name = "__padding__." + std::to_string(i);
    while (header.contains(name))
      name += '_';
    header[name] = describeTensor("U8", {size}, begin, size);
  }

  std::string text = header.dump();
  text.append(getPadding(sizeof(uint64_t) + text.size(), abi::kAlignment), ' ');
  uint64_t headerSize = text.size();
  dataStart = sizeof(headerSize) + headerSize;
  file.write(0, std::as_bytes(std::span(&headerSize, 1)));
  file.write(sizeof(headerSize), std::as_bytes(std::span(text)));
  // Sets the length, which a last tensor that is empty would not.
  if (std::byte zero{0}; end > 0)
    file.write(dataStart + end - 1, {&zero, 1});
}

void SafetensorsWriter::write(size_t index, std::span<const std::byte> bytes,
                              size_t offset) const {
  file.write(dataStart + offsets[index] + offset, bytes);
}
