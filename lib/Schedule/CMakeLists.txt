ingle_add_library(IngleSchedule
  ExtractTasks.cpp
  ScheduleTasks.cpp

  LINK
  IngleTEAnalysis
)
