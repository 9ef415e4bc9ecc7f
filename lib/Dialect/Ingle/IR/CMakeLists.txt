ingle_add_library(IngleDialect
  Attributes.cpp
  Diagnostics.cpp
  FunctionInfo.cpp
  IngleDialect.cpp
  Inlining.cpp
  Locations.cpp
  Phase.cpp
  Symbols.cpp
  ValueNames.cpp

  LINK
  IngleSupport
  ${CMAKE_DL_LIBS}
)
