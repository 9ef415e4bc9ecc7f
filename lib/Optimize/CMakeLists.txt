ingle_add_library(IngleOptimize
  ChooseLayouts.cpp
  ContractionLayout.cpp
  Fuse.cpp
  LiftWeightTransforms.cpp
  LowerPrecision.cpp
  OutlineTasks.cpp
  TaskGroups.cpp
  Weights.cpp
  Winograd.cpp
  WinogradGuards.cpp

  LINK
  IngleBackend
  IngleTEBuilder
  IngleTETransforms
)
