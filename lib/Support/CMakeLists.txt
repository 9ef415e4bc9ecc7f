ingle_add_library(IngleSupport
  Conventions.cpp
  ExternalSymbols.cpp
  Source.cpp
  TargetDescription.cpp

  LINK
  ${CMAKE_DL_LIBS}
)
