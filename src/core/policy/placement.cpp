#include "core/policy/placement.hpp"

#include "core/policy/caps.hpp"
#include "core/policy/gang.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/roles.hpp"

namespace bursar::core {
namespace {

// The offers that a job compares.
struct Shortlist {
  const Ask& ask;
  Offers offers;
  Charge least = INT64_MAX;  // Of their costs, if cost alone decides,
  int equals = 0;            // and how many have it.

  // False once there are enough. Any run is a better victim than a session, so the search does not end at one.
  bool operator()(NodeIndex node) {
    const Charge bound = ask.cluster.nodes().least_loss(node, ask.each.gpus);
    if (ask.avoids(node) || bound > least || (bound == least && equals >= kEqualOffers)) return true;
    auto offer = offer_of(ask, ask.cluster.node(node));
    if (!offer) return true;
    const bool by_cost = ask.kind == ClaimKind::budget && ask.job.shape.nodes == 1 && offer->tier < VictimTier::session;
    if (by_cost && offer->cost <= least && !ask.cluster.settings().stop_idle_runs)
      equals = std::exchange(least, offer->cost) == offer->cost ? equals + 1 : 1;
    offers.push_back(std::move(*offer));
    return std::ssize(offers) < ask.offers_wanted() || offers.back().tier == VictimTier::session;
  }
};

// The GPUs that too few CPUs or too little memory are left to use, in their proportion on the node.
int stranded_gpus(const Node& node, const Resources& left) {
  const Resources& has = node.spec.resources;
  const auto usable = [&](std::int64_t part, std::int64_t of) { return of == 0 ? has.gpus : has.gpus * part / of; };
  const auto most = std::min(usable(left.millicpus, has.millicpus), usable(left.memory_mib, has.memory_mib));
  return std::max(0, left.gpus - static_cast<int>(most));
}

// For a job on one node. Lower is better.
auto merit_of(const Ask& ask, const Offer& offer) {
  const LiveJob& job = ask.job;
  const Node& node = ask.cluster.node(offer.node);
  const std::pair haste{offer.tier == VictimTier::session, ask.kind == ClaimKind::debug ? offer.delay : Duration{}};
  const Resources idle{node.idle.gpus(), node.idle.counted.millicpus, node.idle.counted.memory_mib};
  const int strands = stranded_gpus(node, idle - ask.each) - stranded_gpus(node, idle);
  // A part goes on the fullest GPU that holds it, so that whole ones stay whole.
  const int slack = job.shape.gpu_memory_mib > 0 ? node.idle.least_slack(Cluster::need_on(node, job, ask.each)) : 0;
  // Packing protected runs together, with ends that are close, keeps other nodes whole and frees these whole.
  const int loose = ask.cluster.nodes().index(job.funded ? Depth::open : Depth::idle).gpus_on(offer.node);
  Time last_end = ask.cluster.now();
  for (const Occupant& run : node.occupants) last_end = std::max(last_end, run.stoppable);
  const Duration apart = std::chrono::abs(ask.cluster.now() + job.shape.min_runtime - last_end);
  // Only short work can use a node with a span, so short work should.
  return std::tuple{haste, offer.tier, offer.cost, slack, strands, !node.is_planned, loose, apart, offer.node};
}

std::optional<Placement> placement_from(const Ask& ask, const Offers& offers, std::span<const NodeIndex> role_nodes) {
  if (std::ssize(offers) < ask.job.shape.nodes) return std::nullopt;
  Placement room;
  if (ask.job.shape.nodes == 1) {
    const Offer& best = *std::ranges::min_element(offers, {}, [&](const Offer& offer) { return merit_of(ask, offer); });
    room = {.nodes = {best.node}, .victims = best.victims};
  } else {
    room = place_gang(ask, offers);
  }
  if (ask.job.shape.roles != nullptr && !place_roles(ask, role_nodes, room)) return std::nullopt;
  if (ask.kind != ClaimKind::booking || !ask.by) shed_runs(ask.cluster, ask.job, room);
  room.by = ask.by;
  room.through_lane = ask.kind == ClaimKind::debug;
  return room;
}

// If there is none, or none yet, it adds that to the rejection.
std::optional<Placement> room_at_depth(Ask ask, Depth depth, FeasibilityFilter* filter, Rejection& rejection) {
  const Shape& shape = ask.job.shape;
  const RoomIndex& index = ask.cluster.nodes().index(depth);
  const auto nodes = filter != nullptr ? std::optional{filter->nodes_for(ask)} : std::nullopt;
  int most = nodes ? nodes->size() : index.counts().at_least(shape.each.gpus);
  if (depth < Depth::unprotected) most = std::min(most, ask.open_nodes());
  rejection.missing = shape.nodes - (most < shape.nodes ? most : 0);
  if (most < shape.nodes) return std::nullopt;
  for (const TypeIndex type : types_to_try(ask.cluster, shape)) {
    ask.gpu_type = type;
    Shortlist found{ask};
    index.scan(shape.each.gpus, std::ref(found), nodes ? &*nodes : nullptr);
    rejection.missing = std::clamp(shape.nodes - static_cast<int>(found.offers.size()), 1, rejection.missing);
    auto room = placement_from(ask, found.offers, {});
    if (!room) continue;
    const Time worth_it = patient_until(ask.cluster, ask.job, *room);
    if (worth_it <= ask.cluster.now()) return room;
    rejection = {WaitCause::costly_victims, 1, std::min(rejection.retry_at, worth_it)};
  }
  return std::nullopt;
}

}  // namespace

std::vector<TypeIndex> types_to_try(const Cluster& cluster, const Shape& shape) {
  const std::vector<GpuType>& types = cluster.nodes().types();
  std::vector<TypeIndex> order;
  for (TypeIndex type = kUnnamedType; type < types.size(); ++type) {
    if (types[type].gpus > 0) order.push_back(type);
  }
  const bool takes_any = shape.gpu_type <= kMixedTypes && shape.nodes == 1 && shape.each.gpus > 0;
  if (!(takes_any || shape.needs_one_type()) || order.size() < 2) return {kAnyType};
  std::ranges::sort(order, {}, [&](TypeIndex type) {
    return std::tuple{1.0 * types[type].asked / types[type].gpus, types[type].rate, -types[type].gpus, type};
  });
  return order;
}

std::expected<Placement, Rejection> find_room(Ask ask, FeasibilityFilter* filter) {
  using enum Preemptibility;
  const Shape& shape = ask.job.shape;
  Rejection rejection{ask.job.funded ? WaitCause::outranked : WaitCause::no_idle_gpus, shape.nodes, kNever};
  // An idle run goes before a free one, and only the deepest search sees it.
  const bool skips_free = ask.cluster.settings().stop_idle_runs && ask.kind != ClaimKind::none;
  if (ask.kind != ClaimKind::budget || skips_free || shape.roles != nullptr) filter = nullptr;
  for (const auto& [depth, firmest] :
       {std::pair{Depth::idle, leaving}, {Depth::open, free}, {Depth::unprotected, unprotected}}) {
    if ((depth > Depth::idle && !ask.job.funded) || (depth == Depth::open && skips_free)) continue;
    ask.firmest = firmest;
    if (auto room = room_at_depth(ask, depth, depth == Depth::unprotected ? filter : nullptr, rejection))
      return std::move(*room);
  }
  return std::unexpected(rejection);
}

std::optional<Placement> find_room_among(const Ask& ask, std::span<const NodeIndex> nodes,
                                         std::span<const NodeIndex> role_nodes) {
  Shortlist found{ask};
  std::ranges::find_if_not(nodes, std::ref(found));
  return placement_from(ask, found.offers, role_nodes);
}

}  // namespace bursar::core
