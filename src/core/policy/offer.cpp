#include "core/policy/offer.hpp"

#include "core/policy/caps.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/reserved_room.hpp"
#include "core/policy/spans.hpp"

namespace bursar::core {
namespace {

// Of equals, the run that has had longest goes first.
using Stoppables = boost::container::small_vector<std::tuple<VictimTier, Charge, Time, Duration, JobIndex>, 16>;

Offer priced(Offer offer, const Stoppables& runs) {
  for (const auto& [tier, cost, start, delay, run] : runs) {
    if (!offer.victims.contains(run)) continue;
    offer.tier = std::max(offer.tier, tier);
    offer.cost += cost;
    offer.delay = std::max(offer.delay, delay);
  }
  return offer;
}

bool can_be_gone(const Ask& ask, const Occupant& run) {
  if (!ask.job.funded) return false;
  return ask.by ? run.gone_by(ask.cluster.now()) <= *ask.by : run.preemptibility <= ask.firmest;
}

bool is_enough(const Ask& ask, const Node& node, const Room& room, const JobSet& victims) {
  const Need need = ask.cluster.need_on_side(node, ask.job, ask.each, victims, ask.by.value_or(ask.cluster.now()));
  return room.covers(need) && (!ask.cluster.keeps_to_side(node, ask.job) || fits_its_side(ask, node, need, victims));
}

bool delays_no_span(const Ask& ask, const Node& node) {
  const Cluster& cluster = ask.cluster;
  const Shape& shape = ask.job.shape;
  const Want want{.need = Cluster::need_on(node, ask.job, ask.each), .job = &ask.job};
  if (ask.by) return cluster.span_end(shape, *ask.by) <= free_until(cluster, node, want, *ask.by);
  const bool waits_for_no_pod = (shape.nodes == 1 && shape.roles == nullptr) || !ask.job.funded;
  const bool at_once =
      waits_for_no_pod && is_enough(ask, node, node.idle, {}) && runs_under_caps(cluster, ask.job) == 0;
  const Time gone_by = at_once ? cluster.now() + shape.stay() : cluster.span_end(shape, cluster.after_grace());
  return std::max(gone_by, cluster.now() + Duration{1}) <= free_until(cluster, node, want, cluster.now(), gone_by);
}

bool is_open_to(const Ask& ask, const Node& node) {
  const Shape& shape = ask.job.shape;
  if (ask.avoids(node.index)) return false;
  const bool suits = ask.role ? Nodes::suits(node, *ask.role, ask.gpu_type) : Nodes::suits(node, shape, ask.gpu_type);
  if (!suits || node.service != Service::up) return false;
  if (const LiveReservation* own = ask.cluster.find_reservation(shape.reservation)) return is_open_in(*own, ask, node);
  return ask.kind == ClaimKind::promise || node.spans.empty() || delays_no_span(ask, node);
}

VictimTier tier_of_victim(const Ask& ask, const LiveJob& run) {
  using enum VictimTier;
  if (ask.job.shape.idle_only || (run.funded && ask.kind == ClaimKind::none)) return forbidden;
  if (!run.funded) return free_run;
  if (run.idle && ask.cluster.settings().stop_idle_runs) return none;
  const bool outranked = ask.kind == ClaimKind::debug || outranks(ask.cluster, ask.job, run);
  const bool booked_over = !outranked && ask.kind == ClaimKind::booking && booking_may_stop(ask.cluster, ask.job, run);
  if (!outranked && !booked_over && ask.kind != ClaimKind::promise) return forbidden;
  if (is_last_victim(ask.cluster, run)) return session;
  return outranked ? outranked_run : any_run;
}

}  // namespace

bool holds_without(const Ask& ask, const Node& node, const JobSet& victims) {
  Room room = node.idle;
  for (const Occupant& run : node.occupants) {
    if ((run.preemptibility == Preemptibility::leaving && can_be_gone(ask, run)) || victims.contains(run.job))
      room += run.held;
  }
  return is_enough(ask, node, room, victims);
}

std::optional<Offer> offer_of(const Ask& ask, const Node& node) {
  for (const Occupant& run : node.occupants) prefetch(run);
  if (!is_open_to(ask, node)) return std::nullopt;
  if (is_enough(ask, node, node.idle, {})) return Offer{.node = node.index};

  Duration until_left{};
  Stoppables runs;
  JobSet all;
  for (const Occupant& occupant : node.occupants) {
    if (!can_be_gone(ask, occupant)) continue;
    const Duration delay = occupant.gone_by(ask.cluster.now()) - ask.cluster.now();
    const LiveJob& run = ask.cluster.job(occupant.job);
    prefetch(run);
    if (occupant.preemptibility == Preemptibility::leaving) {
      if (!occupant.held.is_empty()) until_left = std::max(until_left, delay);
    } else if (const VictimTier tier = tier_of_victim(ask, run); tier != VictimTier::forbidden) {
      const int useful_nodes = std::min(run.shape.nodes, ask.job.shape.nodes);  // A gang can use all of a victim's.
      runs.emplace_back(tier, stop_cost(ask.cluster, run) / useful_nodes, run.start, delay, run.index);
      all.insert(run.index);
    }
  }
  const auto are_enough = [&](const JobSet& victims) { return holds_without(ask, node, victims); };
  if (!are_enough(all)) return std::nullopt;
  Offer offer = priced({.node = node.index, .delay = until_left, .victims = fewest_of(runs, are_enough)}, runs);
  // One run that is enough alone may cost less than several cheaper ones.
  for (const auto& [tier, cost, start, delay, run] : runs) {
    if (offer.victims.size() > 1 && tier <= offer.tier && cost <= offer.cost && are_enough({run}))
      return priced({.node = node.index, .delay = until_left, .victims = {run}}, runs);
  }
  return offer;
}

}  // namespace bursar::core
