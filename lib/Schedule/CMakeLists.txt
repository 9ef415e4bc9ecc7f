ingle_add_library(IngleSchedule
  CPURule.cpp
  ExportTasks.cpp
  ExtractTasks.cpp
  GPURule.cpp
  ScheduleTasks.cpp
  TaskHash.cpp
  TuningRecords.cpp

  LINK
  IngleTEAnalysis
)
