//===- TuningRecords.cpp - Schedules that tuning found --------------------===//

#include "TuningRecords.h"

#include "TaskHash.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Backend/Common/Tiling.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"
#include "ingle/Runtime/Formats/JsonOutline.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <thread>

using namespace mlir;
using namespace ingle;

static constexpr int64_t kRecordVersion = 1;
static constexpr size_t kMaxScheduleLength = 4096;
/// How each line that Ingle writes begins.
static constexpr StringLiteral kRecordStart = "{\"version\":";

LogicalResult TuningRecords::read(StringRef path, MLIRContext *context) {
  accepted.clear();
  if (path.empty())
    return success();
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false,
                                          /*IsVolatile=*/true);
  if (!file)
    return emitError(UnknownLoc::get(context))
           << "cannot read the tuning records '" << path
           << "': " << file.getError().message();
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  SmallVector<StringRef> lines;
  text.split(lines, '\n');
  for (auto [index, line] : llvm::enumerate(lines))
    if (!line.trim().empty() &&
        failed(readLine(line, /*mayBeTorn=*/index + 1 == lines.size(),
                        FileLineColLoc::get(context, path, index + 1, 0))))
      return failure();
  return success();
}

LogicalResult TuningRecords::readLine(StringRef line, bool mayBeTorn,
                                      Location loc) {
  runtime::JsonOutline outline(line);
  if (!outline.fault.empty())
    return emitError(loc) << "this is no tuning record: " << outline.fault;
  if (mayBeTorn && !outline.isClosed &&
      kRecordStart.starts_with(line.take_front(kRecordStart.size()))) {
    emitWarning(loc, "ignoring this tuning record, which is cut short; copy "
                     "the file again, or let ingle.tune go on with it");
    return success();
  }
  llvm::Expected<llvm::json::Value> value = llvm::json::parse(line);
  std::string cause = value ? "" : ": " + toString(value.takeError());
  const llvm::json::Object *record = value ? value->getAsObject() : nullptr;
  if (!record)
    return emitError(loc) << "this is no tuning record: it is not a JSON "
                             "object on a line of its own"
                          << cause;

  auto refuse = [&](StringRef key, StringRef kind) {
    return emitError(loc) << "this is no tuning record: it needs '" << key
                          << "', " << kind;
  };
  std::optional<int64_t> version = record->getInteger("version");
  if (!version)
    return refuse("version", "an integer");
  if (version != kRecordVersion)
    return emitError(loc) << "this tuning record has version " << *version
                          << ", but this release of Ingle reads version "
                          << kRecordVersion;
  for (StringRef key : {"hash", "target", "schedule", "status"})
    if (!record->getString(key))
      return refuse(key, "a string");

  auto get = [&](StringRef key) { return record->getString(key)->str(); };
  auto &schedules = accepted[{get("hash"), get("target")}];
  schedules.erase(get("schedule"));
  if (get("status") != "accepted")
    return success();
  for (StringRef key : {"seconds", "default_seconds"})
    if (record->getNumber(key).value_or(0) <= 0)
      return refuse(key, "a positive number");
  double speedup =
      *record->getNumber("default_seconds") / *record->getNumber("seconds");
  if (speedup > 1)
    schedules.emplace(get("schedule"), Accepted{speedup, loc});
  return success();
}

/// Returns why the schedule does not fit, and then leaves `task` with none.
static std::optional<std::string> trySchedule(func::FuncOp task,
                                              StringRef text) {
  // Parsing another dialect's attribute would load it, which a pass may not.
  if (!text.starts_with("#te.schedule<"))
    return "it is not a #te.schedule";
  // MLIR's parser recurses.
  if (text.size() > kMaxScheduleLength)
    return "it is longer than " + std::to_string(kMaxScheduleLength) + " bytes";
  std::string why;
  // A handler hears the whole context, and other threads have other tasks.
  ScopedDiagnosticHandler handler(
      task.getContext(),
      [&, own = std::this_thread::get_id()](Diagnostic &diag) {
        if (std::this_thread::get_id() != own)
          return failure();
        if (why.empty())
          why = diag.str();
        return success();
      });
  if (Attribute schedule = parseAttribute(text, task.getContext())) {
    task->setAttr(te::kScheduleAttr, schedule);
    if (succeeded(verifySchedule(task)))
      return std::nullopt;
    task->removeAttr(te::kScheduleAttr);
  }
  return why;
}

bool TuningRecords::apply(func::FuncOp task, StringRef target) const {
  if (accepted.empty())
    return false;
  auto found = accepted.find({hashTask(task), target.str()});
  if (found == accepted.end() || found->second.empty())
    return false;
  const auto &[schedule, best] =
      *llvm::max_element(found->second, [](const auto &a, const auto &b) {
        return a.second.speedup < b.second.speedup;
      });
  std::optional<std::string> why = trySchedule(task, schedule);
  if (why)
    emitWarning(best.loc) << "using the default schedule for @"
                          << task.getName()
                          << " in place of this record's: " << *why;
  return !why;
}
