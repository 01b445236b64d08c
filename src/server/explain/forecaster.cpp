#include "server/explain/forecaster.hpp"

#include <algorithm>
#include <utility>

#include "server/jobs/job_records.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr std::chrono::seconds kForecastLife{30};
constexpr std::chrono::seconds kBackgroundRest{2};
constexpr int kPastJobs = 3000;
constexpr int kBackgroundRestFactor = 9;  // An open dashboard costs at most a tenth of a core.

}  // namespace

struct Forecaster::Task {
  Scheduler scheduler;
  ForecastInputs inputs;
  std::uint64_t version = 0;
};

std::optional<Time> Estimates::start_of(JobId job, Time now) const {
  const auto found = starts.find(job);
  if (found == starts.end()) return std::nullopt;
  return std::max(found->second, now);
}

bool Forecaster::is_current(const Estimates& estimates, Time now) const {
  return estimates.version == version_ && estimates.made && now - *estimates.made < kForecastLife;
}

std::shared_ptr<const Estimates> Forecaster::latest(const JobContext& context, Urgency urgency) {
  const std::scoped_lock lock{mutex_};
  const Stopwatch::duration rest = urgency == Urgency::awaited
                                       ? took_
                                       : std::max<Stopwatch::duration>(kBackgroundRest, kBackgroundRestFactor * took_);
  if (!task_.expired() || is_current(*estimates_, context.now()) || Stopwatch::now() < finished_ + rest) {
    return estimates_;
  }

  auto task = std::make_shared<Task>(
      Task{.scheduler = context.scheduler(), .inputs = live_forecast_inputs(context), .version = version_});
  task_ = task;
  tasks_.work([self = shared_from_this(), task](Database& db) {
    const auto began = Stopwatch::now();
    add_past_jobs(task->inputs, db);
    const std::vector<JobId> queue = task->scheduler.queue();
    auto made = std::make_shared<Estimates>(Estimates{.version = task->version, .made = task->scheduler.now()});
    made->starts = forecast(std::move(task->scheduler), task->inputs, queue);

    const std::scoped_lock done{self->mutex_};
    self->estimates_ = std::move(made);
    self->finished_ = Stopwatch::now();
    self->took_ = self->finished_ - began;
  });
  return estimates_;
}

ForecastInputs live_forecast_inputs(const JobContext& context) {
  ForecastInputs inputs;
  for (const auto& [id, job] : context.live_jobs()) {
    if (job.worked == Duration{} && !job.time_limit) continue;
    inputs.progress.emplace_hint(
        inputs.progress.end(), id,
        JobProgress{job.worked, job.time_limit ? std::optional{job.worked + *job.time_left()} : std::nullopt});
  }
  return inputs;
}

void add_past_jobs(ForecastInputs& inputs, Database& db) {
  for_each_lately_ended_job(db, kPastJobs, [&inputs](const Job& job) {
    if (job.worked == Duration{}) return;
    inputs.past.push_back({.person = job.request.person,
                           .gpus = job.request.gpus(),
                           .min_runtime = job.request.min_runtime,
                           .worked = job.worked});
  });
  std::ranges::reverse(inputs.past);
}

}  // namespace bursar
