//===- ModelReader.cpp - Opening the files of a saved model ---------------===//

#include "ModelReader.h"

#include "WeightsFormat.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Formats/ModelFolder.h"

#include <filesystem>

using namespace ingle;
using namespace ingle::runtime;
namespace fs = std::filesystem;

static bool isPresent(const fs::path &path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::unique_ptr<SafetensorsFile>
runtime::openWeights(const std::string &folder) {
  fs::path path = fs::path(folder) / kWeightsFileName;
  return isPresent(path) ? std::make_unique<SafetensorsFile>(path) : nullptr;
}

std::optional<std::string>
runtime::findWantedDigest(const SafetensorsFile *weights) {
  if (!weights)
    return std::nullopt;
  auto format = weights->metadata.find(kFormatKey);
  auto digest = weights->metadata.find(kLibraryKey);
  if (format == weights->metadata.end() || format->second != kFormatVersion ||
      digest == weights->metadata.end())
    return std::nullopt;
  return digest->second;
}

/// Takes model.so, unless a save has set aside the library that the weights
/// want. Returns why there is no library, or nothing.
static std::optional<std::string> openLibrary(const fs::path &folder,
                                              ModelFiles &files) {
  std::optional<std::string> wanted = findWantedDigest(files.weights.get());
  std::optional<std::string> fault = catchFailure([&] {
    files.library = std::make_unique<LibraryFile>(folder / kLibraryFileName);
  });
  if (files.library && (!wanted || wanted == files.library->digest))
    return std::nullopt;
  catchFailure([&] {
    auto previous =
        std::make_unique<LibraryFile>(folder / kPreviousLibraryFileName);
    if (wanted == previous->digest || !isPresent(folder / kLibraryFileName))
      files.library = std::move(previous);
  });
  return files.library ? std::nullopt : fault;
}

/// Whether a save may have come between the opening of the two files.
static bool wasOvertaken(const fs::path &folder, const ModelFiles &files) {
  if (files.library &&
      findWantedDigest(files.weights.get()) == files.library->digest)
    return false;
  fs::path weights = folder / kWeightsFileName;
  if (files.weights)
    return !files.weights->file.descriptor().isAt(weights);
  return !files.weightsFault && isPresent(weights);
}

ModelFiles runtime::openModel(const std::string &folder) {
  checkPath(folder);
  std::error_code ignored;
  if (fs::is_regular_file(folder, ignored))
    throw Error(folder + ": a saved model is a folder, which holds " +
                kLibraryFileName + " and " + kWeightsFileName);
  // An attempt fails only if a save ends during it, so few are ever needed.
  constexpr int kMaxAttempts = 1000;
  for (int attempt = 1;; ++attempt) {
    // A save replaces the weights last, so they say which model is whole.
    ModelFiles files;
    files.weightsFault =
        catchFailure([&] { files.weights = openWeights(folder); });
    std::optional<std::string> fault = openLibrary(folder, files);
    // Weights that stay as they are cannot show a save of the library alone.
    if ((fault && attempt == 1) ||
        (attempt < kMaxAttempts && wasOvertaken(folder, files)))
      continue;
    throwIfFailed(fault);
    return files;
  }
}
