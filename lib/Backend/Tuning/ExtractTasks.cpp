//===- ExtractTasks.cpp - A list of the distinct tasks --------------------===//

#include "TaskHash.h"
#include "ingle/Backend/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"

#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/JSON.h"

namespace ingle {
#define GEN_PASS_DEF_EXTRACTTASKS
#include "ingle/Backend/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

namespace {
struct ExtractTasksPass : ingle::impl::ExtractTasksBase<ExtractTasksPass> {
  struct Entry {
    StringRef name;
    size_t count = 0;
  };

  void runOnOperation() override {
    SymbolTableCollection tables;
    SymbolUserMap users(tables, getOperation());
    llvm::MapVector<std::string, Entry, llvm::StringMap<unsigned>> entries;
    for (func::FuncOp task : getOperation().getOps<func::FuncOp>())
      if (task->hasAttr(kTaskAttr))
        entries.try_emplace(hashTask(task), Entry{task.getName()})
            .first->second.count += users.getUsers(task).size();
    for (const auto &[hash, entry] : entries)
      llvm::errs() << llvm::json::Value(
                          llvm::json::Object{{"count", entry.count},
                                             {"hash", hash},
                                             {"name", entry.name.str()}})
                   << "\n";
    markAllAnalysesPreserved();
  }
};
} // namespace
