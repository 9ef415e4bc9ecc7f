ingle_add_library(IngleTE
  TEDialect.cpp
  TEOps.cpp
)
