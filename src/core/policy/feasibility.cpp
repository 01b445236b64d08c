#include "core/policy/feasibility.hpp"

#include "core/policy/claims.hpp"

namespace bursar::core {
namespace {

// An upper bound, which rules out most jobs on a node that is booked or kept for debug jobs without a closer look.
Duration longest_stay_on(const Cluster& cluster, const Node& node, int gpus) {
  if (cluster.is_kept_for_debug(node.index)) return cluster.settings().debug_min_runtime + cluster.settings().max_grace;
  if (!node.is_planned || node.is_reserved) return Duration::max();
  const auto shuts_out = [&](const Span& span) {
    return span.exclusive || span.amount.gpus + gpus > node.capacity.gpus;
  };
  const auto span = std::ranges::find_if(node.spans, shuts_out);
  return span == node.spans.end() ? Duration::max() : span->begin - cluster.now();
}

}  // namespace

bool FeasibilityFilter::might_stop(AccountIndex account, Tier tier, AccountIndex other) const {
  if (cluster_.settings().stop_idle_runs || other == account ||
      (Ledger::is_subtree(account) && cluster_.ledger().is_under(other, account)))
    return true;
  return tier <= tier_as_victim(cluster_, {other}) && rules_of(cluster_).outranks(cluster_, {account}, {other});
}

void FeasibilityFilter::forget_useless() {
  if (fresh.empty()) return;
  const Openings useful = openings_for(Queue::kRoot);
  fresh.resize(useful.size());
  std::ranges::transform(useful, fresh.begin(), &Opening::node);
}

FeasibilityFilter::Openings FeasibilityFilter::openings_for(AccountIndex account, std::size_t most) const {
  const Queue::Summary& lines = cluster_.queue(queue_).summary(account);
  const bool needs_right = queue_ == QueueKind::funded && account != Queue::kRoot;
  Openings openings;
  for (const NodeIndex node : fresh) {
    int gpus = cluster_.nodes().index(queue_ == QueueKind::free ? Depth::idle : Depth::unprotected).gpus_on(node);
    if (gpus < lines.fewest_gpus ||
        longest_stay_on(cluster_, cluster_.node(node), lines.fewest_gpus) < lines.shortest_stay)
      continue;
    int open = needs_right ? cluster_.nodes().index(Depth::open).gpus_on(node) : gpus;
    for (const Occupant& run : cluster_.node(node).occupants) {
      if (open < gpus && run.preemptibility == Preemptibility::unprotected &&
          might_stop(account, lines.best_tier, run.account))
        open += run.held.gpus();
    }
    if (open >= lines.fewest_gpus) openings.push_back({node, open});
    if (openings.size() == most) break;
  }
  return openings;
}

int FeasibilityFilter::count_for(const Shape& shape, const Line& line, const Openings& openings) const {
  int count = 0;
  for (const auto& [index, gpus] : openings) {
    const Node& node = cluster_.node(index);
    if (gpus < shape.each.gpus || longest_stay_on(cluster_, node, shape.each.gpus) < shape.stay()) continue;
    if (shape.roles == nullptr && !Nodes::suits(node, shape)) continue;
    // An opening leaves out the job's size and its owner, on which its right to funded victims depends.
    const bool needs_right =
        queue_ == QueueKind::funded && cluster_.nodes().index(Depth::open).gpus_on(index) < shape.each.gpus;
    if (needs_right && !offer_of({.cluster = cluster_, .job = cluster_.job(line.head()), .each = line.least}, node))
      continue;
    if (++count == line.rejection.missing) break;
  }
  return count;
}

void FeasibilityFilter::find_victims(AccountIndex account) {
  with_victims_.clear();
  boost::unordered_flat_map<NodeIndex, std::size_t> places(128);
  const Tier tier = cluster_.is_baseline() ? Tier::owed : tier_of(cluster_, account);
  for (const auto& [other, runs] : cluster_.unprotected_runs()) {
    if (!might_stop(account, tier, other)) continue;
    for (const UnprotectedRun& run : runs) {
      const auto [place, is_new] = places.try_emplace(run.node, with_victims_.size());
      if (is_new) with_victims_.push_back({run.node, cluster_.nodes().index(Depth::open).gpus_on(run.node)});
      with_victims_[place->second].gpus += run.gpus;
    }
  }
  effort_.steps += (cluster_.unprotected_runs().size() + with_victims_.size());
}

// One node needs a funded victim, or an earlier search had found it. A gang may need only some.
std::vector<NodeIndex> FeasibilityFilter::nodes_for(const LiveJob& job) {
  if (const std::pair key{job.account, cluster_.version()}; std::exchange(found_for_, key) != key)
    find_victims(job.account);
  const RoomIndex& open = cluster_.nodes().index(Depth::open);
  const int wanted = job.shape.each.gpus;
  std::vector<NodeIndex> nodes;
  if (job.shape.nodes > 1) open.scan(wanted, [&](NodeIndex node) { return nodes.push_back(node), true; });
  for (const auto& [node, gpus] : with_victims_) {
    if (gpus >= wanted && (job.shape.nodes == 1 || RoomCounts::bin_of(open.gpus_on(node)) < RoomCounts::bin_of(wanted)))
      nodes.push_back(node);
  }
  return nodes;
}

}  // namespace bursar::core
