ingle_add_library(IngleTorch
  AtenOps.cpp
  ObjectGraphOps.cpp
  TorchDialect.cpp
  TorchOps.cpp
  TorchTypes.cpp
  ValueOps.cpp
)
