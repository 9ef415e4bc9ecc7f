ingle_add_library(IngleTE
  AttentionBody.cpp
  ExternalOps.cpp
  KernelOp.cpp
  Subscripts.cpp
  TEDialect.cpp
  TEOps.cpp

  LINK
  IngleDialect
)
