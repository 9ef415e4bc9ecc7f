ingle_add_library(IngleLinalgToTE
  ComputeBuilder.cpp
  ConvertLinalgToTE.cpp
  StructuredOps.cpp
  TensorOps.cpp

  LINK
  IngleTEAnalysis
)
