//===- ingle-compile.cpp - Compiles IR to a saved model -------------------===//

#include "ingle/Backend/Remarks.h"
#include "ingle/Backend/Tuning/TuningRecords.h"
#include "ingle/Dialect/Ingle/IR/ValueNames.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Dialect/Torch/IR/TorchDialect.h"
#include "ingle/Driver/Driver.h"
#include "ingle/Pipelines/Pipelines.h"
#include "ingle/Pipelines/Registration.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Regex.h"

#include <csignal>

namespace cl = llvm::cl;

/// Every op that has a lowering has a record in the torch dialect.
static void listOps() {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<ingle::torch::TorchDialect>();
  for (mlir::RegisteredOperationName op : context.getRegisteredOperations())
    if (llvm::StringRef name = op.getStringRef();
        name.consume_front("torch.") &&
        !op.hasTrait<ingle::torch::Composite>() &&
        (name.starts_with("aten.") || name.starts_with("prims.") ||
         name.starts_with("quantized_decomposed.") ||
         name.starts_with("torchvision.")))
      llvm::outs() << name << "\n";
}

static mlir::LogicalResult printRecords(llvm::StringRef path) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<ingle::te::TEDialect>();
  mlir::ScopedDiagnosticHandler handler(
      &context, [](mlir::Diagnostic &diag) { ingle::printDiagnostic(diag); });
  mlir::FailureOr<ingle::TuningRecords> records =
      ingle::TuningRecords::read(path, &context);
  if (succeeded(records))
    (llvm::outs() << records->toJSON() << "\n").flush();
  return records;
}

/// MLIR would take a misspelt or malformed filter, and print nothing.
static bool matchesSomeCategory(const std::string &filter) {
  llvm::Regex whole("^(" + filter + ")$");
  return llvm::any_of(ingle::kRemarkCategories,
                      [&](llvm::StringRef name) { return whole.match(name); });
}

