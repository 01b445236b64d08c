#include "server/metrics/metrics.hpp"

#include <memory>
#include <mutex>
#include <ranges>

#include "formats/json.hpp"
#include "formats/numbers.hpp"
#include "os/version.hpp"
#include "server/control/loop.hpp"
#include "server/metrics/activity.hpp"
#include "server/metrics/gauges.hpp"
#include "server/metrics/measures.hpp"
#include "server/runtime/observers.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

json::value ratio_json(std::optional<double> ratio) { return ratio ? json::value(rounded(*ratio, 4)) : json::value{}; }

json::object measures_json(const Clock& clock, const MeasuredPeriod& period, const Measures& measures) {
  return {
      {"cluster", period.cluster.empty() ? json::value{} : json::value(period.cluster)},
      {"from", clock.text(period.from)},
      {"to", clock.text(period.to)},
      {"availability", ratio_json(measures.availability)},
      {"occupancy", ratio_json(measures.occupancy)},
      {"impact", ratio_json(measures.impact)},
      {"utilization", ratio_json(measures.use.utilization())},
      {"idle_gpu_seconds", measures.use.measured > 0 ? json_seconds(Duration{measures.use.idle}) : json::value{}},
      {"repairs", json::object{{"automatic", measures.repairs.automatic}, {"by_person", measures.repairs.by_person}}}};
}

void answer_measures(Tasks& tasks, const MeasuredPeriod& period, const Reply& reply) {
  tasks.work(reply, [&clock = tasks.clock(), reply, period](Database& db) {
    reply.json(measures_json(clock, period, take_measures(db, period)));
  });
}

// The measures read a whole window, and scrapes come every few seconds. An answer is kept for some multiple of the
// time that it took, so a small store is always fresh and a large one costs a few percent of a core.
class WindowMeasures {
 public:
  Measures of(Database& db, const MeasuredPeriod& period) {
    constexpr int kKeptForMultiple = 30;
    const std::scoped_lock lock{mutex_};
    auto& [measures, stale_at] = kept_[period.cluster];
    if (const auto began = std::chrono::steady_clock::now(); began >= stale_at) {
      measures = take_measures(db, period);
      stale_at = began + kKeptForMultiple * (std::chrono::steady_clock::now() - began);
    }
    return measures;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<Measures, std::chrono::steady_clock::time_point>> kept_;
};

void expose_measures(const std::string& cluster, const Measures& measures, Exposition& metrics) {
  const MetricLabels labels{{"cluster", cluster}};
  metrics.gauge("availability_ratio", "GPU time in service over all GPU time, in the window.", labels,
                measures.availability);
  metrics.gauge("occupancy_ratio", "GPU time held over GPU time in service, in the window.", labels,
                measures.occupancy);
  metrics.gauge("impact_ratio", "Funded time received over time owed, in the window.", labels, measures.impact);
  metrics.gauge("utilization_ratio", "How busy the GPUs that jobs held were, in the window.", labels,
                measures.use.utilization());
}

void expose_repairs(const std::string& cluster, const RepairCounts& repairs, Exposition& metrics) {
  for (const auto& [kind, count] : {std::pair{"automatic", repairs.automatic}, {"by_person", repairs.by_person}}) {
    metrics.counter("repairs_total", "Nodes that came back into service.", {{"cluster", cluster}, {"kind", kind}},
                    count);
  }
}

Response metrics_response(const Exposition& metrics) {
  return text_response(metrics.text(), "text/plain; version=0.0.4; charset=utf-8");
}

// A scrape begins on the HTTP thread, reads the present on the control thread, and the past on a worker.
class Scrapes {
 public:
  Scrapes(Tasks& tasks, const ControlLoop& loop) : tasks_{tasks}, loop_{loop} {}

  Activity& activity() { return activity_; }

  void answer(const Reply& reply) {
    const LoopCondition condition = loop_.condition();
    Exposition metrics;
    metrics.gauge("build_info", "Always 1.", {{"version", version_text()}}, 1);
    metrics.gauge("leader", "1 if this server schedules, and 0 on a standby.", {}, condition.leader ? 1 : 0);
    metrics.gauge("store_up", "0 while the store is failing.", {}, condition.trouble.empty() ? 1 : 0);
    if (condition.stalled || !condition.leader || !condition.trouble.empty()) {
      reply.send(metrics_response(metrics));
      return;
    }
    tasks_.read(reply, [this, reply, metrics](const JobContext& context) { add_present(context, reply, metrics); });
  }

 private:
  void add_present(const JobContext& context, const Reply& reply, Exposition metrics) {
    expose_gauges(context, metrics);
    activity_.expose(context, metrics);
    std::vector<MeasuredPeriod> windows;
    for (const std::string& cluster : context.clusters() | std::views::keys) {
      windows.push_back({cluster, context.now() - context.policy(cluster).window, context.now()});
    }
    tasks_.work(reply, [this, reply, windows, all = std::move(metrics)](Database& db) mutable {
      for (const MeasuredPeriod& window : windows) {
        expose_measures(window.cluster, measures_.of(db, window), all);
        expose_repairs(window.cluster, count_repairs(db, window.cluster, Time{}, kNever), all);
      }
      reply.send(metrics_response(all));
    });
  }

  Tasks& tasks_;
  const ControlLoop& loop_;
  Activity activity_;
  WindowMeasures measures_;
};

}  // namespace

void install_metrics(Router& router, Tasks& tasks, Observers& observers, const ControlLoop& loop) {
  const auto scrapes = std::make_shared<Scrapes>(tasks, loop);
  observers.job.add([scrapes](Context& context, const JobEvent& event) { scrapes->activity().note(context, event); });
  observers.passed.add([scrapes](std::chrono::nanoseconds took) { scrapes->activity().note_pass(took); });
  router.get("/metrics", Allow::readers, [scrapes](const Request&, const Reply& reply) { scrapes->answer(reply); });
  router.get("/v1/measures", Allow::readers,
             tasks.begins([&tasks](const Context& context, const Request& request, const Reply& reply) {
               answer_measures(tasks, measured_period(context, request), reply);
             }));
}

}  // namespace bursar
