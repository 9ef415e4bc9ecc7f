//===- Help.cpp - What --help shows ---------------------------------------===//

#include "Help.h"

#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

namespace cl = llvm::cl;

void ingle::hideLLVMOptions() {
  for (auto &[name, option] : cl::getRegisteredOptions())
    if (!name.starts_with("help") && name != "version" &&
        option->getOptionHiddenFlag() == cl::NotHidden)
      option->setHiddenFlag(cl::Hidden);
}

std::string ingle::arrangeHelp() {
  // Categories print in the order of their names.
  static cl::OptionCategory passes("All passes and pipelines");
  std::map<llvm::StringRef, llvm::StringRef> pipelines;
  for (auto &[name, option] : cl::getRegisteredOptions()) {
    if (const auto *pipeline = mlir::PassPipelineInfo::lookup(name)) {
      pipelines[name] = pipeline->getPassDescription();
      // One option holds every pass and pipeline.
      option->addCategory(passes);
    }
  }
  std::string overview = "Runs Ingle's passes on IR, and prints the "
                         "result.\n\nPIPELINES:\n";
  for (auto [name, description] : pipelines)
    overview += llvm::formatv("  --{0,-24} {1}\n", name, description);
  return overview;
}
