#include "core/policy/roles.hpp"

#include "core/policy/gang.hpp"

namespace bursar::core {
namespace {

// A pod with no GPU goes where it strands none: on a node without any, or beside its own job.
auto merit_of_pod(const Cluster& cluster, const Offer& offer, const Pods& pods, const Placement& room) {
  const Node& node = cluster.node(offer.node);
  const bool stops_more = !std::ranges::includes(room.victims, offer.victims);
  const bool in_other_rack = node.rack != cluster.node(room.nodes.front()).rack;
  const auto cost = stops_more ? std::pair{offer.tier, offer.cost} : std::pair{VictimTier::none, Charge{}};
  return std::tuple{cost, node.capacity.gpus > 0, !pods.contains(node.index), in_other_rack, node.idle.gpus()};
}

}  // namespace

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
      if (booked.empty()) {
        cluster.nodes().index(Depth::idle).scan(0, consider);
      } else {
        consider(booked[room.role_nodes.size()]);
      }
      if (!best) return false;
      pods[room.role_nodes.emplace_back(best->node)] += role.each;
      room.victims.insert(best->victims.begin(), best->victims.end());
    }
  }
  spare_needless(ask, pods, pods.size(), room.victims);
  return true;
}

}  // namespace bursar::core
