#include "server/metrics/gauges.hpp"

#include <algorithm>
#include <ranges>

#include "formats/quantities.hpp"
#include "server/health/records.hpp"
#include "server/runtime/context.hpp"
#include "server/utilization/records.hpp"

namespace bursar {
namespace {

void expose_gpus(const GpuCounts& gpus, const std::string& cluster, Exposition& metrics) {
  for (const auto& [state, count] : {std::pair{"funded", gpus.funded},
                                     {"free", gpus.free},
                                     {"held_by_others", gpus.held_by_others},
                                     {"idle", gpus.idle},
                                     {"out_of_service", gpus.out_of_service}}) {
    metrics.gauge("gpus", "Where the GPUs are. The states add up to the capacity.",
                  {{"cluster", cluster}, {"state", state}}, count);
  }
  metrics.gauge("queued_gpus", "GPUs that waiting jobs ask for.", {{"cluster", cluster}}, gpus.queued);
}

void expose_budgets(const Scheduler& scheduler, const std::string& cluster, Exposition& metrics) {
  for (const BudgetStatus& status : scheduler.budget_statuses(cluster)) {
    const Budget* budget = scheduler.budgets().find(status.budget);
    if (budget == nullptr || budget->retired) continue;
    const MetricLabels labels{{"cluster", cluster}, {"budget", budget->path}};
    metrics.gauge("budget_standing", "Time used and promised, over the allotment. Lower goes first.", labels,
                  status.standing);
    metrics.gauge("budget_allotment_gpu_seconds", "Its allotment over the window.", labels,
                  gpu_seconds(status.allotment));
    metrics.gauge("budget_used_gpu_seconds", "What it was charged in the window.", labels, gpu_seconds(status.used));
    metrics.gauge("budget_holding_gpus", "What its funded runs hold, weighted by rate.", labels,
                  static_cast<double>(status.holding) / kOneGpu);
    metrics.gauge("budget_share_gpus", "Its share of the GPUs in service, weighted by rate.", labels,
                  static_cast<double>(status.share_now) / kOneGpu);
  }
}

void expose_nodes(const Context& context, Exposition& metrics) {
  std::map<std::pair<std::string, Service>, int> nodes;
  for (const NodeStatus& node : context.scheduler().nodes()) ++nodes[{node.spec.cluster, node.service}];
  auto held = count_faults(context.db(), FaultStage::held);
  auto spared = count_faults(context.db(), FaultStage::spared);
  for (const auto& [name, cluster] : context.clusters()) {
    for (const Service service : {Service::up, Service::draining, Service::down}) {
      metrics.gauge("nodes", "Nodes by their service.", {{"cluster", name}, {"service", name_of(service)}},
                    nodes[{name, service}]);
    }
    const MetricLabels labels{{"cluster", name}};
    metrics.gauge("nodes_held", "Nodes that are held for a person.", labels, held[name]);
    metrics.gauge("nodes_failing_in_service", "Nodes that fail their check, and that the mass-failure limit keeps in.",
                  labels, spared[name]);
    metrics.gauge("engine_up", "1 if the cluster's engine has reported, and is in no trouble.", labels,
                  cluster.synced && cluster.condition.trouble.empty() ? 1 : 0);
  }
}

void expose_jobs(const JobContext& context, Exposition& metrics) {
  std::map<JobState, int> jobs;
  Time oldest = context.now();
  for (const Job& job : context.live_jobs() | std::views::values) {
    ++jobs[job.state];
    const bool funded = job.request.min_runtime > Duration::zero();
    if (job.is_waiting() && job.runs == 0 && funded) oldest = std::min(oldest, job.request.submitted);
  }
  for (const JobState state : {JobState::queued, JobState::running, JobState::stopping}) {
    metrics.gauge("jobs", "Live jobs.", {{"state", name_of(state)}}, jobs[state]);
  }
  metrics.gauge("longest_funded_wait_seconds", "The age of the oldest funded job that may start and has never run.", {},
                std::chrono::duration<double>{context.now() - oldest}.count());
}

void expose_unused_gpus(const JobContext& context, Exposition& metrics) {
  std::map<std::string, int> unused;
  for (const auto& [job, sample] : last_samples(context.db(), context.now())) {
    if (const RunRecord* run = context.live_run(job)) unused[run->cluster] += sample.idle_gpus;
  }
  for (const auto& [cluster, gpus] : unused) {
    metrics.gauge("held_idle_gpus", "GPUs that jobs hold and leave idle.", {{"cluster", cluster}}, gpus);
  }
}

}  // namespace

void expose_gauges(const JobContext& context, Exposition& metrics) {
  for (const std::string& cluster : context.scheduler().clusters()) {
    expose_gpus(context.scheduler().gpu_account(cluster), cluster, metrics);
    expose_budgets(context.scheduler(), cluster, metrics);
  }
  expose_nodes(context, metrics);
  expose_jobs(context, metrics);
  expose_unused_gpus(context, metrics);

  metrics.gauge("warnings", "Things that need an operator. `bursar status` names them.", {}, context.alerts().size());
}

}  // namespace bursar
