#include "core/policy/feasibility.hpp"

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

bool might_stop(const Cluster& cluster, const Claim& job, const Claim& run) {
  return cluster.settings().stop_idle_runs || rules_of(cluster).outranks(cluster, job, run).has_value();
}

// This and the next ignore the tiers of the levels above the account.
Queue::FewestByTier fewest_by_tier(const Cluster& cluster, const Queue& queue, AccountIndex account) {
  const auto make = [&] {
    Queue::FewestByTier fewest;
    fewest.fill(Ledger::is_subtree(account) ? INT_MAX : queue.summary(account).fewest_gpus);
    for (const AccountIndex child : queue.children(account))
      std::ranges::transform(fewest, fewest_by_tier(cluster, queue, child), fewest.begin(), std::ranges::min);
    std::fill_n(fewest.begin(), std::to_underlying(own_tier(cluster, account)), INT_MAX);
    return fewest;
  };
  return Ledger::is_subtree(account) ? queue.digest(cluster.ledger(), account, make) : make();
}

Tier worst_tier_of_runs(const Cluster& cluster, AccountIndex account) {
  return cluster.unprotected_runs().digest(cluster.ledger(), account, [&] {
    Tier worst = own_tier_of_runs(cluster, account);
    for (const AccountIndex child : cluster.unprotected_runs().children(account))
      worst = std::max(worst, worst_tier_of_runs(cluster, child));
    return worst;
  });
}

// The runs under a budget or a subtree that has `least` or a worse tier on its path.
void visit_runs(const Cluster& cluster, AccountIndex account, Tier least, const auto& visit) {
  if (worst_tier_of_runs(cluster, account) < least) return;
  std::ranges::for_each(cluster.unprotected_runs()[account], visit);
  if (Ledger::is_subtree(account) && own_tier_of_runs(cluster, account) >= least) least = Tier::owed;
  for (const AccountIndex child : cluster.unprotected_runs().children(account))
    visit_runs(cluster, child, least, visit);
}

// Its own budget's, and those of each subtree that parts from its path, where only a run's tier is left to decide.
void visit_stoppable(const Cluster& cluster, const Claim& job, const auto& visit) {
  const UnprotectedRuns& all = cluster.unprotected_runs();
  Claim above{kRoot};
  for (const AccountIndex ours : cluster.ledger()[job.account].path) {
    for (const AccountIndex theirs : all.children(above.account)) {
      if (theirs == ours) continue;
      std::optional<Tier> least;
      for (int tier = std::to_underlying(std::max(above.tier, worst_tier_of_runs(cluster, theirs)));
           tier >= std::to_underlying(above.tier) && might_stop(cluster, job, {theirs, kTiers[tier]}); --tier)
        least = kTiers[tier];
      if (least) visit_runs(cluster, theirs, least == above.tier ? Tier::owed : *least, visit);
    }
    if (!all.children(above.account).contains(ours)) return;
    above = {ours, std::max(above.tier, own_tier_of_runs(cluster, ours))};
  }
  std::ranges::for_each(all[job.account], visit);
}

}  // namespace

void FeasibilityFilter::drop_useless() {
  most_gpus = sure_gpus = -1;
  const auto is_useless = [&](NodeIndex node) {
    const int gpus = gpus_for({kRoot}, node);
    most_gpus = std::max(most_gpus, gpus);
    const RoomIndex& sure = cluster.nodes().index(queue == QueueKind::free ? Depth::idle : Depth::open);
    if (gpus >= 0 && longest_stay_on(cluster, cluster.node(node), gpus) == Duration::max())
      sure_gpus = std::max(sure_gpus, sure.gpus_on(node));
    return gpus < 0;
  };
  fresh.erase(std::ranges::remove_if(fresh, is_useless).begin(), fresh.end());
}

std::optional<Tier> FeasibilityFilter::tier_of_turn(AccountIndex account, Tier best) const {
  const Queue::Summary& lines = cluster.queue(queue).summary(account);
  const bool by_tier = has_tiers(cluster, queue);
  if (lines.retry_at <= cluster.now()) return by_tier ? std::max(best, own_tier(cluster, account)) : best;
  if (lines.fewest_gpus > most_gpus) return std::nullopt;
  const auto might_fit = [&](Tier tier, int gpus) {
    const auto has_room = [&](NodeIndex node) { return gpus_for({account, tier}, node) >= gpus; };
    return gpus <= sure_gpus || (gpus <= most_gpus && std::ranges::any_of(fresh, has_room));
  };
  if (!by_tier) return might_fit(best, lines.fewest_gpus) ? std::optional{best} : std::nullopt;
  const Queue::FewestByTier fewest = fewest_by_tier(cluster, cluster.queue(queue), account);
  for (int tried = INT_MAX; const Tier tier : kTiers | std::views::drop(std::to_underlying(best))) {
    const int gpus = fewest[std::to_underlying(tier)];
    if (gpus < std::exchange(tried, gpus) && might_fit(tier, gpus)) return tier;
  }
  return std::nullopt;
}

int FeasibilityFilter::gpus_for(const Claim& claim, NodeIndex node) const {
  const Queue::Summary& lines = cluster.queue(queue).summary(claim.account);
  int gpus = cluster.nodes().index(queue == QueueKind::free ? Depth::idle : Depth::unprotected).gpus_on(node);
  if (gpus < lines.fewest_gpus || longest_stay_on(cluster, cluster.node(node), lines.fewest_gpus) < lines.shortest_stay)
    return -1;
  const int open = cluster.nodes().index(Depth::open).gpus_on(node);
  if (queue != QueueKind::funded || claim.account == kRoot || gpus == open) return gpus;
  gpus = open;
  for (const Occupant& run : cluster.node(node).occupants) {
    if (run.preemptibility != Preemptibility::unprotected) continue;
    if (cluster.ledger().is_under(run.account, claim.account) ||
        might_stop(cluster, claim, claim_of_run(cluster, run.account)))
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

NodeSet FeasibilityFilter::nodes_for(const Ask& ask) {
  const LiveJob& job = ask.job;
  const RoomIndex& open = cluster.nodes().index(Depth::open);
  const Claim claim{job.account, claim_of(cluster, job).tier};
  if (const std::tuple key{job.account, claim.tier, cluster.version()}; std::exchange(found_for, key) != key) {
    boost::container::small_vector<std::uint32_t, 2048> places(cluster.nodes().all().size());  // Counted from 1.
    stoppable.clear();
    most_on_a_node = 0;
    visit_stoppable(cluster, claim, [&](const UnprotectedRun& run) {
      if (places[run.node] == 0) {
        stoppable.emplace_back(run.node, open.gpus_on(run.node));
        places[run.node] = stoppable.size();
      }
      most_on_a_node = std::max(most_on_a_node, stoppable[places[run.node] - 1].second += run.gpus);
    });
    effort.steps += cluster.unprotected_runs().budgets().size() + stoppable.size();
  }
  // One node needs a funded victim, or an earlier search had found it. A gang may need only some.
  const int wanted = job.shape.each.gpus;
  NodeSet nodes{cluster.nodes().all().size()};
  const auto add = [&](NodeIndex node) { return ask.avoids(node) || (nodes.insert(node), true); };
  if (job.shape.nodes > 1 && ask.open_nodes() > 0) open.scan(wanted, add);
  const auto listed = std::span{stoppable.data(), wanted > most_on_a_node ? 0 : stoppable.size()};
  for (const auto& [node, gpus] : listed) {
    if (gpus >= wanted) add(node);
  }
  effort.steps += (listed.size() / Effort::kLook) + nodes.size();
  return nodes;
}

}  // namespace bursar::core
