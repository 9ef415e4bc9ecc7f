find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

add_subdirectory(Runtime)
if(INGLE_BUILD_COMPILER)
  add_subdirectory(TE)
endif()
