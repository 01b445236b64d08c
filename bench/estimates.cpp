// Estimates the start of funded jobs as they are submitted, as `submit --dry-run` does, and prints for each the
// estimated and the real wait in seconds. An estimate of -1 lies beyond the horizon.
//
//   bench-estimates SCENARIO DAYS EVERY_NTH_JOB

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "sim/files/read_scenario.hpp"
#include "sim/forecast.hpp"
#include "sim/simulate.hpp"
#include "sim/work.hpp"

namespace bursar {
namespace {

constexpr std::size_t kRunsRemembered = 10'000;

// Only what a server would know: the lengths of the jobs that have completed.
ForecastInputs known_so_far(const Scenario& scenario, const Schedule& schedule) {
  ForecastInputs inputs;
  for (const ScheduledRun& run : std::span{schedule.runs}.last(std::min(kRunsRemembered, schedule.runs.size()))) {
    const ScenarioJob& job = scenario.jobs[std::to_underlying(run.job)];
    if (run.outcome == Outcome::completed) {
      inputs.past.push_back({job.request.person, job.request.gpus(), job.request.min_runtime, job.duration});
    } else if (run.outcome != Outcome::running) {
      inputs.progress[run.job].worked += work_kept(job, run);
    }
  }
  return inputs;
}

void compare_estimates(const Scenario& scenario, Time until, int every) {
  const Settings settings;
  const Time warm = Time{} + ((until - Time{}) / 5);
  std::map<JobId, std::optional<Time>> estimates;
  int seen = 0;
  const Schedule schedule =
      simulate(scenario, settings, until, {}, [&](const Scheduler& live, const Schedule& past, JobId job) {
        if (live.now() < warm || live.request(job)->min_runtime <= settings.debug_min_runtime || ++seen % every != 0)
          return;
        const auto starts = forecast(live, known_so_far(scenario, past), {&job, 1});
        estimates[job] = starts.empty() ? std::nullopt : std::optional{starts.at(job)};
      });
  for (const ScheduledRun& run : schedule.runs) {
    const auto estimate = estimates.extract(run.job);
    if (!estimate) continue;
    const Time submitted = scenario.jobs[std::to_underlying(run.job)].request.submitted;
    const auto wait = [&](Time start) { return std::chrono::floor<std::chrono::seconds>(start - submitted).count(); };
    fmt::print("{} {}\n", estimate.mapped() ? wait(*estimate.mapped()) : -1, wait(run.start));
  }
}

}  // namespace
}  // namespace bursar

int main(int count, char** values) {
  const std::span words{values, static_cast<std::size_t>(count)};
  if (words.size() != 4) {
    fmt::print(stderr, "usage: bench-estimates SCENARIO DAYS EVERY_NTH_JOB\n");
    return 2;
  }
  const bursar::Time until{std::chrono::days{std::stoi(words[2])}};
  bursar::compare_estimates(bursar::read_scenario(words[1]), until, std::stoi(words[3]));
  return 0;
}
