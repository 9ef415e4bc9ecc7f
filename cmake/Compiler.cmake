# Finds LLVM and MLIR, and defines how the compiler's parts are built.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Ingle needs MLIR 22, but ${MLIR_DIR} has "
                      "${LLVM_PACKAGE_VERSION}. Set MLIR_DIR to another copy.")
endif()
find_package(LLD REQUIRED CONFIG HINTS ${MLIR_DIR}/../lld)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

# Generated headers count as system headers: their warnings are not ours.
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS}
                    ${PROJECT_BINARY_DIR}/include)

add_library(IngleUpstream INTERFACE)
target_link_libraries(IngleUpstream INTERFACE MLIR LLVM)
target_compile_features(IngleUpstream INTERFACE cxx_std_20)
target_compile_options(IngleUpstream INTERFACE
  $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
set_property(GLOBAL PROPERTY INGLE_LIBRARIES IngleUpstream)

# Not the interface's, since a project that links Ingle has options of its own.
set(compiler_options
  -fno-exceptions
  # Most of a user's compile time is spent in LLVM, and a failed assertion is
  # better than a wrong library. Assertions do not change LLVM's ABI.
  "$<$<CONFIG:Release>:-O1;-UNDEBUG>"
  # Without a timestamp in the header, ccache can reuse what was built on it.
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(InglePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(InglePrecompiled PRIVATE IngleUpstream)
target_compile_options(InglePrecompiled PRIVATE ${compiler_options})
target_precompile_headers(InglePrecompiled PRIVATE cmake/Precompiled.h)

add_custom_target(ingle-headers)

# ingle-compile looks for the C headers beside its own folder, as when it is installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/ingle-c ${PROJECT_BINARY_DIR}/include/ingle-c
     SYMBOLIC)

# The command with which scripts/reference.py reads records, an argument a line.
set(dump_records ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/include)
list(TRANSFORM dump_records PREPEND -I)
list(PREPEND dump_records ${LLVM_TOOLS_BINARY_DIR}/llvm-tblgen --dump-json)
list(JOIN dump_records "\n" dump_records)
file(WRITE ${PROJECT_BINARY_DIR}/dump-records.txt "${dump_records}")

# ingle_tablegen(Ops.td  Ops.h.inc -gen-op-decls  Ops.cpp.inc -gen-op-defs)
# An action with several flags is one quoted argument.
function(ingle_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  # TableGen does not escape spaces in its dependency files. A relative path has none.
  file(RELATIVE_PATH include ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/include)
  while(ARGN)
    list(POP_FRONT ARGN output action)
    separate_arguments(action)
    mlir_tablegen(${output} ${action} -I${include})
  endwhile()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/include
       ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_public_tablegen_target(${name})
  add_dependencies(ingle-headers ${name})
endfunction()

# Gives a target MLIR, the generated headers and the precompiled header.
function(ingle_use_mlir target)
  target_link_libraries(${target} PUBLIC IngleUpstream)
  target_precompile_headers(${target} REUSE_FROM InglePrecompiled)
  add_dependencies(${target} ingle-headers)
  # The precompiled header is built with -fPIC, and does not serve -fPIE.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${target} PRIVATE ${compiler_options} -fPIC)
endfunction()

# ingle_add_library(Name [NOT_INSTALLED] a.cpp b.cpp LINK OtherLibrary)
function(ingle_add_library name)
  cmake_parse_arguments(ARG "NOT_INSTALLED" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  ingle_use_mlir(${name})
  if(NOT ARG_NOT_INSTALLED)
    set_property(GLOBAL APPEND PROPERTY INGLE_LIBRARIES ${name})
  endif()
endfunction()
