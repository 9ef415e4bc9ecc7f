ingle_add_library(IngleBackend
  Backend.cpp
  EmitLoops.cpp
  MatrixInstruction.cpp
  ScheduleTasks.cpp
  SetTarget.cpp
  Target.cpp
  Common/BodyEmitter.cpp
  Common/Costs.cpp
  Common/ExpandMath.cpp
  Common/KernelBuilder.cpp
  Common/LLVMBuilder.cpp
  Common/LoopNests.cpp
  Common/Patches.cpp
  Common/RowStages.cpp
  Common/Scatter.cpp
  Common/Sharing.cpp
  Common/Sort.cpp
  Common/TermLoops.cpp
  Common/Tiling.cpp
  CPU/BFloat16.cpp
  CPU/CPUBackend.cpp
  CPU/ConvertToLLVM.cpp
  CPU/DefaultSchedules.cpp
  CPU/Emit.cpp
  CPU/Instructions.cpp
  CPU/Machines.cpp
  CPU/Layouts.cpp
  CPU/ScheduleLimits.cpp
  CPU/Tiles.cpp
  NVIDIA/BlockBuilder.cpp
  NVIDIA/ConvertToNVVM.cpp
  NVIDIA/DefaultSchedules.cpp
  NVIDIA/Emit.cpp
  NVIDIA/Fetcher.cpp
  NVIDIA/Instructions.cpp
  NVIDIA/Layouts.cpp
  NVIDIA/Matrices.cpp
  NVIDIA/Multiplier.cpp
  NVIDIA/NVIDIABackend.cpp
  NVIDIA/OnlineSoftmax.cpp
  NVIDIA/OutlineKernels.cpp
  NVIDIA/PTX.cpp
  NVIDIA/Products.cpp
  NVIDIA/ScheduleLimits.cpp
  NVIDIA/Teams.cpp
  Tuning/ExportTasks.cpp
  Tuning/ExtractTasks.cpp
  Tuning/TaskHash.cpp
  Tuning/TuningRecords.cpp

  LINK
  IngleLazy
  IngleTEAnalysis
)

# One library, since the interface and its back ends refer to each other. Each folder is a unit.
get_target_property(sources IngleBackend SOURCES)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP Backend${folder})
endforeach()
set_target_properties(IngleBackend PROPERTIES UNITY_BUILD_MODE GROUP)
