//===- ingle-opt.cpp - Runs Ingle's passes and pipelines ------------------===//

#include "Help.h"
#include "Listings.h"
#include "SourceNames.h"
#include "ingle/Dialect/Ingle/IR/ValueNames.h"
#include "ingle/Pipelines/Registration.h"
#include "ingle/Program/Passes.h"
#include "ingle/Runtime/Formats/FileKind.h"
#include "ingle/Support/RepeatedErrors.h"
#include "ingle/Support/Source.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Regex.h"

/// The IR, and the tuning records that the options of passes name.
static std::vector<std::string> listInputs(const std::string &ir,
                                           llvm::ArrayRef<char *> arguments) {
  std::vector<std::string> inputs = {ir == "-" ? "/dev/stdin" : ir};
  llvm::Regex option(
      R"re((tuning|records)=("[^"]*"|'[^']*'|\{[^}]*\}|[^ }]+))re");
  llvm::SmallVector<llvm::StringRef> groups;
  for (llvm::StringRef rest : arguments) {
    while (option.match(rest, &groups)) {
      inputs.push_back(groups[2].trim("\"'{}").str());
      rest = rest.drop_front(groups[0].end() - rest.begin());
    }
  }
  return inputs;
}

/// Fails with a message that names the file. "-" is standard output.
static llvm::Error writeOutput(const std::string &path, llvm::StringRef text) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (!error) {
    (file << text).flush();
    error = file.error();
    file.clear_error();
  }
  if (error)
    return llvm::createStringError("cannot write '" + path +
                                   "': " + error.message());
  return llvm::Error::success();
}

int main(int argc, char **argv) {
  ingle::hideLLVMOptions();
  mlir::DialectRegistry registry;
  ingle::registerDialects(registry);
  ingle::registerPasses();
  ingle::printNamesByDefault();

  llvm::cl::opt<bool> keepsSourceNames(
      "keep-source-names", llvm::cl::init(true),
      llvm::cl::desc("With =false, forget the names of the input's values"));
  llvm::cl::opt<bool> listsAttributes(
      "list-attributes",
      llvm::cl::desc(
          "Print the ingle.* and te.* attributes as JSON, and exit"));
  llvm::cl::opt<bool> listsLowerings(
      "list-lowerings",
      llvm::cl::desc("Print the ops that have a lowering as JSON, and exit"));

  (void)mlir::registerCLIOptions("ingle-opt", registry);
  auto [input, output] =
      mlir::parseCLIOptions(argc, argv, ingle::arrangeHelp());
  if (listsAttributes || listsLowerings) {
    llvm::outs() << llvm::formatv(
        "{0:2}\n", listsAttributes ? ingle::listAttributes(registry)
                                   : ingle::listLowerings());
    return 0;
  }
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return failed(mlir::MlirOptMain(argc, argv, input, output, registry));

  llvm::InitLLVM init(argc, argv);
  llvm::ExitOnError orExit("ingle-opt: error: ");
  std::unique_ptr<llvm::MemoryBuffer> source = orExit(ingle::readSource(input));
  orExit(ingle::findParserCrash(*source, registry, config.inputSplitMarker()));
  if (output != "-")
    if (std::optional<std::string> fault = ingle::runtime::findOutputFault(
            output, listInputs(input, llvm::ArrayRef(argv, argc))))
      orExit(llvm::createStringError(*fault));

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(
                                 *source, /*RequiresNullTerminator=*/false),
                             llvm::SMLoc());
  config.setPassPipelineSetupFn([&, requested = config](mlir::PassManager &pm) {
    if (keepsSourceNames)
      ingle::keepSourceNames(pm, sources);
    ingle::keepNamesReadable(pm);
    if (!requested.shouldVerifyDiagnostics())
      ingle::countRepeatedErrors(pm);
    if (pm.getOpName() == mlir::ModuleOp::getOperationName())
      pm.addPass(ingle::createVerifyInput());
    return requested.setupPassPipeline(pm);
  });

  // A failure leaves the file as it was.
  std::string text;
  llvm::raw_string_ostream stream(text);
  bool hasFailed =
      failed(mlir::MlirOptMain(stream, std::move(source), registry, config));
  if (!hasFailed || output == "-")
    orExit(writeOutput(output, text));
  return hasFailed;
}
