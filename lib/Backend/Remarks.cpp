//===- Remarks.cpp - Why an optimization was missed -----------------------===//

#include "ingle/Backend/Remarks.h"

#include "ingle/Backend/TaskCalls.h"
#include "ingle/Dialect/Ingle/IR/Locations.h"
#include "ingle/Dialect/TE/Analysis/Accesses.h"

#include "mlir/IR/Remarks.h"

#include <mutex>

using namespace mlir;
using namespace ingle;

/// Without the module path around it, which MLIR's YAML output cannot see past.
static Location getSourceLine(Location loc) {
  auto line = loc->findInstanceOf<FileLineColLoc>();
  return line ? Location(line) : UnknownLoc::get(loc.getContext());
}

/// A fused body has ops from many lines. They are those of the task's first
/// layer, so a call from another line can only name its whole compute.
static Location locateCause(Operation *op, Operation *call) {
  Operation *whole = te::getTensorOp(op);
  Location loc = call ? locateInCall(whole, call) : whole->getLoc();
  if (op == whole || getSourceLine(loc) != getSourceLine(whole->getLoc()))
    return loc;
  // The op gives the line, and the compute the module.
  return FusedLoc::get(op->getContext(), {op->getLoc(), loc});
}

MissedRemarks::MissedRemarks(MLIRContext *context, StringLiteral category)
    : category(category) {
  // The engine tells what its filter takes only by starting a remark. One that
  // is overwritten is never reported.
  auto probe = remark::missed(UnknownLoc::get(context),
                              remark::RemarkOpts::name("").category(category));
  enabled = static_cast<bool>(probe);
  probe = {};
}

void MissedRemarks::add(StringLiteral name, Operation *op, std::string reason,
                        Operation *reader) {
  if (!enabled || reason.empty())
    return;
  auto function = isa<func::FuncOp>(op) ? cast<func::FuncOp>(op)
                                        : op->getParentOfType<func::FuncOp>();
  if (runsOnlyOnce(function))
    return;
  ResultRange results = te::getTensorOp(op)->getResults();
  Type result = results.empty() ? Type() : results.front().getType();
  Location loc = locateCause(op, call);
  std::string key;
  llvm::raw_string_ostream(key)
      << name << function.getName() << getSourceLine(loc)
      << getSourceLine(reader ? reader->getLoc() : loc) << reason;
  Remark first{name,   function.getName(),
               loc,    reader ? LocationAttr(reader->getLoc()) : nullptr,
               result, std::move(reason)};
  ++remarks.try_emplace(std::move(key), std::move(first)).first->second.count;
}

MissedRemarks::~MissedRemarks() {
  // Passes run on several functions at once, and MLIR's streamers take no lock.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  for (const Remark &each : remarks.values()) {
    auto out = remark::missed(
        getSourceLine(each.loc),
        remark::RemarkOpts::name(each.name).category(category).function(
            each.function));
    out << remark::metric("Reason", each.reason);
    if (each.count > 1)
      out << remark::metric("Count", each.count);
    if (StringRef path = getModulePath(each.loc); !path.empty())
      out << remark::metric("Module", path);
    if (each.result)
      out << remark::metric("Result", each.result);
    if (std::string place = each.reader ? describePlace(each.reader) : "";
        !place.empty())
      out << remark::metric("Reader", place);
  }
}
