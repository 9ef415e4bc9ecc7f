ingle_add_library(IngleLazyTransforms
  Lifetimes.cpp
  Requests.cpp

  LINK
  IngleLazy
  IngleSupport
)
