//===- Source.cpp - Reading a file of IR ----------------------------------===//

#include "ingle/Support/Source.h"

#include "ForeignFiles.h"
#include "ingle/Support/Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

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

static llvm::Error checkNesting(llvm::MemoryBufferRef source) {
  if (isBytecode(source) || !nestsTooDeeply(source.getBuffer()))
    return llvm::Error::success();
  return llvm::createStringError("'" + source.getBufferIdentifier() +
                                 "' nests brackets more than " +
                                 Twine(kMaxOpenBrackets) + " deep");
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
ingle::readSource(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return llvm::createStringError("cannot read '" + path +
                                   "': " + file.getError().message());
  StringRef name = (*file)->getBufferIdentifier(), text = (*file)->getBuffer();
  if (StringRef kind = describeForeignFile(text); !kind.empty())
    return llvm::createStringError("'" + name + "' is not MLIR, but " + kind);
  // Some editors start a text with a byte-order mark.
  if (text.consume_front("\xEF\xBB\xBF"))
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  return std::move(*file);
}

static bool crashes(function_ref<void()> step) {
  llvm::CrashRecoveryContext::Enable();
  bool hasEnded = llvm::CrashRecoveryContext().RunSafely(step);
  llvm::CrashRecoveryContext::Disable();
  return !hasEnded;
}

/// Such as "the gpu.launch at f.mlir:3". The module's text comes after
/// `linesAbove` others in `file`.
static std::string describeOp(Operation *op, StringRef file,
                              size_t linesAbove) {
  std::string name = op->getName().getStringRef().str();
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    return llvm::formatv(
        "the {0} at {1}:{2}", name, place.getFilename().getValue(),
        place.getLine() + (place.getFilename() == file ? linesAbove : 0));
  return "a " + name;
}

/// Names the innermost op whose verifier crashes.
static std::string findCulprit(ModuleOp module, StringRef file,
                               size_t linesAbove) {
  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
  Operation *culprit = nullptr;
  auto verifyEach = [&] {
    module->walk([&](Operation *op) {
      culprit = op;
      (void)verify(op, /*verifyRecursively=*/false);
    });
  };
  if (!crashes(verifyEach) || !culprit)
    return "an op";
  return describeOp(culprit, file, linesAbove);
}

/// The verifiers of gpu.launch and gpu.func slice their block's arguments by
/// this count, which they check only with arithmetic that wraps. What they then
/// read crashes only now and then, so a trial cannot be relied on to show it.
static constexpr StringLiteral kTrustedCount = "workgroup_attributions";

static Operation *findWrongCount(ModuleOp module) {
  Operation *found = nullptr;
  module->walk([&](Operation *op) {
    if (op->getNumRegions() == 0 ||
        op->getName().getDialectNamespace() != "gpu")
      return;
    auto count = op->getAttrOfType<IntegerAttr>(kTrustedCount);
    Region &body = op->getRegion(0);
    if (count && (!count.getType().isSignlessInteger() ||
                  count.getValue().isNegative() ||
                  count.getValue().ugt(body.getNumArguments())))
      found = op;
  });
  return found;
}

static llvm::Expected<OwningOpRef<ModuleOp>>
parseAndVerify(std::unique_ptr<llvm::MemoryBuffer> source, MLIRContext &context,
               size_t linesAbove) {
  std::string name = source->getBufferIdentifier().str();
  std::string foreignWriter = ingle::describeForeignBytecode(*source);
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(source), llvm::SMLoc());
  // A crash is caught only on the thread that expects it.
  bool hasThreads = context.isMultithreadingEnabled();
  context.disableMultithreading();
  OwningOpRef<ModuleOp> module;
  Operation *miscounted = nullptr;
  bool hasCrashed = crashes([&] {
    module = parseSourceFile<ModuleOp>(
        sources, ParserConfig(&context, /*verifyAfterParse=*/false));
    miscounted = module ? findWrongCount(*module) : nullptr;
    if (module && !miscounted && failed(verify(*module)))
      module = nullptr;
  });
  if (!module && !foreignWriter.empty())
    return llvm::createStringError("cannot read '" + name + "': it is " +
                                   foreignWriter);
  if (hasCrashed)
    return llvm::createStringError(llvm::formatv(
        "cannot read '{0}': {1} is malformed in a way that MLIR does not "
        "check; compare its attributes and types with the op's documentation",
        name, module ? findCulprit(*module, name, linesAbove) : "an op"));
  context.enableMultithreading(hasThreads);
  if (miscounted)
    return llvm::createStringError(llvm::formatv(
        "cannot read '{0}': '{1}' of {2} must be a signless integer from 0 to "
        "the number of its block's arguments",
        name, kTrustedCount, describeOp(miscounted, name, linesAbove)));
  return module;
}

llvm::Expected<OwningOpRef<ModuleOp>>
ingle::parseSource(std::unique_ptr<llvm::MemoryBuffer> source,
                   MLIRContext &context) {
  if (llvm::Error error = checkNesting(*source))
    return error;
  return parseAndVerify(std::move(source), context, /*linesAbove=*/0);
}

llvm::Error ingle::findParserCrash(llvm::MemoryBufferRef source,
                                   const DialectRegistry &registry,
                                   StringRef splitMarker) {
  if (llvm::Error error = checkNesting(source))
    return error;
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.getDiagEngine().registerHandler([](Diagnostic &) {});
  SmallVector<StringRef> parts = {source.getBuffer()};
  if (!splitMarker.empty() && !isBytecode(source))
    parts.pop_back_val().split(parts, splitMarker);
  size_t linesAbove = 0;
  for (StringRef part : parts) {
    auto text = llvm::MemoryBuffer::getMemBufferCopy(
        part, source.getBufferIdentifier());
    if (llvm::Error error =
            parseAndVerify(std::move(text), context, linesAbove).takeError())
      return error;
    linesAbove += part.count('\n');
  }
  return llvm::Error::success();
}
