ingle_add_library(IngleOptimize
  ChooseLayouts.cpp
  ContractionLayout.cpp
  Fuse.cpp
  LiftWeightTransforms.cpp
  LowerPrecision.cpp
  OutlineTasks.cpp
  UseDotProducts.cpp
  Weights.cpp
  Winograd.cpp
  WinogradGuards.cpp
  Words.cpp

  LINK
  IngleBackend
  IngleTEBuilder
  IngleTETransforms
)
