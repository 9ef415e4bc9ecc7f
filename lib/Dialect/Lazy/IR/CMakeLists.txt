ingle_add_library(IngleLazy LazyOps.cpp LINK IngleDialect)
