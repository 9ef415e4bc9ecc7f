# What `cmake --install` copies, in the components Runtime, Tools and Compiler, and
# the files that find_package(Ingle) reads.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Ingle)
write_basic_package_version_file(IngleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_package_config_file(cmake/IngleConfig.cmake.in IngleConfig.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)

# ingle_install(Component Target...)
function(ingle_install component)
  install(TARGETS ${ARGN} EXPORT Ingle${component} COMPONENT ${component}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT Ingle${component} NAMESPACE Ingle:: DESTINATION ${package_dir}
          COMPONENT ${component})
endfunction()

set_target_properties(IngleRuntime PROPERTIES EXPORT_NAME Runtime)
set_target_properties(IngleRuntimeCore PROPERTIES EXPORT_NAME RuntimeStatic)
ingle_install(Runtime IngleRuntime IngleRuntimeCore)
install(FILES ${PROJECT_BINARY_DIR}/IngleConfig.cmake
              ${PROJECT_BINARY_DIR}/IngleConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT Runtime)
install(DIRECTORY include/ingle-c TYPE INCLUDE COMPONENT Runtime PATTERN MLIR.h EXCLUDE)
install(TARGETS ingle-run COMPONENT Tools)
# A wheel cannot ask for a system package.
install(FILES ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/dlpack
        COMPONENT Python EXCLUDE_FROM_ALL)
if(NOT INGLE_BUILD_COMPILER)
  return()
endif()

install(TARGETS ingle-compile ingle-lsp-server ingle-opt COMPONENT Tools)

add_library(IngleDialects INTERFACE)
target_link_libraries(IngleDialects INTERFACE IngleLazy IngleTE IngleTorch)
set_target_properties(IngleDialects PROPERTIES EXPORT_NAME Dialects)
set_target_properties(InglePipelines PROPERTIES EXPORT_NAME Pipelines)
set_target_properties(IngleMLIR PROPERTIES EXPORT_NAME MLIR)
get_property(libraries GLOBAL PROPERTY INGLE_LIBRARIES)
ingle_install(Compiler IngleDialects IngleMLIR ${libraries})
install(FILES include/ingle-c/MLIR.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ingle-c
        COMPONENT Compiler)
install(DIRECTORY include/ingle ${PROJECT_BINARY_DIR}/include/ingle TYPE INCLUDE
        COMPONENT Compiler FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td
        PATTERN CMakeFiles EXCLUDE PATTERN Runtime EXCLUDE PATTERN Driver EXCLUDE)
