ingle_add_library(IngleLazyTransforms
  Lifetimes.cpp
  Passes.cpp

  LINK
  IngleLazy
  IngleSupport
)
