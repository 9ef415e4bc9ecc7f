//===- TaskHash.cpp - What identifies a task ------------------------------===//

#include "TaskHash.h"

#include "ingle/Runtime/Targets.h"
#include "ingle/Support/Walks.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

/// Stored records hold hashes, so what has been respelt since is hashed in its
/// first spelling.
static std::string restoreSpellings(std::string text) {
  const std::pair<StringRef, StringRef> spellings[] = {
      {"\"te.dot\"", "\"te.dot_pairs\""},
      {" <{lhsElement = bf16, rhsElement = bf16}>", ""}};
  for (auto [now, first] : spellings)
    text = llvm::join(llvm::to_vector(llvm::split(text, now)), first);
  return text;
}

std::string ingle::hashTask(func::FuncOp task) {
  OwningOpRef<func::FuncOp> bare = func::FuncOp::create(
      task.getLoc(), /*name=*/"task", task.getFunctionType());
  IRMapping mapping;
  task.getBody().cloneInto(&bare->getBody(), mapping);
  return llvm::utohexstr(
      llvm::xxh3_64bits(restoreSpellings(printForHash(*bare))),
      /*LowerCase=*/true,
      /*Width=*/16);
}

StringRef ingle::getRecordTarget(StringRef target) {
  const TargetSpec *own = findTargetSpec(target);
  if (!own || own->architecture == Architecture::NVPTX)
    return target;
  auto isOwnButForDots = [&](const TargetSpec &spec) {
    using enum Feature;
    return (spec.features + AVX512VNNI + AVXVNNI + DotProd + I8MM)
        .contains(own->features);
  };
  return llvm::find_if(kTargets, isOwnButForDots)->name;
}
