#pragma once

#include <chrono>
#include <cstddef>

#include "sim/scenario.hpp"

namespace bursar {

inline constexpr Duration kLongJob = std::chrono::hours{1};

// Makes every second job that is longer than kLongJob, and saves on the stop signal, ignore it and save only after each
// such stretch of work, unseen by the policy. Returns how many of those submitted before `until` it changed.
inline std::size_t make_half_ignore_the_signal(Scenario& scenario, Time until) {
  scenario.hides_saves = true;
  std::size_t long_jobs = 0;
  for (ScenarioJob& job : scenario.jobs) {
    if (!job.takes_room() || job.duration <= kLongJob || job.checkpoint || job.request.submitted >= until) continue;
    if (long_jobs++ % 2 == 0) job.checkpoint = kLongJob;
  }
  return (long_jobs + 1) / 2;
}

}  // namespace bursar
