find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The package is used from the source tree, so the extension and the tools go there.
set(package ${CMAKE_CURRENT_SOURCE_DIR}/ingle)
set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(_runtime NB_SUPPRESS_WARNINGS Binding.cpp)
target_link_libraries(_runtime PRIVATE IngleRuntimeCore)
set_target_properties(_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
