ingle_add_library(IngleSupport
  Conventions.cpp
  ExternalSymbols.cpp
  Nesting.cpp
  Source.cpp
  Types.cpp
  Walks.cpp

  LINK
  ${CMAKE_DL_LIBS}
)
