ingle_add_library(IngleTEAnalysis
  Accesses.cpp
  IndexExpr.cpp
  Patches.cpp
  Size.cpp
  Structure.cpp
  Tiling.cpp
  Updates.cpp

  LINK
  IngleSupport
  IngleTE
)
