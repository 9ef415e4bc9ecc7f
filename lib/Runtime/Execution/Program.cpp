//===- Program.cpp - A saved model's code and weights ---------------------===//

#include "ingle/Runtime/Execution/Program.h"

#include "AbsentDevice.h"
#include "Formats/ModelReader.h"
#include "Formats/WeightsFormat.h"
#include "RunPrepare.h"
#include "Weights/PackedWeights.h"
#include "Weights/WeightPacking.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Formats/FileKind.h"
#include "ingle/Runtime/Formats/ModelWriter.h"
#include "ingle/Runtime/Platform/Interrupt.h"

#include <algorithm>
#include <filesystem>

using namespace ingle;
using namespace ingle::runtime;
namespace fs = std::filesystem;

/// An error offers this many names of methods or of states.
static constexpr size_t kMaxNamesOffered = 20;

/// Two models may share a `prepare`, and so a fingerprint. `file` is null for a
/// linked model.
static void checkDigest(const SafetensorsFile *weights,
                        const std::string &digest, const LibraryFile *file) {
  if (findWantedDigest(weights).value_or(digest) == digest)
    return;
  // This says more, if the library is not Ingle's or is of another version.
  if (file)
    file->describe();
  throw Error(weights->file.path() + ": was packed for another library" +
              (file ? ", or else " + file->file.path() + " is damaged" : "") +
              "; keep the files of a model together");
}

static bool isRunnable(const Library &library) {
  try {
    library.checkRunnable();
    return true;
  } catch (const Error &) {
    return false;
  }
}

static std::unique_ptr<SafetensorsFile> packAnew(const PackingJob &job) {
  PendingFile packed;
  packWeights(job, packed);
  auto weights = std::make_unique<SafetensorsFile>(packed.getAlias());
  weights->useChecksums("check the disk that TMPDIR is on");
  return weights;
}

Program::Program(const std::string &folder, const OriginalWeights &originals,
                 const Progress &progress, bool mayBeForeign) {
  ModelFiles files = openModel(folder);
  const std::string &libraryPath = files.library->file.path();
  if (files.weightsFault)
    throw Error(*files.weightsFault);
  checkDigest(files.weights.get(), files.library->digest, files.library.get());
  library = std::make_unique<Library>(*files.library);
  try {
    start();
  } catch (const Error &error) {
    if (!mayBeForeign)
      throw Error(libraryPath + ": " + error.what());
    refusal = std::string("the model was ") + error.what() +
              ", or save it and run it on another machine";
  }
  loadWeights(std::move(files.weights), folder, originals, progress);
}

Program::Program(const abi::Linked &linked, const std::string &folder,
                 const OriginalWeights &originals) {
  withContext("the linked model", [&] {
    library = std::make_unique<Library>(linked);
    start();
  });
  std::unique_ptr<SafetensorsFile> weights = openWeights(folder);
  checkDigest(weights.get(), library->digest(), /*file=*/nullptr);
  loadWeights(std::move(weights), folder, originals, /*progress=*/nullptr);
}

void Program::start() {
  onDevice = createDeviceProgram(description().target);
  library->checkRunnable();
  chosenDevice = onDevice->start(*library);
}

void Program::loadWeights(std::unique_ptr<SafetensorsFile> weights,
                          const std::string &folder,
                          const OriginalWeights &originals,
                          const Progress &progress) {
  std::string weightsPath = fs::path(folder) / kWeightsFileName;
  // A checkpoint may have that name, if other weights are to be packed.
  if (weights && originals.hasSource() &&
      !weights->metadata.contains(kFormatKey))
    weights.reset();
  if (weights)
    checkWeightsFile(*weights, description().fingerprint);
  if (originals.hasSource() || !originals.own.empty()) {
    std::optional<Library> packer;
    if (description().prepare && !isRunnable(*library))
      packer.emplace(LibraryFile(fs::path(folder) / kHostPrepareFileName))
          .checkRunnable();
    weights = packAnew({description(), library->digest(),
                        getPrepareRunner(packer ? *packer : *library),
                        originals, weights.get(), progress});
    if (!originals.checkpoint.empty())
      checkpoint = fs::absolute(originals.checkpoint);
  } else if (!weights || weights->metadata.contains(kUnpackedKey)) {
    throw Error(weightsPath +
                (weights ? ": holds only the model's constants"
                         : ": cannot open: No such file or directory") +
                "; a model that was compiled without its weights needs a "
                "checkpoint, as weights= or --weights");
  }

  withContext(weightsPath, [&] {
    packed = std::make_unique<PackedWeights>(std::move(weights), description());
  });
  for (const TensorInfo &info : description().state)
    stateIndices.emplace(info.name, stateIndices.size());
}

Program::~Program() = default;

const Description &Program::description() const {
  return library->description();
}

std::unique_ptr<Device>
Program::createDevice(std::optional<size_t> capacity) const {
  if (refusal)
    return std::make_unique<AbsentDevice>(*refusal);
  return onDevice->createDevice(*this, capacity);
}

size_t Program::findMethod(std::string_view name) const {
  const std::vector<Function> &methods = description().methods;
  auto found = std::ranges::find(methods, name, &Function::name);
  if (found != methods.end())
    return found - methods.begin();
  throw Error("the model has no method '" + std::string(name) + "'; it has " +
              listNames(methods, kMaxNamesOffered, &Function::name));
}

size_t Program::findDefaultMethod() const {
  return description().methods.size() == 1 ? 0 : findMethod("forward");
}

size_t Program::findState(std::string_view name) const {
  if (auto found = stateIndices.find(name); found != stateIndices.end())
    return found->second;
  throw Error(explainMissingState("'" + std::string(name) + "'"));
}

std::string Program::explainMissingState(std::string_view shown) const {
  return "the model has no state " + std::string(shown) + "; it has " +
         listNames(description().state, kMaxNamesOffered, &TensorInfo::name) +
         ", since only what a compiled method writes is state";
}

static void copy(const MappedFile &from, const PendingModel &model,
                 const char *name) {
  std::string shownPath = fs::path(model.folder()) / name;
  Descriptor to = Descriptor::create(fs::path(model.scratch()) / name,
                                     shownPath + ": cannot write");
  // In pieces, so that saving makes none of the weights resident.
  constexpr size_t kPiece = size_t(2) << 20;
  Memory buffer(kPiece);
  std::span<const std::byte> bytes = from.bytes();
  for (size_t offset = 0; offset < bytes.size(); offset += kPiece) {
    auto piece = bytes.subspan(offset, std::min(kPiece, bytes.size() - offset));
    checkInterrupt();
    from.read(piece, buffer.data());
    to.write(shownPath, offset, {buffer.data(), piece.size()});
  }
}

void Program::save(const std::string &folder) const {
  checkPath(folder);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw Error(folder + ": cannot create the folder: " + error.message());
  throwIfFailed(checkReplaceable(folder));
  PendingModel model(folder);
  throwIfFailed(model.begin());
  copy(library->mapImage(), model, kLibraryFileName);
  copy(packed->file(), model, kWeightsFileName);
  throwIfFailed(model.commit());
}

void Program::checkStateOutput(const std::string &path) const {
  checkPath(path);
  // Saved state that served as a checkpoint is meant to be saved again.
  if (findFileKind(path) != FileKind::State)
    throwIfFailed(findOutputFault(path, {}, checkpoint));
}

Description runtime::describeModel(const std::string &folder) {
  return openModel(folder).library->describe();
}
