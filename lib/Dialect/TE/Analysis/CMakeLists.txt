ingle_add_library(IngleTEAnalysis
  Accesses.cpp
  IndexExpr.cpp
  Structure.cpp
  Updates.cpp

  LINK
  IngleSupport
  IngleTE
)
