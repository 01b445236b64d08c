#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/scheduler.hpp"

namespace bursar {

// A job that ran to its end, from which the lengths of others are guessed.
struct PastJob {
  std::string person;
  int gpus = 0;
  Duration min_runtime{};
  Duration worked{};  // Over all its runs.
};

// What is known of a live job's length.
struct JobProgress {
  Duration worked{};  // In the runs that have ended.
  std::optional<Duration> time_limit;
};

struct ForecastInputs {
  std::vector<PastJob> past;              // The last few thousand are plenty.
  std::map<JobId, JobProgress> progress;  // A job left out has not run before and has no limit.
  Duration horizon = std::chrono::days{3};
};

// Estimates when waiting jobs start, by running a copy of the scheduler forward with guessed lengths and no new
// arrivals. It ends once all of `wanted` have started; a job that does not start within the horizon is left out.
std::map<JobId, Time> forecast(Scheduler scheduler, const ForecastInputs& inputs, std::span<const JobId> wanted);

}  // namespace bursar
