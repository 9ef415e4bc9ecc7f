# Apart from the passes, so that ingle-opt needs no linker.
ingle_add_library(IngleDriver NOT_INSTALLED
  ArmDotProducts.cpp
  CHeader.cpp
  Divisions.cpp
  Driver.cpp
  EmbeddedWeights.cpp
  ExternalModules.cpp
  Linker.cpp
  MachineCode.cpp
  SavedModel.cpp
  SharedLibrary.cpp
  StatusLine.cpp

  LINK
  IngleProgram
  IngleRuntimeCore
  lldCommon
  lldELF
  ${CMAKE_DL_LIBS}
)
target_include_directories(IngleDriver SYSTEM PRIVATE ${LLD_INCLUDE_DIRS})