/// MLIR's own options for printing IR between passes.
static llvm::SmallVector<cl::Option *>
registerPrintingOptions(cl::OptionCategory &category) {
  // The options name passes.
  ingle::registerPasses();
  ingle::printNamesByDefault();
  mlir::registerMLIRContextCLOptions();
  mlir::registerPassManagerCLOptions();
  // Printing with --mlir-print-ir-module-scope needs the last.
  llvm::Regex names("^mlir-(print-(ir|debuginfo|local)|elide|"
                    "use-nameloc|disable-threading)");
  llvm::SmallVector<cl::Option *> options;
  for (auto &[name, option] : cl::getRegisteredOptions())
    if (names.match(name)) {
      option->addCategory(category);
      options.push_back(option);
    }
  return options;
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  llvm::setBugReportMsg("This is a bug in Ingle. Please report it with the "
                        "input and the lines below.\n");
  // A write past `ulimit -f` then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);

  cl::OptionCategory category("Options");
  cl::opt<std::string> input(cl::Positional, cl::Required,
                             cl::desc("<IR of any stage, or ->"),
                             cl::cat(category));
  cl::opt<std::string> output("o", cl::Required, cl::value_desc("folder"),
                              cl::desc("Where to save the model"),
                              cl::cat(category));
  cl::opt<std::string> weights(
      "weights", cl::value_desc("path"),
      cl::desc("A safetensors file or a checkpoint folder"), cl::cat(category));
  cl::opt<bool> strict(
      "strict", cl::init(true),
      cl::desc(
          "With =false, ignore tensors of --weights that the module lacks"),
      cl::cat(category));
  cl::opt<std::string> target(
      "target", cl::value_desc("name"),
      cl::desc(
          "host (the default), x86-64, x86-64-v2, x86-64-v3, x86-64-v3+vnni, "
          "x86-64-v4, x86-64-v4+vnni, x86-64-v4+bf16, aarch64, "
          "aarch64+dotprod, "
          "aarch64+i8mm, LLVM's name of a CPU, or a GPU such as "
          "cuda:sm_80"),
      cl::cat(category));
  cl::opt<std::string> precision(
      "precision", cl::value_desc("bf16|int8|int4|tf32"),
      cl::desc("Give the factors of products fewer bits"), cl::cat(category));
  cl::list<std::string> fullPrecision(
      "full-precision", cl::value_desc("layer,..."), cl::CommaSeparated,
      cl::desc("The layers that --precision leaves alone; * matches any text"),
      cl::cat(category));
  // For ingle.verify, which measures each layer's error.
  cl::opt<bool> switchPrecision(
      "switch-precision", cl::Hidden,
      cl::desc("Let the model's state choose which weights have fewer bits"),
      cl::cat(category));
  cl::opt<std::string> tuning("tuning", cl::value_desc("file"),
                              cl::desc("The records that ingle.tune wrote"),
                              cl::cat(category));
  cl::opt<std::string> staticLibrary(
      "static-library", cl::value_desc("name"),
      cl::desc("Also write lib<name>.a and <name>.h, to link into a program"),
      cl::cat(category));
  cl::opt<std::string> remarks(
      "remarks-filter", cl::value_desc("regex"),
      cl::desc("Print why optimizations were missed: fusion, grouping, "
               "schedule, or '.*' for all"),
      cl::cat(category));
  // For Python, which draws its own progress.
  cl::opt<bool> printSteps("print-steps", cl::Hidden,
                           cl::desc("Print each step as it begins"),
                           cl::cat(category));
  cl::opt<bool> timing("timing", cl::desc("Print the time that each step took"),
                       cl::cat(category));
  // For Python, which packs the weights itself.
  cl::opt<bool> keepHostPrepare(
      "keep-host-prepare", cl::Hidden,
      cl::desc("Also write prepare.so, if this CPU cannot run the library"),
      cl::cat(category));
  cl::opt<bool> list(
      "list-ops", cl::desc("Print the ATen ops that have a lowering, and exit"),
      cl::ValueDisallowed, cl::cat(category), cl::callback([](const bool &) {
        listOps();
        std::exit(0);
      }));
  // For Python's tuner, which has no reader of its own.
  cl::opt<std::string> records(
      "print-records", cl::Hidden, cl::value_desc("file"),
      cl::desc("Print a file of tuning records as JSON, and exit"),
      cl::cat(category), cl::callback([](const std::string &path) {
        std::exit(failed(printRecords(path)));
      }));
  cl::OptionCategory printing("Printing IR");
  llvm::SmallVector<cl::Option *> printers = registerPrintingOptions(printing);
  cl::HideUnrelatedOptions({&category, &printing});
  cl::ParseCommandLineOptions(argc, argv, "Compiles IR to a saved model\n");

  // As from an unset shell variable. Going on would drop the folder's weights.
  for (cl::opt<std::string> *path : {&weights, &tuning})
    if (path->getNumOccurrences() != 0 && path->empty())
      return path->error("the path is empty");
  if (staticLibrary.getNumOccurrences() != 0 && staticLibrary.empty())
    return staticLibrary.error("the name is empty");
  if (remarks.getNumOccurrences() != 0 && !matchesSomeCategory(remarks))
    return remarks.error(
        "'" + remarks + "' matches none of the categories " +
        llvm::join(llvm::ArrayRef(ingle::kRemarkCategories), ", ") +
        "; '.*' matches all");

  ingle::CompileOptions options{input,        output, weights,
                                std::nullopt, timing, printSteps};
  options.keepsHostPrepare = keepHostPrepare;
  options.staticLibrary = staticLibrary;
  options.isStrict = strict;
  options.remarksFilter = remarks;
  options.printsIR = llvm::any_of(printers, [](cl::Option *option) {
    return option->getNumOccurrences() != 0;
  });
  if (target.getNumOccurrences() != 0)
    options.target = target;
  mlir::DialectRegistry registry;
  ingle::registerDialects(registry);
  auto buildPipeline = [&](mlir::OpPassManager &pm, llvm::StringRef chosen) {
    ingle::buildToLLVMPipeline(pm, {chosen.str(), tuning, precision,
                                    llvm::to_vector(fullPrecision),
                                    switchPrecision});
  };
  return mlir::failed(ingle::compile(options, registry, buildPipeline));
}
