#include "core/policy/gang.hpp"

#include <numeric>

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

// First from racks already in use, then from those that have most of what is missing: the cheapest, and smallest.
void add_in_fewest_racks(const Cluster& cluster, const Pool& pool, int count, std::vector<NodeIndex>& nodes) {
  std::map<std::uint32_t, Pool> racks;
  for (const auto& [node, cost] : pool) racks[cluster.node(node).rack].emplace_back(node, cost);
  const auto useful = [&](const Pool& rack) { return rack | std::views::take(count - std::ssize(nodes)); };
  const auto take = [&](std::uint32_t rack) {
    std::ranges::copy(useful(racks[rack]) | std::views::keys, std::back_inserter(nodes));
    racks.erase(rack);
  };
  for (const NodeIndex node : std::vector{nodes}) take(cluster.node(node).rack);
  const auto misfit = [&](const auto& rack) {
    const auto costs = useful(rack.second) | std::views::values;
    return std::tuple{-std::ranges::ssize(costs), std::reduce(costs.begin(), costs.end()), rack.second.size()};
  };
  while (std::ssize(nodes) < count && !racks.empty()) take(std::ranges::min_element(racks, {}, misfit)->first);
}

Placement place_gang(const Ask& ask, const Offers& offers) {
  const Cluster& cluster = ask.cluster;
  const int count = ask.job.shape.nodes;
  std::vector<std::tuple<Worth, Charge, Duration, int, NodeIndex>> order;
  order.reserve(offers.size());
  for (const Offer& each : offers)
    order.emplace_back(worth_of(cluster, each), each.cost, each.delay, cluster.node(each.node).idle.gpus(), each.node);
  std::ranges::sort(order);
  std::vector<NodeIndex> cheapest;
  Pool pool;
  for (const Worth& last = std::get<Worth>(order[count - 1]); const auto& [worth, cost, delay, idle, node] : order) {
    if (worth < last) cheapest.push_back(node);
    if (worth == last) pool.emplace_back(node, cost);
  }
  add_in_fewest_racks(cluster, std::exchange(pool, {}), count, cheapest);
  std::ranges::sort(cheapest);

  Placement room;
  for (const Offer& each : offers) {
    if (std::ranges::binary_search(cheapest, each.node)) room.victims.insert(each.victims.begin(), each.victims.end());
  }
  Pods clear;
  for (const Offer& each : offers) {
    if (holds_without(ask, cluster.node(each.node), room.victims)) clear[each.node] = ask.each;
  }
  spare_needless(ask, clear, count, room.victims);
  for (const auto& [worth, cost, delay, idle, node] : order) {
    if (clear.contains(node)) pool.emplace_back(node, cost);
  }
  add_in_fewest_racks(cluster, pool, count, room.nodes);
  std::ranges::sort(room.nodes);
  return room;
}

}  // namespace bursar::core
