#include "engine/slurm/folded_arrays.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace bursar {
namespace {

constexpr auto kTaskFields = std::to_array<ListedField<TaskRow>>({
    {"JobID", [](TaskRow& row, std::string_view text) { row.id = text; }},
    {"ArrayJobID", [](TaskRow& row, std::string_view text) { row.array_id = text; }},
    {"ArrayTaskID", [](TaskRow& row, std::string_view text) { row.task = count_in(text); }},
});

std::string ranges_of(const std::set<int>& numbers) {
  std::string text;
  for (const int number : numbers) {
    if (!numbers.contains(number - 1)) {
      text += fmt::format("{}{}", text.empty() ? "" : ",", number);
    } else if (!numbers.contains(number + 1)) {
      text += fmt::format("-{}", number);
    }
  }
  return text;
}

}  // namespace

std::span<const ListedField<TaskRow>> task_fields() { return kTaskFields; }

FoldedArrays::FoldedArrays(std::vector<JobRow>& rows) : rows_{rows} {
  for (JobRow& row : rows) {
    if (!row.is_several() || row.phase != JobPhase::pending) continue;
    const std::vector<int> tasks = numbers_in_ranges(row.tasks);
    arrays_[row.array_id] = {.row = &row, .tasks = {tasks.begin(), tasks.end()}};
  }
}

std::vector<std::string> FoldedArrays::ids() const {
  std::vector<std::string> found;
  found.reserve(arrays_.size());
  for (const auto& [id, array] : arrays_) found.push_back(id);
  return found;
}

void FoldedArrays::take_out(const std::vector<TaskRow>& tasks) {
  for (const TaskRow& task : tasks) {
    const auto array = task.id == task.array_id ? arrays_.end() : arrays_.find(task.array_id);
    if (array != arrays_.end() && array->second.tasks.erase(task.task) > 0) taken_out_.push_back(task.id);
  }
}

std::vector<std::string> FoldedArrays::unfold() {
  if (taken_out_.empty()) return {};
  for (auto& [id, array] : arrays_) {
    array.row->tasks = ranges_of(array.tasks);
    if (!array.tasks.empty()) array.row->place.second = *array.tasks.begin();
  }
  std::erase_if(rows_, [&](const JobRow& row) { return row.tasks.empty() && arrays_.contains(row.array_id); });
  return std::move(taken_out_);
}

}  // namespace bursar
