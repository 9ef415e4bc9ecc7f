//===- MachineCode.cpp - From LLVM IR to object files ---------------------===//

#include "MachineCode.h"

#include "ArmDotProducts.h"
#include "Builtins.h"
#include "Divisions.h"
#include "Files.h"

#include "mlir/IR/Threading.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/SplitModule.h"

using namespace mlir;
using namespace ingle;

/// Schedules have unrolled and vectorised the kernels already. What is left is
/// to share and hoist address arithmetic.
static constexpr StringLiteral kPasses =
    "globaldce,function(lower-expect,sroa,early-cse,simplifycfg,"
    "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
    "select-arm-dot-products,multiply-by-reciprocals,simplifycfg)";

/// The parts depend on the code alone, so any machine makes the same library.
static constexpr unsigned kInstructionsPerPart = 1000;
static constexpr unsigned kMaxParts = 16;

static std::unique_ptr<llvm::TargetMachine>
createMachine(const Target &target) {
  llvm::Triple triple(target.codegen.triple);
  std::string unused;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, target.codegen.cpu,
                                target.codegen.features, llvm::TargetOptions(),
                                llvm::Reloc::PIC_));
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
  builder.registerPipelineParsingCallback(
      [&](StringRef name, llvm::FunctionPassManager &passes, auto) {
        if (name == "multiply-by-reciprocals")
          passes.addPass(MultiplyByReciprocalsPass());
        else if (name == "select-arm-dot-products")
          passes.addPass(SelectArmDotProductsPass());
        else
          return false;
        return true;
      });
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

/// A short copy becomes loads and stores, and LLVM takes quadratic time and
/// memory to order those of a block. A model with many states has many copies.
static void callLibcForCopies(llvm::BasicBlock &block) {
  constexpr size_t kMaxInlineCopies = 16;
  SmallVector<llvm::MemCpyInst *> copies;
  for (llvm::Instruction &instruction : block)
    if (auto *copy = dyn_cast<llvm::MemCpyInst>(&instruction))
      copies.push_back(copy);
  if (copies.size() <= kMaxInlineCopies)
    return;
  llvm::IRBuilder<> builder(block.getContext());
  llvm::Type *pointer = builder.getPtrTy(), *size = builder.getInt64Ty();
  llvm::FunctionCallee callee = block.getModule()->getOrInsertFunction(
      "memcpy", pointer, pointer, pointer, size);
  for (llvm::MemCpyInst *copy : copies) {
    builder.SetInsertPoint(copy);
    builder
        .CreateCall(callee, {copy->getRawDest(), copy->getRawSource(),
                             builder.CreateZExt(copy->getLength(), size)})
        ->addFnAttr(llvm::Attribute::NoBuiltin);
    copy->eraseFromParent();
  }
}

static void setMachine(llvm::Module &module, llvm::TargetMachine &machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
}

llvm::Error ingle::writeObject(llvm::Module &module, const Target &target,
                               StringRef path) {
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(target);
  setMachine(module, *machine);
  SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr,
                               llvm::CodeGenFileType::ObjectFile);
  passes.run(module);
  return writeFile(path, object);
}

/// Gives bitcode, since each thread needs a context of its own.
static SmallVector<SmallString<0>> splitIntoParts(llvm::Module &code) {
  unsigned count = std::clamp(code.getInstructionCount() / kInstructionsPerPart,
                              1U, kMaxParts);
  SmallVector<SmallString<0>> parts;
  llvm::SplitModule(
      code, count,
      [&](std::unique_ptr<llvm::Module> part) {
        llvm::raw_svector_ostream stream(parts.emplace_back());
        llvm::WriteBitcodeToFile(*part, stream);
      },
      /*PreserveLocals=*/false, /*RoundRobin=*/true);
  return parts;
}

static llvm::Error writePart(StringRef bitcode, const Target &target,
                             StringRef path) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> part = llvm::cantFail(
      llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "model"), context));
  return writeObject(*part, target, path);
}

llvm::Expected<Objects> ingle::writeObjects(MLIRContext *context,
                                            llvm::Module &code,
                                            const Target &target,
                                            StringRef prefix,
                                            TimingScope &timing) {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(target);
  llvm::SMDiagnostic unused;
  std::unique_ptr<llvm::Module> builtins =
      llvm::parseAssemblyString(kBuiltins, unused, code.getContext());
  setMachine(code, *machine);

  TimingScope step = timing.nest("Optimize LLVM IR");
  optimize(code, *machine);
  for (llvm::Function &function : code)
    llvm::for_each(function, callLibcForCopies);

  step = timing.nest("Generate machine code");
  SmallVector<SmallString<0>> parts = splitIntoParts(code);
  Objects objects{SmallVector<std::string>(parts.size()),
                  (prefix + ".builtins.o").str()};
  if (llvm::Error error = writeObject(*builtins, target, objects.builtins))
    return error;
  SmallVector<std::string> errors(parts.size());
  parallelFor(context, 0, parts.size(), [&](size_t i) {
    objects.parts[i] = (prefix + "." + Twine(i) + ".o").str();
    errors[i] = llvm::toString(writePart(parts[i], target, objects.parts[i]));
  });
  for (const std::string &error : errors)
    if (!error.empty())
      return llvm::createStringError(error);
  return objects;
}
