//===- SavedModel.cpp - From the LLVM dialect to a folder -----------------===//

#include "SavedModel.h"

#include "../LibraryDescription.h"
#include "CHeader.h"
#include "EmbeddedWeights.h"
#include "ExternalModules.h"
#include "Files.h"
#include "Linker.h"
#include "PTX.h"
#include "SharedLibrary.h"
#include "ingle/Runtime/ModelFolder.h"
#include "ingle/Runtime/Prepare.h"
#include "ingle/Support/Conventions.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

#include <fcntl.h>
#include <unistd.h>

using namespace mlir;
using namespace ingle;
namespace fs = llvm::sys::fs;

namespace {
/// Builds the files in a scratch folder, and moves them in once all are whole.
class ModelWriter {
public:
  ModelWriter(ModuleOp module, const CompileOptions &options,
              TimingScope &timing, StatusLine &status)
      : module(module), options(options), timing(timing), status(status),
        nowhere(UnknownLoc::get(module.getContext())) {}

  LogicalResult write() {
    FailureOr<std::vector<FunctionInfo>> functions = getFunctionInfo(module);
    auto targetName = module->getAttrOfType<StringAttr>(kTargetAttr);
    FailureOr<TargetDescription> target =
        lookupTarget(targetName ? targetName.getValue() : "", module.getLoc());
    if (failed(functions) || failed(target))
      return failure();

    // An absolute path cannot be taken for a flag of the linker.
    SmallString<128> folder(options.outputFolder);
    bool existed = fs::exists(folder);
    llvm::scope_exit cleanUp([&] {
      if (scratchDescriptor >= 0)
        close(scratchDescriptor);
      if (!scratch.empty())
        std::ignore = fs::remove_directories(scratch);
      // This fails, as it should, unless the folder is empty.
      if (!existed)
        std::ignore = fs::remove(folder);
    });
    if (failed(check(fs::make_absolute(folder))) ||
        failed(check(fs::create_directories(folder, /*IgnoreExisting=*/true,
                                            fs::all_all))) ||
        failed(check(makeScratch(folder))))
      return failure();
    ScopedDiagnosticHandler namer(module.getContext(), [&](Diagnostic &diag) {
      if (diag.getSeverity() == DiagnosticSeverity::Error &&
          diag.getLocation() == nowhere)
        diag.attachNote() << "while writing '" << options.outputFolder << "'";
      return failure();
    });

    status.setStep("generating machine code");
    TimingScope step =
        target->isGPU() ? timing.nest("Generate PTX") : TimingScope();
    if (failed(embedPTX(module)))
      return failure();
    step.stop();
    std::string library = forLinker(runtime::kLibraryFileName);
    auto externals =
        buildExternalModules(module, options.input, target->getCPU(), scratch);
    if (failed(externals))
      return failure();
    FailureOr<Objects> objects = writeSharedLibrary(
        module, target->getCPU(), *externals, library, timing);
    if (failed(objects))
      return failure();
    if (!options.staticLibrary.empty())
      if (llvm::Error error =
              writeStaticLibrary(*objects, *functions, target->getCPU()))
        return emitError(nowhere) << "cannot write the static library: "
                                  << llvm::toString(std::move(error));
    FailureOr<bool> hasWeights = writeWeights(*functions, *target);
    if (failed(hasWeights))
      return failure();
    return commit(*hasWeights);
  }

private:
  std::error_code makeScratch(StringRef folder) {
    std::string pattern = folder.str() + "/.ingle-XXXXXX";
    if (!mkdtemp(pattern.data()))
      return llvm::errnoAsErrorCode();
    scratch = pattern;
    scratchDescriptor = open(scratch.c_str(), O_PATH | O_CLOEXEC);
    return scratchDescriptor < 0 ? llvm::errnoAsErrorCode() : std::error_code();
  }

  std::string inScratch(StringRef file) const {
    return scratch + "/" + file.str();
  }
  /// The linker takes each `%` of a path for a place to put a random digit.
  std::string forLinker(StringRef file) const {
    return ("/proc/self/fd/" + Twine(scratchDescriptor) + "/" + file).str();
  }
  std::string inFolder(StringRef file) const {
    return options.outputFolder + "/" + file.str();
  }

  LogicalResult check(std::error_code error) const {
    if (!error)
      return success();
    return emitError(nowhere) << "cannot write to '" << options.outputFolder
                              << "': " << error.message();
  }

