//===- ingle-opt.cpp - Runs Ingle's passes and pipelines ------------------===//

#include "ingle/Pipelines/Registration.h"
#include "ingle/Support/Source.h"
#include "ingle/Target/Passes.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ingle::registerDialects(registry);
  ingle::registerPasses();

  // Values print under the name of their layer or weight, unless told not to.
  mlir::registerAsmPrinterCLOptions();
  static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions()["mlir-use-nameloc-as-prefix"])
      ->setInitialValue(true);

  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "Ingle's pass driver\n", registry);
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
  std::string error;
  std::unique_ptr<llvm::ToolOutputFile> file =
      mlir::openOutputFile(output, &error);
  if (!file)
    orExit(llvm::createStringError(error));
  mlir::LogicalResult result =
      mlir::MlirOptMain(file->os(), std::move(source), registry, config);
  file->os().flush();
  if (file->os().has_error()) {
    llvm::errs() << "ingle-opt: error: cannot write '" << output
                 << "': " << file->os().error().message() << "\n";
    file->os().clear_error();
    return 1;
  }
  if (failed(result))
    return 1;
  file->keep();
  return 0;
}
