ingle_add_library(IngleTEToLoops
  BodyEmitter.cpp
  KernelBuilder.cpp
  LoopNests.cpp
  Scatter.cpp
  Sort.cpp
  TEToLoops.cpp
  Tiles.cpp

  LINK
  IngleLazy
  IngleTEAnalysis
)
