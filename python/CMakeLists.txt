find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(_runtime NB_SUPPRESS_WARNINGS NOMINSIZE Binding.cpp PlainCall.cpp)
# Both are in the path of every call.
target_compile_options(_runtime PRIVATE -O2)
target_compile_options(nanobind-static PRIVATE -O2)
target_link_libraries(_runtime PRIVATE IngleRuntimeCore)
install(TARGETS _runtime DESTINATION _model COMPONENT Python EXCLUDE_FROM_ALL)

# A checkout uses the package in place, so the extension and the tools go there.
if(NOT SKBUILD)
  set(package ${CMAKE_CURRENT_SOURCE_DIR}/ingle)
  set_target_properties(_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}/_model)
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
endif()
