// Reads tensor expressions through MLIR's C API, and prints their tasks.

#include "ingle-c/MLIR.h"

#include <mlir-c/Pass.h>
#include <stdio.h>

static void print(MlirStringRef text, void *file) {
  (void)fwrite(text.data, 1, text.length, file);
}

int main(int argc, char **argv) {
  if (argc != 2)
    return 1;
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  ingleRegisterDialects(registry);
  ingleRegisterPasses();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);

  MlirDialectHandle handles[] = {
      mlirGetDialectHandle__ingle__(), mlirGetDialectHandle__lazy__(),
      mlirGetDialectHandle__te__(), mlirGetDialectHandle__torch__()};
  for (int i = 0; i < 4; ++i) {
    MlirDialect dialect = mlirDialectHandleLoadDialect(handles[i], context);
    print(mlirDialectGetNamespace(dialect), stdout);
    putchar('\n');
  }

  MlirModule module = mlirModuleCreateParseFromFile(
      context, mlirStringRefCreateFromCString(argv[1]));
  if (mlirModuleIsNull(module))
    return 1;
  MlirPassManager passes = mlirPassManagerCreate(context);
  if (mlirLogicalResultIsFailure(mlirOpPassManagerAddPipeline(
          mlirPassManagerGetAsOpPassManager(passes),
          mlirStringRefCreateFromCString("ingle-to-tasks"), print, stderr)) ||
      mlirLogicalResultIsFailure(
          mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module))))
    return 1;
  mlirOperationPrint(mlirModuleGetOperation(module), print, stdout);

  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  return 0;
}
