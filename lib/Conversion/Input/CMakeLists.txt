ingle_add_library(IngleInput
  DropSigns.cpp
  GlobalsToArguments.cpp
  InlineCalls.cpp
  LowerTosa.cpp
  WrapScalars.cpp

  LINK
  IngleDialect
  IngleSupport
)
