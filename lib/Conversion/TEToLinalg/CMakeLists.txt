ingle_add_library(IngleTEToLinalg
  Computes.cpp
  ConvertTEToLinalg.cpp
  IrregularOps.cpp
  Operands.cpp
  Scalars.cpp
  Weights.cpp

  LINK
  IngleOptimize
)
