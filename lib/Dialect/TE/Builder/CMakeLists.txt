ingle_add_library(IngleTEBuilder
  Builder.cpp
  Indices.cpp
  Scalar.cpp

  LINK
  IngleTEAnalysis
)
