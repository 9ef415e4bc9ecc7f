//===- Driver.cpp - From a file of IR to a saved model --------------------===//

#include "ingle/Target/Driver.h"

#include "../FunctionInfo.h"
#include "PTX.h"
#include "SharedLibrary.h"
#include "StatusLine.h"
#include "ingle/Runtime/Prepare.h"
#include "ingle/Support/Conventions.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"

#include <deque>

using namespace mlir;
using namespace ingle;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kLibraryFile = "model.so";
static constexpr StringLiteral kWeightsFile = "weights.safetensors";
static constexpr StringLiteral kHostPrepareFile = "prepare.so";

/// The parser and most passes recurse, and would run out of stack.
static constexpr size_t kMaxNesting = 256;

//===----------------------------------------------------------------------===//
// Input and diagnostics
//===----------------------------------------------------------------------===//

/// Prints `file.py:12: error: ...`, and the notes in the same way.
static void printDiagnostic(const Diagnostic &diag) {
  raw_ostream &out = llvm::errs();
  auto file = diag.getLocation()->findInstanceOf<FileLineColLoc>();
  out << (file ? file.getFilename().getValue() : "ingle-compile");
  if (file && file.getLine() != 0)
    out << ":" << file.getLine();
  if (file && file.getColumn() != 0)
    out << ":" << file.getColumn();
  switch (diag.getSeverity()) {
  case DiagnosticSeverity::Error:
    out << ": error: ";
    break;
  case DiagnosticSeverity::Warning:
    out << ": warning: ";
    break;
  case DiagnosticSeverity::Remark:
    out << ": remark: ";
    break;
  case DiagnosticSeverity::Note:
    out << ": note: ";
    break;
  }
  out << diag << "\n";
  for (const Diagnostic &note : diag.getNotes())
    printDiagnostic(note);
}

/// Whether brackets nest deeper than kMaxNesting, outside strings and comments.
static bool nestsTooDeeply(StringRef text) {
  SmallString<kMaxNesting> open;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    char previous = i == 0 ? ' ' : text[i - 1];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i)
        i += text[i] == '\\';
    } else if (c == '/' && previous == '/') {
      i = std::min(text.find('\n', i), text.size());
    } else if (c == '(' || c == '[' || c == '{' || c == '<') {
      open.push_back(c);
      if (open.size() > kMaxNesting)
        return true;
    } else if (c == '>' && previous != '-' && open.ends_with("<")) {
      open.pop_back();
    } else if (c == ')' || c == ']' || c == '}') {
      // A '<' that is still open was a comparison.
      open.resize(open.str().rtrim('<').size());
      if (!open.empty())
        open.pop_back();
    }
  }
  return false;
}

static OwningOpRef<ModuleOp> parse(StringRef path, MLIRContext &context) {
  Location nowhere = UnknownLoc::get(&context);
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file) {
    emitError(nowhere) << "cannot read '" << path
                       << "': " << file.getError().message();
    return {};
  }
  if (!isBytecode(**file) && nestsTooDeeply((*file)->getBuffer())) {
    emitError(nowhere) << "'" << (*file)->getBufferIdentifier()
                       << "' nests brackets more than " << kMaxNesting
                       << " deep";
    return {};
  }
  // Some editors start a text with a byte-order mark.
  if (StringRef text = (*file)->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    *file = llvm::MemoryBuffer::getMemBufferCopy(
        text, (*file)->getBufferIdentifier());
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*file), llvm::SMLoc());
  return parseSourceFile<ModuleOp>(sources, &context);
}

/// The target for functions that have none. IR that was made for one target is
/// not passed off as another's.
static FailureOr<TargetDescription>
chooseTarget(ModuleOp module, const std::optional<std::string> &requested) {
  std::optional<TargetDescription> chosen;
  if (requested)
    chosen = lookupTarget(*requested);
  for (auto function : module.getOps<FunctionOpInterface>()) {
    if (!function->hasAttr(kTargetAttr))
      continue;
    FailureOr<TargetDescription> own = getTarget(function);
    if (failed(own))
      return failure();
    // A GPU leaves `prepare`, and some tasks, to the CPU.
    bool mayStay = requested && chosen->isGPU() && !own->isGPU() &&
                   (function.isPrivate() || function->hasAttr(kPrepareAttr));
    if (requested && own->name != chosen->name && !mayStay) {
      InFlightDiagnostic diag = emitError(function.getLoc())
                                << "cannot compile for " << chosen->name
                                << ": @" << function.getName()
                                << " was made for " << own->name;
      diag.attachNote() << "leave out --target, or start from IR that has no "
                        << kTargetAttr;
      return diag;
    }
    if (!chosen || (own->isGPU() && !chosen->isGPU()))
      chosen = *own;
  }
  return chosen ? *chosen : *lookupTarget("host");
}

