//===- Safetensors.cpp - Reading and writing safetensors ------------------===//
//
// A file is a 64-bit little-endian length, a JSON header of that length, and
// the tensors' bytes.
//
//===----------------------------------------------------------------------===//

#include "Safetensors.h"

#include "Checksums.h"
#include "Json.h"

#include <algorithm>
#include <charconv>
#include <cstring>

using namespace ingle;
using namespace ingle::runtime;

static constexpr const char *kMetadataKey = "__metadata__";
/// Keys in the metadata. docs/formats.md describes their values.
static constexpr const char *kBlockSizeKey = "ingle.block_size";
static constexpr const char *kChecksumsKey = "ingle.checksums";
static constexpr const char *kHeaderChecksumKey = "ingle.header_checksum";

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

static void checkNoOverlap(const StoredTensors &tensors) {
  std::vector<const StoredTensors::value_type *> order;
  for (const auto &entry : tensors)
    if (!entry.second.bytes.empty())
      order.push_back(&entry);
  std::ranges::sort(order, std::less(), [](const auto *entry) {
    return std::pair(entry->second.bytes.data(),
                     std::string_view(entry->first));
  });
  for (size_t i = 1; i < order.size(); ++i) {
    std::span<const std::byte> before = order[i - 1]->second.bytes;
    if (before.data() + before.size() > order[i]->second.bytes.data())
      throw Error("tensors '" + order[i - 1]->first + "' and '" +
                  order[i]->first +
                  "' overlap; write the file again, with bytes of its own for "
                  "each tensor");
  }
}

