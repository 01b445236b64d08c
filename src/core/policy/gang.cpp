#include "core/policy/gang.hpp"

#include "core/policy/harm.hpp"

namespace bursar::core {
namespace {

// Racks decide between offers of equal worth. Those that stop only free runs on the one node are all equal.
using Worth = std::tuple<VictimTier, Charge, bool, std::optional<JobIndex>>;
Worth worth_of(const Cluster& cluster, const Offer& offer) {
  const auto gang = std::ranges::find_if(offer.victims, [&](JobIndex run) { return cluster.job(run).shape.nodes > 1; });
  if (gang != offer.victims.end()) return {offer.tier, offer.cost, true, *gang};
  return {offer.tier, offer.tier > VictimTier::free_run ? offer.cost : 0, !offer.victims.empty(), {}};
}

}  // namespace

void spare_needless(Ask ask, Pods& pods, std::size_t count, JobSet& victims) {
  std::set<std::tuple<bool, Charge, JobIndex>, std::greater<>> order;
  for (const JobIndex run : victims)
    order.emplace(ask.cluster.job(run).funded, stop_cost(ask.cluster, ask.cluster.job(run)), run);
  for (const auto& [funded, cost, run] : order) {
    victims.erase(run);
    Pods lost;
    for (const NodeIndex node : ask.cluster.job(run).nodes) {
      if (!pods.contains(node)) continue;
      ask.each = pods[node];
      if (!holds_without(ask, ask.cluster.node(node), victims)) lost.insert(pods.extract(node));
    }
    if (pods.size() >= count) continue;
    victims.insert(run);
    pods.merge(lost);
  }
}

// First from racks already in use, then from the smallest that has all that is missing, or else from the largest.
void add_in_fewest_racks(const Cluster& cluster, std::span<const NodeIndex> pool, int count,
                         std::vector<NodeIndex>& nodes) {
  std::map<std::uint32_t, std::vector<NodeIndex>> racks;
  for (const NodeIndex node : pool) racks[cluster.node(node).rack].push_back(node);
  const auto missing = [&] { return count - std::ssize(nodes); };
  const auto take = [&](std::uint32_t rack) {
    std::ranges::copy(racks[rack] | std::views::take(missing()), std::back_inserter(nodes));
    racks.erase(rack);
  };
  for (const NodeIndex node : std::vector{nodes}) take(cluster.node(node).rack);
  const auto misfit = [&](const auto& rack) {
    return std::pair{std::max(missing() - std::ssize(rack.second), {}), rack.second.size()};
  };
  while (missing() > 0 && !racks.empty()) take(std::ranges::min_element(racks, {}, misfit)->first);
}

Placement place_gang(const Ask& ask, const std::vector<Offer>& offers) {
  const Cluster& cluster = ask.cluster;
  const int count = ask.job.shape.nodes;
  std::vector<std::tuple<Worth, Charge, Duration, int, NodeIndex>> order;
  for (const Offer& each : offers)
    order.emplace_back(worth_of(cluster, each), each.cost, each.delay, cluster.node(each.node).idle.gpus(), each.node);
  std::ranges::sort(order);
  std::vector<NodeIndex> pool;
  std::vector<NodeIndex> cheapest;
  std::vector<NodeIndex> ties;
  for (const Worth& last = std::get<Worth>(order[count - 1]); const auto& [worth, cost, delay, idle, node] : order) {
    pool.push_back(node);
    if (worth <= last) (worth < last ? cheapest : ties).push_back(node);
  }
  add_in_fewest_racks(cluster, ties, count, cheapest);

  Placement room;
  for (const Offer& offer : offers) {
    if (std::ranges::count(cheapest, offer.node) > 0) room.victims.insert(offer.victims.begin(), offer.victims.end());
  }
  Pods clear;
  for (const NodeIndex node : pool) {
    if (holds_without(ask, cluster.node(node), room.victims)) clear[node] = ask.each;
  }
  spare_needless(ask, clear, count, room.victims);
  std::erase_if(pool, [&](NodeIndex node) { return !clear.contains(node); });
  add_in_fewest_racks(cluster, pool, count, room.nodes);
  std::ranges::sort(room.nodes);
  return room;
}

}  // namespace bursar::core
