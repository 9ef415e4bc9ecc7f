//===- ScheduleText.cpp - Schedules that come as text ---------------------===//

#include "ScheduleText.h"

#include "ingle/Backend/Backend.h"

#include "mlir/AsmParser/AsmParser.h"

#include <thread>

using namespace mlir;
using namespace ingle;

static constexpr size_t kMaxScheduleLength = 4096;

llvm::Expected<Attribute> ingle::parseSchedule(StringRef text,
                                               MLIRContext *context) {
  // Parsing another dialect's attribute would load it, which a pass may not.
  if (!text.starts_with("#te."))
    return llvm::createStringError("it is not a #te.schedule");
  // MLIR's parser recurses.
  if (text.size() > kMaxScheduleLength)
    return llvm::createStringError("it is longer than " +
                                   Twine(kMaxScheduleLength) + " bytes");
  std::string why;
  // A handler hears the whole context, and other threads have other tasks.
  ScopedDiagnosticHandler handler(
      context, [&, own = std::this_thread::get_id()](Diagnostic &diag) {
        if (std::this_thread::get_id() != own)
          return failure();
        if (why.empty())
          why = diag.str();
        return success();
      });
  if (Attribute schedule = parseAttribute(text, context))
    return schedule;
  return llvm::createStringError(why);
}

llvm::Expected<Attribute> ingle::parseScheduleFor(func::FuncOp task,
                                                  StringRef text) {
  llvm::Expected<Attribute> schedule = parseSchedule(text, task.getContext());
  if (!schedule)
    return schedule;
  std::string why = getBackend(task).findMisfit(task, *schedule);
  if (!why.empty())
    return llvm::createStringError("it does not fit: " + why);
  return schedule;
}

Attribute ingle::parseScheduleOption(func::FuncOp task, StringRef text) {
  llvm::Expected<Attribute> schedule = parseScheduleFor(task, text);
  if (schedule)
    return *schedule;
  emitError(task.getLoc()) << "cannot give @" << task.getName()
                           << " the schedule '" << text
                           << "': " << toString(schedule.takeError());
  return nullptr;
}
