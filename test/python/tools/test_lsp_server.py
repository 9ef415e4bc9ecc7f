import json

from conftest import run_tool

URI = "file:///a.mlir"
CONCAT = """// -----
func.func @f(%a: tensor<2xf32>) {
  %0 = tensor.concat dim(
-1000000000000
  ) %a, %a : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return
}
"""


def diagnose(text, *edits):
    """The messages for a document, and for it after each edit, which replaces one line."""
    document = {"uri": URI, "languageId": "mlir", "version": 0, "text": text}
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
    ]
    for version, (line, new) in enumerate(edits, 1):
        span = {"start": {"line": line, "character": 0}, "end": {"line": line + 1, "character": 0}}
        changes = [{"range": span, "text": new + "\n"}]
        params = {"textDocument": {"uri": URI, "version": version}, "contentChanges": changes}
        messages.append({"method": "textDocument/didChange", "params": params})
    messages += [{"id": 1, "method": "shutdown"}, {"method": "exit"}]
    bodies = (json.dumps({"jsonrpc": "2.0", **message}) for message in messages)
    session = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    replies = run_tool("ingle-lsp-server", text=session).split("Content-Length: ")[2:-1]
    reports = [json.loads(reply[reply.index("{") :])["params"] for reply in replies]
    return [" ".join(item["message"] for item in report["diagnostics"]) for report in reports]


def test_a_document_that_nests_too_deeply_is_reported():
    (message,) = diagnose(f"module attributes {{test.a = {'[' * 100_000}")
    assert "nests brackets more than 512 deep" in message


def test_an_op_that_crashes_mlir_is_reported_and_can_be_mended():
    first, mended, mistyped, last = diagnose(CONCAT, (3, "0"), (3, "x"), (3, "-1000000000000"))
    assert "the tensor.concat at /a.mlir:3 is malformed" in first
    assert (mended, last) == ("", first)
    assert "expected attribute value" in mistyped
