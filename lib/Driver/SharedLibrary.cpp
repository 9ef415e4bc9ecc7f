//===- SharedLibrary.cpp - From the LLVM dialect to a .so -----------------===//

#include "SharedLibrary.h"

#include "Linker.h"
#include "ingle/Runtime/ABI.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace mlir;
using namespace ingle;

/// Makes the library list only the excerpt, and drops the functions' targets.
static LogicalResult keepOnly(llvm::Module &module, const Excerpt &excerpt) {
  auto getField = [](llvm::Constant *address,
                     unsigned index) -> llvm::Constant * {
    auto *global = dyn_cast_if_present<llvm::GlobalVariable>(address);
    if (!global || !global->hasInitializer() ||
        !global->getValueType()->isAggregateType())
      return nullptr;
    return global->getInitializer()->getAggregateElement(index);
  };
  auto addData = [&](llvm::Constant *data) {
    return new llvm::GlobalVariable(module, data->getType(),
                                    /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, data);
  };
  llvm::GlobalVariable *library = module.getNamedGlobal(abi::kLibrarySymbol);
  llvm::Constant *entry = getField(getField(library, 2), excerpt.entryPoint);
  if (!entry)
    return failure();
  library->replaceInitializer(llvm::ConstantStruct::getAnon(
      {getField(library, 0),
       addData(llvm::ConstantDataArray::getString(module.getContext(),
                                                  excerpt.description)),
       addData(entry)}));
  for (llvm::Function &function : module)
    for (StringRef name :
         {"target-cpu", "target-features", "tune-cpu", "prefer-vector-width"})
      function.removeFnAttr(name);
  return success();
}

FailureOr<Objects>
ingle::writeSharedLibrary(ModuleOp module, const Target &target,
                          ArrayRef<std::string> externals, StringRef path,
                          TimingScope &timing,
                          const std::optional<Excerpt> &excerpt) {
  Location nowhere = UnknownLoc::get(module.getContext());
  TimingScope step = timing.nest("Translate to LLVM IR");
  llvm::LLVMContext context;

  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, context, "model");
  if (!code)
    return failure();
  if (excerpt && failed(keepOnly(*code, *excerpt)))
    return emitError(nowhere) << "@" << abi::kLibrarySymbol
                              << " does not have the entry point of prepare";
  step.stop();
  llvm::Expected<Objects> objects =
      writeObjects(module.getContext(), *code, target, path, timing);
  if (!objects)
    return emitError(nowhere) << "cannot write the library: "
                              << llvm::toString(objects.takeError());
  llvm::append_range(objects->externals, externals);

  step = timing.nest("Link");
  if (llvm::Error error = linkObjects(*objects, target, path.str()))
    return emitError(nowhere)
           << "cannot link the library: " << llvm::toString(std::move(error));
  return std::move(*objects);
}
