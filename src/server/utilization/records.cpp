#include "server/utilization/records.hpp"

#include <chrono>
#include <string_view>

#include "store/facts.hpp"

namespace bursar {
namespace {

constexpr std::string_view kSummedFact = "gpu_use_summed_until";

// The last hour that is part of its day.
Time summed_until(Database& db) { return Time{Duration{integer_fact(db, kSummedFact).value_or(0)}}; }

}  // namespace

std::optional<double> GpuUse::utilization() const {
  if (measured == 0) return std::nullopt;
  return static_cast<double>(busy) / static_cast<double>(measured * kOneGpu);
}

GpuUse& GpuUse::operator+=(const GpuUse& other) {
  measured += other.measured;
  busy += other.busy;
  idle += other.idle;
  return *this;
}

void add_gpu_use(Database& db, const Run& run, Time at, GpuUse use) {
  const Time hour = std::chrono::floor<std::chrono::hours>(at);
  db.execute(
      "INSERT INTO gpu_use (hour, job, budget, cluster, person, measured, busy, idle) VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
      "ON CONFLICT (hour, job, budget) DO UPDATE SET measured = gpu_use.measured + excluded.measured, "
      "busy = gpu_use.busy + excluded.busy, idle = gpu_use.idle + excluded.idle",
      {hour, run.job, run.budget, run.cluster, run.person, use.measured, use.busy, use.idle});
}

std::vector<JobGpuUse> gpu_use_in(Database& db, const MeasuredPeriod& period) {
  const Time first_day = std::chrono::floor<std::chrono::days>(period.from);
  const Time hour = std::chrono::floor<std::chrono::hours>(period.from);
  const Time first_hour = hour <= summed_until(db) ? first_day : hour;
  std::vector<JobGpuUse> jobs;
  db.query(
      "SELECT job, budget, cluster, person, CAST(SUM(measured) AS BIGINT), CAST(SUM(busy) AS BIGINT), "
      "CAST(SUM(idle) AS BIGINT) FROM gpu_use WHERE hour >= ? AND hour <= ? GROUP BY job, budget, cluster, person",
      {first_hour, period.to}, [&](const Row& row) {
        JobGpuUse job;
        row.read(job.job, job.budget, job.cluster, job.person, job.use.measured, job.use.busy, job.use.idle);
        if (period.cluster.empty() || job.cluster == period.cluster) jobs.push_back(std::move(job));
      });
  return jobs;
}

bool sum_up_use_hour(Database& db, Time before) {
  const auto hour = db.scalar<Time>("SELECT MIN(hour) FROM gpu_use WHERE hour > ?", {summed_until(db)});
  if (!hour || *hour + std::chrono::hours{1} > before) return false;
  if (const Time day = std::chrono::floor<std::chrono::days>(*hour); day != *hour) {
    db.execute(
        "INSERT INTO gpu_use (hour, job, budget, cluster, person, measured, busy, idle) "
        "SELECT CAST(?1 AS BIGINT), job, budget, cluster, person, measured, busy, idle FROM gpu_use WHERE hour = ?2 "
        "ON CONFLICT (hour, job, budget) DO UPDATE SET measured = gpu_use.measured + excluded.measured, "
        "busy = gpu_use.busy + excluded.busy, idle = gpu_use.idle + excluded.idle",
        {day, hour});
    db.execute("DELETE FROM gpu_use WHERE hour = ?", {hour});
  }
  save_fact(db, kSummedFact, hour->time_since_epoch().count());
  return true;
}

GpuUse total_of(const std::vector<JobGpuUse>& jobs) {
  GpuUse total;
  for (const JobGpuUse& job : jobs) total += job.use;
  return total;
}

void save_sample(Database& db, JobId job, const GpuSample& sample) {
  db.execute(
      "INSERT INTO gpu_samples VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (job) DO UPDATE SET "
      "sampled_at = ?2, stale_at = ?3, utilization = ?4, idle_gpus = ?5, idle_since = ?6, all_idle_since = ?7",
      {job, sample.at, sample.stale_at, sample.utilization, sample.idle_gpus, sample.idle_since,
       sample.all_idle_since});
}

void drop_sample(Database& db, JobId job) { db.execute("DELETE FROM gpu_samples WHERE job = ?", {job}); }

LastSamples last_samples(Database& db, Time now) {
  LastSamples samples;
  db.query("SELECT * FROM gpu_samples WHERE stale_at > ?", {now}, [&](const Row& row) {
    JobId job{};
    GpuSample sample;
    row.read(job, sample.at, sample.stale_at, sample.utilization, sample.idle_gpus, sample.idle_since,
             sample.all_idle_since);
    samples.emplace(job, sample);
  });
  return samples;
}

}  // namespace bursar
