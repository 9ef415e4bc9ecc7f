//===- FileKind.h - Which files an output may replace -----------*- C++ -*-===//
//
// Files are known by their content, so no link or spelling of a path hides one.
// The compiler calls these functions, so they throw nothing.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_RUNTIME_FORMATS_FILEKIND_H
#define INGLE_RUNTIME_FORMATS_FILEKIND_H

#include <optional>
#include <span>
#include <string>

namespace ingle::runtime {

enum class FileKind {
  Absent,
  /// A folder, a device or a pipe.
  Special,
  /// Any other file, and one that cannot be read.
  Foreign,
  /// Safetensors that Ingle did not write.
  Checkpoint,
  State,

  // The rest are the files of a model.
  Library,
  Weights,
  /// A weights file that has only the constants.
  Constants,
  StaticLibrary,
  Header
};

/// Knows a file of Ingle's that was cut short too, if its start is left.
FileKind findFileKind(const std::string &path) noexcept;

inline bool isModelFile(FileKind kind) { return kind >= FileKind::Library; }

/// On the first line of a static library's header, after the library's name.
inline constexpr std::string_view kHeaderMark =
    ".a, as ingle-compile wrote it.";

/// Why the user may not have `path` as an output, or nothing. It must not be a
/// file of a model, one of `inputs`, or a file of `checkpoint`.
[[nodiscard]] std::optional<std::string>
findOutputFault(const std::string &path, std::span<const std::string> inputs,
                const std::string &checkpoint = "") noexcept;

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_FORMATS_FILEKIND_H
