ingle_add_library(IngleSchedule
  ExportTasks.cpp
  ExtractTasks.cpp
  GPURule.cpp
  ScheduleTasks.cpp
  TaskHash.cpp
  TuningRecords.cpp

  LINK
  IngleTEAnalysis
)
