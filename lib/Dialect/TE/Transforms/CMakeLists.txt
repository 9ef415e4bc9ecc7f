ingle_add_library(IngleTETransforms
  CollapseScatters.cpp
  MergeDuplicates.cpp
  OrderUpdates.cpp
  Rewriting.cpp
  VerifySupported.cpp
  WidenSums.cpp

  LINK
  IngleTEAnalysis
)