//===----------------------------------------------------------------------===//
// Weights that came with the IR
//===----------------------------------------------------------------------===//

/// What `prepare` reads, and what the other functions read that it does not
/// give.
static std::vector<TensorInfo> getOriginals(ArrayRef<FunctionInfo> functions) {
  llvm::StringSet<> prepared;
  for (const FunctionInfo &info : functions)
    if (info.isPrepare)
      for (const TensorInfo &output : info.outputs)
        prepared.insert(output.name);
  std::vector<TensorInfo> originals;
  for (const FunctionInfo &info : functions)
    for (const TensorInfo &weight : info.weights)
      if (info.isPrepare || !prepared.contains(weight.name))
        originals.push_back(weight);
  return originals;
}

namespace {
/// The data in `ingle.weight_data` of the original weights.
class EmbeddedWeights {
public:
  LogicalResult collect(ModuleOp module, ArrayRef<TensorInfo> needed) {
    Attribute attr = module->getAttr(kWeightDataAttr);
    auto data = dyn_cast_if_present<DictionaryAttr>(attr);
    if (attr && !data)
      return emitError(module.getLoc())
             << kWeightDataAttr << " is not a dictionary";
    llvm::StringSet<> seen;
    for (const TensorInfo &weight : needed) {
      if (!seen.insert(weight.name).second)
        continue;
      Attribute value = data ? data.get(weight.name) : Attribute();
      auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(value);
      if (!value || (resource && !resource.getRawHandle().getBlob())) {
        missing.push_back(weight.name);
        continue;
      }
      const char *bytes = getBytes(value, weight);
      if (!bytes)
        return emitError(module.getLoc())
               << "the data of weight '" << weight.name << "' in "
               << kWeightDataAttr << " is not " << weight.dtype << " of shape ["
               << ArrayRef(weight.shape) << "]";
      found.push_back({weight.name,
                       weight.dtype,
                       {weight.shape.begin(), weight.shape.end()},
                       bytes});
    }
    return success();
  }

  std::vector<runtime::WeightData> found;
  std::vector<std::string> missing;

private:
  /// Null if `value` is not what `weight` describes.
  const char *getBytes(Attribute value, const TensorInfo &weight) {
    if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value))
      return nullptr;
    ShapedType type = cast<ElementsAttr>(value).getShapedType();
    Type element = type.getElementType();
    bool isUnsigned = weight.dtype == "uint8" && element.isSignlessInteger();
    if (type.getShape() != ArrayRef(weight.shape) ||
        getDTypeName(element, isUnsigned) != weight.dtype)
      return nullptr;
    size_t size = *weight.getBytes();
    if (size == 0)
      return "";
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
      return resource.getData().size() == size ? resource.getData().data()
                                               : nullptr;

    // Bools are stored as bits, and a splat as one element.
    auto dense = cast<DenseElementsAttr>(value);
    if (!element.isInteger(1) && !dense.isSplat())
      return dense.getRawData().data();
    std::vector<char> &bytes = expanded.emplace_back();
    bytes.reserve(size);
    if (element.isInteger(1))
      llvm::append_range(bytes, dense.getValues<bool>());
    while (bytes.size() < size)
      llvm::append_range(bytes, dense.getRawData());
    return bytes.data();
  }

  std::deque<std::vector<char>> expanded;
};

//===----------------------------------------------------------------------===//
// The saved model
//===----------------------------------------------------------------------===//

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
      if (!scratch.empty())
        std::ignore = fs::remove_directories(scratch);
      // This fails, as it should, unless the folder is empty.
      if (!existed)
        std::ignore = fs::remove(folder);
    });
    SmallString<128> created;
    if (failed(check(fs::make_absolute(folder))) ||
        failed(check(fs::create_directories(folder, /*IgnoreExisting=*/true,
                                            fs::all_all))) ||
        failed(check(fs::createUniqueDirectory(folder + "/.ingle", created))))
      return failure();
    scratch = created.str();

    status.setStep("generating machine code");
    TimingScope step =
        target->isGPU() ? timing.nest("Generate PTX") : TimingScope();
    if (failed(embedPTX(module)))
      return failure();
    step.stop();
    if (failed(writeSharedLibrary(module, target->getCPU(),
                                  inScratch(kLibraryFile), timing)))
      return failure();
    FailureOr<bool> hasWeights = writeWeights(*functions, *target);
    if (failed(hasWeights))
      return failure();
    return commit(*hasWeights);
  }

