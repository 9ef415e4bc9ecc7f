add_library(ModelLibrary MODULE ModelLibrary.cpp)
add_library(NewerLibrary MODULE ModelLibrary.cpp)
target_compile_definitions(NewerLibrary PRIVATE ABI_VERSION=99)
set_target_properties(NewerLibrary PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# test/python runs the example, and ModelLibrary too.
add_executable(run_model ${PROJECT_SOURCE_DIR}/examples/run_model.c)
target_link_libraries(run_model PRIVATE IngleRuntime)
set_target_properties(ModelLibrary NewerLibrary run_model PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(RuntimeTests CallsTest.cpp FilesTest.cpp)
target_include_directories(RuntimeTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_link_libraries(RuntimeTests PRIVATE
  IngleRuntime IngleRuntimeCore GTest::gmock GTest::gtest_main)
target_compile_definitions(RuntimeTests PRIVATE
  MODEL_LIBRARY="$<TARGET_FILE:ModelLibrary>"
  NEWER_LIBRARY="$<TARGET_FILE:NewerLibrary>"
  FOREIGN_LIBRARY="$<TARGET_FILE:IngleRuntime>")
add_dependencies(RuntimeTests ModelLibrary NewerLibrary)
