if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/Builder)
  add_subdirectory(Builder)
endif()
add_subdirectory(IR)
