ingle_add_library(IngleLinalgToTE
  ComputeBuilder.cpp
  Constants.cpp
  ConvertLinalgToTE.cpp
  Normalize.cpp
  ScalarConverter.cpp
  SizeChecks.cpp
  Slices.cpp
  StructuredOps.cpp
  TensorOps.cpp

  LINK
  IngleTEBuilder
  IngleTETransforms
)
