#include "sim/files/scored_period.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/durations.hpp"
#include "formats/input_error.hpp"
#include "sim/simulate.hpp"

namespace bursar {
namespace {

using std::chrono::days;

constexpr Time kEndOfShortScenario{days{2}};
constexpr Time kLongEnoughToWarmUp{days{21}};
constexpr Time kUsualWarmup{days{7}};
constexpr Duration kLongestWaitForWork = days{365};
constexpr Time kLatestUntil{days{3660}};

// With room for all the jobs to run one after another, twice over.
Time end_of_work(const Scenario& scenario, std::span<const Settings> policies, Time last_submission) {
  Duration work = std::chrono::hours{1};
  for (const ScenarioJob& job : scenario.jobs) {
    work = std::min(kLongestWaitForWork, work + 2 * (job.duration + job.request.grace + job.request.restart));
  }
  for (const Fault& fault : scenario.faults) work = std::min(kLongestWaitForWork, work + fault.repair);
  Time end = last_submission + std::chrono::seconds{1};
  for (const Settings& settings : policies) {
    const Schedule schedule = simulate(scenario, settings, last_submission + work);
    for (const ScheduledRun& run : schedule.runs) end = std::max({end, run.end, run.start + std::chrono::seconds{1}});
  }
  return end;
}

Time natural_end(const Scenario& scenario, std::span<const Settings> policies) {
  Time last;
  for (const ScenarioJob& job : scenario.jobs) last = std::max(last, job.request.submitted);
  if (last < kEndOfShortScenario) return end_of_work(scenario, policies, last);
  return std::chrono::floor<std::chrono::hours>(last) + std::chrono::hours{1};
}

}  // namespace

ScoredPeriod scored_period(const Scenario& scenario, std::span<const Settings> policies, std::optional<Time> warmup,
                           std::optional<Time> until) {
  const Time end = until ? *until : natural_end(scenario, policies);
  const Time begin = warmup.value_or(end >= kLongEnoughToWarmUp ? kUsualWarmup : Time{});
  if (end == Time{} || end > kLatestUntil) {
    throw InputError(fmt::format("a simulation cannot last {}; give --until between 1s and ten years",
                                 format_duration(end.time_since_epoch())));
  }
  if (begin >= end) {
    throw InputError(fmt::format("--warmup {} leaves nothing of {} to score; shorten it, or give a later --until",
                                 format_duration(begin.time_since_epoch()), format_duration(end.time_since_epoch())));
  }
  return {.warmup = begin, .until = end};
}

}  // namespace bursar
