ingle_add_library(IngleTorch
  AtenOps.cpp
  CalculationOps.cpp
  ExternalOps.cpp
  ObjectGraphOps.cpp
  TorchDialect.cpp
  TorchOps.cpp
  TorchTypes.cpp
  ValueOps.cpp

  LINK
  IngleDialect
)

# Optimising the generated code of hundreds of ops takes minutes, and gains nothing.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  set_source_files_properties(AtenOps.cpp PROPERTIES
    COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endif()
