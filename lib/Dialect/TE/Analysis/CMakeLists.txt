ingle_add_library(IngleTEAnalysis
  Accesses.cpp
  GPUSchedules.cpp
  IndexExpr.cpp
  Limits.cpp
  Matrices.cpp
  Patches.cpp
  Sharing.cpp
  Size.cpp
  Structure.cpp
  Tiling.cpp
  Updates.cpp

  LINK
  IngleSupport
  IngleTE
)
