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
ingle_tablegen(TorchCOps.td
  TorchCDialect.h.inc "-gen-dialect-decls -dialect=torch_c"
  TorchCDialect.cpp.inc "-gen-dialect-defs -dialect=torch_c"
  TorchCOps.h.inc -gen-op-decls
  TorchCOps.cpp.inc -gen-op-defs
)

# Only LLVM's own TableGen writes tables.
set(LLVM_TARGET_DEFINITIONS AtenOps.td)
set(LLVM_TABLEGEN_EXE ${LLVM_TOOLS_BINARY_DIR}/llvm-tblgen)
file(RELATIVE_PATH include ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/include)
tablegen(LLVM AtenOps.cpp.inc -gen-searchable-tables -I${include})
add_public_tablegen_target(ingle_Dialect_Torch_IR_AtenOps_td)
add_dependencies(ingle-headers ingle_Dialect_Torch_IR_AtenOps_td)
