//===- ValueNames.cpp - The names under which values print ----------------===//

#include "ingle/Dialect/Ingle/IR/ValueNames.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;
using namespace ingle;

/// The key in the metadata of the location under a value name. Metadata that is
/// a plain string names the op that the importer has decomposed.
static constexpr StringLiteral kValueNameMark = "value_name";

Location ingle::addValueName(Location loc, StringRef name) {
  Builder builder(loc.getContext());
  DictionaryAttr mark = builder.getDictionaryAttr(
      NamedAttribute(kValueNameMark, builder.getUnitAttr()));
  return NameLoc::get(builder.getStringAttr(name),
                      builder.getFusedLoc({loc}, mark));
}

bool ingle::isValueName(NameLoc loc) {
  auto marked = dyn_cast<FusedLocWith<DictionaryAttr>>(loc.getChildLoc());
  return marked && marked.getMetadata().contains(kValueNameMark);
}

bool ingle::namesItself(Operation *op) {
  if (!op->hasTrait<OpTrait::ConstantLike>())
    return false;
  return llvm::none_of(op->getAttrs(), [](NamedAttribute attr) {
    auto elements = dyn_cast<ElementsAttr>(attr.getValue());
    return elements && isa<TensorType>(elements.getType());
  });
}

void ingle::printNamesByDefault() {
  registerAsmPrinterCLOptions();
  static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions()["mlir-use-nameloc-as-prefix"])
      ->setInitialValue(true);
}

/// The source line in `loc`, if that has a name too.
static Location dropNames(Location loc) {
  if (!loc->findInstanceOf<NameLoc>())
    return loc;
  if (auto line = loc->findInstanceOf<FileLineColLoc>())
    return line;
  return UnknownLoc::get(loc.getContext());
}

static void nameIndices(LoopLikeOpInterface loop) {
  for (Value index :
       loop.getLoopInductionVars().value_or(SmallVector<Value>())) {
    // An index that has a location of its own was written by hand.
    if (index.getLoc() == loop.getLoc() &&
        index.getLoc()->findInstanceOf<NameLoc>())
      index.setLoc(addValueName(dropNames(index.getLoc()), "i"));
  }
}

namespace {
struct NameKeeper : PassInstrumentation {
  void runAfterPass(Pass *, Operation *root) override {
    root->walk([](Operation *op) {
      if (namesItself(op))
        op->setLoc(dropNames(op->getLoc()));
      else if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
        nameIndices(loop);
    });
  }
};
} // namespace

void ingle::keepNamesReadable(PassManager &passes) {
  passes.addInstrumentation(std::make_unique<NameKeeper>());
}
