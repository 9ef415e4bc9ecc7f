ingle_add_library(IngleTorch
  AtenOps.cpp
  CalculationOps.cpp
  ExternalOps.cpp
  ObjectGraphOps.cpp
  TorchDialect.cpp
  TorchOps.cpp
  TorchTypes.cpp
  ValueOps.cpp

  LINK
  IngleDialect
)
