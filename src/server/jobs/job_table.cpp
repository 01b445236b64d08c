#include "server/jobs/job_table.hpp"

#include <fmt/format.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "store/lists.hpp"

namespace bursar {
namespace {

// In both lists, and in job_in, the columns come in the table's order.
constexpr std::array kChangingColumns{
    "name",         "budget",        "nodes",       "gpus",       "millicpus",      "memory_mib", "gpu_type",
    "clusters",     "allowed_nodes", "min_runtime", "grace",      "restart",        "priority",   "put_first",
    "resume",       "time_limit",    "retries",     "state",      "hold",           "cluster",    "handle",
    "log_location", "runs",          "failures",    "worked",     "eligible_at",    "started_at", "ended_at",
    "end_cause",    "exit_code",     "note",        "limit_from", "checkpoint_dir", "id"};
constexpr std::array kFixedColumns{"person",   "uid",     "gid",      "submitted_at", "program",
                                   "terminal", "webhook", "array_id", "array_index",  "array_limit"};

std::string all_job_columns() {
  return fmt::format("{}, {}", fmt::join(kChangingColumns, ", "), fmt::join(kFixedColumns, ", "));
}

void write_job(Database& db, std::string_view sql, const Job& job, std::size_t columns) {
  const JobRequest& request = job.request;
  const std::string clusters = list_text(request.clusters);
  std::optional<std::string> allowed_nodes;
  if (request.allowed_nodes) allowed_nodes = list_text(*request.allowed_nodes);
  const ArrayPlace place = job.array.value_or(ArrayPlace{});
  const auto if_in_array = [&](SqlValue value) { return job.array ? value : std::nullopt; };
  // clang-format off
  const std::array<SqlValue, kChangingColumns.size() + kFixedColumns.size()> values{
      job.name, request.budget, request.nodes, request.each.gpus, request.each.millicpus, request.each.memory_mib,
      request.gpu_type, clusters, allowed_nodes, request.min_runtime, request.grace, request.restart, request.priority,
      request.first, request.resume, job.time_limit, job.retries, name_of(job.state), name_of(job.hold), job.cluster,
      job.handle, job.log_location, job.runs, job.failures, job.worked, job.eligible, job.started, job.ended,
      job.end_cause ? SqlValue{name_of(*job.end_cause)} : std::nullopt, job.exit_code, job.note,
      job.limit_from, job.checkpoint_dir, request.id,
      request.person, job.uid, job.gid, request.submitted, job.program, job.terminal, job.webhook,
      if_in_array(place.id), if_in_array(place.index), if_in_array(place.limit)};
  // clang-format on
  db.execute(sql, std::span{values}.first(columns));
}

Job job_in(const Row& row) {
  Job job;
  JobRequest& request = job.request;
  std::string_view clusters;
  std::optional<std::string_view> allowed_nodes;
  std::string_view state;
  std::string_view hold;
  std::string_view end_cause;
  std::optional<JobId> array_id;
  ArrayPlace place;
  row.read(job.name, request.budget, request.nodes, request.each.gpus, request.each.millicpus, request.each.memory_mib,
           request.gpu_type, clusters, allowed_nodes, request.min_runtime, request.grace, request.restart,
           request.priority, request.first, request.resume, job.time_limit, job.retries, state, hold, job.cluster,
           job.handle, job.log_location, job.runs, job.failures, job.worked, job.eligible, job.started, job.ended,
           end_cause, job.exit_code, job.note, job.limit_from, job.checkpoint_dir, request.id, request.person, job.uid,
           job.gid, request.submitted, job.program, job.terminal, job.webhook, array_id, place.index, place.limit);
  request.clusters = list_from(clusters);
  if (allowed_nodes) request.allowed_nodes = std::make_shared<std::vector<std::string>>(list_from(*allowed_nodes));
  job.state = job_state_named(state).value_or(JobState::failed);
  job.hold = hold_named(hold).value_or(Hold::none);
  job.end_cause = end_cause_named(end_cause);
  request.past_runs = job.has_run() ? job.runs - 1 : job.runs;
  if (array_id) job.array = ArrayPlace{.id = *array_id, .index = place.index, .limit = place.limit};
  return job;
}

}  // namespace

void insert_job(Database& db, const Job& job) {
  constexpr std::size_t kColumns = kChangingColumns.size() + kFixedColumns.size();
  static const std::string sql = fmt::format("INSERT INTO jobs ({}) VALUES ({})", all_job_columns(),
                                             fmt::join(std::vector<char>(kColumns, '?'), ", "));
  write_job(db, sql, job, kColumns);
}

void update_job(Database& db, const Job& job) {
  static const std::string sql =
      fmt::format("UPDATE jobs SET {} = ? WHERE id = ?",
                  fmt::join(std::span{kChangingColumns}.first(kChangingColumns.size() - 1), " = ?, "));
  write_job(db, sql, job, kChangingColumns.size());
}

std::optional<Job> load_job(Database& db, JobId id) {
  std::optional<Job> found;
  for_each_job(db, "WHERE id = ?", std::array<SqlValue, 1>{id}, [&](Job job) { found = std::move(job); });
  return found;
}

void for_each_job(Database& db, std::string_view clause, std::span<const SqlValue> parameters,
                  const std::function<void(Job)>& visit) {
  static const std::string columns = all_job_columns();
  db.query(fmt::format("SELECT {} FROM jobs {}", columns, clause), parameters,
           [&](const Row& row) { visit(job_in(row)); });
}

}  // namespace bursar
