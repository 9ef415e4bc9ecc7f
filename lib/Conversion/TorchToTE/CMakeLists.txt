ingle_add_library(IngleTorchToTE
  ArgumentSizes.cpp
  Arguments.cpp
  ControlFlow.cpp
  ConvertTorchToTE.cpp
  Forms.cpp
  Lowering.cpp
  Types.cpp
  WaysRound.cpp

  Ops/Arithmetic.cpp
  Ops/Assembly.cpp
  Ops/Attention.cpp
  Ops/Creation.cpp
  Ops/Einsum.cpp
  Ops/Functions.cpp
  Ops/Indexing.cpp
  Ops/Lists.cpp
  Ops/Normalization.cpp
  Ops/Numbers.cpp
  Ops/Products.cpp
  Ops/Recurrent.cpp
  Ops/Reductions.cpp
  Ops/Resizing.cpp
  Ops/Sampling.cpp
  Ops/Scans.cpp
  Ops/Scatter.cpp
  Ops/Sorting.cpp
  Ops/Strides.cpp
  Ops/Views.cpp
  Ops/Windows.cpp

  LINK
  IngleSupport
  IngleTEBuilder
  IngleTorch
)
target_include_directories(IngleTorchToTE PRIVATE .)
