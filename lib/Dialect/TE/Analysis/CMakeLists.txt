ingle_add_library(IngleTEAnalysis
  Accesses.cpp
  IndexExpr.cpp
  Limits.cpp
  Size.cpp
  Structure.cpp
  Updates.cpp

  LINK
  IngleSupport
  IngleTE
)
