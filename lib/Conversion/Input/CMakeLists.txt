ingle_add_library(IngleInput
  DropSigns.cpp
  GlobalsToArguments.cpp
  InlineCalls.cpp
  LowerTosa.cpp
  TosaChecks.cpp
  TosaRepairs.cpp
  WrapScalars.cpp

  LINK
  IngleDialect
  IngleSupport
)
