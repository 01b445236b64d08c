#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/explain/forecaster.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class JobContext;

using Sentences = std::vector<std::string>;

// For a job that the Scheduler has waiting: what for, behind whom and until when.
// `estimates` is null if no recent forecast knows the job.
Sentences why_it_waits(const JobContext& context, const Job& job, const WaitExplanation& facts,
                       const Estimates* estimates);

// "language at 0.50 against vision at 2.00"
std::string standings_phrase(const JobContext& context, const Comparison& standings);

// "Job 7 is waiting for idle GPUs.", for any queued job.
std::string waiting_opening(const JobContext& context, const Job& job);

// For any other job: what holds it, who could stop it, or how it ended.
Sentences where_it_stands(const JobContext& context, const Job& job);

// Who stopped its last few runs.
Sentences why_it_was_stopped(const JobContext& context, const Job& job);

// "18:00:05 CET (in 42m)"
std::string coming_time_text(const JobContext& context, Time time);

// A budget's standing on a cluster; empty if it has no account there.
std::optional<double> standing_in(const std::vector<BudgetStatus>& statuses, BudgetId budget);

}  // namespace bursar
