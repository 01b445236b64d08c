#include "core/policy/gang.hpp"

#include "core/policy/harm.hpp"

namespace bursar::core {
namespace {

using Pods = std::map<NodeIndex, Resources>;  // What the job takes of each node.

// A large victim chosen last may clear enough nodes by itself. So this spares whoever it can, costliest first, while
// `count` of the nodes still hold their pods, and drops those that do not.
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

// Racks decide between offers of equal worth. Those that stop only free runs on the one node are all equal.
using Worth = std::tuple<VictimTier, Charge, bool, std::optional<JobIndex>>;
Worth worth_of(const Cluster& cluster, const Offer& offer) {
  const auto gang = std::ranges::find_if(offer.victims, [&](JobIndex run) { return cluster.job(run).shape.nodes > 1; });
  if (gang != offer.victims.end()) return {offer.tier, offer.cost, true, *gang};
  return {offer.tier, offer.tier > VictimTier::free_run ? offer.cost : 0, !offer.victims.empty(), {}};
}

// A pod with no GPU goes where it strands none: on a node without any, or beside its own job.
auto merit_of_pod(const Cluster& cluster, const Offer& offer, const Pods& pods, const Placement& room) {
  const Node& node = cluster.node(offer.node);
  const bool stops_more = !std::ranges::includes(room.victims, offer.victims);
  const bool in_other_rack = node.rack != cluster.node(room.nodes.front()).rack;
  const auto cost = stops_more ? std::pair{offer.tier, offer.cost} : std::pair{VictimTier::none, Charge{}};
  return std::tuple{cost, node.capacity.gpus > 0, !pods.contains(node.index), in_other_rack, node.idle.gpus()};
}

}  // namespace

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
  for (const auto& offer : offers)
    order.emplace_back(worth_of(cluster, offer), offer.cost, offer.delay, cluster.node(offer.node).idle.gpus(),
                       offer.node);
  std::ranges::sort(order);
  const auto ties = std::ranges::equal_range(order, std::get<Worth>(order[count - 1]), {},
                                             [](const auto& each) { return std::get<Worth>(each); });
  const auto nodes = order | std::views::elements<4>;
  std::vector pool(nodes.begin(), nodes.end());
  std::vector cheapest(pool.begin(), pool.begin() + (ties.begin() - order.begin()));
  add_in_fewest_racks(cluster, std::span{pool}.subspan(cheapest.size(), ties.size()), count, cheapest);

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

bool place_roles(const Ask& ask, std::span<const NodeIndex> booked, Placement& room) {
  const Cluster& cluster = ask.cluster;
  const Shape& shape = ask.job.shape;
  Pods pods;
  for (const NodeIndex node : room.nodes) pods[node] = ask.each;
  Ask pod = ask;
  const bool follows_main = shape.gpu_type == kAnyType && shape.each.gpus > 0;
  pod.gpu_type = follows_main ? cluster.node(room.nodes.front()).gpu_type : shape.gpu_type;
  std::optional<Offer> best;
  const auto consider = [&](NodeIndex node) {
    pod.each = (pods.contains(node) ? pods[node] : Resources{}) + pod.role->each;
    const auto offer = offer_of(pod, cluster.node(node));
    if (offer && (!best || merit_of_pod(cluster, *offer, pods, room) < merit_of_pod(cluster, *best, pods, room)))
      best = offer;
    return true;
  };
  for (const JobRole& role : *shape.roles) {
    pod.role = &role;
    for (int left = role.count; left > 0; --left, best.reset()) {
      if (booked.empty()) cluster.nodes().index(Depth::idle).scan(0, consider);
      if (!booked.empty()) consider(booked[room.role_nodes.size()]);
      if (!best) return false;
      pods[room.role_nodes.emplace_back(best->node)] += role.each;
      room.victims.insert(best->victims.begin(), best->victims.end());
    }
  }
  spare_needless(ask, pods, pods.size(), room.victims);
  return true;
}

}  // namespace bursar::core
