//===- ModelWriter.cpp - Writing the files of a saved model ---------------===//

#include "ingle/Runtime/Formats/ModelWriter.h"

#include "ModelReader.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Formats/FileKind.h"

#include <algorithm>
#include <filesystem>

using namespace ingle;
using namespace ingle::runtime;
namespace fs = std::filesystem;

//===----------------------------------------------------------------------===//
// What may be replaced
//===----------------------------------------------------------------------===//

static void checkOwnFile(const fs::path &path) {
  FileKind kind = findFileKind(path);
  bool isWeights = path.filename() == kWeightsFileName;
  if (kind == FileKind::Absent || isModelFile(kind))
    return;
  if (kind == FileKind::Special)
    throw Error(path.string() + ": cannot write: not a regular file");
  if (isWeights && (kind == FileKind::Checkpoint || kind == FileKind::State))
    throw Error(path.string() + ": is a checkpoint, which the packed weights " +
                "would replace; choose another folder");
  throw Error(path.string() + ": is not a file that Ingle wrote, and the " +
              "model would replace it; move it, or choose another folder");
}

std::optional<std::string>
runtime::checkReplaceable(const std::string &folder,
                          std::span<const std::string> companions) noexcept {
  return catchFailure([&] {
    for (const char *name :
         {kWeightsFileName, kLibraryFileName, kPreviousLibraryFileName})
      checkOwnFile(fs::path(folder) / name);
    for (const std::string &name : companions)
      checkOwnFile(fs::path(folder) / name);
  });
}

//===----------------------------------------------------------------------===//
// What killed saves left
//===----------------------------------------------------------------------===//

/// Release 0.1 wrote `model.so.tmp123` and `.ingle-Ab12Cd/model.so`. A user may
/// have such names too, so the content decides.
static bool isOldTemporary(const fs::path &path) {
  std::string name = path.filename();
  if (name.starts_with(".ingle-") && name.size() == 13)
    return fs::status(path).permissions() == fs::perms::owner_all &&
           (isModelFile(findFileKind(path / kLibraryFileName)) ||
            isModelFile(findFileKind(path / kWeightsFileName)));
  for (std::string start : {kLibraryFileName, kWeightsFileName}) {
    start += ".tmp";
    if (name.starts_with(start) && name.size() > start.size() &&
        name.find_first_not_of("0123456789", start.size()) == name.npos)
      return fs::is_regular_file(path) &&
             (fs::is_empty(path) || isModelFile(findFileKind(path)));
  }
  return false;
}

static void removeLeftovers(const fs::path &folder) {
  // What cannot be read or removed is no obstacle to this save.
  catchFailure([&] {
    for (const fs::path &path : fs::directory_iterator(folder))
      catchFailure([&] {
        if (path.filename().string().starts_with(kTemporaryMark) ||
            isOldTemporary(path))
          removeIfAbandoned(path);
      });
  });
}

//===----------------------------------------------------------------------===//
// PendingModel
//===----------------------------------------------------------------------===//

PendingModel::~PendingModel() {
  std::error_code ignored;
  if (!scratchPath.empty())
    fs::remove_all(scratchPath, ignored);
}

std::optional<std::string> PendingModel::begin() noexcept {
  return catchFailure([&] {
    removeLeftovers(target);
    scratchPath = makeTemporaryFolder(target, lock);
  });
}

/// Whether a save has set the library aside, and not yet replaced its weights.
static bool isHalfReplaced(const fs::path &folder) {
  fs::path previous = folder / kPreviousLibraryFileName;
  bool isInUse = false;
  if (fs::exists(previous))
    catchFailure(
        [&] { isInUse = openModel(folder).library->file.path() == previous; });
  return isInUse;
}

std::optional<std::string>
PendingModel::commit(std::span<const std::string> companions) noexcept {
  return catchFailure([&] {
    fs::path from = scratchPath, to = target;
    fs::path library = to / kLibraryFileName;
    fs::path previous = to / kPreviousLibraryFileName;
    std::vector<std::string> names(companions.begin(), companions.end());
    names.emplace_back(kLibraryFileName);
    bool hasWeights = fs::exists(from / kWeightsFileName);
    if (hasWeights)
      names.emplace_back(kWeightsFileName);
    for (const std::string &name : names) {
      Descriptor file = Descriptor::openToRead(
          from / name, (to / name).string() + ": cannot write");
      bool isAside = name == kLibraryFileName && !fs::exists(library);
      prepareToReplace(file, isAside ? previous : to / name);
    }

    FolderLock turn(target);
    throwIfFailed(checkReplaceable(target, companions));
    if (fs::exists(library) && !isHalfReplaced(to))
      moveFile(library, previous);
    for (const std::string &name : names)
      moveFile(from / name, to / name);
    if (!hasWeights)
      fs::remove(to / kWeightsFileName);
    std::error_code ignored;
    fs::remove(previous, ignored);
  });
}

std::optional<std::string> runtime::readDigest(const std::string &libraryPath,
                                               std::string &digest) noexcept {
  return catchFailure([&] { digest = LibraryFile(libraryPath).digest; });
}
