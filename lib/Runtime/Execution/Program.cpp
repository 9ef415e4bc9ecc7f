//===- Program.cpp - A saved model's code and weights ---------------------===//

#include "ingle/Runtime/Execution/Program.h"

#include "Cuda/CudaProgram.h"
#include "Formats/ModelReader.h"
#include "Formats/WeightsFormat.h"
#include "Weights/PackWeights.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Formats/FileKind.h"
#include "ingle/Runtime/Formats/ModelWriter.h"
#include "ingle/Runtime/Platform/Interrupt.h"

#include <algorithm>
#include <filesystem>

using namespace ingle;
using namespace ingle::runtime;
namespace fs = std::filesystem;

static constexpr const char *kRecopyAdvice = "copy or compile the model again";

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
  if (fingerprint == metadata.end() ||
      fingerprint->second != library.description().fingerprint)
    throw Error("was packed for another library; keep the files of a model "
                "together");
}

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

static void checkTensors(std::span<const TensorInfo> wanted,
                         const StoredTensors &found) {
  if (std::string faults = listMisfits(wanted, found); !faults.empty())
    throw Error("the weights do not fit the model:" + faults);
}

static std::vector<std::span<const std::byte>>
findWeights(const Function &function, const StoredTensors &tensors) {
  checkTensors(function.weights, tensors);
  std::vector<std::span<const std::byte>> parts;
  for (const TensorInfo &info : function.weights) {
    const std::byte *data =
        parts.emplace_back(tensors.at(info.name).bytes).data();
    if (reinterpret_cast<uintptr_t>(data) % info.dtype->size() != 0)
      throw Error("tensor '" + info.name +
                  "' is not aligned; compile the model again");
  }
  return parts;
}

static void checkEnd(const SafetensorsFile &weights) {
  auto end = weights.tensors.find(kEndName);
  if (end != weights.tensors.end() &&
      (end->second.bytes.size() != kEndMark.size() ||
       weights.file.readText(end->second.bytes) != kEndMark))
    throw Error(weights.file.path() +
                ": its end is damaged, as when a copy stops early; " +
                kRecopyAdvice);
}

static void checkWeights(const Library &library, SafetensorsFile &weights) {
  withContext(weights.file.path(),
              [&] { checkPair(library, weights.metadata); });
  checkEnd(weights);
  weights.useChecksums(kRecopyAdvice);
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

Program::Program(const std::string &folder, const Originals &originals,
                 const Progress &progress, bool mayBeForeign) {
  ModelFiles files = openModel(folder);
  const std::string &libraryPath = files.library->file.path();
  if (files.weightsFault)
    throw Error(*files.weightsFault);
  weights = std::move(files.weights);
  checkDigest(weights.get(), files.library->digest, files.library.get());
  library = std::make_unique<Library>(*files.library);
  try {
    start();
  } catch (const Error &error) {
    if (!mayBeForeign)
      throw Error(libraryPath + ": " + error.what());
    refusal = std::string("the model was ") + error.what() +
              ", or save it and run it on another machine";
  }
  loadWeights(folder, originals, progress);
}

Program::Program(const abi::Linked &linked, const std::string &folder,
                 const Originals &originals) {
  withContext("the linked model", [&] {
    library = std::make_unique<Library>(linked);
    start();
  });
  weights = openWeights(folder);
  checkDigest(weights.get(), library->digest(), /*file=*/nullptr);
  loadWeights(folder, originals, /*progress=*/nullptr);
}

void Program::start() {
  library->checkRunnable();
  if (description().gpu)
    onGpu = std::make_unique<GpuProgram>(*this, library->getKernels());
}

void Program::loadWeights(const std::string &folder, const Originals &originals,
                          const Progress &progress) {
  std::string weightsPath = fs::path(folder) / kWeightsFileName;
  // A checkpoint may have that name, if other weights are to be packed.
  if (weights && originals.hasSource() &&
      !weights->metadata.contains(kFormatKey))
    weights.reset();
  if (weights)
    checkWeights(*library, *weights);
  if (originals.hasSource() || !originals.own.empty()) {
    std::optional<Library> packer;
    if (description().prepare && !isRunnable(*library))
      packer.emplace(LibraryFile(fs::path(folder) / kHostPrepareFileName))
          .checkRunnable();
    weights = packAnew({*library, packer ? *packer : *library, originals,
                        weights.get(), progress});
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
    for (const Function *function : description().getReaders())
      functionWeights[function] = findWeights(*function, weights->tensors);
    for (TensorInfo info : description().state)
      if (weights->tensors.contains(info.name.insert(0, kStatePrefix)))
        checkTensors({&info, 1}, weights->tensors);
  });
  for (const TensorInfo &info : description().state)
    stateIndices.emplace(info.name, stateIndices.size());
}

Program::~Program() = default;

const Description &Program::description() const {
  return library->description();
}

std::optional<int> Program::getDevice() const {
  return onGpu ? std::optional(onGpu->context->device()) : std::nullopt;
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

const MappedFile &Program::weightsFile() const { return weights->file; }

std::span<const std::span<const std::byte>>
Program::getWeights(const Function &function) const {
  return functionWeights.at(&function);
}

std::optional<std::span<const std::byte>>
Program::getFirstValue(size_t state) const {
  auto found =
      weights->tensors.find(kStatePrefix + description().state[state].name);
  if (found == weights->tensors.end())
    return std::nullopt;
  return found->second.bytes;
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
  copy(weights->file, model, kWeightsFileName);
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
