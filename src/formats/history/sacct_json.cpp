// sacct --json, from Slurm 21.08 on.

#include <fmt/core.h>

#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "formats/history/json_items.hpp"
#include "formats/history/readers.hpp"

namespace bursar::history {
namespace {

// As the text output has it: 4_2 for a task of an array, 20+1 for a part of a heterogeneous job.
std::string json_job_id(const json::value& job) {
  const auto array = number_at(job, "array.job_id");
  const auto task = number_at(job, "array.task_id");
  if (array > 0 && task) return fmt::format("{}_{}", *array, *task);
  const auto whole = number_at(job, "het.job_id");
  const auto part = number_at(job, "het.job_offset");
  if (whole > 0 && part) return fmt::format("{}+{}", *whole, *part);
  const auto id = number_at(job, "job_id");
  return id ? std::to_string(*id) : std::string{};
}

// The result refers to `names`.
Tres json_tres(const json::array& list, std::deque<std::string>& names) {
  Tres tres;
  for (const json::value& entry : list) {
    const std::string_view name = text_at(entry, "name");
    names.push_back(fmt::format("{}{}{}", text_at(entry, "type"), name.empty() ? "" : "/", name));
    tres.add(names.back(), number_at(entry, "count").value_or(0));
  }
  return tres;
}

// Newer releases list a base state and then its flags, as in ["PENDING", "REQUEUED"]. The flags say more.
void take_json_state(const json::value& job, Record& record) {
  take_state(text_at(job, "state.current"), record);
  const json::array* states = value_at(job, "state.current").if_array();
  if (states == nullptr) return;
  for (const json::value& state : *states) {
    if (state == "REQUEUED" || state == "RESIZING") take_state(std::string_view{state.get_string()}, record);
  }
}

void add_json_job(const json::value& job, std::size_t line, const SacctOptions& options, History& history) {
  if (!value_at(job, "time").is_object()) {
    throw InputError{"this is not a job from sacct; give what `sacct --json` prints, not squeue or scontrol"};
  }
  const auto moment = [&](std::string_view path) {
    const auto seconds = number_at(job, path);
    return seconds > 0 ? seconds : std::nullopt;
  };
  const std::string_view user = text_at(job, "user");
  Record record{.id = json_job_id(job),
                .user = user.empty() ? text_at(job, "association.user") : user,
                .account = text_at(job, "account"),
                .cluster = text_at(job, "cluster"),
                .queues = {text_at(job, "partition"), text_at(job, "qos")},
                .submit = moment("time.submission"),
                .eligible = moment("time.eligible"),
                .start = moment("time.start"),
                .end = moment("time.end"),
                .elapsed = number_at(job, "time.elapsed"),
                .suspended = number_at(job, "time.suspended").value_or(0),
                .time_limit = number_at(job, "time.limit").value_or(0) * 60};
  take_json_state(job, record);
  const json::array* allocated = value_at(job, "tres.allocated").if_array();
  const bool had_nodes = allocated != nullptr && !allocated->empty();
  // Where the start is missing, the end and the length tell it.
  const bool took_time = record.elapsed > 0 && (record.start || record.end);
  if (!took_time && !(record.start && had_nodes)) {
    history.leave_out(LeftOut::never_ran, line);
    return;
  }
  std::deque<std::string> names;
  if (had_nodes) take_size(json_tres(*allocated, names), options, record);
  history.add(record, line);
}

}  // namespace

void read_sacct_json(TextSource source, const SacctOptions& options, History& history) {
  for_each_json_item(std::move(source), "jobs",
                     [&](const json::value& job, std::size_t line) { add_json_job(job, line, options, history); });
}

}  // namespace bursar::history
