ingle_add_library(IngleTorchTransforms
  Aliases.cpp
  Calls.cpp
  Flattening.cpp
  Globalize.cpp
  GlobalSlots.cpp
  ObjectGraph.cpp
  Utils.cpp
  Values.cpp
  WeightsToArguments.cpp

  LINK
  IngleSupport
  IngleTorch
)
