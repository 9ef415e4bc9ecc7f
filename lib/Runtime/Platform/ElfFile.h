//===- ElfFile.h - Reading a library without the loader ---------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_ELFFILE_H
#define INGLE_LIB_RUNTIME_PLATFORM_ELFFILE_H

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace ingle::runtime {

/// A part of the file that the loader maps.
struct Segment {
  uint64_t offset;
  uint64_t size;
  uint64_t address;
  bool isCode;
};

/// A shared library for x86-64 or AArch64. Every read is checked, and throws if
/// the file is malformed.
class ElfFile {
public:
  /// How every ELF file starts.
  static constexpr std::string_view kMagic = "\177ELF";

  /// Checks the segments, since the loader does not look at the file's size,
  /// and dies of a signal on a truncated one.
  explicit ElfFile(std::span<const std::byte> bytes);

  std::span<const std::byte> content() const { return bytes; }
  /// Whether it is for the architecture of this process.
  bool isNative() const;
  /// Without the headers that the first one holds.
  std::span<const Segment> segments() const { return loadable; }

  /// The address of an exported symbol.
  std::optional<uint64_t> findSymbol(std::string_view name) const;
  uint32_t readWord(uint64_t address) const;
  /// The address that the loader would store at `address`, in a library that it
  /// had placed at 0.
  uint64_t readPointer(uint64_t address) const;
  const char *readString(uint64_t address) const;

private:
  std::span<const std::byte> slice(uint64_t offset, uint64_t size) const;
  template <typename Entry>
  std::vector<Entry> readTable(uint64_t offset, uint64_t size) const;
  uint64_t findOffset(uint64_t address) const;
  const char *getString(uint64_t offset) const;

  std::span<const std::byte> bytes;
  uint16_t machine;
  /// Where the table of sections is in the file.
  uint64_t sectionsOffset, sectionsSize;
  std::vector<Segment> loadable;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_ELFFILE_H
