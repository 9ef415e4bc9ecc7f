ingle_tablegen(TorchTypes.td
  TorchDialect.h.inc -gen-dialect-decls
  TorchDialect.cpp.inc -gen-dialect-defs
  TorchTypes.h.inc -gen-typedef-decls
  TorchTypes.cpp.inc -gen-typedef-defs
)
ingle_tablegen(TorchOps.td
  TorchOps.h.inc -gen-op-decls
  TorchOps.cpp.inc -gen-op-defs
)
ingle_tablegen(AtenOps.td
  AtenOps.h.inc -gen-op-decls
  AtenOps.cpp.inc -gen-op-defs
)
ingle_tablegen(TorchCOps.td
  TorchCDialect.h.inc "-gen-dialect-decls -dialect=torch_c"
  TorchCDialect.cpp.inc "-gen-dialect-defs -dialect=torch_c"
  TorchCOps.h.inc -gen-op-decls
  TorchCOps.cpp.inc -gen-op-defs
)
