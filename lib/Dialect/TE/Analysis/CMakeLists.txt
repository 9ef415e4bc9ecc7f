ingle_add_library(IngleTEAnalysis
  Accesses.cpp
  IndexExpr.cpp
  Structure.cpp

  LINK
  IngleSupport
  IngleTE
)
