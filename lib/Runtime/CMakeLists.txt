find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(IngleRuntimeCore STATIC
  Cuda/Context.cpp
  Cuda/CudaDevice.cpp
  Cuda/CudaProgram.cpp
  Cuda/DeviceBuffers.cpp
  Cuda/DeviceWeights.cpp
  Cuda/Driver.cpp
  Cuda/Kernel.cpp
  Cuda/Launcher.cpp
  Cuda/OutputPool.cpp
  Cuda/Queue.cpp
  Cuda/ScalarReader.cpp
  Cuda/StridedCopier.cpp
  Cuda/Transfers.cpp
  Devices.cpp
  Execution/CpuDevice.cpp
  Execution/DynamicBuffers.cpp
  Execution/EntryPoint.cpp
  Execution/Footprint.cpp
  Execution/InputChecks.cpp
  Execution/Instance.cpp
  Execution/Library.cpp
  Execution/MemoryBudget.cpp
  Execution/Prepare.cpp
  Execution/Program.cpp
  Execution/RunPrepare.cpp
  Formats/Checkpoint.cpp
  Formats/Checksums.cpp
  Formats/Description.cpp
  Formats/FileKind.cpp
  Formats/Hash.cpp
  Formats/LibraryFile.cpp
  Formats/MappedFile.cpp
  Formats/ModelReader.cpp
  Formats/ModelWriter.cpp
  Formats/Safetensors.cpp
  Formats/StateDict.cpp
  Formats/StateFile.cpp
  Formats/StridedCopy.cpp
  Formats/Tensor.cpp
  Platform/AvailableCPUs.cpp
  Platform/BusErrors.cpp
  Platform/ElfFile.cpp
  Platform/Entropy.cpp
  Platform/File.cpp
  Platform/HostTarget.cpp
  Platform/Interrupt.cpp
  Platform/Loader.cpp
  Platform/Memory.cpp
  Platform/PeakRates.cpp
  Platform/PendingFile.cpp
  Platform/Process.cpp
  Platform/SparseMapping.cpp
  Platform/StackSwitching.cpp
  Platform/ThreadPool.cpp
  Profile/Profile.cpp
  Profile/ProfileText.cpp
  Weights/FloatConversion.cpp
  Weights/MappedRow.cpp
  Weights/MappedWeights.cpp
  Weights/OriginalTensor.cpp
  Weights/PackedWeights.cpp
  Weights/PrefixChange.cpp
  Weights/Progress.cpp
  Weights/WeightFinder.cpp
  Weights/WeightPacking.cpp
  Weights/WeightStreamer.cpp)
target_include_directories(IngleRuntimeCore PRIVATE .)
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
