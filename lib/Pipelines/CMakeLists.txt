ingle_add_library(InglePipelines
  Pipelines.cpp
  Registration.cpp

  LINK
  IngleLazyTransforms
  IngleLinalgToTE
  IngleSchedule
  IngleTarget
  IngleTEToLoops
  IngleTETransforms
  IngleTorchToTE
  IngleTorchTransforms
)
