// What the Scheduler can be asked.

#include <algorithm>
#include <unordered_set>

#include "core/policy/explain.hpp"
#include "core/policy/planned_stop.hpp"
#include "core/scheduler_state.hpp"

namespace bursar {

using core::Cluster;
using core::JobIndex;
using core::LiveJob;
using core::Phase;

Time Scheduler::now() const { return state_->now; }
const Settings& Scheduler::settings() const { return state_->settings; }
const BudgetTree& Scheduler::budgets() const { return state_->budgets; }

std::vector<std::string> Scheduler::clusters() const {
  std::vector<std::string> names;
  for (const Cluster& cluster : state_->clusters) names.push_back(cluster.name());
  return names;
}

std::vector<NodeStatus> Scheduler::nodes() const {
  std::vector<NodeStatus> statuses;
  for (const Cluster& cluster : state_->clusters) {
    for (const core::Node& node : cluster.nodes().all()) {
      if (!node.removed) statuses.push_back(cluster.status_of(node));
    }
  }
  return statuses;
}

std::optional<NodeStatus> Scheduler::node(NodeRef node) const {
  const auto found = state_->find_node(node);
  if (!found) return std::nullopt;
  return found->first.status_of(found->first.node(found->second));
}

GpuCounts Scheduler::gpu_account(std::string_view cluster) const {
  const Cluster* found = state_->find_cluster(cluster);
  return found == nullptr ? GpuCounts{} : found->gpu_counts();
}

std::vector<BudgetStatus> Scheduler::budget_statuses(std::string_view cluster) const {
  // A cluster that has no nodes yet has shares all the same.
  std::optional<Cluster> empty;
  const Cluster* found = state_->find_cluster(cluster);
  if (found == nullptr) {
    found = &empty.emplace(std::string{cluster}, state_->settings.on(cluster), state_->now);
    empty->set_budgets(state_->budgets);
  }
  std::vector<BudgetStatus> statuses;
  for (const Budget& budget : state_->budgets.budgets()) statuses.push_back(core::budget_status(*found, budget.id));
  return statuses;
}

Charge Scheduler::used_by(std::string_view person, BudgetId budget, std::string_view cluster) const {
  const Cluster* found = state_->find_cluster(cluster);
  return found == nullptr ? 0 : found->ledger().used_by(person, budget);
}

const JobRequest* Scheduler::request(JobId job) const {
  const auto place = state_->find(job);
  return place ? &place->job().request : nullptr;
}

std::optional<Run> Scheduler::run(JobId job) const {
  const auto place = state_->find(job);
  if (!place || !place->job().runs()) return std::nullopt;
  return place->cluster.run_of(place->job());
}

std::optional<Booking> Scheduler::booking(JobId job) const {
  const auto place = state_->find(job);
  if (!place || (place->job().phase != Phase::booked && place->job().phase != Phase::clearing)) return std::nullopt;
  const bool clearing = place->job().phase == Phase::clearing;
  return place->cluster.booking_of(place->job(), clearing ? BookingCause::clearing : BookingCause::booked);
}

std::optional<Suspension> Scheduler::suspension(JobId job) const {
  for (const Cluster& cluster : state_->clusters) {
    if (auto suspension = cluster.suspension(job)) return suspension;
  }
  return std::nullopt;
}

std::optional<ReservationStatus> Scheduler::reservation(ReservationId id) const {
  const Cluster* cluster = state_->cluster_of(id);
  return cluster == nullptr ? std::nullopt : std::optional{cluster->status_of(*cluster->find_reservation(id))};
}

std::vector<JobId> Scheduler::running() const {
  std::vector<JobId> ids;
  for (const Cluster& cluster : state_->clusters) {
    for (const LiveJob& job : cluster.jobs()) {
      if (job.runs()) ids.push_back(job.request.id);
    }
  }
  std::ranges::sort(ids);
  return ids;
}

std::vector<JobId> Scheduler::queue() const {
  std::vector<JobId> ids;
  std::unordered_set<JobId> seen;
  for (const Cluster& cluster : state_->clusters) {
    for (const JobIndex index : core::queue_order(cluster)) {
      const JobId id = cluster.job(index).request.id;
      if (state_->clusters.size() == 1 || seen.insert(id).second) ids.push_back(id);
    }
  }
  return ids;
}

WaitReason Scheduler::wait_reason(JobId job) const {
  const auto place = state_->telling(job);
  return core::wait_reason(place.cluster, place.job());
}

WaitExplanation Scheduler::explain_wait(JobId job) const {
  const auto place = state_->telling(job);
  return core::explain_wait(place.cluster, place.job());
}

Exposure Scheduler::exposure(JobId job) const {
  const auto place = state_->running(job);
  return core::exposure(place.cluster, place.job());
}

std::optional<Stop> Scheduler::planned_stop(JobId job) const {
  const auto place = state_->running(job);
  return core::planned_stop(place.cluster, place.job());
}

}  // namespace bursar
