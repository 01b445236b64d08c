#include "server/jobs/job_json.hpp"

#include <utility>

#include "formats/base64.hpp"
#include "formats/json.hpp"
#include "formats/quantities.hpp"
#include "server/explain/sentences.hpp"
#include "server/jobs/jobs.hpp"
#include "server/jobs/patterns.hpp"
#include "server/jobs/programs.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

json::value id_or_null(std::optional<JobId> id) { return id ? json::value(std::to_underlying(*id)) : json::value{}; }

json::value wall_json(const JobContext& control, std::optional<Time> time) {
  return time && *time != kNever ? json_time(control.clock().to_wall(*time)) : json::value{};
}

json::value stop_json(const JobContext& control, const Run& run) {
  if (!run.stop) return nullptr;
  const StopReason& reason = run.stop->reason;
  json::value standings;
  if (reason.standings) {
    standings = json::object{{"stopped_budget", budget_path(control, reason.standings->stopped)},
                             {"stopped_standing", reason.standings->stopped_standing},
                             {"favoured_budget", budget_path(control, reason.standings->favoured)},
                             {"favoured_standing", reason.standings->favoured_standing}};
  }
  return json::object{{"at", wall_json(control, run.stop->at)}, {"cause", name_of(reason.cause)},
                      {"for_job", id_or_null(reason.for_job)},  {"note", text_or_null(reason.note)},
                      {"reason", stop_sentence(control, run)},  {"standings", std::move(standings)}};
}

json::value waiting_json(const JobContext& control, const Job& job) {
  if (job.state != JobState::queued) return nullptr;
  if (!job.is_waiting()) {
    return json::object{{"cause", name_of(job.hold)}, {"job", id_or_null(control.awaited_by(job))}, {"until", nullptr}};
  }
  const WaitReason reason = control.scheduler().wait_reason(job.id());
  return json::object{
      {"cause", name_of(reason.cause)}, {"job", id_or_null(reason.job)}, {"until", wall_json(control, reason.until)}};
}

json::value booking_json(const JobContext& control, const Job& job) {
  const std::optional<Booking> booking = job.is_waiting() ? control.scheduler().booking(job.id()) : std::nullopt;
  if (!booking) return nullptr;
  return json::object{{"start_by", wall_json(control, booking->start_by)},
                      {"nodes", json_strings(booking->nodes)},
                      {"cause", name_of(booking->cause)}};
}

json::value array_json(const std::optional<ArrayPlace>& place) {
  if (!place) return nullptr;
  return json::object{{"id", std::to_underlying(place->id)},
                      {"index", place->index},
                      {"limit", place->limit > 0 ? json::value(place->limit) : json::value{}}};
}

void add_program(json::object& detail, const Program& program) {
  json::object environment;
  for (const std::string_view variable : program.environment) {
    const std::size_t equals = variable.find('=');
    environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  detail["command"] = json_strings(program.command);
  detail["script"] = text_or_null(program.script);
  if (!is_text(program.script)) detail["script_base64"] = to_base64(program.script);
  detail["directory"] = text_or_null(program.directory);
  detail["environment"] = std::move(environment);
  detail["output"] = text_or_null(program.output);
  detail["error"] = text_or_null(program.error);
  detail["image"] = text_or_null(program.image);
  detail["signal"] = format_signal(program.signal);
  detail["signal_batch_only"] = program.signal_batch_only;
}

}  // namespace

json::array json_ids(const std::vector<JobId>& ids) {
  json::array array;
  for (const JobId id : ids) array.emplace_back(std::to_underlying(id));
  return array;
}

json::object run_json(const JobContext& control, const RunRecord& run) {
  json::array devices;
  for (const std::vector<int>& on_node : run.devices) devices.push_back(json::array(on_node.begin(), on_node.end()));
  return {{"number", run.number},
          {"cluster", run.cluster},
          {"budget", budget_path(control, run.budget)},
          {"nodes", json_strings(run.nodes)},
          {"devices", std::move(devices)},
          {"gpus", run.gpus},
          {"funded", run.funded},
          {"debug_lane", run.debug_lane},
          {"rate", static_cast<double>(run.rate) / kOneGpu},
          {"started", run.started},
          {"started_at", wall_json(control, run.start)},
          {"protected_until", wall_json(control, run.protected_until)},
          {"ended_at", wall_json(control, run.end)},
          {"ending", text_or_null(run.ending)},
          {"exit_code", json_or_null(run.exit_code)},
          {"note", text_or_null(run.note)},
          {"refunded", run.refunded},
          {"charged_gpu_seconds", json_gpu_seconds(run.charge(control.now()))},
          {"stop", stop_json(control, run)}};
}

