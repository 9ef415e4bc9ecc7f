//===- Driver.cpp - From a file of IR to a saved model --------------------===//

#include "ingle/Driver/Driver.h"

#include "CHeader.h"
#include "SavedModel.h"
#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/ValueNames.h"
#include "ingle/Support/RepeatedErrors.h"
#include "ingle/Support/Source.h"

#include "mlir/IR/Remarks.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace ingle;
namespace fs = llvm::sys::fs;

void ingle::printDiagnostic(const Diagnostic &diag) {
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

static OwningOpRef<ModuleOp> parse(StringRef path, MLIRContext &context) {
  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readSource(path);
  llvm::Expected<OwningOpRef<ModuleOp>> module =
      file ? parseSource(std::move(*file), context) : file.takeError();
  if (module)
    return std::move(*module);
  emitError(UnknownLoc::get(&context), llvm::toString(module.takeError()));
  return {};
}

/// The target for functions that have none. IR that was made for one target is
/// not passed off as another's.
static FailureOr<Target>
chooseTarget(ModuleOp module, const std::optional<std::string> &requested) {
  std::optional<Target> chosen;
  if (requested)
    chosen = lookupTarget(*requested);
  for (auto function : module.getOps<FunctionOpInterface>()) {
    if (!function->hasAttr(kTargetAttr))
      continue;
    FailureOr<Target> own = getTarget(function);
    if (failed(own))
      return failure();
    // A device leaves `prepare`, and some tasks, to its host.
    bool mayStay = requested && chosen->needsHost() && !own->needsHost() &&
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
    if (!chosen || (own->needsHost() && !chosen->needsHost()))
      chosen = *own;
  }
  return chosen ? *chosen : *lookupTarget("host");
}

namespace {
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
  if (!options.staticLibrary.empty() && !isModelName(options.staticLibrary))
    return emitError(loc) << "'" << options.staticLibrary
                          << "' cannot name a static library; give up to "
                          << kMaxModelName
                          << " ASCII letters, digits and underscores, starting "
                             "with a letter";
  if (std::error_code error =
          fs::access(options.weights, fs::AccessMode::Exist);
      error && !options.weights.empty())
    return emitError(loc) << "cannot read '" << options.weights
                          << "': " << error.message();
  return checkOutputFolder(options, loc);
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

  if (!options.remarksFilter.empty() &&
      failed(remark::enableOptimizationRemarks(
          context, /*streamer=*/nullptr,
          std::make_unique<remark::RemarkEmittingPolicyAll>(),
          {.all = std::nullopt,
           .passed = std::nullopt,
           .missed = options.remarksFilter,
           .analysis = std::nullopt,
           .failed = std::nullopt},
          /*printAsEmitRemarks=*/true)))
    return failure();

  timer.setEnabled(options.printTimes);
  TimingScope timing = timer.getRootScope();
  status.setStep("reading the input");
  TimingScope parsing = timing.nest("Parse");
  OwningOpRef<ModuleOp> module = parse(options.input, context);
  parsing.stop();
  if (!module)
    return failure();
  FailureOr<Target> target = chooseTarget(*module, options.target);
  if (failed(target))
    return failure();

  PassManager passes(&context);
  passes.enableTiming(timing);
  passes.addInstrumentation(
      std::make_unique<PassCounter>(passes, *module, status));
  if (options.printsIR) {
    if (failed(applyPassManagerCLOptions(passes)))
      return failure();
    keepNamesReadable(passes);
  }
  countRepeatedErrors(passes);
  buildPipeline(passes, target->name);
  if (failed(passes.run(*module)))
    return failure();
  return writeSavedModel(*module, options, timing, status);
}
