#pragma once

// How much of its job a simulated run gets done.

#include <algorithm>

#include "sim/simulate.hpp"

namespace bursar {

inline constexpr Duration kCheckpointEvery = std::chrono::minutes{30};

// From the end of its restart to its stop signal.
inline Duration work_done(const ScenarioJob& job, const ScheduledRun& run) {
  return std::max(Duration{}, run.stop - run.start - (run.resumed ? job.request.restart : Duration{}));
}

// A crash loses what came after the last save. So does a preemption, if the job ignores the signal.
inline Duration work_kept(const ScenarioJob& job, const ScheduledRun& run) {
  const Duration work = work_done(job, run);
  const bool loses = run.outcome == Outcome::crashed || (run.outcome == Outcome::preempted && job.checkpoint);
  return loses ? work - (work % job.checkpoint.value_or(kCheckpointEvery)) : work;
}

}  // namespace bursar
