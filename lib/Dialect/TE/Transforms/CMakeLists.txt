ingle_add_library(IngleTETransforms
  ChooseLayouts.cpp
  ContractionLayout.cpp
  Fuse.cpp
  LiftWeightTransforms.cpp
  OutlineTasks.cpp
  Rewriting.cpp
  Updates.cpp
  VerifySupported.cpp
  WidenSums.cpp

  LINK
  IngleTEAnalysis
)
