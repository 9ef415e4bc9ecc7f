//===- ingle-lsp-server.cpp - Ingle's dialects in an editor ---------------===//

#include "ingle/Pipelines/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/thread.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ingle::registerDialects(registry);
  // MLIR's parser recurses, and sees each document before Ingle could.
  constexpr std::optional<unsigned> kStackBytes = 1 << 30;
  bool hasFailed = false;
  llvm::thread(kStackBytes, [&] {
    hasFailed = mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
  }).join();
  return hasFailed;
}
