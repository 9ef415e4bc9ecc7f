//===- SourceNames.cpp - Keeping the names that the input has -------------===//
//
// MlirOptMain owns the parser, and does not share its state. But a location
// that the parser made points into the text: at the name of a block's argument,
// or at the name of an op, just after those of its results.
//
//===----------------------------------------------------------------------===//

#include "SourceNames.h"

#include "ingle/Dialect/Ingle/IR/ValueNames.h"

#include "mlir/IR/OpImplementation.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

/// The name after the % that `text` starts with, unless it is a number that the
/// printer gave.
static StringRef readValueName(StringRef text) {
  if (!text.consume_front("%"))
    return "";
  StringRef name = text.take_while(
      [](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); });
  StringRef number = name;
  number.consume_front("arg");
  return llvm::all_of(number, llvm::isDigit) ? "" : name;
}

/// The first name in the `%a, %b:2 =` that `text` ends with. The results are
/// counted, since a comment before them may end with a comma too.
static StringRef readResultName(StringRef text, int64_t numResults) {
  StringRef name;
  for (StringRef separator = "="; numResults > 0; separator = ",") {
    text = text.rtrim();
    size_t start = text.consume_back(separator) ? text.rfind('%') : text.npos;
    if (start == text.npos)
      return "";
    StringRef group = text.substr(start);
    name = readValueName(group);
    unsigned count = 0;
    numResults -= to_integer(group.split(':').second.trim(), count) ? count : 1;
    text = text.take_front(start);
  }
  return name;
}

namespace {
class SourceNamer : public PassInstrumentation {
public:
  explicit SourceNamer(llvm::SourceMgr &sources) : sources(sources) {}

  void runBeforePass(Pass *, Operation *root) override {
    if (std::exchange(isDone, true))
      return;
    root->walk([&](Operation *op) {
      nameResults(op);
      for (Region &region : op->getRegions())
        nameArguments(region);
    });
  }

private:
  std::pair<StringRef, StringRef> splitTextAt(Location loc);
  void nameResults(Operation *op);
  void nameArguments(Region &region);

  llvm::SourceMgr &sources;
  bool isDone = false;
};
} // namespace

/// Both parts are empty if `loc` is anything but a place in the text.
std::pair<StringRef, StringRef> SourceNamer::splitTextAt(Location loc) {
  unsigned id = sources.getMainFileID();
  const llvm::MemoryBuffer &file = *sources.getMemoryBuffer(id);
  auto place = dyn_cast<FileLineColLoc>(loc);
  if (!place || place.getFilename() != file.getBufferIdentifier())
    return {};
  SMLoc line = sources.FindLocForLineAndColumn(id, place.getLine(), 1);
  if (!line.isValid())
    return {};
  size_t at = line.getPointer() - file.getBufferStart() + place.getColumn() - 1;
  return {file.getBuffer().take_front(at), file.getBuffer().substr(at)};
}

void SourceNamer::nameResults(Operation *op) {
  if (op->getNumResults() == 0 || ingle::namesItself(op))
    return;
  StringRef name =
      readResultName(splitTextAt(op->getLoc()).first, op->getNumResults());
  if (!name.empty())
    op->setLoc(ingle::addValueName(op->getLoc(), name));
}

void SourceNamer::nameArguments(Region &region) {
  // The indices of a compute are named for their axes, which passes reorder.
  DenseSet<Value> namedByOp;
  if (auto op = dyn_cast<OpAsmOpInterface>(region.getParentOp()))
    op.getAsmBlockArgumentNames(
        region, [&](Value value, StringRef) { namedByOp.insert(value); });
  for (Block &block : region)
    for (BlockArgument argument : block.getArguments()) {
      StringRef name = readValueName(splitTextAt(argument.getLoc()).second);
      if (!name.empty() && !namedByOp.contains(argument))
        argument.setLoc(ingle::addValueName(argument.getLoc(), name));
    }
}

void ingle::keepSourceNames(PassManager &passes, llvm::SourceMgr &sources) {
  passes.addInstrumentation(std::make_unique<SourceNamer>(sources));
}
