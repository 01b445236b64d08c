#include "core/policy/placement.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/policy/gang.hpp"
#include "core/policy/holdbacks.hpp"

namespace bursar::core {
namespace {

// Nodes are visited tightest first, so on a large cluster the best is among the first that fit.
constexpr int kOffersCompared = 48;

// A gang needs a wider choice, to find its nodes in few racks.
bool is_choice_enough(const std::vector<NodeOffer>& offers, const LiveJob& job) {
  return std::cmp_greater_equal(offers.size(), 128 + (4 * job.shape.nodes));
}

Preemptibility firmest_at(Depth depth) {
  if (depth == Depth::unprotected) return Preemptibility::unprotected;
  return depth == Depth::open ? Preemptibility::free : Preemptibility::leaving;
}

std::span<const Depth> depths_for(const Cluster& cluster, const LiveJob& job) {
  static constexpr std::array kDepths{Depth::idle, Depth::open, Depth::unprotected};
  return std::span{kDepths}.first(static_cast<std::size_t>(deepest_reach(cluster.settings, job.funded)) + 1);
}

// How far apart the job's protection would end from the last one on the node. Kept small, whole nodes come free.
Duration misalignment(const Cluster& cluster, const LiveJob& job, const Node& node) {
  Time last = cluster.now;
  for (const Occupant& occupant : node.occupants) last = std::max(last, occupant.stoppable);
  return std::chrono::abs(cluster.now + job.shape.min_runtime - last);
}

// Lower is better.
auto merit_of(const Cluster& cluster, const Ask& ask, const NodeOffer& offer) {
  const LiveJob& job = cluster.jobs[ask.job];
  const Node& node = cluster.nodes[offer.node];
  const Duration delay = ask.kind == ClaimKind::lane ? offer.delay : Duration{};
  // Packing protected runs together keeps other nodes whole, whatever free work fills them meanwhile.
  const int loose = cluster.nodes.index(job.funded ? Depth::open : Depth::idle).gpus_on(offer.node);
  // Only short work can use a booked node, so short work should.
  const bool unbooked = !node.booked_for;
  return std::tuple{
      delay, offer.victim_tier, offer.cost, node.rate, unbooked, loose, misalignment(cluster, job, node), offer.node};
}

std::optional<Placement> find_node(const Cluster& cluster, const Ask& ask, Depth depth) {
  NodeOffer best;
  NodeOffer offer;
  decltype(merit_of(cluster, ask, offer)) best_merit;
  int compared = 0;
  cluster.nodes.index(depth).scan(cluster.jobs[ask.job].shape.each.gpus, [&](NodeIndex node) {
    if (!make_offer(cluster, ask, node, offer)) return true;
    const auto merit = merit_of(cluster, ask, offer);
    if (compared == 0 || merit < best_merit) {
      best_merit = merit;
      std::swap(best, offer);
    }
    return ++compared < kOffersCompared;
  });
  if (compared == 0) return std::nullopt;
  return room_of(cluster, ask, {best.node}, best.victims);
}

std::optional<Placement> find_nodes(const Cluster& cluster, const Ask& ask, Depth depth) {
  std::vector<NodeOffer> offers;
  NodeOffer offer;
  const LiveJob& job = cluster.jobs[ask.job];
  LaneNodes lane_nodes{cluster, job.shape};
  cluster.nodes.index(depth).scan(job.shape.each.gpus, [&](NodeIndex node) {
    if (!make_offer(cluster, ask, node, offer)) return true;
    if (lane_nodes.take(cluster.nodes[node])) offers.push_back(offer);
    return !is_choice_enough(offers, job);
  });
  return assemble_gang(cluster, ask, std::move(offers));
}

}  // namespace

std::optional<Placement> find_room(const Cluster& cluster, Ask ask) {
  const LiveJob& job = cluster.jobs[ask.job];
  const std::span<const Depth> depths = depths_for(cluster, job);
  // An idle run goes before a free one, and only the deepest search sees it.
  const bool skip_open = cluster.settings.stop_idle_runs && depths.back() == Depth::unprotected;
  for (const Depth depth : depths) {
    if (!cluster.nodes.index(depth).counts().might_hold(job.shape) || (skip_open && depth == Depth::open)) continue;
    ask.firmest = firmest_at(depth);
    if (auto room = job.shape.nodes == 1 ? find_node(cluster, ask, depth) : find_nodes(cluster, ask, depth))
      return room;
  }
  return std::nullopt;
}

std::optional<Placement> find_room_among(const Cluster& cluster, const Ask& ask, std::span<const NodeIndex> nodes) {
  std::vector<NodeOffer> offers;
  NodeOffer offer;
  for (const NodeIndex node : nodes) {
    if (make_offer(cluster, ask, node, offer)) offers.push_back(offer);
    if (is_choice_enough(offers, cluster.jobs[ask.job])) break;
  }
  return assemble_gang(cluster, ask, std::move(offers));
}

}  // namespace bursar::core
