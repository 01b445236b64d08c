#pragma once

// What was sampled of the GPUs that jobs held.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/job.hpp"
#include "server/runtime/period.hpp"
#include "store/database.hpp"

namespace bursar {

// In GPU-milliseconds.
struct GpuUse {
  std::int64_t measured = 0;
  std::int64_t busy = 0;  // Each GPU's time × its utilization in thousandths, so that nothing is rounded away.
  std::int64_t idle = 0;

  [[nodiscard]] std::optional<double> utilization() const;  // Empty when nothing was measured.
  GpuUse& operator+=(const GpuUse& other);
};

struct JobGpuUse {
  JobId job{};
  BudgetId budget{};
  std::string cluster;
  std::string person;
  GpuUse use;
};

void add_gpu_use(Database& db, const Run& run, Time at, GpuUse use);
// It is kept by the hour, and by the day in UTC once summed up, so this counts every one that the period touches.
std::vector<JobGpuUse> gpu_use_in(Database& db, const MeasuredPeriod& period);
// Adds the first hour that is still kept apart, and that ended by `before`, to its day. False if there was none.
bool sum_up_use_hour(Database& db, Time before);
GpuUse total_of(const std::vector<JobGpuUse>& jobs);

struct GpuSample {
  Time at;
  Time stale_at;
  double utilization = 0;
  int idle_gpus = 0;
  std::optional<Time> idle_since;  // Since when some of its GPUs have been idle.
  std::optional<Time> all_idle_since;
};

using LastSamples = std::map<JobId, GpuSample>;

void save_sample(Database& db, JobId job, const GpuSample& sample);
void drop_sample(Database& db, JobId job);
LastSamples last_samples(Database& db, Time now);  // Of running jobs, leaving out the stale.

}  // namespace bursar
