find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(IngleRuntimeCore STATIC
  Budget.cpp
  BusErrors.cpp
  Call.cpp
  Checkpoint.cpp
  Checksums.cpp
  Cuda/Context.cpp
  Cuda/DeviceSlots.cpp
  Cuda/Driver.cpp
  Cuda/GpuInstance.cpp
  Cuda/GpuProgram.cpp
  Cuda/Kernel.cpp
  Cuda/Launcher.cpp
  Cuda/OutputPool.cpp
  Cuda/Queue.cpp
  Cuda/ScalarReader.cpp
  Cuda/StridedCopier.cpp
  Cuda/Transfers.cpp
  Cuda/Weights.cpp
  Description.cpp
  Digest.cpp
  ElfFile.cpp
  File.cpp
  FileKind.cpp
  Floats.cpp
  Inputs.cpp
  Instance.cpp
  Interrupt.cpp
  Library.cpp
  Limits.cpp
  MappedStore.cpp
  ModelFiles.cpp
  ModelFolder.cpp
  OriginalReader.cpp
  Packing.cpp
  PendingFile.cpp
  Prefixes.cpp
  Prepare.cpp
  Profile.cpp
  ProfileText.cpp
  Program.cpp
  Safetensors.cpp
  Slots.cpp
  Stack.cpp
  StateDict.cpp
  StateFile.cpp
  Streamer.cpp
  Targets.cpp
  Tensor.cpp
  ThreadPool.cpp)
target_include_directories(IngleRuntimeCore SYSTEM PUBLIC
  $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)
target_include_directories(IngleRuntimeCore SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(IngleRuntimeCore PRIVATE
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads ${CMAKE_DL_LIBS})
# Models are timed in every kind of build.
target_compile_options(IngleRuntimeCore PRIVATE -O2)
set_target_properties(IngleRuntimeCore PROPERTIES
  OUTPUT_NAME ingle-runtime CXX_VISIBILITY_PRESET hidden)

# The C API goes into both the static library and the shared one.
add_library(IngleRuntimeAPI OBJECT CAPI.cpp)
target_include_directories(IngleRuntimeAPI SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_compile_options(IngleRuntimeAPI PRIVATE -O2)
target_link_libraries(IngleRuntimeCore PRIVATE $<BUILD_INTERFACE:IngleRuntimeAPI>)

add_library(IngleRuntime SHARED $<TARGET_OBJECTS:IngleRuntimeAPI>)
target_link_libraries(IngleRuntime PRIVATE IngleRuntimeCore)
target_include_directories(IngleRuntime SYSTEM PUBLIC $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
# The process keeps pointers to its handlers, which dlclose must not unmap.
target_link_options(IngleRuntime PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(IngleRuntime PROPERTIES
  OUTPUT_NAME ingle-runtime SOVERSION 1 LINK_DEPENDS ${exports})