json::object job_brief_json(const JobContext& control, const Job& job, json::storage_ptr storage) {
  constexpr std::size_t kFields = 15;
  const JobRequest& request = job.request;
  const RunRecord* run = job.has_run() ? control.live_run(job.id()) : nullptr;
  const Duration running_for = run != nullptr && run->started ? control.now() - run->start : Duration::zero();

  json::object object(kFields, std::move(storage));
  object.emplace("id", std::to_underlying(job.id()));
  object.emplace("name", job.name);
  object.emplace("person", request.person);
  const Budget* budget = control.scheduler().budgets().find(request.budget);  // None, if it was refused one.
  object.emplace("budget", budget != nullptr ? budget->path.c_str() : "");
  object.emplace("state", name_of(job.state));
  object.emplace("nodes", request.nodes);
  object.emplace("gpus", request.each.gpus);
  object.emplace("array", array_json(job.array));
  object.emplace("run_count", job.runs);
  object.emplace("runtime_seconds", json_seconds(job.worked + running_for));
  object.emplace("exit_code", json_or_null(job.exit_code));
  object.emplace("end_cause", text_or_null(job.end_cause ? name_of(*job.end_cause) : ""));
  object.emplace("note", text_or_null(job.note));
  object.emplace("waiting", waiting_json(control, job));
  object.emplace("run", run != nullptr ? json::value(run_json(control, *run)) : json::value{});
  return object;
}

json::object job_json(const JobContext& control, const Job& job, json::storage_ptr storage) {
  constexpr std::size_t kFields = 40;
  const JobRequest& request = job.request;
  const RunRecord* run = job.has_run() ? control.live_run(job.id()) : nullptr;

  json::object object = job_brief_json(control, job, std::move(storage));
  object.reserve(kFields);
  object.emplace("cluster", text_or_null(job.cluster));
  object.emplace("clusters", json_strings(request.clusters));
  object.emplace("total_gpus", request.gpus());
  object.emplace("cpus", request.each.millicpus > 0 ? json::value(request.each.millicpus / 1000.0) : json::value{});
  object.emplace("memory_mib", request.each.memory_mib > 0 ? json::value(request.each.memory_mib) : json::value{});
  object.emplace("gpu_type", text_or_null(request.gpu_type));
  object.emplace("funded", run != nullptr ? run->funded : request.min_runtime > Duration::zero());
  object.emplace("min_runtime_seconds", json_seconds(request.min_runtime));
  object.emplace("grace_seconds", json_seconds(request.grace));
  object.emplace("time_limit_seconds", json_seconds(job.time_limit));
  object.emplace("priority", request.priority);
  object.emplace("first", request.first);
  object.emplace("resume", request.resume);
  object.emplace("retries", job.retries);
  object.emplace("retries_used", job.failures);
  object.emplace("terminal", job.terminal);
  object.emplace("handle", text_or_null(job.handle));
  object.emplace("submitted_at", wall_json(control, request.submitted));
  object.emplace("started_at", wall_json(control, job.started));
  object.emplace("ended_at", wall_json(control, job.ended));
  object.emplace("booking", booking_json(control, job));
  return object;
}

json::object job_detail_json(const JobContext& control, const Job& job, const Caller& caller) {
  json::object detail = job_json(control, job);
  json::array runs;
  for (const RunRecord& run : runs_of(control.db(), job.id())) runs.push_back(run_json(control, run));
  detail["runs"] = std::move(runs);

  const StoredProgram stored = job.program ? load_program(control.db(), *job.program) : StoredProgram{};
  detail["after"] = json_ids(stored.dependencies.after);
  detail["after_ok"] = json_ids(stored.dependencies.after_ok);
  const bool for_owner = caller.acts_for(job.request.person);
  if (job.program && for_owner) add_program(detail, program_for(job, stored.program));
  if (for_owner) detail["checkpoint_dir"] = text_or_null(checkpoint_dir_of(job));
  control.describe(job, for_owner, detail);
  if (caller.person != job.request.person) detail.erase("environment");  // It may hold keys to other systems.

  detail["warnings"] = json_strings(control.warnings(job));
  return detail;
}

}  // namespace bursar
