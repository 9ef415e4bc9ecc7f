//===- ingle-opt.cpp - Runs Ingle's passes and pipelines ------------------===//

#include "ingle/Pipelines/Registration.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ingle::registerDialects(registry);
  ingle::registerPasses();

  // Values print under the name of their layer or weight, unless told not to.
  mlir::registerAsmPrinterCLOptions();
  static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions()["mlir-use-nameloc-as-prefix"])
      ->setInitialValue(true);

  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Ingle's pass driver\n", registry));
}
