ingle_add_library(IngleSupport
  AttributeRules.cpp
  Nesting.cpp
  Source.cpp
  Types.cpp
  Walks.cpp
)
