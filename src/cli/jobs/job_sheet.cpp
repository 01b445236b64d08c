#include "cli/jobs/job_sheet.hpp"

#include <fmt/format.h>

#include <array>
#include <set>
#include <string_view>

#include "formats/spreadsheet.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr auto kSheetFields = std::to_array<std::string_view>(
    {"id", "name", "person", "budget", "cluster", "state", "end_cause", "exit_code", "nodes", "gpus", "gpu_type",
     "run_count", "runtime_seconds", "submitted_at", "started_at", "ended_at", "git_commit", "git_clean"});

// Or jobs that each had a key of their own would make a sheet the square of their number.
constexpr std::size_t kMostLabelColumns = 200;

std::string sheet_cell(const json::value* value) {
  if (value == nullptr) return {};
  return value->is_string() ? spreadsheet_cell(value->get_string()) : to_text(*value);
}

// A number such as -0.5 is no formula, and should stay a number.
std::string label_cell(const std::string& text) {
  const bool is_negative_number = text.starts_with('-') && text.size() > 1 && is_digit(text[1]) &&
                                  text.find_first_not_of("0123456789.", 1) == std::string::npos;
  return is_negative_number ? text : spreadsheet_cell(text);
}

}  // namespace

void JobSheet::add(const JsonFields& job) {
  std::vector<std::string> cells;
  cells.reserve(kSheetFields.size() + 2);
  for (const std::string_view field : kSheetFields) cells.push_back(sheet_cell(job.find(field)));
  const std::optional<JsonFields> array = job.object("array");
  for (const std::string_view field : {"id", "index"}) cells.push_back(array ? sheet_cell(array->find(field)) : "");
  lines_.push_back({.fields = fmt::to_string(fmt::join(cells, ",")), .labels = job.text_map("labels")});
}

std::vector<std::string> JobSheet::label_columns() const {
  std::set<std::string> keys;
  for (const Line& line : lines_) {
    for (const auto& [key, value] : line.labels) keys.insert(key);
  }
  if (keys.size() > kMostLabelColumns) {
    throw InputError(
        fmt::format("these jobs have {} keys of labels, and CSV has columns for {}: list fewer, or use --json",
                    keys.size(), kMostLabelColumns));
  }
  return {keys.begin(), keys.end()};
}

std::string JobSheet::text() const {
  const std::vector<std::string> keys = label_columns();
  std::string text = fmt::format("{},array_id,array_index", fmt::join(kSheetFields, ","));
  for (const std::string& key : keys) text += ',' + spreadsheet_cell("label." + key);
  for (const Line& line : lines_) {
    text += '\n' + line.fields;
    for (const std::string& key : keys) {
      const auto label = line.labels.find(key);
      text += ',' + (label == line.labels.end() ? "" : label_cell(label->second));
    }
  }
  return text + '\n';
}

}  // namespace bursar
