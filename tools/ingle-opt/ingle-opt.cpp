//===- ingle-opt.cpp - Runs Ingle's passes and pipelines ------------------===//

#include "Listings.h"
#include "ingle/Pipelines/Registration.h"
#include "ingle/Program/Passes.h"
#include "ingle/Runtime/Formats/FileKind.h"
#include "ingle/Support/Source.h"

#include "mlir/IR/AsmState.h"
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
  mlir::DialectRegistry registry;
  ingle::registerDialects(registry);
  ingle::registerPasses();

  // Values print under the name of their layer or weight, unless told not to.
  mlir::registerAsmPrinterCLOptions();
  static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions()["mlir-use-nameloc-as-prefix"])
      ->setInitialValue(true);

  llvm::cl::opt<bool> listsAttributes(
      "list-attributes",
      llvm::cl::desc(
          "Print the ingle.* and te.* attributes as JSON, and exit"));
  llvm::cl::opt<bool> listsLowerings(
      "list-lowerings",
      llvm::cl::desc("Print the ops that have a lowering as JSON, and exit"));

  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "Ingle's pass driver\n", registry);
  if (listsAttributes || listsLowerings) {
    llvm::outs() << llvm::formatv(
        "{0:2}\n", listsAttributes ? ingle::listAttributes(registry)
                                   : ingle::listLowerings());
    return 0;
  }
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return failed(mlir::MlirOptMain(argc, argv, input, output, registry));

  config.setPassPipelineSetupFn([requested = config](mlir::PassManager &pm) {
    if (pm.getOpName() == mlir::ModuleOp::getOperationName())
      pm.addPass(ingle::createVerifyInput());
    return requested.setupPassPipeline(pm);
  });

  llvm::InitLLVM init(argc, argv);
  llvm::ExitOnError orExit("ingle-opt: error: ");
  std::unique_ptr<llvm::MemoryBuffer> source = orExit(ingle::readSource(input));
  orExit(ingle::findParserCrash(*source, registry, config.inputSplitMarker()));
  if (output != "-")
    if (std::optional<std::string> fault = ingle::runtime::findOutputFault(
            output, listInputs(input, llvm::ArrayRef(argv, argc))))
      orExit(llvm::createStringError(*fault));

  // A failure leaves the file as it was.
  std::string text;
  llvm::raw_string_ostream stream(text);
  bool hasFailed =
      failed(mlir::MlirOptMain(stream, std::move(source), registry, config));
  if (!hasFailed || output == "-")
    orExit(writeOutput(output, text));
  return hasFailed;
}
