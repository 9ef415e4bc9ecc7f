ingle_add_library(IngleTE
  ExternalOps.cpp
  TEDialect.cpp
  TEOps.cpp

  LINK
  IngleSupport
)
