add_executable(ingle-opt ingle-opt.cpp Help.cpp Listings.cpp SourceNames.cpp)
target_link_libraries(ingle-opt PRIVATE InglePipelines IngleRuntimeCore)
ingle_use_mlir(ingle-opt)
