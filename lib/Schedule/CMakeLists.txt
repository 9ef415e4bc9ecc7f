ingle_add_library(IngleSchedule
  ScheduleTasks.cpp

  LINK
  IngleTEAnalysis
)
