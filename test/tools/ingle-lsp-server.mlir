// RUN: ingle-lsp-server -lit-test < %s | FileCheck %s
{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"processId":1,"rootPath":"","capabilities":{}}}
// -----
{"jsonrpc":"2.0","method":"textDocument/didOpen","params":{"textDocument":{
  "uri":"test:///a.mlir","languageId":"mlir","version":1,
  "text":"func.func @f(%n: index) {\n  %m = te.bounded %n from 2 to 1\n  return\n}"
}}}
// CHECK: "method": "textDocument/publishDiagnostics"
// CHECK: "message": "'te.bounded' op
// -----
{"jsonrpc":"2.0","method":"textDocument/didOpen","params":{"textDocument":{
  "uri":"test:///b.mlir","languageId":"mlir","version":1,
  "text":"func.func private @f(i32 {ingle.nam})"
}}}
// CHECK: "message": "unknown attribute ingle.nam on argument 0 of @f"
// -----
{"jsonrpc":"2.0","id":1,"method":"shutdown"}
// -----
{"jsonrpc":"2.0","method":"exit"}
