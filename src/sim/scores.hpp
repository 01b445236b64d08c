#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/scenario.hpp"
#include "sim/simulate.hpp"

namespace bursar {

// In seconds. With a count of zero the rest mean nothing.
struct Percentiles {
  std::size_t count = 0;
  std::int64_t p50 = 0;
  std::int64_t p90 = 0;
  std::int64_t p99 = 0;
  std::int64_t max = 0;
};

Percentiles percentiles_of(std::vector<std::int64_t> values);

struct BudgetScore {
  std::string budget;
  double owed_hours = 0;
  double used_hours = 0;
  Percentiles wait;  // Of its funded jobs.
};

struct Waits {
  Percentiles debug;
  Percentiles debug_with_sweeps;
  Percentiles funded;
  Percentiles gang;
  // Nine in ten of `debug_with_sweeps` really started within this. Empty if more than a tenth never did.
  std::optional<std::int64_t> debug_started_within;
  std::size_t cut_off = 0;  // Jobs that had not started at the end, and count the wait until then.
};

// docs/simulator.md defines each score. Ratios are not rounded.
struct Scores {
  std::size_t violations = 0;
  Percentiles drain_time;
  double demand = 0;
  double occupancy = 0;
  double goodput = 0;
  double free = 0;
  double delivered = 1;
  double delivered_worst = 1;
  Waits waits;
  double lean_days = 0;
  Percentiles covered_wait;
  Percentiles covered_gang_wait;
  double mean_total_wait = 0;  // In seconds.
  double gangs_started = 1;
  std::size_t funded_completed = 0;
  std::size_t funded_withdrawn = 0;
  std::size_t funded_preemptions = 0;
  std::vector<BudgetScore> budgets;  // Those with funded jobs, by path.
};

Scores score(const Scenario& scenario, const Schedule& schedule, Time warmup);

// The waits that really happened in an imported history, measured as score() measures the schedule's and
// of the same jobs. Empty for a scenario that records none.
std::optional<Waits> recorded_waits(const Scenario& scenario, const Schedule& schedule, Time warmup);

}  // namespace bursar
