ingle_add_library(IngleTEToLoops
  BodyEmitter.cpp
  KernelBuilder.cpp
  LoopNests.cpp
  Scatter.cpp
  Sort.cpp
  TEToLoops.cpp

  LINK
  IngleLazy
  IngleTEAnalysis
)
