ingle_add_library(IngleTorchTransforms
  Calls.cpp
  Flattening.cpp
  Functionalize.cpp
  Globalize.cpp
  GlobalSlots.cpp
  Heap.cpp
  Interpreter.cpp
  ObjectGraph.cpp
  Utils.cpp
  Values.cpp
  Views.cpp
  WeightsToArguments.cpp

  LINK
  IngleSupport
  IngleTorch
)
