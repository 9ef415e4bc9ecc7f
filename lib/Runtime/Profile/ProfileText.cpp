//===- ProfileText.cpp - A profile as a table and as a trace --------------===//

#include "Formats/Json.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Formats/FileKind.h"
#include "ingle/Runtime/Platform/File.h"
#include "ingle/Runtime/Profile/Profile.h"

#include <cstdio>
#include <fstream>

using namespace ingle;
using namespace ingle::runtime;

/// Spells out the control characters in UTF-8, on which a terminal would act.
static std::string escapeControls(std::string_view text) {
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    bool isWide = uint8_t(text[i]) == 0xC2 && i + 1 < text.size() &&
                  uint8_t(text[i + 1]) < 0xA0;
    uint8_t code = text[isWide ? ++i : i];
    if (!isWide && code >= 0x20 && code != 0x7F) {
      escaped += text[i];
      continue;
    }
    constexpr std::string_view kDigits = "0123456789abcdef";
    escaped += {'\\', 'x', kDigits[code / 16], kDigits[code % 16]};
  }
  return escaped;
}

static std::string formatFixed(std::optional<double> value, int digits) {
  if (!value)
    return "?";
  char text[32];
  std::snprintf(text, sizeof(text), "%.*f", digits, *value);
  return text;
}

static std::string formatPercent(std::optional<double> share, int digits) {
  return share ? formatFixed(*share * 100, digits) + "%" : "?";
}

static std::string nameLayer(const Step &step) {
  return step.layer.empty() ? "(root)" : step.layer;
}

static void addToTotal(ProfileRow &total, const ProfileRow &row) {
  auto add = [](std::optional<int64_t> a, std::optional<int64_t> b) {
    return a && b ? std::optional(*a + *b) : std::nullopt;
  };
  total.runs += row.runs;
  total.seconds += row.seconds;
  total.flops = add(total.flops, row.flops);
  total.bytes = add(total.bytes, row.bytes);
}

using TableLine = std::vector<std::string>;

/// The first `numbers` columns go to the right, and the rest to the left.
static std::string alignColumns(std::span<const TableLine> lines,
                                size_t numbers) {
  std::vector<size_t> widths(lines.front().size());
  for (const TableLine &line : lines)
    for (size_t column = 0; column < line.size(); ++column)
      widths[column] = std::max(widths[column], line[column].size());
  std::string text;
  for (const TableLine &line : lines) {
    text += '\n';
    for (size_t column = 0; column < line.size(); ++column) {
      std::string gap(widths[column] - line[column].size(), ' ');
      if (column + 1 == line.size())
        text += line[column];
      else
        text +=
            (column < numbers ? gap + line[column] : line[column] + gap) + "  ";
    }
  }
  return text;
}

std::string Profile::formatTable() const {
  ProfileRow total;
  total.seconds = otherSeconds;
  std::map<std::string, ProfileRow> kinds;
  for (const ProfileRow &row : rows) {
    addToTotal(total, row);
    addToTotal(kinds[row.step.kind], row);
  }

  // The layer comes last, since its name may be long, and of any script.
  std::vector<TableLine> lines = {
      {"ms", "time", "GFLOP/s", "GB/s", "limit", "runs", "kernel", "layer"}};
  auto addLine = [&](const ProfileRow &row, const std::string &kernel,
                     const std::string &layer) {
    lines.push_back({formatFixed(row.seconds * 1e3, 3),
                     formatPercent(row.seconds / total.seconds, 1),
                     formatFixed(row.getGigaflopsPerSecond(), 1),
                     formatFixed(row.getGigabytesPerSecond(), 1),
                     formatPercent(row.getShareOf(limits), 0),
                     std::to_string(row.runs), escapeControls(kernel),
                     escapeControls(layer)});
  };
  for (const ProfileRow &row : rows)
    addLine(row, row.step.kind + " " + row.step.shape, nameLayer(row.step));
  lines.emplace_back();
  for (const auto &[kind, row] : kinds)
    addLine(row, kind, "(all)");
  lines.push_back({formatFixed(otherSeconds * 1e3, 3),
                   formatPercent(otherSeconds / total.seconds, 1), "", "", "",
                   "", "between kernels", "(all)"});
  addLine(total, "total", "(all)");

  std::string heading = escapeControls(method) + ": medians of " +
                        std::to_string(calls) + " calls (target: " + target +
                        ", threads: " + std::to_string(threads) + ")\n";
  if (limits)
    heading += "limits: " + formatFixed(limits->flopsPerSecond / 1e9, 1) +
               " GFLOP/s in float32, " +
               formatFixed(limits->bytesPerSecond / 1e9, 1) +
               " GB/s from memory\n";
  return heading + alignColumns(lines, /*numbers=*/6);
}

std::string Profile::formatTrace() const {
  auto describe = [](const std::string &name, const std::string &category,
                     double start, double seconds, const Json &details) {
    return Json{{"name", name},      {"cat", category},      {"ph", "X"},
                {"ts", start * 1e6}, {"dur", seconds * 1e6}, {"pid", 1},
                {"tid", 1},          {"args", details}};
  };
  Json list = Json::array();
  list.push_back(describe(method, "method", 0, tracedSeconds,
                          {{"target", target}, {"threads", threads}}));
  for (const ProfileEvent &event : events) {
    const Step &step = rows[event.row].step;
    list.push_back(describe(nameLayer(step), step.kind, event.start,
                            event.seconds,
                            {{"shape", step.shape}, {"kernel", step.kernel}}));
  }
  return Json{{"traceEvents", std::move(list)}}.dump();
}

void Profile::writeTrace(const std::string &path) const {
  checkPath(path);
  throwIfFailed(findOutputFault(path, {}, checkpoint));
  std::ofstream file(path);
  if (file) {
    file << formatTrace() << '\n';
    file.close();
  }
  if (!file)
    throwSystemError(path + ": cannot write");
}
