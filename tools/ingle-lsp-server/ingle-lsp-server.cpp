//===- ingle-lsp-server.cpp - Ingle's dialects in an editor ---------------===//
//
// MLIR's server has no hook between reading a document and parsing it, and its
// parser crashes on some. So the server reads its messages through a filter,
// which reports such a document itself.
//
//===----------------------------------------------------------------------===//

#include "ingle/Pipelines/Registration.h"
#include "ingle/Support/Source.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Support/ToolUtilities.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/LSP/Transport.h"
#include "llvm/Support/thread.h"

#include <cstdio>

namespace json = llvm::json;
namespace lsp = llvm::lsp;

/// The server's own option, which exists only while it runs.
static lsp::JSONStreamStyle getStyle() {
  return *static_cast<llvm::cl::opt<lsp::JSONStreamStyle> *>(
      llvm::cl::getRegisteredOptions()["input-style"]);
}

template <typename T>
static std::optional<T> readParams(const json::Object &message,
                                   llvm::StringRef method) {
  const json::Value *params = message.get("params");
  json::Path::Root root;
  T result;
  if (message.getString("method") == method && params &&
      fromJSON(*params, result, root))
    return result;
  return std::nullopt;
}

namespace {
class MessageFilter {
public:
  MessageFilter(std::FILE *editor, const mlir::DialectRegistry &registry)
      : editor(editor), registry(registry) {}

  /// Gives the next bytes for the server, or none at the end.
  size_t read(char *bytes, size_t most);

private:
  /// What the server gets in a message's place, which may be nothing.
  std::string filter(std::string message);
  std::string update(const lsp::URIForFile &uri, int64_t version);

  std::FILE *editor;
  const mlir::DialectRegistry &registry;
  llvm::StringMap<std::string> documents;
  std::string unread;
};
} // namespace

size_t MessageFilter::read(char *bytes, size_t most) {
  lsp::JSONTransportInputOverFile input(editor, getStyle());
  while (unread.empty() && !input.isEndOfInput() && !input.hasError()) {
    std::string message;
    if (llvm::failed(input.readMessage(message)))
      continue;
    message = filter(std::move(message));
    if (message.empty())
      continue;
    if (getStyle() == lsp::JSONStreamStyle::Delimited)
      unread = message + "\n" + mlir::kDefaultSplitMarker + "\n";
    else
      unread = llvm::formatv("Content-Length: {0}\r\n\r\n{1}", message.size(),
                             message);
  }
  size_t count = unread.copy(bytes, most);
  unread.erase(0, count);
  return count;
}

std::string MessageFilter::filter(std::string message) {
  std::optional<json::Value> parsed =
      llvm::expectedToOptional(json::parse(message));
  const json::Object *object = parsed ? parsed->getAsObject() : nullptr;
  if (!object)
    return message;
  if (auto opened = readParams<lsp::DidOpenTextDocumentParams>(
          *object, "textDocument/didOpen")) {
    const lsp::TextDocumentItem &document = opened->textDocument;
    documents[document.uri.file()] = document.text;
    return update(document.uri, document.version);
  }
  if (auto changed = readParams<lsp::DidChangeTextDocumentParams>(
          *object, "textDocument/didChange")) {
    auto text = documents.find(changed->textDocument.uri.file());
    if (text == documents.end() ||
        llvm::failed(lsp::TextDocumentContentChangeEvent::applyTo(
            changed->contentChanges, text->second)))
      return "";
    return update(changed->textDocument.uri, changed->textDocument.version);
  }
  if (auto closed = readParams<lsp::DidCloseTextDocumentParams>(
          *object, "textDocument/didClose"))
    documents.erase(closed->textDocument.uri.file());
  return message;
}

/// The server may have missed a change, so each one opens the document anew.
std::string MessageFilter::update(const lsp::URIForFile &uri, int64_t version) {
  const std::string &text = documents[uri.file()];
  if (llvm::Error error = ingle::findParserCrash({text, uri.file()}, registry,
                                                 mlir::kDefaultSplitMarker)) {
    lsp::PublishDiagnosticsParams report(uri, version);
    lsp::Diagnostic &diagnostic = report.diagnostics.emplace_back();
    diagnostic.severity = lsp::DiagnosticSeverity::Error;
    diagnostic.message = toString(std::move(error));
    lsp::JSONTransport(editor, llvm::outs())
        .notify("textDocument/publishDiagnostics", toJSON(report));
    return "";
  }
  json::Object document{{"uri", toJSON(uri)},
                        {"languageId", "mlir"},
                        {"version", version},
                        {"text", text}};
  json::Value message = json::Object{
      {"jsonrpc", "2.0"},
      {"method", "textDocument/didOpen"},
      {"params", json::Object{{"textDocument", std::move(document)}}}};
  return llvm::formatv("{0}", message);
}

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ingle::registerDialects(registry);

  MessageFilter filter(stdin, registry);
  cookie_io_functions_t functions = {};
  functions.read = [](void *cookie, char *bytes, size_t most) -> ssize_t {
    return static_cast<MessageFilter *>(cookie)->read(bytes, most);
  };
  stdin = fopencookie(&filter, "r", functions);

  // MLIR recurses on what nests without brackets too, such as aliases.
  constexpr std::optional<unsigned> kStackBytes = 1 << 30;
  bool hasFailed = false;
  llvm::thread(kStackBytes, [&] {
    hasFailed = mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
  }).join();
  return hasFailed;
}