  llvm::Error writeStaticLibrary(const Objects &objects,
                                 ArrayRef<FunctionInfo> functions,
                                 const TargetDescription &target) {
    StringRef name = options.staticLibrary;
    CHeader header = makeCHeader(name, functions);
    std::string digest;
    if (std::optional<std::string> error =
            runtime::readDigest(inScratch(runtime::kLibraryFileName), digest))
      return llvm::createStringError(*error);
    std::string archive = companions.emplace_back("lib" + name.str() + ".a");
    if (llvm::Error error =
            archiveObjects(objects, {header.symbol, header.signature, digest},
                           target, forLinker(archive)))
      return error;
    return writeFile(inScratch(companions.emplace_back(name.str() + ".h")),
                     header.text);
  }

  /// Returns whether there was any data to write.
  FailureOr<bool> writeWeights(ArrayRef<FunctionInfo> functions,
                               const TargetDescription &target) {
    EmbeddedWeights embedded;
    if (failed(embedded.collect(module, functions)))
      return failure();
    runtime::PrepareRequest request;
    request.libraryPath = inScratch(runtime::kLibraryFileName);
    request.outputPath = inScratch(runtime::kWeightsFileName);
    request.originals.checkpoint = options.weights;
    request.originals.isStrict = options.isStrict;
    request.originals.own = std::move(embedded.found);
    request.isDeferred = options.weights.empty() && !embedded.missing.empty();
    request.progress = runtime::printProgress();

    const FunctionInfo *prepare = llvm::find_if(
        functions, [](const FunctionInfo &info) { return info.isPrepare; });
    TargetDescription host = *lookupTarget("host");
    if (prepare != functions.end() &&
        (!request.isDeferred || options.keepsHostPrepare) &&
        !runsOn(target, host)) {
      request.preparePath = inScratch(runtime::kHostPrepareFileName);
      if (options.keepsHostPrepare)
        companions.emplace_back(runtime::kHostPrepareFileName);
      Excerpt excerpt{static_cast<unsigned>(prepare - functions.begin()),
                      getDescription(*prepare, host.name)};
      if (failed(writeSharedLibrary(module, host, /*externals=*/{},
                                    forLinker(runtime::kHostPrepareFileName),
                                    timing, excerpt)))
        return failure();
    }
    if (request.isDeferred) {
      warnOfMissingData(embedded.missing.front());
      if (request.originals.own.empty())
        return false;
    }
    // Packing has a line of its own.
    status.close();
    TimingScope step = timing.nest("Prepare weights");
    if (std::optional<std::string> error = runtime::prepareWeights(request))
      return emitError(nowhere) << *error;
    return true;
  }

  void warnOfMissingData(StringRef weight) const {
    InFlightDiagnostic diag =
        emitWarning(nowhere)
        << "writing the library alone: there is no data for weight '" << weight
        << "'";
    diag.attachNote() << "give --weights here, or when the model is run";
    if (fs::exists(inFolder(runtime::kWeightsFileName)))
      diag.attachNote() << "the weights in '"
                        << inFolder(runtime::kWeightsFileName)
                        << "' go with the old library, and are not kept";
  }

  LogicalResult commit(bool hasWeights) const {
    SmallVector<StringRef> files(companions.begin(), companions.end());
    files.append({runtime::kLibraryFileName, runtime::kWeightsFileName});
    for (StringRef file : files)
      if (fs::is_directory(inFolder(file)))
        return emitError(nowhere)
               << "cannot write '" << inFolder(file) << "': it is a folder";
    if (failed(check(runtime::beginReplacing(options.outputFolder))))
      return failure();
    for (StringRef file : files)
      if (failed(check(file == runtime::kWeightsFileName && !hasWeights
                           ? fs::remove(inFolder(file))
                           : fs::rename(inScratch(file), inFolder(file)))))
        return failure();
    runtime::endReplacing(options.outputFolder);
    return success();
  }

  ModuleOp module;
  const CompileOptions &options;
  TimingScope &timing;
  StatusLine &status;
  Location nowhere;
  std::string scratch;
  int scratchDescriptor = -1;
  /// The files that go into the folder beside the library and the weights.
  SmallVector<std::string> companions;
};
} // namespace

LogicalResult ingle::writeSavedModel(ModuleOp module,
                                     const CompileOptions &options,
                                     TimingScope &timing, StatusLine &status) {
  return ModelWriter(module, options, timing, status).write();
}
