//===- ModelFolder.cpp - The files of a saved model -----------------------===//

#include "ingle/Runtime/ModelFolder.h"

#include "Library.h"
#include "PackedWeights.h"
#include "Safetensors.h"
#include "ingle/Runtime/Error.h"

#include <filesystem>

using namespace ingle;
using namespace ingle::runtime;
namespace fs = std::filesystem;

static fs::path getPreviousLibrary(const std::string &folder) {
  return fs::path(folder) / (std::string(kLibraryFileName) + ".previous");
}

std::optional<std::string>
runtime::findWantedDigest(const std::string &folder) try {
  SafetensorsFile weights(fs::path(folder) / kWeightsFileName);
  if (weights.metadata.at(kFormatKey) != kFormatVersion)
    return std::nullopt;
  return weights.metadata.at(kLibraryKey);
} catch (const std::exception &) {
  return std::nullopt;
}

/// Whether a save has set the library aside, and not yet replaced its weights.
static bool isHalfReplaced(const std::string &folder) {
  std::error_code ignored;
  if (!fs::exists(getPreviousLibrary(folder), ignored))
    return false;
  if (!fs::exists(fs::path(folder) / kLibraryFileName, ignored))
    return true;
  try {
    return findWantedDigest(folder) ==
           Library::read(getPreviousLibrary(folder)).digest();
  } catch (const std::exception &) {
    return false;
  }
}

std::string runtime::findLibrary(const std::string &folder) {
  std::error_code ignored;
  if (fs::is_regular_file(folder, ignored))
    throw Error(folder + ": a saved model is a folder, which holds " +
                kLibraryFileName + " and " + kWeightsFileName);
  return isHalfReplaced(folder) ? getPreviousLibrary(folder)
                                : fs::path(folder) / kLibraryFileName;
}

std::error_code runtime::beginReplacing(const std::string &folder) noexcept {
  std::error_code error;
  if (!isHalfReplaced(folder))
    fs::rename(fs::path(folder) / kLibraryFileName, getPreviousLibrary(folder),
               error);
  return error == std::errc::no_such_file_or_directory ? std::error_code()
                                                       : error;
}

void runtime::endReplacing(const std::string &folder) noexcept {
  std::error_code ignored;
  fs::remove(getPreviousLibrary(folder), ignored);
}

std::optional<std::string> runtime::readDigest(const std::string &libraryPath,
                                               std::string &digest) noexcept {
  try {
    digest = Library::read(libraryPath).digest();
    return std::nullopt;
  } catch (const std::exception &error) {
    return error.what();
  }
}
