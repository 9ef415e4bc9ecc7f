add_library(ModelLibrary MODULE ModelLibrary.cpp)
add_library(StatefulLibrary MODULE StatefulLibrary.cpp)
add_library(DynamicLibrary MODULE DynamicLibrary.cpp)
add_library(GpuLibrary MODULE GpuLibrary.cpp)
add_library(NewerLibrary MODULE ModelLibrary.cpp)
target_compile_definitions(NewerLibrary PRIVATE ABI_VERSION=99)
set_target_properties(NewerLibrary PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(OldDriver MODULE Cuda/OldDriver.cpp)
target_include_directories(OldDriver PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_link_libraries(OldDriver PRIVATE IngleCudaEmulator)
target_link_options(OldDriver PRIVATE LINKER:--no-as-needed)

# test/python runs the example, and the libraries too.
add_executable(run_model ${PROJECT_SOURCE_DIR}/examples/run_model.c)
target_link_libraries(run_model PRIVATE IngleRuntime)
set_target_properties(ModelLibrary StatefulLibrary DynamicLibrary GpuLibrary NewerLibrary OldDriver
  run_model PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(RuntimeTests
  Cuda/CudaApiTest.cpp
  ErrorTest.cpp
  Execution/CallsTest.cpp
  Execution/DynamicTest.cpp
  Execution/StateTest.cpp
  Formats/FilesTest.cpp
  Platform/CgroupTest.cpp
  Platform/HostTargetTest.cpp
  Platform/ProcessTest.cpp
  Weights/StreamingTest.cpp)
target_include_directories(RuntimeTests PRIVATE . ${PROJECT_SOURCE_DIR}/lib/Runtime)
find_path(INGLE_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(INGLE_CUDA_INCLUDE_DIR)
  target_include_directories(RuntimeTests SYSTEM PRIVATE ${INGLE_CUDA_INCLUDE_DIR})
  target_compile_definitions(RuntimeTests PRIVATE PTXAS="${INGLE_CUDA_INCLUDE_DIR}/../bin/ptxas")
endif()
target_link_libraries(RuntimeTests PRIVATE
  IngleRuntime IngleRuntimeCore GTest::gmock GTest::gtest_main)
target_compile_definitions(RuntimeTests PRIVATE
  MODEL_LIBRARY="$<TARGET_FILE:ModelLibrary>"
  STATEFUL_LIBRARY="$<TARGET_FILE:StatefulLibrary>"
  DYNAMIC_LIBRARY="$<TARGET_FILE:DynamicLibrary>"
  NEWER_LIBRARY="$<TARGET_FILE:NewerLibrary>"
  FOREIGN_LIBRARY="$<TARGET_FILE:IngleRuntime>")
add_dependencies(RuntimeTests ModelLibrary StatefulLibrary DynamicLibrary NewerLibrary)

# The runtime and the tests that use threads once more, under ThreadSanitizer. As two
# unoptimised files they take a fraction of the time to build.
option(INGLE_TEST_RACES "Test the runtime under ThreadSanitizer too" ON)
if(INGLE_TEST_RACES)
  get_target_property(sources IngleRuntimeCore SOURCES)
  list(APPEND sources CAPI.cpp)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/lib/Runtime/)
  list(LENGTH sources count)
  add_executable(RuntimeRaceTests ${sources}
    Execution/CallsTest.cpp Execution/StateTest.cpp Weights/StreamingTest.cpp)
  add_library(RaceModelLibrary MODULE ModelLibrary.cpp)
  add_library(RaceStatefulLibrary MODULE StatefulLibrary.cpp)
  foreach(target RuntimeRaceTests RaceModelLibrary RaceStatefulLibrary)
    target_compile_options(${target} PRIVATE -fsanitize=thread -O0 -g1)
    target_link_options(${target} PRIVATE -fsanitize=thread)
    set_target_properties(${target} PROPERTIES
      EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${count}
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
  target_include_directories(RuntimeRaceTests PRIVATE
    . ${PROJECT_SOURCE_DIR}/lib/Runtime ${DLPACK_INCLUDE_DIR})
  target_link_libraries(RuntimeRaceTests PRIVATE GTest::gmock GTest::gtest_main)
  target_compile_definitions(RuntimeRaceTests PRIVATE THREAD_SANITIZER
    MODEL_LIBRARY="$<TARGET_FILE:RaceModelLibrary>"
    STATEFUL_LIBRARY="$<TARGET_FILE:RaceStatefulLibrary>")
  add_dependencies(RuntimeRaceTests RaceModelLibrary RaceStatefulLibrary)
endif()
