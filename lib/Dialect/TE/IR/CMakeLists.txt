ingle_add_library(IngleTE
  ExternalOps.cpp
  Subscripts.cpp
  TEDialect.cpp
  TEOps.cpp

  LINK
  IngleSupport
)
