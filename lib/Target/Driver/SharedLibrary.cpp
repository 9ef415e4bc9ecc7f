//===- SharedLibrary.cpp - From the LLVM dialect to a .so -----------------===//

#include "SharedLibrary.h"

#include "Builtins.h"
#include "ingle/Runtime/ABI.h"

#include "lld/Common/Driver.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace ingle;

/// Schedules have unrolled and vectorised the kernels already. What is left is
/// to share and hoist address arithmetic.
static constexpr StringLiteral kPasses =
    "globaldce,function(sroa,early-cse,simplifycfg,"
    "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),simplifycfg)";

static std::unique_ptr<llvm::TargetMachine>
createMachine(const TargetDescription &target) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  llvm::Triple triple(target.triple);
  std::string unused;

  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, target.name, /*Features=*/"",
                                llvm::TargetOptions(), llvm::Reloc::PIC_));
}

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
    for (StringRef name : {"target-cpu", "tune-cpu", "prefer-vector-width"})
      function.removeFnAttr(name);
  return success();
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(components);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

static llvm::Error writeObject(llvm::Module &module,
                               llvm::TargetMachine &machine, StringRef path) {
  SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr,
                              llvm::CodeGenFileType::ObjectFile);
  passes.run(module);
  return llvm::writeToOutput(path, [&](raw_ostream &file) {
    file << object;
    return llvm::Error::success();
  });
}

/// The file of a system library, which needs no development package.
static std::string findSystemLibrary(const char *name) {
  link_map *map = nullptr;
  void *handle = dlopen(name, RTLD_LAZY);
  if (!handle ||
      dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map)) != 0)
    return name;
  return map->l_name;
}

static llvm::Error linkObjects(const std::string &object,
                               const std::string &builtins,
                               const std::string &path) {
  std::string libm = findSystemLibrary(LIBM_SO);
  std::string libc = findSystemLibrary(LIBC_SO);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  lld::Result result = lld::lldMain(
      {"ld.lld", "-shared", "--no-undefined", "--eh-frame-hdr", "--build-id",
       "--threads=1", "-z", "now", "-o", path.c_str(), object.c_str(),
       "--start-lib", builtins.c_str(), "--end-lib", "--as-needed",
       libm.c_str(), libc.c_str()},
      stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return llvm::createStringError(StringRef(messages).trim());
  return llvm::Error::success();
}

LogicalResult ingle::writeSharedLibrary(ModuleOp module,
                                        const TargetDescription &target,
                                        StringRef path, TimingScope &timing,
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
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(target);
  llvm::SMDiagnostic unused;
  std::unique_ptr<llvm::Module> builtins =
      llvm::parseAssemblyString(kBuiltins, unused, context);
  for (llvm::Module *part : {code.get(), builtins.get()}) {
    part->setTargetTriple(machine->getTargetTriple());
    part->setDataLayout(machine->createDataLayout());
  }

  step = timing.nest("Optimize LLVM IR");
  optimize(*code, *machine);

  step = timing.nest("Generate machine code");
  std::string object = (path + ".o").str();
  std::string builtinsObject = (path + ".builtins.o").str();
  if (llvm::Error error =
          llvm::joinErrors(writeObject(*code, *machine, object),
                           writeObject(*builtins, *machine, builtinsObject)))
    return emitError(nowhere)
           << "cannot write " << llvm::toString(std::move(error));

  step = timing.nest("Link");
  if (llvm::Error error = linkObjects(object, builtinsObject, path.str()))
    return emitError(nowhere)
           << "cannot link the library: " << llvm::toString(std::move(error));
  return success();
}
