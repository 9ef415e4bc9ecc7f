ingle_add_library(IngleTMTensorToTE
  ConvertTMTensorToTE.cpp

  LINK
  IngleTMTensor
  IngleTorchToTE
)
# Its ops stand for ATen ops, and share the parts of their lowerings.
target_include_directories(IngleTMTensorToTE PRIVATE ../TorchToTE)
