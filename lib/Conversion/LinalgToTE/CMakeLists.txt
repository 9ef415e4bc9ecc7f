ingle_add_library(IngleLinalgToTE
  ConvertLinalgToTE.cpp
  StructuredOps.cpp
  TensorOps.cpp

  LINK
  IngleTEAnalysis
)
