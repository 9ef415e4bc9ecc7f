ingle_add_library(InglePipelines
  Pipelines.cpp
  Registration.cpp

  LINK
  IngleLazyTransforms
  IngleLinalgToTE
  IngleOptimize
  IngleProgram
  IngleTorchToTE
  IngleTorchTransforms
)