SafetensorsFile::SafetensorsFile(const std::string &path) : file(path) {
  std::span<const std::byte> bytes = file.bytes();
  uint64_t headerSize = 0;
  if (bytes.size() < sizeof(headerSize))
    throw Error(path + ": the file is truncated, before its header");
  constexpr std::string_view kLfsStart = "version https://git-lfs";
  std::string start =
      file.readText(bytes.first(std::min(bytes.size(), kLfsStart.size())));
  if (start == kLfsStart)
    throw Error(path +
                ": is a Git LFS pointer; fetch the file with git lfs pull");
  std::memcpy(&headerSize, start.data(), sizeof(headerSize));
  bytes = bytes.subspan(sizeof(headerSize));
  if (headerSize > kMaxJsonBytes)
    throw Error(path + ": not a safetensors file: its header would be longer "
                       "than the limit of 100 MB");
  if (headerSize > bytes.size())
    throw Error(path + ": the file is truncated, within its header");

  std::string header = file.readText(bytes.first(headerSize));
  readJson(header, path + ": not valid safetensors", [&](const Json &json) {
    for (const auto &[name, entry] : json.get_ref<const Json::object_t &>()) {
      if (name != kMetadataKey)
        tensors[name] = withContext("tensor '" + name + "'", [&] {
          return readStoredTensor(entry, bytes.subspan(headerSize));
        });
      else if (!entry.is_null())
        entry.get_to(metadata);
    }
    checkNoOverlap(tensors);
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
}

//===----------------------------------------------------------------------===//
// Checksums
//===----------------------------------------------------------------------===//

static constexpr size_t kSumDigits = 8;

static void appendSum(std::string &text, uint32_t sum) {
  for (size_t digit = kSumDigits; digit-- > 0;)
    text += "0123456789abcdef"[sum >> 4 * digit & 15];
}

template <typename Number>
static std::optional<Number> parseNumber(std::string_view text, int base) {
  Number number = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end())
    return std::nullopt;
  return number;
}

/// Covers what the header means and not its text, so another program may write
/// the same tensors in another order, or add metadata of its own. A wrong
/// offset fails the checksums of the data.
template <typename Tensors>
static std::string sumHeader(const Metadata &metadata, const Tensors &tensors) {
  std::string text;
  auto add = [&](std::string_view field) { text.append(field) += '\0'; };
  for (const auto &[key, value] : metadata) {
    if (!key.starts_with("ingle.") || key == kHeaderChecksumKey)
      continue;
    add(key);
    add(value);
  }
  for (const auto &[name, tensor] : tensors) {
    add(name);
    add(tensor.dtype);
    for (int64_t extent : tensor.shape)
      add(std::to_string(extent));
    add("");
  }
  std::string sum;
  appendSum(sum, computeChecksum(std::as_bytes(std::span(text))));
  return sum;
}

void SafetensorsFile::useChecksums(const std::string &advice) {
  if (!metadata.contains(kChecksumsKey) &&
      !metadata.contains(kHeaderChecksumKey))
    return;
  auto require = [&](bool holds) {
    if (!holds)
      throw Error(file.path() +
                  ": is damaged: its header does not match its checksum; " +
                  advice);
  };
  auto getValue = [&](const char *key) -> std::string_view {
    require(metadata.contains(key));
    return metadata.at(key);
  };
  require(getValue(kHeaderChecksumKey) == sumHeader(metadata, tensors));
  auto blockSize = parseNumber<uint32_t>(getValue(kBlockSizeKey), 10);
  require(blockSize > 0U);

  std::string_view digits = getValue(kChecksumsKey);
  std::vector<Checksums::Tensor> covered;
  std::vector<uint32_t> sums;
  for (const auto &[name, tensor] : tensors) {
    if (!tensor.bytes.empty())
      covered.push_back({tensor.bytes, sums.size(), name});
    for (size_t left = countBlocks(tensor.bytes.size(), *blockSize); left > 0;
         --left, digits.remove_prefix(kSumDigits)) {
      auto sum = parseNumber<uint32_t>(digits.substr(0, kSumDigits), 16);
      require(sum && digits.size() >= kSumDigits);
      sums.push_back(*sum);
    }
  }
  require(digits.empty());
  file.setChecksums(std::make_unique<Checksums>(
      file, *blockSize, std::move(covered), std::move(sums), advice));
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static uint64_t getPadding(uint64_t offset, uint64_t alignment) {
  return -offset % alignment;
}

SafetensorsWriter::SafetensorsWriter(const PendingFile &file,
                                     std::span<const TensorInfo> tensors,
                                     const Metadata &metadata,
                                     uint64_t alignment)
    : file(file), metadata(metadata) {
  uint64_t end = 0;
  for (const TensorInfo &info : tensors) {
    if (info.name == kMetadataKey || entries.contains(info.name))
      throw Error(file.name() + ": the name '" + info.name +
                  "' is already taken");
    Entry &entry = entries[info.name];
    entry = {std::string(info.dtype->name), info.shape,
             end + getPadding(end, alignment), info.byteSize()};
    byIndex.push_back(&entry);
    end = entry.offset + entry.size;
  }

  // The format allows no gaps, so each one is a tensor too.
  for (size_t i = 1; i < byIndex.size(); ++i) {
    uint64_t begin = byIndex[i - 1]->offset + byIndex[i - 1]->size;
    uint64_t size = byIndex[i]->offset - begin;
    if (size == 0)
      continue;
    std::string name = "__padding__." + std::to_string(i);
    while (entries.contains(name))
      name += '_';
    entries[name] = {"uint8", {int64_t(size)}, begin, size};
  }

  blockSize = chooseBlockSize(end);
  for (auto &[name, entry] : entries)
    entry.sums.resize(countBlocks(entry.size, blockSize));
  // The true checksums will take the same room.
  std::string text = formatHeader();
  dataStart = sizeof(uint64_t) + text.size();
  dataStart += getPadding(dataStart, abi::kAlignment);
  writeHeader(std::move(text));
  // Sets the length, which a last tensor that is empty would not.
  if (std::byte zero{0}; end > 0)
    file.write(dataStart + end - 1, {&zero, 1});
}

std::string SafetensorsWriter::formatHeader() const {
  Json header;
  Metadata all = metadata;
  std::string &digits = all[kChecksumsKey];
  for (const auto &[name, entry] : entries) {
    header[name] = {
        {"dtype", DType::get(entry.dtype)->safetensorsName},
        {"shape", entry.shape},
        {"data_offsets", {entry.offset, entry.offset + entry.size}}};
    for (std::optional<uint32_t> sum : entry.sums)
      appendSum(digits, sum.value_or(0));
  }
  all[kBlockSizeKey] = std::to_string(blockSize);
  all[kHeaderChecksumKey] = sumHeader(all, entries);
  header[kMetadataKey] = all;
  return header.dump();
}

void SafetensorsWriter::writeHeader(std::string text) const {
  uint64_t size = dataStart - sizeof(size);
  text.resize(size, ' ');
  text.insert(0, reinterpret_cast<const char *>(&size), sizeof(size));
  file.write(0, std::as_bytes(std::span(text)));
}

void SafetensorsWriter::write(size_t index, std::span<const std::byte> bytes,
                              size_t offset) {
  Entry &entry = *byIndex[index];
  file.write(dataStart + entry.offset + offset, bytes);
  for (size_t block = countBlocks(offset, blockSize); block < entry.sums.size();
       ++block) {
    uint64_t begin = block * blockSize;
    uint64_t size = std::min(blockSize, entry.size - begin);
    if (begin + size > offset + bytes.size())
      break;
    entry.sums[block] = computeChecksum(bytes.subspan(begin - offset, size));
  }
}

void SafetensorsWriter::finish() {
  std::vector<std::byte> bytes;
  for (auto &[name, entry] : entries) {
    for (size_t block = 0; block < entry.sums.size(); ++block) {
      if (entry.sums[block])
        continue;
      bytes.resize(std::min(blockSize, entry.size - block * blockSize));
      file.read(dataStart + entry.offset + block * blockSize, bytes);
      entry.sums[block] = computeChecksum(bytes);
    }
  }
  writeHeader(formatHeader());
}
