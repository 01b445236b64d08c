#include "server/metrics/activity.hpp"

#include <array>
#include <ranges>

#include "server/runtime/context.hpp"

namespace bursar {
namespace {

constexpr auto kWaitBounds = std::to_array<double>({1, 10, 30, 60, 300, 900, 3600, 14'400, 28'800, 86'400, 259'200});
constexpr auto kPassBounds = std::to_array<double>({0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10});
constexpr auto kKindsOfJob = std::to_array<std::string_view>({"debug", "funded", "free"});

std::string_view kind_of(const Run& run) {
  if (run.debug_lane) return "debug";
  return run.funded ? "funded" : "free";
}

}  // namespace

Activity::Activity() : passes_{kPassBounds} {}

void Activity::note(Context& context, const JobEvent& event) {
  if (event.change == JobChange::started && event.job.started == event.run->start) {
    const std::chrono::duration<double> wait = event.run->start - event.job.request.submitted;
    context.after_commit([this, key = std::pair{event.run->cluster, kind_of(*event.run)}, wait] {
      waits_.try_emplace(key, kWaitBounds).first->second.observe(wait.count());
    });
  }
  if (event.change == JobChange::run_ended && event.run->stop) {
    context.after_commit([this, key = std::pair{event.run->cluster, event.run->stop->reason.cause}] { ++stops_[key]; });
  }
}

void Activity::note_pass(std::chrono::nanoseconds took) {
  passes_.observe(std::chrono::duration<double>{took}.count());
}

// Every series is there from the start, at zero, or rate() would miss its first event.
void Activity::expose(const Context& context, Exposition& metrics) const {
  metrics.histogram("pass_duration_seconds", "How long each scheduling pass took.", {}, passes_);
  for (const std::string& cluster : context.clusters() | std::views::keys) {
    for (const std::string_view kind : kKindsOfJob) {
      const auto waits = waits_.find({cluster, kind});
      metrics.histogram("wait_seconds", "From each job's submission to its first start.",
                        {{"cluster", cluster}, {"kind", kind}},
                        waits == waits_.end() ? Histogram{kWaitBounds} : waits->second);
    }
    for (std::uint8_t number = 0; requeues(StopCause{number}); ++number) {
      const StopCause cause{number};
      const auto stops = stops_.find({cluster, cause});
      const std::int64_t count = stops == stops_.end() ? 0 : stops->second;
      const MetricLabels labels{{"cluster", cluster}, {"cause", name_of(cause)}};
      if (is_preemption(cause)) {
        metrics.counter("preemptions_total", "Runs that were preempted.", labels, count);
      } else {
        metrics.counter("interruptions_total", "Runs ended by a failure or an administrator.", labels, count);
      }
    }
  }
}

}  // namespace bursar
