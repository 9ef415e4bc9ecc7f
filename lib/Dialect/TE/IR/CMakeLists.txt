ingle_add_library(IngleTE
  ExternalOps.cpp
  KernelOp.cpp
  Subscripts.cpp
  TEDialect.cpp
  TEOps.cpp

  LINK
  IngleDialect
)
