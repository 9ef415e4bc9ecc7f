ingle_add_library(IngleTEAnalysis
  Accesses.cpp
  Attention.cpp
  Buffers.cpp
  Contraction.cpp
  IndexExpr.cpp
  Limits.cpp
  Packing.cpp
  Samples.cpp
  Size.cpp
  Structure.cpp
  Updates.cpp

  LINK
  IngleSupport
  IngleTE
)
