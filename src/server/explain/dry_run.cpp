#include "server/explain/dry_run.hpp"

#include <array>
#include <memory>
#include <utility>

#include "formats/json.hpp"
#include "server/explain/forecaster.hpp"
#include "server/job_api/submission.hpp"
#include "server/jobs/terms.hpp"
#include "server/runtime/charge_unit.hpp"
#include "server/runtime/sentences.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr Duration kDryRunPause = std::chrono::milliseconds{50};

struct DryRun {
  Scheduler scheduler;
  ForecastInputs inputs;
  Submission submission;
};

struct RuntimeChoice {
  std::string_view kind;
  Duration min_runtime;
};

// The shorter one is the debug lane's if the job is small enough for it, since that helps most.
std::vector<RuntimeChoice> runtime_choices(const JobRequest& job, const Settings& settings) {
  std::vector<RuntimeChoice> choices{{"requested", job.min_runtime}};
  if (job.min_runtime == Duration{}) return choices;
  const Duration debug = settings.debug_min_runtime;
  const bool may_debug = job.gpus() <= settings.debug_gpus && debug > Duration{} && debug < job.min_runtime;
  const Duration shorter = may_debug ? debug : std::chrono::ceil<std::chrono::seconds>(job.min_runtime / 4);
  if (shorter < job.min_runtime) choices.push_back({"shorter", shorter});
  choices.push_back({"free", Duration{}});
  return choices;
}

json::object try_choice(const DryRun& dry_run, const RuntimeChoice& choice, const Clock& clock) {
  const auto time_json = [&clock](Time time) { return json::value(clock.text(time)); };
  json::object outcome{{"kind", choice.kind},
                       {"min_runtime_seconds", json_seconds(choice.min_runtime)},
                       {"debug_lane", false},
                       {"cost_gpu_seconds", 0},
                       {"estimated_start_at", nullptr},
                       {"booked_by", nullptr},
                       {"refusal", nullptr}};
  Scheduler scheduler = dry_run.scheduler;
  JobRequest job = dry_run.submission.spec.request;
  job.min_runtime = choice.min_runtime;
  if (job.min_runtime == Duration{})
    job.grace = std::min(job.grace, policy_for(scheduler.settings(), job.clusters).max_free_grace);
  const auto admission = scheduler.submit(job);
  if (!admission) {
    outcome["refusal"] = admission.error().message;
    return outcome;
  }
  outcome["debug_lane"] = admission->debug_lane;
  outcome["cost_gpu_seconds"] = json_gpu_seconds(admission->rate * choice.min_runtime.count());

  Scheduler next_pass = scheduler;
  next_pass.pass();
  if (const auto booking = next_pass.booking(job.id)) outcome["booked_by"] = time_json(booking->start_by);
  const auto starts = forecast(std::move(scheduler), dry_run.inputs, std::array{job.id});
  if (!starts.empty()) outcome["estimated_start_at"] = time_json(starts.begin()->second);
  return outcome;
}

json::object dry_run_answer(const DryRun& dry_run, const Clock& clock) {
  const Submission& submission = dry_run.submission;
  const JobRequest& job = submission.spec.request;
  std::vector<std::string> warnings = submission.warnings;
  if (!submission.program.dependencies.after.empty() || !submission.program.dependencies.after_ok.empty()) {
    warnings.emplace_back("the estimates leave out the wait for the jobs that it comes after");
  }
  if (submission.job_count() > 1) warnings.emplace_back("the estimates are for the array's first job");
  json::array choices;
  for (const RuntimeChoice& choice : runtime_choices(job, policy_for(dry_run.scheduler.settings(), job.clusters))) {
    choices.push_back(try_choice(dry_run, choice, clock));
  }
  return {{"now", clock.text(dry_run.scheduler.now())},
          {"budget", dry_run.scheduler.budgets().find(job.budget)->path},
          {"jobs", submission.job_count()},
          {"total_gpus", job.gpus()},
          {"unit", name_of(job.gpus() > 0 ? ChargeUnit::gpu : unit_of(dry_run.scheduler, job.clusters.front()))},
          {"horizon_seconds", json_seconds(dry_run.inputs.horizon)},
          {"choices", std::move(choices)},
          {"warnings", json_strings(warnings)}};
}

// Each takes a copy of the scheduler and a worker, so they go one at a time.
using DryRunUnderWay = std::shared_ptr<std::weak_ptr<DryRun>>;

void begin_dry_run(Tasks& tasks, const Observers& observers, const JobContext& context, const Request& request,
                   const Reply& reply, const DryRunUnderWay& current) {
  if (!current->expired()) {
    if (reply.abandoned()) return;
    tasks.read_after(kDryRunPause, reply, [=, &tasks, &observers](const JobContext& later) {
      begin_dry_run(tasks, observers, later, request, reply, current);
    });
    return;
  }
  const json::object body = request.json();
  Submission submission = read_submission(context, observers, request.caller, JsonFields{body});
  auto dry_run = std::make_shared<DryRun>(DryRun{
      .scheduler = context.scheduler(), .inputs = live_forecast_inputs(context), .submission = std::move(submission)});
  *current = dry_run;
  tasks.work(reply, [dry_run, reply, &tasks](Database& db) {
    const JobSpec& job = dry_run->submission.spec;
    if (const auto& budget = dry_run->submission.budget_to_open) dry_run->scheduler.add_budget(*budget);
    dry_run->inputs.progress[job.request.id] = {.time_limit = job.time_limit};
    add_past_jobs(dry_run->inputs, db);
    reply.json(dry_run_answer(*dry_run, tasks.clock()));
  });
}

}  // namespace

Handler dry_run_handler(Tasks& tasks, const Observers& observers) {
  return tasks.begins([&tasks, &observers, current = std::make_shared<std::weak_ptr<DryRun>>()](
                          const JobContext& context, const Request& request, const Reply& reply) {
    begin_dry_run(tasks, observers, context, request, reply, current);
  });
}

}  // namespace bursar
