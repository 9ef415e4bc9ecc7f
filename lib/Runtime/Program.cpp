//===- Program.cpp - A saved model's code and weights ---------------------===//

#include "ingle/Runtime/Program.h"

#include "Library.h"
#include "PackedWeights.h"
#include "Safetensors.h"
#include "ingle/Runtime/Error.h"

#include <filesystem>

using namespace ingle;
using namespace ingle::runtime;
namespace fs = std::filesystem;

static std::string getLibraryPath(const std::string &folder) {
  std::error_code ignored;
  if (fs::is_regular_file(folder, ignored))
    throw Error(folder + ": a saved model is a folder, which holds " +
                kLibraryFileName + " and " + kWeightsFileName);
  return fs::path(folder) / kLibraryFileName;
}

static void checkPair(const Library &library, const Metadata &metadata) {
  auto format = metadata.find(kFormatKey);
  if (format == metadata.end())
    throw Error("holds no weights that Ingle packed; give a checkpoint to the "
                "compiler, which writes this file");
  if (format->second != kFormatVersion)
    throw Error("has format version " + format->second +
                ", but this runtime reads version " + kFormatVersion +
                "; upgrade Ingle or compile the model again");
  auto fingerprint = metadata.find(kFingerprintKey);
  // Two models may share a `prepare`, and a save cut short leaves a file of
  // each.
  auto digest = metadata.find(kLibraryKey);
  if (fingerprint == metadata.end() ||
      fingerprint->second != library.description().fingerprint ||
      (digest != metadata.end() && digest->second != library.digest()))
    throw Error(std::string("was packed for another library than this ") +
                kLibraryFileName +
                "; keep a model's two files together, or save it again if that "
                "was cut short");
}

static std::vector<const void *> findWeights(const Function &method,
                                             const StoredTensors &tensors) {
  checkTensors(method.weights, tensors);
  std::vector<const void *> pointers;
  for (const TensorInfo &info : method.weights) {
    const void *data = tensors.at(info.name).bytes.data();
    if (reinterpret_cast<uintptr_t>(data) % info.dtype->size() != 0)
      throw Error("tensor '" + info.name +
                  "' is not aligned; compile the model again");
    pointers.push_back(data);
  }
  return pointers;
}

Program::Program(const std::string &folder) {
  std::string libraryPath = getLibraryPath(folder);
  library = std::make_unique<Library>(libraryPath);
  withContext(libraryPath,
              [&] { checkTarget(description().target, getHostLevel()); });

  std::string weightsPath = fs::path(folder) / kWeightsFileName;
  weights = std::make_unique<SafetensorsFile>(weightsPath);
  withContext(weightsPath, [&] {
    checkPair(*library, weights->metadata);
    for (const Function &method : description().methods)
      methodWeights.push_back(findWeights(method, weights->tensors));
    if (const auto &initializer = description().initializer)
      initializerWeights = findWeights(*initializer, weights->tensors);
  });
  for (const TensorInfo &info : description().state)
    stateIndices.emplace(info.name, stateIndices.size());
}

Program::~Program() = default;

const Description &Program::description() const {
  return library->description();
}

size_t Program::findMethod(std::string_view name) const {
  const std::vector<Function> &methods = description().methods;
  std::string names;
  for (size_t index = 0; index < methods.size(); ++index) {
    if (methods[index].name == name)
      return index;
    names += (index ? ", '" : "'") + methods[index].name + "'";
  }
  throw Error("the model has no method '" + std::string(name) + "'; it has " +
              (names.empty() ? "none" : names));
}

size_t Program::findDefaultMethod() const {
  return description().methods.size() == 1 ? 0 : findMethod("forward");
}

size_t Program::findState(std::string_view name) const {
  if (auto found = stateIndices.find(name); found != stateIndices.end())
    return found->second;
  constexpr size_t kMaxListed = 20;
  std::span<const TensorInfo> state = description().state;
  std::string names;
  for (const TensorInfo &info : state.first(std::min(state.size(), kMaxListed)))
    names += (names.empty() ? "'" : ", '") + info.name + "'";
  throw Error("the model has no state '" + std::string(name) + "'; it has " +
              (names.empty() ? "none" : names) +
              (state.size() > kMaxListed ? " and more" : "") +
              ", since only what a compiled method writes is state");
}

std::span<const void *const> Program::getInitializerWeights() const {
  weights->file.checkUnchanged();
  return initializerWeights;
}

std::span<const void *const> Program::getWeights(size_t method) const {
  weights->file.checkUnchanged();
  return methodWeights[method];
}

static void copy(const MappedFile &from, const PendingFile &to) {
  // In pieces, so that saving does not make all of the weights resident.
  constexpr size_t kPiece = size_t(16) << 20;
  from.checkUnchanged();
  std::span<const std::byte> bytes = from.bytes();
  for (size_t offset = 0; offset < bytes.size(); offset += kPiece) {
    auto piece = bytes.subspan(offset, std::min(kPiece, bytes.size() - offset));
    to.write(offset, piece);
    from.evict(piece);
  }
  to.flush();
}

void Program::save(const std::string &folder) const {
  checkPath(folder);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw Error(folder + ": cannot create the folder: " + error.message());
  PendingFile newLibrary(fs::path(folder) / kLibraryFileName);
  PendingFile newWeights(fs::path(folder) / kWeightsFileName);
  copy(library->mapImage(), newLibrary);
  copy(weights->file, newWeights);
  // The weights go last, since freeing the old ones can take a while.
  newLibrary.commit();
  newWeights.commit();
}

Description runtime::describeModel(const std::string &folder) {
  Description description = Library(getLibraryPath(folder)).description();
  for (Function &method : description.methods)
    method.entryPoint = nullptr;
  if (description.prepare)
    description.prepare->entryPoint = nullptr;
  if (description.initializer)
    description.initializer->entryPoint = nullptr;
  return description;
}
