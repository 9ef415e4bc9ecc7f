import json

from conftest import run_tool


def test_a_document_may_nest_deeply():
    text = f"module attributes {{test.a = {'[' * 100_000}"
    document = {"uri": "test:///a.mlir", "languageId": "mlir", "version": 1, "text": text}
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    session = "\n// -----\n".join(json.dumps({"jsonrpc": "2.0", **item}) for item in messages)
    replies = run_tool("ingle-lsp-server", "-lit-test", text=session + "\n")
    assert "expected attribute value" in replies
