//===- Source.cpp - Reading a file of IR ----------------------------------===//

#include "ingle/Support/Source.h"

#include "ingle/Support/Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/SmallString.h"

using namespace mlir;

/// The parser recurses, and would run out of stack.
static constexpr size_t kMaxOpenBrackets = ingle::kMaxNestingDepth;

/// Whether too many brackets are open at once, outside strings and comments.
static bool nestsTooDeeply(StringRef text) {
  SmallString<kMaxOpenBrackets> open;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    char previous = i == 0 ? ' ' : text[i - 1];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i)
        i += text[i] == '\\';
    } else if (c == '/' && previous == '/') {
      i = std::min(text.find('\n', i), text.size());
    } else if (c == '(' || c == '[' || c == '{' || c == '<') {
      open.push_back(c);
      if (open.size() > kMaxOpenBrackets)
        return true;
    } else if (c == '>' && previous != '-' && open.ends_with("<")) {
      open.pop_back();
    } else if (c == ')' || c == ']' || c == '}') {
      // A '<' that is still open was a comparison.
      open.resize(open.str().rtrim('<').size());
      if (!open.empty())
        open.pop_back();
    }
  }
  return false;
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
ingle::readSource(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return llvm::createStringError("cannot read '" + path +
                                   "': " + file.getError().message());
  if (isBytecode(**file))
    return std::move(*file);
  StringRef name = (*file)->getBufferIdentifier(), text = (*file)->getBuffer();
  if (nestsTooDeeply(text))
    return llvm::createStringError("'" + name + "' nests brackets more than " +
                                   Twine(kMaxOpenBrackets) + " deep");
  // Some editors start a text with a byte-order mark.
  if (text.consume_front("\xEF\xBB\xBF"))
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  return std::move(*file);
}
