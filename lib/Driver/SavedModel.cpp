//===- SavedModel.cpp - From the LLVM dialect to a folder -----------------===//

#include "SavedModel.h"

#include "CHeader.h"
#include "EmbeddedWeights.h"
#include "ExternalModules.h"
#include "Files.h"
#include "Linker.h"
#include "SharedLibrary.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Program/LibraryDescription.h"
#include "ingle/Runtime/Execution/Prepare.h"
#include "ingle/Runtime/Formats/FileKind.h"
#include "ingle/Runtime/Formats/ModelWriter.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace ingle;
namespace fs = llvm::sys::fs;

static std::string getArchiveName(StringRef model) {
  return "lib" + model.str() + ".a";
}

static std::string getHeaderName(StringRef model) { return model.str() + ".h"; }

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
    FailureOr<Target> target =
        lookupTarget(targetName ? targetName.getValue() : "", module.getLoc());
    if (failed(functions) || failed(target))
      return failure();

    bool existed = fs::exists(options.outputFolder);
    llvm::scope_exit cleanUp([&] {
      pending.reset();
      // This fails, as it should, unless the folder is empty.
      if (!existed)
        std::ignore = fs::remove(options.outputFolder);
    });
    if (std::error_code error = fs::create_directories(
            options.outputFolder, /*IgnoreExisting=*/true, fs::all_all))
      return emitError(nowhere) << "cannot write to '" << options.outputFolder
                                << "': " << error.message();
    if (failed(check(pending.emplace(options.outputFolder).begin())))
      return failure();
    ScopedDiagnosticHandler namer(module.getContext(), [&](Diagnostic &diag) {
      if (diag.getSeverity() == DiagnosticSeverity::Error &&
          diag.getLocation() == nowhere)
        diag.attachNote() << "while writing '" << options.outputFolder << "'";
      return failure();
    });

    status.setStep("generating machine code");
    TimingScope step =
        target->needsHost() ? timing.nest("Generate kernels") : TimingScope();
    if (failed(target->backend->embedKernels(module)))
      return failure();
    step.stop();
    std::string library = forLinker(runtime::kLibraryFileName);
    auto externals = buildExternalModules(
        module, options.input, target->getHost(), pending->scratch());
    if (failed(externals))
      return failure();
    FailureOr<Objects> objects = writeSharedLibrary(
        module, target->getHost(), *externals, library, timing);
    if (failed(objects))
      return failure();
    if (!options.staticLibrary.empty())
      if (llvm::Error error =
              writeStaticLibrary(*objects, *functions, target->getHost()))
        return emitError(nowhere) << "cannot write the static library: "
                                  << llvm::toString(std::move(error));
    if (failed(writeWeights(*functions, *target)))
      return failure();
    return check(pending->commit(companions));
  }

private:
  std::string inScratch(StringRef file) const {
    return pending->scratch() + "/" + file.str();
  }
  /// The linker takes each `%` of a path for a place to put a random digit.
  std::string forLinker(StringRef file) const {
    return pending->getScratchAlias() + "/" + file.str();
  }

  LogicalResult check(const std::optional<std::string> &error) const {
    if (error)
      return emitError(nowhere) << *error;
    return success();
  }

  llvm::Error writeStaticLibrary(const Objects &objects,
                                 ArrayRef<FunctionInfo> functions,
                                 const Target &target) {
    StringRef name = options.staticLibrary;
    CHeader header = makeCHeader(name, functions);
    std::string digest;
    if (std::optional<std::string> error =
            runtime::readDigest(inScratch(runtime::kLibraryFileName), digest))
      return llvm::createStringError(*error);
    std::string archive = companions.emplace_back(getArchiveName(name));
    if (llvm::Error error =
            archiveObjects(objects, {header.symbol, header.signature, digest},
                           target, forLinker(archive)))
      return error;
    return writeFile(inScratch(companions.emplace_back(getHeaderName(name))),
                     header.text);
  }

  /// Writes no file if there is no data at all.
  LogicalResult writeWeights(ArrayRef<FunctionInfo> functions,
                             const Target &target) {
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
    Target host = *lookupTarget("host");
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
      if (failed(reportMissingData(embedded.missing.front())))
        return failure();
      if (request.originals.own.empty())
        return success();
    }
    // Packing has a line of its own.
    status.close();
    TimingScope step = timing.nest("Prepare weights");
    return check(runtime::prepareWeights(request));
  }

  LogicalResult reportMissingData(StringRef weight) const {
    std::string old = options.outputFolder + "/" + runtime::kWeightsFileName;
    if (runtime::findFileKind(old) == runtime::FileKind::Weights) {
      InFlightDiagnostic diag = emitError(nowhere)
                                << "there is no data for weight '" << weight
                                << "', so the weights in '" << old
                                << "' would be lost";
      diag.attachNote() << "give --weights, or write the library alone into "
                           "another folder";
      return diag;
    }
    InFlightDiagnostic diag =
        emitWarning(nowhere)
        << "writing the library alone: there is no data for weight '" << weight
        << "'";
    diag.attachNote() << "give --weights here, or when the model is run";
    return success();
  }

  ModuleOp module;
  const CompileOptions &options;
  TimingScope &timing;
  StatusLine &status;
  Location nowhere;
  std::optional<runtime::PendingModel> pending;
  /// The files that go into the folder beside the library and the weights.
  SmallVector<std::string> companions;
};
} // namespace

LogicalResult ingle::checkOutputFolder(const CompileOptions &options,
                                       Location loc) {
  std::vector<std::string> companions;
  if (!options.staticLibrary.empty())
    companions = {getArchiveName(options.staticLibrary),
                  getHeaderName(options.staticLibrary)};
  if (std::optional<std::string> error =
          runtime::checkReplaceable(options.outputFolder, companions))
    return emitError(loc) << *error;
  return success();
}

LogicalResult ingle::writeSavedModel(ModuleOp module,
                                     const CompileOptions &options,
                                     TimingScope &timing, StatusLine &status) {
  return ModelWriter(module, options, timing, status).write();
}
