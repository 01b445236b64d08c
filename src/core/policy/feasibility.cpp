#include "core/policy/feasibility.hpp"

#include "core/policy/claims.hpp"

namespace bursar::core {
namespace {

// An upper bound, which rules out most jobs on a node that is booked or kept for debug jobs without a closer look.
Duration longest_stay_on(const Cluster& cluster, const Node& node, int gpus) {
  if (cluster.is_kept_for_debug(node.index)) return cluster.settings().debug_min_runtime + cluster.settings().max_grace;
  if (!node.is_planned || node.is_reserved) return Duration::max();
  for (const Span& span : node.spans) {
    if (span.exclusive || span.amount.gpus + gpus > node.capacity.gpus) return span.begin - cluster.now();
  }
  return Duration::max();
}

bool might_stop(const Cluster& cluster, const Claim& job, AccountIndex other) {
  if (other == job.account || cluster.settings().stop_idle_runs) return true;
  if (Ledger::is_subtree(job.account) && cluster.ledger().is_under(other, job.account)) return true;
  return rules_of(cluster).outranks(cluster, job, claim_of_run(cluster, other)).has_value();
}

}  // namespace

int FeasibilityFilter::gpus_for(AccountIndex account, NodeIndex node) const {
  const Queue::Summary& lines = cluster.queue(queue).summary(account);
  int gpus = cluster.nodes().index(queue == QueueKind::free ? Depth::idle : Depth::unprotected).gpus_on(node);
  if (gpus < lines.fewest_gpus || longest_stay_on(cluster, cluster.node(node), lines.fewest_gpus) < lines.shortest_stay)
    return -1;
  if (queue != QueueKind::funded || account == Queue::kRoot || gpus == cluster.nodes().index(Depth::open).gpus_on(node))
    return gpus;
  gpus = cluster.nodes().index(Depth::open).gpus_on(node);
  const Claim claim{account, std::max(lines.best_tier, tier_of(cluster, account))};
  for (const Occupant& run : cluster.node(node).occupants) {
    if (run.preemptibility == Preemptibility::unprotected && might_stop(cluster, claim, run.account))
      gpus += run.held.gpus();
  }
  return gpus < lines.fewest_gpus ? -1 : gpus;
}

bool FeasibilityFilter::might_help(const Line& line, NodeIndex node) const {
  const Shape& shape = line.key.shape;
  if (longest_stay_on(cluster, cluster.node(node), shape.each.gpus) < shape.stay()) return false;
  if (shape.roles == nullptr && !Nodes::suits(cluster.node(node), shape)) return false;
  // Its right to funded victims also depends on the job's size and its owner.
  return queue != QueueKind::funded || cluster.nodes().index(Depth::open).gpus_on(node) >= shape.each.gpus ||
         offer_of({.cluster = cluster, .job = cluster.job(line.head()), .each = line.least}, cluster.node(node));
}

std::vector<NodeIndex> FeasibilityFilter::nodes_for(const LiveJob& job) {
  const Claim claim{job.account, claim_of(cluster, job).tier};
  if (const std::tuple key{job.account, claim.tier, cluster.version()}; std::exchange(found_for, key) != key) {
    std::vector<std::uint32_t> places(cluster.nodes().all().size());  // In the list, counted from 1.
    stoppable.clear();
    for (const auto& [other, runs] : cluster.unprotected_runs()) {
      if (!might_stop(cluster, claim, other)) continue;
      for (const UnprotectedRun& run : runs) {
        if (places[run.node] == 0) {
          stoppable.emplace_back(run.node, 0);
          places[run.node] = stoppable.size();
        }
        stoppable[places[run.node] - 1].second += run.gpus;
      }
    }
    effort.steps += cluster.unprotected_runs().size() + stoppable.size();
  }
  // One node needs a funded victim, or an earlier search had found it. A gang may need only some.
  const RoomIndex& open = cluster.nodes().index(Depth::open);
  const int wanted = job.shape.each.gpus;
  std::vector<NodeIndex> nodes;
  if (job.shape.nodes > 1) open.scan(wanted, [&](NodeIndex node) { return nodes.push_back(node), true; });
  for (const auto& [node, gpus] : stoppable) {
    const bool is_listed = job.shape.nodes > 1 && RoomCounts::bin_of(open.gpus_on(node)) >= RoomCounts::bin_of(wanted);
    if (!is_listed && open.gpus_on(node) + gpus >= wanted) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace bursar::core
