ingle_add_library(IngleSupport
  Conventions.cpp
  ExternalSymbols.cpp
  Nesting.cpp
  Source.cpp
  TargetDescription.cpp

  LINK
  ${CMAKE_DL_LIBS}
)
