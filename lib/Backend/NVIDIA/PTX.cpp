//===- PTX.cpp - From a GPU's modules to PTX ------------------------------===//
//
// Upstream's serializer looks for a toolkit, so the library would depend on the
// machine that made it.
//
//===----------------------------------------------------------------------===//

#include "NVIDIABackend.h"

#include "ingle/Dialect/Ingle/IR/Symbols.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace ingle;

/// The bits of a register, by LLVM's names for them, or 0 for other text.
static unsigned getRegisterBits(StringRef operand) {
  return StringSwitch<unsigned>(operand.rtrim("0123456789"))
      .Case("%rs", 16)
      .Case("%r", 32)
      .Case("%rd", 64)
      .Default(0);
}

/// A store may take the low bits of a wider register. If an op on floats wrote
/// that, NVIDIA's assembler (seen in CUDA 13.0) converts the float's value to
/// an integer instead. Moving the register onto itself makes it plain bits, and
/// costs no instruction.
static std::string guardNarrowingStores(StringRef ptx) {
  std::string guarded;
  llvm::raw_string_ostream stream(guarded);
  for (StringRef line : llvm::split(ptx, '\n')) {
    // As in "st.global.v2.b16 [%rd1], {%r2, %r3};".
    auto [opcode, operands] = llvm::getToken(line);
    unsigned storedBits = 0;
    if (opcode.starts_with("st.") &&
        llvm::to_integer(opcode.rsplit('.').second.drop_front(), storedBits)) {
      SmallVector<StringRef> values;
      llvm::SplitString(operands.split(']').second, values, ",{}; \t");
      for (StringRef value : values)
        if (unsigned bits = getRegisterBits(value); bits > storedBits)
          stream << "\tmov.b" << bits << " \t" << value << ", " << value
                 << ";\n";
    }
    stream << line << '\n';
  }
  return guarded;
}

static FailureOr<std::string> compileToPTX(gpu::GPUModuleOp module,
                                           const Target &target) {
  llvm::Triple triple(target.codegen.triple);
  std::string unused;
  std::unique_ptr<llvm::TargetMachine> machine(
      llvm::TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, target.codegen.cpu,
                                target.codegen.features, llvm::TargetOptions(),
                                std::nullopt));
  // By the default layout, each access to an i64 would be split in two.
  module->setAttr(
      LLVM::LLVMDialect::getDataLayoutAttrName(),
      StringAttr::get(module.getContext(),
                      machine->createDataLayout().getStringRepresentation()));
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code = translateModuleToLLVMIR(module, context);
  if (!code)
    return failure();
  code->setTargetTriple(triple);
  llvm::cantFail(makeOptimizingTransformer(/*optLevel=*/3, /*sizeLevel=*/0,
                                           machine.get())(code.get()));

  SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  {
    // The text is whole only once its printer has gone.
    llvm::legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, stream, nullptr,
                                 llvm::CodeGenFileType::AssemblyFile);
    passes.run(*code);
  }
  return guardNarrowingStores(ptx);
}

LogicalResult NVIDIABackend::embedKernels(ModuleOp module) const {
  auto kernels = llvm::to_vector(module.getOps<gpu::GPUModuleOp>());
  if (kernels.empty())
    return success();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();

  SymbolTable symbols(module);
  auto embed = [&](gpu::GPUModuleOp kernel) {
    auto global =
        symbols.lookup<LLVM::GlobalOp>((kernel.getName() + kPTXSuffix).str());
    // Nothing launches it.
    if (!global)
      return success();
    FailureOr<std::string> ptx = compileToPTX(kernel, target);
    if (failed(ptx))
      return failure();
    ptx->push_back('\0');
    Builder builder(module.getContext());
    global.setValueAttr(builder.getStringAttr(*ptx));
    global.setGlobalType(
        LLVM::LLVMArrayType::get(builder.getI8Type(), ptx->size()));
    global.setLinkage(LLVM::Linkage::Private);
    return success();
  };
  if (failed(failableParallelForEach(module.getContext(), kernels, embed)))
    return failure();
  for (gpu::GPUModuleOp kernel : kernels)
    kernel.erase();
  return success();
}
