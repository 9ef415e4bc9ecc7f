ingle_add_library(IngleSupport Conventions.cpp Source.cpp TargetDescription.cpp)
