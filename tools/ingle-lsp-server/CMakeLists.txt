add_executable(ingle-lsp-server ingle-lsp-server.cpp)
target_link_libraries(ingle-lsp-server PRIVATE InglePipelines)
ingle_use_mlir(ingle-lsp-server)
