ingle_add_library(IngleLinalgToTE
  ConvertLinalgToTE.cpp
  Restater.cpp
  StructuredOps.cpp
  TensorOps.cpp

  LINK
  IngleTEAnalysis
)
