ingle_add_library(IngleSupport Conventions.cpp)
