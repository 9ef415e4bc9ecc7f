find_package(Threads REQUIRED)

add_library(IngleCudaEmulator SHARED
  BlockOrder.cpp
  ContextCalls.cpp
  Decoder.cpp
  DeviceMemory.cpp
  Driver.cpp
  Executor.cpp
  FloatOps.cpp
  IntegerOps.cpp
  LaunchCalls.cpp
  MemoryCalls.cpp
  MemoryOps.cpp
  Parser.cpp
  SharedMemory.cpp
  Stream.cpp
  WarpOps.cpp)
target_link_libraries(IngleCudaEmulator PRIVATE Threads::Threads)
# Whole models run on it in every kind of build. A product and a sum round once only
# where the PTX says so.
target_compile_options(IngleCudaEmulator PRIVATE -O2 -ffp-contract=off -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(IngleCudaEmulator PRIVATE -march=x86-64-v3)
endif()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(IngleCudaEmulator PRIVATE
  LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(IngleCudaEmulator PROPERTIES
  OUTPUT_NAME ingle-cuda-emulator LINK_DEPENDS ${exports})
