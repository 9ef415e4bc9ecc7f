//===- ingle-mlir.cpp - Ingle in other MLIR programs ----------------------===//

#include "ingle-c/MLIR.h"

#include "ingle/Dialect/Ingle/IR/IngleDialect.h"
#include "ingle/Dialect/Lazy/IR/LazyDialect.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Dialect/Torch/IR/TorchDialect.h"
#include "ingle/Pipelines/Registration.h"

#include "mlir/CAPI/Registration.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

#include <mutex>

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Ingle, ingle, ingle::IngleDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Lazy, lazy, ingle::lazy::LazyDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(TE, te, ingle::te::TEDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Torch, torch, ingle::torch::TorchDialect)

void ingleRegisterDialects(MlirDialectRegistry registry) {
  ingle::registerDialects(*unwrap(registry));
}

void ingleRegisterPasses() {
  static std::once_flag once;
  std::call_once(once, ingle::registerPasses);
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Ingle", INGLE_VERSION,
          [](mlir::DialectRegistry *registry) {
            ingle::registerDialects(*registry);
            ingleRegisterPasses();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Ingle", INGLE_VERSION, ingleRegisterPasses};
}
