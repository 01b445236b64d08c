#include "server/budgets/replay.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "server/jobs/job_records.hpp"
#include "store/ledger.hpp"

namespace bursar {
namespace {

// By job. Grace is no work, since the simulator adds its own.
std::unordered_map<JobId, Duration> work_between(Database& db, Time from, Time to) {
  std::unordered_map<JobId, Duration> work;
  for_each_run(db, from, to, [&](const RunRecord& run) {
    const bool preempted = run.stop && is_preemption(run.stop->reason.cause);
    const Time end = std::min(to, preempted ? run.stop->at : run.end.value_or(to));
    if (run.started) work[run.job] += std::max(Duration{}, end - std::max(run.start, from));
  });
  return work;
}

Duration median_of(std::vector<Duration> durations, Duration if_none) {
  if (durations.empty()) return if_none;
  const auto middle = durations.begin() + std::ssize(durations) / 2;
  std::ranges::nth_element(durations, middle);
  return *middle;
}

}  // namespace

RecordedScenario recorded_scenario(Database& db, std::vector<NodeSpec> nodes, BudgetTree budgets, Time from, Time to,
                                   std::span<const std::string> only_clusters) {
  RecordedScenario recorded{.scenario = {.nodes = std::move(nodes), .budgets = std::move(budgets)}, .from = to};
  std::vector<ScenarioJob>& jobs = recorded.scenario.jobs;
  std::unordered_map<JobId, Duration> work = work_between(db, from, to);
  std::vector<Duration> known;
  std::vector<std::size_t> never_ran;

  const auto add = [&](Job job) {
    if (!only_clusters.empty() && std::ranges::count(only_clusters, job.cluster) == 0) return;
    const Time asked = job.eligible.value_or(job.request.submitted);
    const Duration done = work[job.id()];
    ScenarioJob& added = jobs.emplace_back(ScenarioJob{.name = to_string(job.id()), .request = std::move(job.request)});
    added.request.id = static_cast<JobId>(jobs.size() - 1);
    added.request.past_runs = 0;
    added.request.max_nodes = 0;  // A scenario's job has one size.
    added.request.submitted = std::max(asked, from);
    recorded.from = std::min(recorded.from, added.request.submitted);
    if (asked >= from) added.recorded_wait = std::max(Duration{}, job.started.value_or(job.ended.value_or(to)) - asked);
    if (job.started && job.ended) {
      const Duration restarts = std::min(done / 2, added.request.restart * (job.runs - 1));
      added.duration = known.emplace_back(done - restarts);
      return;
    }
    ++recorded.guessed;
    added.duration = job.time_limit ? std::max(done, *job.time_limit) : to - from;
    if (job.ended) added.give_up = *job.ended - added.request.submitted;
    if (!job.started) never_ran.push_back(jobs.size() - 1);
  };
  for_each_eligible_job(db, from, to, add);

  const Duration usual = median_of(std::move(known), to - from);
  for (const std::size_t place : never_ran) jobs[place].duration = std::min(jobs[place].duration, usual);
  for (ScenarioJob& job : jobs) job.request.submitted -= recorded.from.time_since_epoch();
  return recorded;
}

}  // namespace bursar
