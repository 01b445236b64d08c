#include "core/policy/holdbacks.hpp"

#include <algorithm>
#include <limits>

#include "core/policy/caps.hpp"
#include "core/policy/timing.hpp"

namespace bursar::core {
namespace {

// On a full cluster every busy budget stands close to 1. One that is well above has been living on the gaps.
bool is_overdrawn(const Cluster& cluster, AccountIndex account) { return cluster.ledger.standing(account) > 1.05; }

// Small jobs that each renew a node's protection would keep it from ever being whole again.
std::optional<JobId> overdue_job_shut_out(const Cluster& cluster, const LiveJob& job, const Node& node) {
  const bool small = job.shape.nodes == 1 && job.shape.each.gpus < node.capacity.gpus;
  if (cluster.overdue.empty() || !small || !is_overdrawn(cluster, job.account)) {
    return std::nullopt;
  }
  const auto outlasts_job = [&](const Occupant& run) { return run.stoppable >= cluster.now + job.shape.min_runtime; };
  if (std::ranges::any_of(node.occupants, outlasts_job)) return std::nullopt;
  for (const JobIndex index : cluster.overdue) {
    const LiveJob& other = cluster.jobs[index];
    if (other.shape.gpus() > job.shape.gpus() && other.account != job.account && Nodes::suits(node, other.shape) &&
        node.capacity.covers(other.shape.each)) {
      return other.request.id;
    }
  }
  return std::nullopt;
}

}  // namespace

int nodes_kept_for_lane(const Cluster& cluster) {
  const bool lane_in_use = cluster.now < cluster.lane_used_at + cluster.settings.debug_min_runtime;
  return lane_in_use ? static_cast<int>(cluster.nodes.in_service() * cluster.settings.debug_nodes) : 0;
}

int short_only_nodes_open_to(const Cluster& cluster, const LiveJob& job) {
  const int kept = nodes_kept_for_lane(cluster);
  if (kept == 0 || !job.is_long || job.shape.nodes > cluster.nodes.in_service() - kept) {
    return std::numeric_limits<int>::max();
  }
  return std::max(0, cluster.nodes.short_only() - kept);
}

bool is_kept_from(const Cluster& cluster, const LiveJob& job, const Node& node) {
  return node.short_only && short_only_nodes_open_to(cluster, job) == 0;
}

std::optional<WaitReason> holdback(const Cluster& cluster, const LiveJob& job, const Node& node) {
  if (!job.is_long) return std::nullopt;
  if (is_kept_from(cluster, job, node)) return WaitReason{.cause = WaitCause::debug_nodes};
  if (const auto other = overdue_job_shut_out(cluster, job, node)) {
    return WaitReason{.cause = WaitCause::giving_way, .job = other};
  }
  return std::nullopt;
}

void review_overdue(Cluster& cluster, AccountIndex account) {
  std::erase_if(cluster.overdue, [&](JobIndex job) { return cluster.jobs[job].account == account; });
  if (cluster.settings.policy != Policy::bursar || is_overdrawn(cluster, account)) return;
  std::optional<JobIndex> largest;
  for (const Line& line : cluster.funded[account]) {
    const int gpus_to_beat = largest ? cluster.jobs[*largest].shape.gpus() : 1;
    if (line.shape.nodes > 1 || line.shape.gpus() <= gpus_to_beat || !within_caps(cluster, account, line.shape))
      continue;
    for (const PersonalLine& own : line.people) {
      const JobIndex first = own.tickets.begin()->job;
      if (cluster.now - cluster.jobs[first].waiting_since >= overdue_after(cluster.settings)) largest = first;
    }
  }
  if (largest) cluster.overdue.push_back(*largest);
}

}  // namespace bursar::core
