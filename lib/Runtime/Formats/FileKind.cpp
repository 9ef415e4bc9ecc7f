//===- FileKind.cpp - Which files an output may replace -------------------===//

#include "ingle/Runtime/Formats/FileKind.h"

#include "Checkpoint.h"
#include "Json.h"
#include "Platform/ElfFile.h"
#include "StateFile.h"
#include "WeightsFormat.h"
#include "ingle/Runtime/Error.h"

#include <cstring>
#include <filesystem>
#include <set>

using namespace ingle;
using namespace ingle::runtime;
namespace fs = std::filesystem;

static constexpr std::string_view kArchiveMagic = "!<arch>\n";

namespace {

/// The header before each file in a static library. All of it is text.
struct ArchiveMember {
  char name[16], date[12], owner[6], group[6], mode[8], size[10], end[2];
};

} // namespace

static bool hasText(std::string_view content, std::string_view text) {
  return content.find(text) != std::string_view::npos;
}

/// Up to `size` bytes.
static std::string readStart(const MappedFile &file, uint64_t size) {
  return file.readText(
      file.bytes().first(std::min<uint64_t>(size, file.bytes().size())));
}

static bool isModelLibrary(const MappedFile &file) {
  bool isOwn = false;
  file.whileMapped([&] {
    std::span<const std::byte> bytes = file.bytes();
    try {
      isOwn = ElfFile(bytes).findSymbol(abi::kLibrarySymbol).has_value();
    } catch (const Error &) {
      // The names of a library's symbols come before its code.
      isOwn = hasText(readStart(file, 64 << 10),
                      '\0' + std::string(abi::kLibrarySymbol) + '\0');
    }
  });
  return isOwn;
}

/// Ingle's archive has the table of symbols, and then only `model.o`.
static bool isModelArchive(const MappedFile &file) {
  std::span<const std::byte> bytes = file.bytes();
  std::string names;
  bool hasSymbol = false;
  for (uint64_t at = kArchiveMagic.size();
       at + sizeof(ArchiveMember) <= bytes.size();) {
    ArchiveMember member;
    file.read(bytes.subspan(at, sizeof(member)),
              reinterpret_cast<std::byte *>(&member));
    at += sizeof(member);
    std::string_view name(member.name, sizeof(member.name));
    names += name.substr(0, name.find(' '));
    uint64_t size = std::min<uint64_t>(
        std::stoull(std::string(member.size, sizeof(member.size))),
        bytes.size() - at);
    if (name.starts_with("model.o/"))
      hasSymbol =
          hasText(file.readText(bytes.subspan(at, size)), abi::kLibrarySymbol);
    at += size + size % 2;
  }
  return hasSymbol && (names == "/model.o/" || names == "model.o/");
}

/// It searches the text, since a damaged file cannot be parsed.
static FileKind findSafetensorsKind(std::string_view header) {
  auto hasKey = [&](const char *key) {
    return hasText(header, '"' + std::string(key) + "\":\"");
  };
  if (hasKey(kFormatKey))
    return hasKey(kUnpackedKey) ? FileKind::Constants : FileKind::Weights;
  return hasKey(kStateVersionKey) ? FileKind::State : FileKind::Checkpoint;
}

static FileKind findContentKind(const MappedFile &file) {
  std::string start = readStart(file, 256);
  if (start.starts_with(ElfFile::kMagic))
    return isModelLibrary(file) ? FileKind::Library : FileKind::Foreign;
  if (start.starts_with(kArchiveMagic))
    return isModelArchive(file) ? FileKind::StaticLibrary : FileKind::Foreign;
  if (start.starts_with("// ") &&
      hasText(start.substr(0, start.find('\n')), kHeaderMark))
    return FileKind::Header;
  uint64_t size = 0;
  if (start.size() <= sizeof(size) || start[sizeof(size)] != '{')
    return FileKind::Foreign;
  std::memcpy(&size, start.data(), sizeof(size));
  if (size > kMaxJsonBytes)
    return FileKind::Foreign;
  return findSafetensorsKind(readStart(file, sizeof(size) + size));
}

FileKind runtime::findFileKind(const std::string &path) noexcept {
  // A save may rename the file away between the two looks at it.
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::error_code ignored;
    fs::file_status status = fs::status(path, ignored);
    if (!fs::exists(status))
      return FileKind::Absent;
    if (!fs::is_regular_file(status))
      return FileKind::Special;
    FileKind kind = FileKind::Foreign;
    if (!catchFailure([&] { kind = findContentKind(MappedFile(path)); }))
      return kind;
  }
  return FileKind::Foreign;
}

/// Its shards, and the index that lists them.
static std::set<std::string> listCheckpointFiles(const std::string &path) {
  std::set<std::string> files = {path};
  // One that is gone or damaged has nothing more to lose.
  catchFailure([&] {
    Checkpoint checkpoint(path);
    for (const auto &[name, tensor] : checkpoint.tensors())
      files.insert(tensor.file->path());
    if (fs::is_directory(path))
      for (const fs::path &file : fs::directory_iterator(path))
        if (file.string().ends_with(".safetensors.index.json"))
          files.insert(file);
  });
  return files;
}

std::optional<std::string>
runtime::findOutputFault(const std::string &path,
                         std::span<const std::string> inputs,
                         const std::string &checkpoint) noexcept {
  FileKind kind = findFileKind(path);
  if (kind == FileKind::Absent || kind == FileKind::Special)
    return std::nullopt;
  if (isModelFile(kind))
    return path + ": is a file of a saved model, which the output would " +
           "replace; choose another name";
  std::set<std::string> files(inputs.begin(), inputs.end());
  if (!checkpoint.empty())
    files.merge(listCheckpointFiles(checkpoint));
  std::error_code ignored;
  if (std::ranges::any_of(files, [&](const std::string &input) {
        return fs::equivalent(path, input, ignored);
      }))
    return path + ": is an input, which the output would replace; choose " +
           "another name";
  return std::nullopt;
}
