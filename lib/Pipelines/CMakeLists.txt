ingle_add_library(InglePipelines
  Pipelines.cpp
  Registration.cpp

  LINK
  IngleSupport
)

foreach(part Lazy LazyTransforms TE Target Torch TorchToTE TorchTransforms)
  target_link_libraries(InglePipelines PUBLIC $<TARGET_NAME_IF_EXISTS:Ingle${part}>)
  target_compile_options(InglePipelines PRIVATE $<$<TARGET_EXISTS:Ingle${part}>:-DHAVE_${part}>)
endforeach()