private:
  std::string inScratch(StringRef file) const {
    return scratch + "/" + file.str();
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

  /// Returns whether there was any data to write.
  FailureOr<bool> writeWeights(ArrayRef<FunctionInfo> functions,
                               const TargetDescription &target) {
    EmbeddedWeights embedded;
    if (failed(embedded.collect(module, getOriginals(functions))))
      return failure();
    runtime::PrepareRequest request;
    request.libraryPath = inScratch(kLibraryFile);
    request.outputPath = inScratch(kWeightsFile);
    request.originals.checkpoint = options.weights;
    request.originals.own = std::move(embedded.found);
    request.isDeferred = options.weights.empty() && !embedded.missing.empty();
    request.progress = runtime::printProgress();

    const FunctionInfo *prepare = llvm::find_if(
        functions, [](const FunctionInfo &info) { return info.isPrepare; });
    TargetDescription host = *lookupTarget("host");
    if (prepare != functions.end() &&
        (!request.isDeferred || options.keepsHostPrepare) &&
        !runsOn(target, host)) {
      request.preparePath = inScratch(kHostPrepareFile);
      Excerpt excerpt{static_cast<unsigned>(prepare - functions.begin()),
                      getDescription(*prepare, host.name)};
      if (failed(writeSharedLibrary(module, host, *request.preparePath, timing,
                                    excerpt)))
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
    if (fs::exists(inFolder(kWeightsFile)))
      diag.attachNote() << "the weights in '" << inFolder(kWeightsFile)
                        << "' go with the old library, and are not kept";
  }

  LogicalResult commit(bool hasWeights) const {
    for (StringRef file : {kLibraryFile, kWeightsFile})
      if (fs::is_directory(inFolder(file)))
        return emitError(nowhere)
               << "cannot write '" << inFolder(file) << "': it is a folder";
    if (failed(check(hasWeights ? fs::rename(inScratch(kWeightsFile),
                                             inFolder(kWeightsFile))
                                : fs::remove(inFolder(kWeightsFile)))))
      return failure();
    if (options.keepsHostPrepare && fs::exists(inScratch(kHostPrepareFile)) &&
        failed(check(fs::rename(inScratch(kHostPrepareFile),
                                inFolder(kHostPrepareFile)))))
      return failure();
    return check(fs::rename(inScratch(kLibraryFile), inFolder(kLibraryFile)));
  }

  ModuleOp module;
  const CompileOptions &options;
  TimingScope &timing;
  StatusLine &status;
  Location nowhere;
  std::string scratch;
};

/// Counts the passes on the module. A run of passes on functions is one.
class PassCounter : public PassInstrumentation {
public:
  PassCounter(const PassManager &passes, ModuleOp module, StatusLine &status)
      : passes(passes), module(module), status(status) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (op != module)
      return;
    // A pass may run others, which are not in the list.
    for (auto [index, listed] : llvm::enumerate(passes.getPasses()))
      if (&listed == pass)
        status.setStep("pass " + Twine(index + 1) + " of " +
                       Twine(passes.size()));
  }

private:
  const PassManager &passes;
  ModuleOp module;
  StatusLine &status;
};
} // namespace

/// Finds the mistakes that need no compiling.
static LogicalResult checkOptions(const CompileOptions &options, Location loc) {
  if (options.target && failed(lookupTarget(*options.target, loc)))
    return failure();
  if (options.outputFolder.empty())
    return emitError(loc, "the name of the output folder is empty");
  if (std::error_code error =
          fs::access(options.weights, fs::AccessMode::Exist);
      error && !options.weights.empty())
    return emitError(loc) << "cannot read '" << options.weights
                          << "': " << error.message();
  if (std::optional<std::string> error = runtime::refuseToReplaceCheckpoint(
          options.outputFolder + "/" + kWeightsFile.str()))
    return emitError(loc) << *error;
  return success();
}

LogicalResult ingle::compile(const CompileOptions &options,
                             const DialectRegistry &registry,
                             PipelineBuilder buildPipeline) {
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  // The times are printed last, once the status line has gone.
  DefaultTimingManager timer;
  StatusLine status(options.printSteps);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diag) {
    status.interrupt([&] { printDiagnostic(diag); });
  });
  if (failed(checkOptions(options, UnknownLoc::get(&context))))
    return failure();

  timer.setEnabled(options.printTimes);
  TimingScope timing = timer.getRootScope();
  status.setStep("reading the input");
  TimingScope parsing = timing.nest("Parse");
  OwningOpRef<ModuleOp> module = parse(options.input, context);
  parsing.stop();
  if (!module)
    return failure();
  FailureOr<TargetDescription> target = chooseTarget(*module, options.target);
  if (failed(target))
    return failure();

  PassManager passes(&context);
  passes.enableTiming(timing);
  passes.addInstrumentation(
      std::make_unique<PassCounter>(passes, *module, status));
  buildPipeline(passes, target->name);
  if (failed(passes.run(*module)))
    return failure();
  return ModelWriter(*module, options, timing, status).write();
}
