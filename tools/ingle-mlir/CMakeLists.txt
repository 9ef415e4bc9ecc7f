add_library(IngleMLIR SHARED ingle-mlir.cpp)
target_link_libraries(IngleMLIR PRIVATE InglePipelines)
target_compile_definitions(IngleMLIR PRIVATE INGLE_VERSION="${PROJECT_VERSION}")
ingle_use_mlir(IngleMLIR)
# Its users get MLIR, but none of the options that its C++ is compiled with.
set_target_properties(IngleMLIR PROPERTIES
  OUTPUT_NAME ingle-mlir INTERFACE_LINK_LIBRARIES "MLIR;LLVM")
