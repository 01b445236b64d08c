#include "core/policy/node_offer.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <functional>
#include <span>
#include <tuple>

#include "core/cluster/service.hpp"
#include "core/policy/holdbacks.hpp"

namespace bursar::core {
namespace {

struct Candidate {
  VictimTier victim_tier = VictimTier::none;
  std::int64_t cost = 0;
  Time start;
  const Occupant* occupant = nullptr;

  // Of equals, the run that has had longest goes first.
  bool operator<(const Candidate& other) const {
    return std::tie(victim_tier, cost, start, occupant) <
           std::tie(other.victim_tier, other.cost, other.start, other.occupant);
  }
};
using Candidates = boost::container::small_vector<Candidate, 16>;

bool can_be_gone(const Cluster& cluster, const Ask& ask, const Occupant& occupant) {
  return ask.by ? occupant.gone_by(cluster.now) <= *ask.by : occupant.preemptibility <= ask.firmest;
}

bool is_open_to(const Cluster& cluster, const Ask& ask, const Node& node) {
  const LiveJob& job = cluster.jobs[ask.job];
  if (node.service != Service::up || !Nodes::suits(node, job.shape)) return false;
  if (ask.kind == ClaimKind::turn && holdback(cluster, job, node)) return false;
  if (ask.kind == ClaimKind::booking && LaneNodes{cluster, job.shape}.keeps(node)) return false;
  if (!ask.by) return keeps_promises(cluster, node, job, job.shape.nodes == 1 && node.idle.covers(job.shape.each));
  if (ask.kind == ClaimKind::promise) return true;
  return node.booked_for.value_or(ask.job) == ask.job && can_stay_from(cluster, job.shape, *ask.by, node);
}

bool fits_beside_booking(const Cluster& cluster, const Node& node, const LiveJob& booked, const Resources& each) {
  Resources room = node.idle;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.gone_by(cluster.now) <= booked.booked_by &&
        booking_may_stop(cluster, booked, cluster.jobs[occupant.job])) {
      room += occupant.held;
    }
  }
  return room.covers(booked.shape.each + each);
}

// Takes the cheapest until there is room, and then spares whoever it can, costliest first: needing 4 GPUs, it may
// have taken a 1-GPU run and then a 4-GPU one.
void keep_needed(Candidates& candidates, Resources room, const Resources& need) {
  std::size_t taken = 0;
  const Resources before = room;
  while (!room.covers(need)) room += candidates[taken++].occupant->held;
  const auto alone = std::ranges::find_if(
      candidates, [&](const Candidate& candidate) { return (before + candidate.occupant->held).covers(need); });
  const std::optional<Candidate> single = alone == candidates.end() ? std::nullopt : std::optional{*alone};

  candidates.resize(taken);
  std::int64_t cost = 0;
  while (taken-- > 0) {
    const Resources without = room - candidates[taken].occupant->held;
    if (without.covers(need)) {
      room = without;
      candidates.erase(candidates.begin() + static_cast<std::ptrdiff_t>(taken));
    } else {
      cost += candidates[taken].cost;
    }
  }
  // One run that is enough alone may cost less than several cheaper ones.
  if (single && single->victim_tier <= candidates.back().victim_tier && single->cost <= cost) candidates = {*single};
}

}  // namespace

bool keeps_promises(const Cluster& cluster, const Node& node, const LiveJob& job, bool at_once) {
  if (!node.booked_for && node.drain_by == kNever) return true;
  const Duration longest_grace = cluster.settings.max_grace;
  const Duration stay = job.shape.stay();
  const Time gone_by = at_once ? cluster.now + stay : cluster.now + longest_grace + std::max(stay, longest_grace);
  if (gone_by > node.drain_by) return false;
  if (!node.booked_for) return true;
  const LiveJob& booked = cluster.jobs[*node.booked_for];
  if (&booked == &job) return true;
  if (gone_by <= booked.booked_by && booking_may_stop(cluster, booked, job)) return true;
  return (node.capacity - booked.shape.each).covers(job.shape.each) &&
         fits_beside_booking(cluster, node, booked, job.shape.each);
}

Resources room_without_victims(const Cluster& cluster, const Ask& ask, const Node& node) {
  Resources room = node.idle;
  if (!cluster.jobs[ask.job].funded) return room;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.preemptibility == Preemptibility::leaving && can_be_gone(cluster, ask, occupant))
      room += occupant.held;
  }
  return room;
}

bool make_offer(const Cluster& cluster, const Ask& ask, NodeIndex index, NodeOffer& offer) {
  const Node& node = cluster.nodes[index];
  const LiveJob& job = cluster.jobs[ask.job];
  if (!is_open_to(cluster, ask, node)) return false;
  offer.node = index;
  offer.victim_tier = VictimTier::none;
  offer.cost = 0;
  offer.delay = {};
  offer.victims.clear();
  if (node.idle.covers(job.shape.each)) return true;

  const Resources room = room_without_victims(cluster, ask, node);
  Resources most = room;
  Candidates candidates;
  for (const Occupant& occupant : node.occupants) {
    if (!can_be_gone(cluster, ask, occupant)) continue;
    if (occupant.preemptibility == Preemptibility::leaving) {
      if (occupant.held != Resources{})
        offer.delay = std::max(offer.delay, occupant.gone_by(cluster.now) - cluster.now);
      continue;
    }
    const VictimTier how = victim_tier(cluster, job, ask.kind, occupant);
    if (how == VictimTier::forbidden) continue;
    most += occupant.held;
    candidates.push_back({.victim_tier = how, .occupant = &occupant});
  }
  if (!most.covers(job.shape.each)) return false;
  if (room.covers(job.shape.each)) return true;

  for (Candidate& candidate : candidates) {
    const LiveJob& victim = cluster.jobs[candidate.occupant->job];
    // A victim on several nodes clears them all, and a gang can use each.
    candidate.cost = victim.stop_cost() / std::min(victim.shape.nodes, job.shape.nodes);
    candidate.start = victim.start;
  }
  std::ranges::sort(candidates, std::less{});
  keep_needed(candidates, room, job.shape.each);
  for (const Candidate& candidate : candidates) {
    offer.victim_tier = std::max(offer.victim_tier, candidate.victim_tier);
    offer.cost += candidate.cost;
    offer.delay = std::max(offer.delay, candidate.occupant->gone_by(cluster.now) - cluster.now);
    offer.victims.push_back(candidate.occupant->job);
  }
  return true;
}

Time earliest_on(const Cluster& cluster, JobIndex job, const Node& node) {
  const LiveJob& booked = cluster.jobs[job];
  if (!is_open_to(cluster, {.job = job, .kind = ClaimKind::booking, .by = cluster.now}, node)) return kNever;
  boost::container::small_vector<std::pair<Time, Resources>, 16> departures;
  for (const Occupant& occupant : node.occupants) {
    const bool may_take = occupant.preemptibility == Preemptibility::leaving || occupant.account != booked.account ||
                          booking_may_stop(cluster, booked, cluster.jobs[occupant.job]);
    if (may_take) departures.emplace_back(occupant.gone_by(cluster.now), occupant.held);
  }
  std::ranges::sort(departures);
  Time time = cluster.now;
  Resources room = node.idle;
  for (const auto& [gone, held] : departures) {
    if (room.covers(booked.shape.each)) break;
    time = gone;
    room += held;
  }
  return room.covers(booked.shape.each) ? time : kNever;
}

}  // namespace bursar::core
