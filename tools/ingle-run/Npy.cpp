//===- Npy.cpp - NumPy's file of one array --------------------------------===//
//
// A file is a magic string, a version, the length of a header, that header (a
// Python dict literal) and the elements. Streams are used so that pipes work.
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Platform/File.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <optional>

using namespace ingle::runtime;

static constexpr std::string_view kMagic = "\x93NUMPY";
static constexpr uint32_t kMaxNpyHeader = 65535;

static constexpr std::pair<char, uint8_t> kKinds[] = {{'b', kDLPackBool},
                                                      {'i', kDLInt},
                                                      {'u', kDLUInt},
                                                      {'f', kDLFloat},
                                                      {'c', kDLComplex}};

namespace {

struct Header {
  std::string descr;
  bool isFortranOrder;
  Shape shape;
};

class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : text(text) {}

  Header parse() {
    std::optional<std::string> descr;
    std::optional<bool> isFortranOrder;
    std::optional<Shape> shape;
    expect("{");
    parseList("}", [&] {
      std::string key = parseString();
      expect(":");
      if (key == "descr" && accept("["))
        throw Error("holds records; save one field of them");
      if (key == "descr")
        descr = parseString();
      else if (key == "fortran_order")
        isFortranOrder = parseBool();
      else if (key == "shape")
        shape = parseShape();
      else
        throw Error("malformed header: unknown key '" + key + "'");
    });
    if (!descr || !isFortranOrder || !shape)
      throw Error("malformed header: it needs descr, fortran_order and shape");
    return {*descr, *isFortranOrder, *shape};
  }

private:
  bool accept(std::string_view token) {
    text.remove_prefix(
        std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with(token))
      return false;
    text.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token))
      throw Error("malformed header: expected " + std::string(token));
  }

  template <typename ParseItem>
  void parseList(std::string_view close, ParseItem &&parseItem) {
    while (!accept(close)) {
      parseItem();
      if (!accept(","))
        return expect(close);
    }
  }

  std::string parseString() {
    std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'")
      expect(quote);
    std::string value(text.substr(0, text.find(quote)));
    text.remove_prefix(value.size());
    expect(quote);
    return value;
  }

  bool parseBool() {
    if (accept("True"))
      return true;
    expect("False");
    return false;
  }

  Shape parseShape() {
    Shape shape;
    expect("(");
    parseList(")", [&] {
      auto [end, error] = std::from_chars(
          text.data(), text.data() + text.size(), shape.emplace_back());
      if (error != std::errc())
        throw Error("malformed header: expected an extent");
      text.remove_prefix(end - text.data());
      accept("L"); // Python 2 marked its long integers.
    });
    return shape;
  }

  std::string_view text;
};

} // namespace

/// Grows with what the file holds, not with what its header claims.
static std::vector<std::byte> readBytes(std::istream &file, size_t size) {
  constexpr size_t kPiece = size_t(1) << 20;
  std::vector<std::byte> bytes;
  while (bytes.size() < size) {
    size_t start = bytes.size(), count = std::min(kPiece, size - start);
    bytes.resize(start + count);
    if (!file.read(reinterpret_cast<char *>(&bytes[start]), count))
      throw Error("the file is truncated");
  }
  return bytes;
}

static Header readHeader(std::istream &file) {
  std::string magic(kMagic.size(), '\0');
  if (file.read(magic.data(), magic.size()).bad())
    throwSystemError("cannot read");
  if (magic != kMagic)
    throw Error("not a .npy file; write one array with numpy.save");
  int version = int(readBytes(file, 2).front());
  if (version < 1 || version > 3)
    throw Error("has .npy version " + std::to_string(version) +
                ", but only 1 to 3 can be read");
  uint32_t size = 0;
  std::vector<std::byte> field = readBytes(file, version == 1 ? 2 : 4);
  std::memcpy(&size, field.data(), field.size());
  if (size > kMaxNpyHeader)
    throw Error("its header is longer than the limit of 64 KiB");
  std::vector<std::byte> text = readBytes(file, size);
  return HeaderParser({reinterpret_cast<char *>(text.data()), size}).parse();
}

/// Reads a byte order, a kind and a size in bytes, such as "<f4".
static DLDataType parseDescr(std::string_view descr) {
  std::string_view type = descr;
  if (type.find_first_of("<>|=") == 0)
    type.remove_prefix(1);
  for (auto [kind, code] : kKinds)
    for (int size = 1; size <= 16; size *= 2)
      if (type == kind + std::to_string(size))
        return {code, uint8_t(8 * size), 1};
  throw Error("holds '" + std::string(descr) + "', which is no type of number");
}

static NpyArray readArray(std::istream &file) {
  Header header = readHeader(file);
  NpyArray array{parseDescr(header.descr), header.shape, {}, {}};
  size_t elementSize = array.dtype.bits / 8;
  array.bytes = readBytes(file, getByteSize(array.shape, elementSize));
  if (file.peek() != EOF)
    throw Error("has more bytes than its header describes; save one array to "
                "each file");
  size_t partSize = elementSize / (array.dtype.code == kDLComplex ? 2 : 1);
  if (header.descr.starts_with('>') && partSize > 1)
    for (auto at = array.bytes.begin(); at != array.bytes.end(); at += partSize)
      std::reverse(at, at + partSize);

  size_t rank = array.shape.size();
  array.strides.resize(rank);
  int64_t stride = array.bytes.empty() ? 0 : 1;
  for (size_t step = 0; step < rank; ++step) {
    size_t axis = header.isFortranOrder ? step : rank - 1 - step;
    array.strides[axis] = stride;
    stride *= array.shape[axis];
  }
  return array;
}

NpyArray ingle::runtime::readNpy(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throwSystemError(path + ": cannot open");
  return withContext(path, [&] { return readArray(file); });
}

DLTensor NpyArray::view() {
  return {bytes.data(), {kDLCPU, 0},    int(shape.size()), dtype,
          shape.data(), strides.data(), /*byte_offset=*/0};
}

static std::string formatHeader(const DType &dtype, const Shape &shape) {
  const auto *kind = std::ranges::find(kKinds, dtype.dlpack.code,
                                       &std::pair<char, uint8_t>::second);
  std::string dict = std::string("{'descr': '<") + kind->first +
                     std::to_string(dtype.size()) +
                     "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : shape)
    dict += std::to_string(extent) + ", ";
  dict += ")}";
  // With the magic, version, length and newline, it fills a multiple of 64.
  dict.append(-(kMagic.size() + 4 + dict.size() + 1) % 64, ' ');
  dict += '\n';
  std::string fields = {1, 0, char(dict.size()), char(dict.size() >> 8)};
  return std::string(kMagic) + fields + dict;
}

void ingle::runtime::writeNpy(const std::string &path, const Tensor &tensor) {
  const auto *data = reinterpret_cast<const char *>(tensor.memory.data());
  size_t size = getByteSize(tensor.shape, tensor.dtype->size());
  std::ofstream file(path, std::ios::binary);
  if (!file)
    throwSystemError(path + ": cannot write");
  if (tensor.dtype->dlpack.code == kDLBfloat) {
    file << formatHeader(*DType::get("float32"), tensor.shape);
    for (size_t offset = 0; offset < size; offset += 2)
      file.write("\0\0", 2).write(data + offset, 2);
  } else {
    file << formatHeader(*tensor.dtype, tensor.shape);
    file.write(data, size);
  }
  file.close();
  if (!file)
    throwSystemError(path + ": cannot write");
}
