#include "core/policy/planned_stop.hpp"

#include "core/policy/spans.hpp"

namespace bursar::core {
namespace {

// If the span cannot do without the run's room. A reservation's nodes mean nothing until they are settled.
std::optional<Stop> stop_for(const Cluster& cluster, const LiveJob& run, const Node& node, const Span& span) {
  const Time in_time = span.begin - run.shape.grace;
  if (span.is_maintenance()) return Stop{in_time, {.cause = StopCause::drain, .note = node.spec.name}};
  const LiveReservation* reservation = cluster.find_reservation(span.reservation);
  if (!span.job && (reservation == nullptr || !reservation->settled || span.open || !run.funded)) return std::nullopt;
  const Room& held = std::ranges::find(node.occupants, run.index, &Occupant::job)->held;
  const bool stays = std::max(cluster.now(), run.protected_until()) > span.begin;
  if (stays || (room_at(cluster, node, {}, span.begin) - held).covers({})) return std::nullopt;
  if (span.job) return Stop{in_time, {.cause = StopCause::booking, .for_job = cluster.job(*span.job).request.id}};
  return Stop{span.begin - cluster.settings().max_grace,
              {.cause = StopCause::reservation, .for_reservation = span.reservation}};
}

}  // namespace

std::optional<Stop> planned_stop(const Cluster& cluster, const LiveJob& run) {
  if (run.phase == Phase::stopping) return cluster.run_of(run).stop;
  const Time soonest = std::max(cluster.now(), run.protected_until());
  if (run.tenure->pending_stop) return Stop{soonest, *run.tenure->pending_stop};
  std::optional<Stop> first;
  for (const NodeIndex place : run.nodes) {
    const Node& node = cluster.node(place);
    if (node.service != Service::up) return Stop{soonest, {.cause = StopCause::drain, .note = node.spec.name}};
    for (const Span& span : node.spans) {
      std::optional<Stop> stop = stop_for(cluster, run, node, span);
      if (stop && (!first || stop->at < first->at)) first = std::move(stop);
    }
  }
  if (first) first->at = std::max(first->at, soonest);
  return first;
}

}  // namespace bursar::core
