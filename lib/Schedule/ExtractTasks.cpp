//===- ExtractTasks.cpp - A list of the distinct tasks --------------------===//

#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Schedule/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

namespace ingle {
#define GEN_PASS_DEF_EXTRACTTASKS
#include "ingle/Schedule/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

/// MLIR's own hashes differ from one process to the next, so this takes text.
static uint64_t hashTask(func::FuncOp task) {
  OwningOpRef<func::FuncOp> bare = func::FuncOp::create(
      task.getLoc(), /*name=*/"task", task.getFunctionType());
  IRMapping mapping;
  task.getBody().cloneInto(&bare->getBody(), mapping);
  std::string text;
  llvm::raw_string_ostream stream(text);
  // Flags of the command line, such as one that elides constants, must not
  // count.
  bare->print(stream, OpPrintingFlags()
                          .printGenericOpForm()
                          .useLocalScope()
                          .enableDebugInfo(false)
                          .printNameLocAsPrefix(false)
                          .elideLargeElementsAttrs(INT64_MAX));
  return llvm::xxh3_64bits(text);
}

namespace {
struct ExtractTasksPass : ingle::impl::ExtractTasksBase<ExtractTasksPass> {
  struct Entry {
    StringRef name;
    size_t count = 0;
  };

  void runOnOperation() override {
    SymbolTableCollection tables;
    SymbolUserMap users(tables, getOperation());
    llvm::MapVector<uint64_t, Entry> entries;
    for (func::FuncOp task : getOperation().getOps<func::FuncOp>())
      if (task->hasAttr(te::kTaskAttr))
        entries.try_emplace(hashTask(task), Entry{task.getName()})
            .first->second.count += users.getUsers(task).size();
    for (const auto &[hash, entry] : entries)
      llvm::errs() << llvm::json::Value(llvm::json::Object{
                          {"count", entry.count},
                          {"hash", llvm::utohexstr(hash, /*LowerCase=*/true,
                                                   /*Width=*/16)},
                          {"name", entry.name.str()}})
                   << "\n";
    markAllAnalysesPreserved();
  }
};
} // namespace
