add_executable(ingle-compile ingle-compile.cpp)
target_link_libraries(ingle-compile PRIVATE IngleDriver InglePipelines)
ingle_use_mlir(ingle-compile)
