ingle_add_library(InglePipelines
  Pipelines.cpp
  Registration.cpp

  LINK
  IngleInput
  IngleLazyTransforms
  IngleLinalgToTE
  IngleOptimize
  IngleProgram
  IngleTEToLinalg
  IngleTorchToTE
  IngleTMTensorToTE
  IngleTorchTransforms
)
