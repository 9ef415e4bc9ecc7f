add_subdirectory(emulator)
add_subdirectory(fuzz)
add_subdirectory(unit)
if(INGLE_BUILD_COMPILER)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  # lit is found through the build, so that it matches any MLIR_DIR.
  find_program(INGLE_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
  file(CREATE_LINK ${INGLE_LIT} ${CMAKE_CURRENT_BINARY_DIR}/lit SYMBOLIC)

  # By its file, the C API leaves out the static MLIR that its target would bring.
  add_executable(ingle-c-frontend tools/ingle-mlir/frontend.c)
  target_link_libraries(ingle-c-frontend PRIVATE $<TARGET_FILE:MLIRCAPIIR> IngleMLIR)
  set_target_properties(ingle-c-frontend PROPERTIES
    LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
endif()
