#include "server/job_api/job_json.hpp"

#include <utility>

#include "formats/json.hpp"
#include "server/jobs/patterns.hpp"
#include "server/jobs/program_records.hpp"
#include "server/jobs/programs.hpp"
#include "server/jobs/spec_json.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/sentences.hpp"

namespace bursar {
namespace {

json::value id_or_null(std::optional<JobId> id) { return id ? json::value(std::to_underlying(*id)) : json::value{}; }

json::value wall_json(const JobContext& context, std::optional<Time> time) {
  return time && *time != kNever ? json_time(context.clock().to_wall(*time)) : json::value{};
}

json::value stop_json(const JobContext& context, const Run& run) {
  if (!run.stop) return nullptr;
  const StopReason& reason = run.stop->reason;
  json::value standings;
  if (reason.standings) {
    standings = json::object{{"stopped_budget", budget_path(context, reason.standings->stopped)},
                             {"stopped_standing", reason.standings->stopped_standing},
                             {"favoured_budget", budget_path(context, reason.standings->favoured)},
                             {"favoured_standing", reason.standings->favoured_standing}};
  }
  return json::object{{"at", wall_json(context, run.stop->at)}, {"cause", name_of(reason.cause)},
                      {"for_job", id_or_null(reason.for_job)},  {"note", text_or_null(reason.note)},
                      {"reason", stop_sentence(context, run)},  {"standings", std::move(standings)}};
}

json::value waiting_json(const JobContext& context, const Job& job, const json::storage_ptr& storage) {
  if (job.state != JobState::queued) return nullptr;
  const auto waiting = [&](std::string_view cause, std::optional<JobId> other, std::optional<Time> until) {
    json::object object(3, storage);
    object.emplace("cause", cause);
    object.emplace("job", id_or_null(other));
    object.emplace("until", wall_json(context, until));
    return object;
  };
  if (!job.is_waiting()) {
    std::optional<Time> until;
    if (job.hold == Hold::failed_start) until = job.retry_at;
    if (job.hold == Hold::begin) until = job.begin;
    return waiting(name_of(job.hold), context.awaited_by(job), until);
  }
  const WaitReason reason = context.scheduler().wait_reason(job.id());
  return waiting(name_of(reason.cause), std::nullopt, reason.until);
}

json::value booking_json(const JobContext& context, const Job& job) {
  const std::optional<Booking> booking = job.is_waiting() ? context.scheduler().booking(job.id()) : std::nullopt;
  if (!booking) return nullptr;
  return json::object{{"start_by", wall_json(context, booking->start_by)},
                      {"nodes", json_strings(booking->nodes)},
                      {"cause", name_of(booking->cause)}};
}

json::value array_json(const std::optional<ArrayPlace>& place) {
  if (!place) return nullptr;
  return json::object{{"id", std::to_underlying(place->id)},
                      {"index", place->index},
                      {"limit", place->limit > 0 ? json::value(place->limit) : json::value{}}};
}

json::array roles_json(const std::vector<JobRole>& roles) {
  json::array all;
  for (const auto& [count, each, nodes] : roles) {
    all.push_back(json::object{{"count", count},
                               {"gpus", each.gpus},
                               {"cpus", each.millicpus > 0 ? json::value(each.millicpus / 1000.0) : json::value{}},
                               {"memory_mib", each.memory_mib > 0 ? json::value(each.memory_mib) : json::value{}}});
  }
  return all;
}

void add_brief_fields(const JobContext& context, const Job& job, json::object& object) {
  const JobRequest& request = job.request;
  const RunRecord* run = job.has_run() ? context.live_run(job.id()) : nullptr;
  const Duration running_for = run != nullptr && run->started ? context.now() - run->start : Duration::zero();

  object.emplace("id", std::to_underlying(job.id()));
  write_fields(job.spec(), Shown::always, object);
  object.emplace("roles", roles_json(request.roles));
  object.emplace("person", request.person);
  const Budget* budget = context.budgets().find(request.budget);  // None, if it was refused one.
  object.emplace("budget", budget != nullptr ? budget->path.c_str() : "");
  object.emplace("state", name_of(job.state));
  object.emplace("suspended", job.suspended);
  object.emplace("array", array_json(job.array));
  object.emplace("run_count", job.runs);
  object.emplace("runtime_seconds", json_seconds(job.worked + running_for));
  object.emplace("exit_code", json_or_null(job.exit_code));
  object.emplace("end_cause", text_or_null(job.end_cause ? name_of(*job.end_cause) : ""));
  object.emplace("note", text_or_null(job.note));
  object.emplace("waiting", waiting_json(context, job, object.storage()));
  object.emplace("run", run != nullptr ? json::value(run_json(context, *run)) : json::value{});
}

}  // namespace

void add_to_ranges(std::vector<JobRange>& ranges, JobId id) {
  if (ranges.empty() || std::to_underlying(ranges.back().last) + 1 != std::to_underlying(id)) ranges.push_back({id});
  ranges.back().last = id;
}

json::array json_ids(const std::vector<JobRange>& ranges) {
  json::array array;
  for (const auto [first, last] : ranges) {
    for (auto id = std::to_underlying(first); id <= std::to_underlying(last); ++id) array.emplace_back(id);
  }
  return array;
}

json::object run_json(const JobContext& context, const RunRecord& run) {
  json::array devices;
  for (const std::vector<int>& on_node : run.devices) devices.push_back(json::array(on_node.begin(), on_node.end()));
  return {{"number", run.number},
          {"cluster", run.cluster},
          {"budget", budget_path(context, run.budget)},
          {"nodes", json_strings(run.nodes)},
          {"role_nodes", json_strings(run.role_nodes)},
          {"devices", std::move(devices)},
          {"gpus", run.gpus},
          {"gpu_part", static_cast<double>(run.gpu_part) / kOneGpu},
          {"funded", run.funded},
          {"debug_lane", run.debug_lane},
          {"rate", static_cast<double>(run.rate) / kOneGpu},
          {"unit", run.millicpus ? "cpu" : "gpu"},
          {"started", run.started},
          {"started_at", wall_json(context, run.start)},
          {"protected_until", wall_json(context, run.protected_until)},
          {"ended_at", wall_json(context, run.end)},
          {"ending", text_or_null(run.ending)},
          {"exit_code", json_or_null(run.exit_code)},
          {"note", text_or_null(run.note)},
          {"refunded", run.refunded},
          {"charged_gpu_seconds", json_gpu_seconds(run.charge(context.now()))},
          {"stop", stop_json(context, run)}};
}

json::object job_brief_json(const JobContext& context, const Job& job, json::storage_ptr storage) {
  constexpr std::size_t kFields = 19;
  json::object object(kFields, std::move(storage));
  add_brief_fields(context, job, object);
  return object;
}

json::object job_json(const JobContext& context, const Job& job, json::storage_ptr storage) {
  constexpr std::size_t kFields = 64;
  const JobRequest& request = job.request;
  const RunRecord* run = job.has_run() ? context.live_run(job.id()) : nullptr;

  json::object object(kFields, std::move(storage));
  add_brief_fields(context, job, object);
  write_fields(job.spec(), Shown::in_full, object);
  object.emplace("cluster", text_or_null(job.cluster));
  object.emplace("total_gpus", run != nullptr ? run->gpus : request.gpus());
  object.emplace("funded", run != nullptr ? run->funded : request.min_runtime > Duration::zero());
  object.emplace("retries_used", job.failures);
  object.emplace("handle", text_or_null(job.handle));
  object.emplace("held_by", text_or_null(job.held_by));
  object.emplace("checkpoint_of", id_or_null(job.checkpoint_of));
  object.emplace("begin_at", wall_json(context, job.begin));
  object.emplace("submitted_at", wall_json(context, request.submitted));
  object.emplace("started_at", wall_json(context, job.started));
  object.emplace("ended_at", wall_json(context, job.ended));
  object.emplace("booking", booking_json(context, job));
  return object;
}

json::object job_detail_json(const JobContext& context, const Job& job, const Caller& caller) {
  json::object detail = job_json(context, job);
  json::array runs;
  for (const RunRecord& run : runs_of(context.db(), job.id())) runs.push_back(run_json(context, run));
  detail["runs"] = std::move(runs);

  const StoredProgram stored = job.program ? load_program(context.db(), *job.program) : StoredProgram{};
  detail["after"] = json_ids(stored.dependencies.after);
  detail["after_ok"] = json_ids(stored.dependencies.after_ok);
  const bool for_owner = caller.acts_for(job.request.person);
  if (job.program && for_owner) write_fields(program_for(job, stored.program), Shown::to_owner, detail);
  if (for_owner) {
    JobSpec own = job.spec();
    own.checkpoint_dir = checkpoint_dir_of(job);
    write_fields(own, Shown::to_owner, detail);
  }
  context.describe(job, for_owner, detail);
  if (caller.person != job.request.person) detail.erase("environment");  // It may hold keys to other systems.

  detail["warnings"] = json_strings(context.warnings(job));
  return detail;
}

}  // namespace bursar
