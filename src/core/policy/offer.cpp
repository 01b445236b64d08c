#include "core/policy/offer.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "core/policy/claims.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/spans.hpp"

namespace bursar::core {
namespace {

struct Stoppable {
  VictimTier tier = VictimTier::none;
  Charge cost = 0;
  Time start;  // Of equals, the run that has had longest goes first.
  const Occupant* occupant = nullptr;

  auto operator<=>(const Stoppable&) const = default;
};
using Stoppables = boost::container::small_vector<Stoppable, 16>;

bool can_be_gone(const Cluster& cluster, const Ask& ask, const Occupant& occupant) {
  return ask.by ? occupant.gone_by(cluster.now()) <= *ask.by : occupant.preemptibility <= ask.firmest;
}

bool is_open_to(const Cluster& cluster, const Ask& ask, const Node& node) {
  const LiveJob& job = cluster.job(ask.job);
  if (node.service != Service::up || !Nodes::suits(node, job.shape, ask.gpu_type)) return false;
  if (ask.kind == ClaimKind::promise) return true;
  if (ask.by) return cluster.span_end(job.shape, *ask.by) <= free_until(cluster, node, ask.job, *ask.by);
  if (job.exceeds_debug && cluster.is_kept_for_debug(node) && !ask.may_use_kept_nodes) return false;
  const bool at_once = (job.shape.nodes == 1 || !job.funded) && node.idle.covers(job.shape.each);
  return delays_no_span(cluster, node, ask.job, at_once);
}

VictimTier tier_of_victim(const Cluster& cluster, const Ask& ask, const LiveJob& run) {
  const LiveJob& job = cluster.job(ask.job);
  if (!job.funded || (run.funded && ask.kind == ClaimKind::none)) return VictimTier::forbidden;
  if (!run.funded) return VictimTier::free_run;
  if (run.idle && cluster.settings().stop_idle_runs) return VictimTier::none;
  if (ask.kind == ClaimKind::debug || outranks(cluster, job, run)) return VictimTier::outranked_run;
  const bool booked_over = ask.kind == ClaimKind::booking && booking_may_stop(cluster, job, run);
  return booked_over || ask.kind == ClaimKind::promise ? VictimTier::any_run : VictimTier::forbidden;
}

// Takes the cheapest until there is room, and then spares whoever it can, costliest first: needing 4 GPUs, it may
// have taken a 1-GPU run and then a 4-GPU one.
void keep_needed(Stoppables& runs, Resources room, const Resources& need) {
  const auto alone =
      std::ranges::find_if(runs, [&](const Stoppable& run) { return (room + run.occupant->held).covers(need); });
  const std::optional<Stoppable> single = alone == runs.end() ? std::nullopt : std::optional{*alone};

  std::size_t taken = 0;
  while (!room.covers(need)) room += runs[taken++].occupant->held;
  runs.resize(taken);
  Charge cost = 0;
  while (taken-- > 0) {
    const Resources without = room - runs[taken].occupant->held;
    if (without.covers(need)) {
      room = without;
      runs.erase(runs.begin() + static_cast<std::ptrdiff_t>(taken));
    } else {
      cost += runs[taken].cost;
    }
  }
  // One run that is enough alone may cost less than several cheaper ones.
  if (single && single->tier <= runs.back().tier && single->cost <= cost) runs = {*single};
}

}  // namespace

Resources room_without_victims(const Cluster& cluster, const Ask& ask, const Node& node) {
  Resources room = node.idle;
  if (!cluster.job(ask.job).funded) return room;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.preemptibility == Preemptibility::leaving && can_be_gone(cluster, ask, occupant))
      room += occupant.held;
  }
  return room;
}

std::optional<Offer> offer_of(const Cluster& cluster, const Ask& ask, NodeIndex index) {
  const Node& node = cluster.node(index);
  const Shape& shape = cluster.job(ask.job).shape;
  if (!is_open_to(cluster, ask, node)) return std::nullopt;
  Offer offer{.node = index};
  if (node.idle.covers(shape.each)) return offer;

  const Resources room = room_without_victims(cluster, ask, node);
  Resources most = room;
  Stoppables runs;
  for (const Occupant& occupant : node.occupants) {
    if (!can_be_gone(cluster, ask, occupant)) continue;
    const LiveJob& run = cluster.job(occupant.job);
    if (occupant.preemptibility == Preemptibility::leaving) {
      if (occupant.held != Resources{})
        offer.delay = std::max(offer.delay, occupant.gone_by(cluster.now()) - cluster.now());
    } else if (const VictimTier tier = tier_of_victim(cluster, ask, run); tier != VictimTier::forbidden) {
      most += occupant.held;
      // A victim on several nodes clears them all, and a gang can use each.
      runs.push_back({tier, stop_cost(cluster, run) / std::min(run.shape.nodes, shape.nodes), run.start, &occupant});
    }
  }
  if (!most.covers(shape.each)) return std::nullopt;
  if (room.covers(shape.each)) return offer;

  std::ranges::sort(runs);
  keep_needed(runs, room, shape.each);
  for (const Stoppable& run : runs) {
    offer.tier = std::max(offer.tier, run.tier);
    offer.cost += run.cost;
    offer.delay = std::max(offer.delay, run.occupant->gone_by(cluster.now()) - cluster.now());
    offer.victims.push_back(run.occupant->job);
  }
  return offer;
}

StopReason stop_reason(const Cluster& cluster, const Ask& ask, const LiveJob& run) {
  const LiveJob& job = cluster.job(ask.job);
  StopCause cause = StopCause::funded_job;
  if (run.funded) {
    cause =
        ask.kind == ClaimKind::debug ? StopCause::debug_job : outranks(cluster, job, run).value_or(StopCause::booking);
  }
  return {.cause = cause, .for_job = job.request.id, .standings = standings_of(cluster, job.account, run.account)};
}

}  // namespace bursar::core
