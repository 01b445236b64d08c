#include "core/policy/holdbacks.hpp"

#include <algorithm>

#include "core/policy/caps.hpp"
#include "core/policy/timing.hpp"

namespace bursar::core {
namespace {

bool is_lane_in_use(const Cluster& cluster) {
  return cluster.now < cluster.lane_used_at + cluster.settings.debug_min_runtime;
}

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

LaneNodes::LaneNodes(const Cluster& cluster, const Shape& shape) {
  const Nodes& nodes = cluster.nodes;
  if (!is_lane_in_use(cluster) || !shape.exceeds_debug(cluster.settings)) return;
  const int kept = static_cast<int>(nodes.in_service() * cluster.settings.debug_nodes);
  // A large gang would wait hours for the last few nodes, and the lane has others within minutes.
  const bool is_large = shape.nodes >= 8 * kept && shape.min_runtime > cluster.settings.debug_min_runtime;
  if (kept == 0 || is_large || shape.nodes > nodes.in_service() - kept) return;
  // Runs that must be stopped make a debug job wait out their grace, but a node without them may idle: so half of each.
  spare_ = nodes.count(Readiness::short_work) + nodes.count(Readiness::stoppable) - kept;
  spare_short_work_ = nodes.count(Readiness::short_work) - (kept / 2);
}

bool LaneNodes::take(const Node& node) {
  if (keeps(node)) return false;
  if (node.readiness != Readiness::taken) --spare_;
  if (node.readiness == Readiness::short_work) --spare_short_work_;
  return true;
}

std::optional<WaitReason> holdback(const Cluster& cluster, const LiveJob& job, const Node& node) {
  if (!job.exceeds_debug) return std::nullopt;
  if (LaneNodes{cluster, job.shape}.keeps(node)) return WaitReason{.cause = WaitCause::debug_nodes};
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
