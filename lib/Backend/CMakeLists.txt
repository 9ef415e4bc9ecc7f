ingle_add_library(IngleBackend
  Backend.cpp
  EmitLoops.cpp
  ExplainSchedules.cpp
  MatrixInstruction.cpp
  Remarks.cpp
  ScheduleTasks.cpp
  SetTarget.cpp
  Target.cpp
  TaskCalls.cpp
  Common/BodyEmitter.cpp
  Common/Costs.cpp
  Common/ExpandMath.cpp
  Common/KernelBuilder.cpp
  Common/LLVMBuilder.cpp
  Common/LoopNests.cpp
  Common/RowStages.cpp
  Common/Scatter.cpp
  Common/ScheduleRemarks.cpp
  Common/TaskGroups.cpp
  Common/TermLoops.cpp
  CPU/BFloat16.cpp
  CPU/CPUBackend.cpp
  CPU/ConvertToLLVM.cpp
  CPU/DefaultSchedules.cpp
  CPU/Emit.cpp
  CPU/Instructions.cpp
  CPU/IntegerCode.cpp
  CPU/Layouts.cpp
  CPU/Machines.cpp
  CPU/Neighbours.cpp
  CPU/PatchCosts.cpp
  CPU/Patches.cpp
  CPU/RegisterTile.cpp
  CPU/Scans.cpp
  CPU/Scatters.cpp
  CPU/ScheduleLimits.cpp
  CPU/ScheduleRemarks.cpp
  CPU/Segments.cpp
  CPU/Sharing.cpp
  CPU/Sort.cpp
  CPU/SortSteps.cpp
  CPU/TaskGroups.cpp
  CPU/Tiles.cpp
  CPU/Tiling.cpp
  CPU/Unscheduled.cpp
  NVIDIA/BlockBuilder.cpp
  NVIDIA/ConvertToNVVM.cpp
  NVIDIA/DefaultSchedules.cpp
  NVIDIA/Emit.cpp
  NVIDIA/Fetcher.cpp
  NVIDIA/Instructions.cpp
  NVIDIA/Layouts.cpp
  NVIDIA/Matrices.cpp
  NVIDIA/Multiplier.cpp
  NVIDIA/Neighbours.cpp
  NVIDIA/NVIDIABackend.cpp
  NVIDIA/OnlineSoftmax.cpp
  NVIDIA/OutlineKernels.cpp
  NVIDIA/Products.cpp
  NVIDIA/PTX.cpp
  NVIDIA/ScheduleLimits.cpp
  NVIDIA/ScheduleRemarks.cpp
  NVIDIA/TaskGroups.cpp
  NVIDIA/Teams.cpp
  Tuning/BuildBenchmark.cpp
  Tuning/ExportTasks.cpp
  Tuning/ExtractTasks.cpp
  Tuning/ListNeighbours.cpp
  Tuning/ScheduleText.cpp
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
