option(INGLE_TEST_FUZZING "Fuzz the readers of files, which needs Clang's libFuzzer" ON)
if(NOT INGLE_TEST_FUZZING)
  return()
endif()

# Only the readers, as one unoptimised file, take a fraction of the runtime's time to build. The
# linker drops their functions that need the rest.
set(sources
  Execution/Library
  Execution/MemoryBudget
  Formats/Checkpoint
  Formats/Checksums
  Formats/Description
  Formats/Hash
  Formats/LibraryFile
  Formats/MappedFile
  Formats/Safetensors
  Formats/StateDict
  Formats/StateFile
  Formats/StridedCopy
  Formats/Tensor
  Platform/AvailableCPUs
  Platform/BusErrors
  Platform/ElfFile
  Platform/File
  Platform/HostTarget
  Platform/Loader
  Platform/Memory
  Platform/PendingFile
  Platform/ThreadPool
  Weights/FloatConversion
  Weights/OriginalTensor
  Weights/PrefixChange
  Weights/WeightFinder)
list(TRANSFORM sources REPLACE .+ ${PROJECT_SOURCE_DIR}/lib/Runtime/\\0.cpp)
add_library(FuzzedReaders OBJECT ${sources} ${PROJECT_SOURCE_DIR}/tools/ingle-run/Npy.cpp)
set_target_properties(FuzzedReaders PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON)
target_include_directories(FuzzedReaders PUBLIC ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_include_directories(FuzzedReaders SYSTEM PUBLIC ${DLPACK_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(FuzzedReaders PRIVATE ${sanitizers} -O0 -g1 -ffunction-sections)

# test/python/fuzz/test_readers.py runs it.
add_executable(fuzz-readers FuzzReaders.cpp)
target_include_directories(fuzz-readers PRIVATE ${PROJECT_SOURCE_DIR}/tools/ingle-run)
target_compile_options(fuzz-readers PRIVATE -fsanitize=address -O0 -g1)
target_link_libraries(fuzz-readers PRIVATE FuzzedReaders)
target_link_options(fuzz-readers PRIVATE ${sanitizers} LINKER:--gc-sections)
set_target_properties(fuzz-readers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
