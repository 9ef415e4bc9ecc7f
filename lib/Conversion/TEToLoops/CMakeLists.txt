ingle_add_library(IngleTEToLoops
  BodyEmitter.cpp
  KernelBuilder.cpp
  LoopNests.cpp
  Scatter.cpp
  TEToLoops.cpp

  LINK
  IngleLazy
  IngleTEAnalysis
)
