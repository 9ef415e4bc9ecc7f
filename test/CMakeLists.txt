add_subdirectory(emulator)
add_subdirectory(unit)
if(INGLE_BUILD_COMPILER)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  # lit is found through the build, so that it matches any MLIR_DIR.
  find_program(INGLE_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
  file(CREATE_LINK ${INGLE_LIT} ${CMAKE_CURRENT_BINARY_DIR}/lit SYMBOLIC)
endif()
