//===- TuningRecords.cpp - Schedules that tuning found --------------------===//

#include "ingle/Backend/Tuning/TuningRecords.h"

#include "ScheduleText.h"
#include "TaskHash.h"
#include "ingle/Runtime/Formats/JsonOutline.h"

#include "llvm/Support/MemoryBuffer.h"

#include <cmath>

using namespace mlir;
using namespace ingle;
namespace json = llvm::json;

static constexpr int64_t kRecordVersion = 1;
/// How each line that Ingle writes begins.
static constexpr StringLiteral kRecordStart = "{\"version\":";

FailureOr<TuningRecords> TuningRecords::read(StringRef path,
                                             MLIRContext *context) {
  TuningRecords all;
  if (path.empty())
    return all;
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
        failed(all.readLine(line, /*mayBeCut=*/index + 1 == lines.size(),
                            FileLineColLoc::get(context, path, index + 1, 0))))
      return failure();
  return all;
}

/// 0 unless the value is a positive, finite number.
static double getSeconds(const json::Object &record, StringRef key) {
  double seconds = record.getNumber(key).value_or(0);
  return seconds > 0 && std::isfinite(seconds) ? seconds : 0;
}

static json::Object keepValidFields(const json::Object &record) {
  json::Object fields;
  for (StringRef key : {"hash", "status", "error", "default", "name", "cpu"})
    if (std::optional<StringRef> text = record.getString(key))
      fields[key] = text->str();
  if (getSeconds(record, "seconds") && getSeconds(record, "default_seconds"))
    for (StringRef key : {"seconds", "default_seconds"})
      fields[key] = getSeconds(record, key);
  fields["threads"] = record.getInteger("threads");
  return fields;
}

LogicalResult TuningRecords::readLine(StringRef line, bool mayBeCut,
                                      Location loc) {
  runtime::JsonOutline outline(line);
  if (!outline.fault.empty())
    return emitError(loc) << "this is no tuning record: " << outline.fault;
  if (mayBeCut && !outline.isClosed &&
      kRecordStart.starts_with(line.take_front(kRecordStart.size()))) {
    emitWarning(loc, "ignoring this tuning record, which is cut short; copy "
                     "the file again, or let ingle.tune go on with it");
    cutBytes = line.size();
    return success();
  }
  llvm::Expected<json::Value> value = json::parse(line);
  std::string cause = value ? "" : ": " + toString(value.takeError());
  const json::Object *record = value ? value->getAsObject() : nullptr;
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
  double speedup = 0;
  if (get("status") == "accepted") {
    for (StringRef key : {"seconds", "default_seconds"})
      if (!getSeconds(*record, key))
        return refuse(key, "a positive number");
    speedup =
        getSeconds(*record, "default_seconds") / getSeconds(*record, "seconds");
  }
  std::string target = getRecordTarget(get("target")).str();
  json::Object fields = keepValidFields(*record);
  fields["target"] = target;
  records[{get("hash"), target}].push_back(
      {loc, get("schedule"), speedup, std::move(fields)});
  return success();
}

/// The last record of each schedule, however its fields are ordered and spaced.
/// Each is then spelt as the compiler prints it.
std::vector<TuningRecords::Record>
TuningRecords::keepLatest(ArrayRef<Record> lines) {
  std::vector<Record> latest;
  llvm::StringMap<size_t> positions;
  for (Record record : lines) {
    if (std::optional<Attribute> schedule = llvm::expectedToOptional(
            parseSchedule(record.schedule, record.loc.getContext())))
      record.schedule = llvm::formatv("{0}", *schedule);
    auto [found, isNew] = positions.try_emplace(record.schedule, latest.size());
    if (isNew)
      latest.push_back(std::move(record));
    else
      latest[found->second] = std::move(record);
  }
  return latest;
}

Attribute TuningRecords::findSchedule(func::FuncOp task,
                                      StringRef target) const {
  if (records.empty())
    return nullptr;
  auto found = records.find({hashTask(task), getRecordTarget(target).str()});
  if (found == records.end())
    return nullptr;
  Record best =
      std::ranges::max(keepLatest(found->second), {}, &Record::speedup);
  if (best.speedup <= 1)
    return nullptr;
  llvm::Expected<Attribute> schedule = parseScheduleFor(task, best.schedule);
  if (schedule)
    return *schedule;
  emitWarning(best.loc) << "using the default schedule for @" << task.getName()
                        << " in place of this record's: "
                        << toString(schedule.takeError());
  return nullptr;
}

json::Value TuningRecords::toJSON() const {
  json::Array all;
  for (const std::vector<Record> &lines : llvm::make_second_range(records))
    for (Record &record : keepLatest(lines)) {
      record.fields["schedule"] = record.schedule;
      all.push_back(std::move(record.fields));
    }
  return json::Object{{"records", std::move(all)}, {"cut_bytes", cutBytes}};
}
