#include <algorithm>
#include <bit>

#include "core/cluster/cluster.hpp"

namespace bursar::core {
namespace {

// When what it has of its nodes next changes.
Time next_change(const LiveReservation& reservation) {
  Time next = reservation.terms.end > reservation.counted_until ? reservation.terms.end : kNever;
  for (const ReservedSite& site : reservation.sites) {
    if (site.from > reservation.counted_until) next = std::min(next, site.from);
  }
  return next;
}

Resources size_of_side(const Node& node, std::optional<ReservationId> side) {
  Resources size = side ? Resources{} : node.available();
  for (const Span& span : node.spans) {
    if (span.open && !side) size -= node.amount_of(span);
    if (span.open && span.reservation == side) size += node.amount_of(span);
  }
  return size;
}

}  // namespace

const LiveReservation* Cluster::find_reservation(std::optional<ReservationId> id) const {
  const auto found = id ? reservations_.find(*id) : reservations_.end();
  return found == reservations_.end() || found->second.terms.end <= now_ ? nullptr : &found->second;
}

ReservationStatus Cluster::status_of(const LiveReservation& reservation) const {
  ReservationStatus status{.terms = reservation.terms,
                           .nodes_wanted = reservation.nodes_wanted,
                           .each = {.gpus = reservation.gpus_each},
                           .rate = nodes_.types()[reservation.gpu_type].rate * reservation.terms.gpus,
                           .settled = reservation.settled};
  for (const ReservedSite& site : reservation.sites) {
    const Node& node = nodes_[site.node];
    const Resources portion = node.portion(reservation.gpus_each).toward(node.spec.resources);
    status.each = status.nodes.empty() ? portion : status.each.toward(portion);
    status.nodes.push_back({node.spec.name, site.from});
  }
  status.each.gpus = reservation.gpus_each;
  return status;
}

Time Cluster::reserved_from(const LiveJob& job) const {
  const LiveReservation* reservation = find_reservation(job.shape.reservation);
  Time from = now_;
  if (reservation == nullptr) return from;
  for (const ReservedSite& site : reservation->sites) {
    if (site.from > from && std::ranges::count(job.nodes, site.node) > 0) from = site.from;
  }
  return from;
}

bool Cluster::is_open_for(const Node& node, std::optional<ReservationId> reservation) {
  return reservation && std::ranges::any_of(
                            node.spans, [&](const Span& span) { return span.open && span.reservation == reservation; });
}

Cluster::Side Cluster::side_of(const Node& node, std::optional<ReservationId> side, const JobSet& stopped,
                               Time by) const {
  Side result{.left = size_of_side(node, side)};
  for (const Occupant& occupant : node.occupants) {
    if (occupant.preemptibility == Preemptibility::free || stopped.contains(occupant.job)) continue;
    const LiveJob& run = jobs_[occupant.job];
    const bool is_own = side == (is_open_for(node, run.shape.reservation) ? run.shape.reservation : std::nullopt);
    const bool is_part = run.gpu_part < kOneGpu;
    if (occupant.preemptibility == Preemptibility::leaving) {
      if (is_own && !is_part && run.is_protected && occupant.gone_by(now_) > by)
        result.left.gpus -= occupant.held.gpus();
      continue;
    }
    if (is_part) (is_own ? result.own_slots : result.foreign_slots) |= run.tenure->slots.front();
    if (is_own) result.left -= run.asks_of(node.index) - Resources{.gpus = is_part ? 1 : 0};
  }
  result.left.gpus -= std::popcount(result.own_slots);
  return result;
}

void Cluster::add_reservation(LiveReservation reservation) {
  const ReservationId id = reservation.terms.id;
  reservation.settled_at = now_;
  const LiveReservation& added = reservations_[id] = std::move(reservation);
  lay_spans(added, 1);
  plan_.reservations.push_back(status_of(added));
  for (JobIndex index = 0; index < jobs_.size(); ++index) {
    if (jobs_[index].waits() && jobs_[index].request.reservation == id) requeue(index);
  }
}

void Cluster::restore_reservation(const ReservationStatus& stored) {
  LiveReservation& reservation =
      reservations_[stored.terms.id] = {.terms = stored.terms,
                                        .nodes_wanted = stored.nodes_wanted,
                                        .gpus_each = stored.each.gpus,
                                        .gpu_type = std::max(kUnnamedType, nodes_.intern_type(stored.terms.gpu_type)),
                                        .settled = stored.settled,
                                        .settled_at = now_};
  for (const ReservedNode& node : stored.nodes) {
    if (const auto index = nodes_.find(node.name)) reservation.sites.push_back({*index, node.from});
  }
  if (const auto last = unused_.find(stored.terms.id); last != unused_.end())
    reservation.counted_until = last->second.time;
  lay_spans(reservation, 1);
}

void Cluster::move_reservation(ReservationId id, std::vector<ReservedSite> sites, bool settled, Time review_at) {
  LiveReservation& reservation = reservations_.at(id);
  reservation.review_at = review_at;
  std::ranges::sort(sites);
  if (sites == reservation.sites && settled == reservation.settled) return;
  lay_spans(reservation, -1);
  reservation.sites = std::move(sites);
  if (!std::exchange(reservation.settled, settled)) reservation.settled_at = now_;
  lay_spans(reservation, 1);
  plan_.reservations.push_back(status_of(reservation));
  follow_calendar();
}

void Cluster::move_end(ReservationId id, Time at) {
  follow_calendar();
  LiveReservation& reservation = reservations_.at(id);
  if (at <= reservation.terms.begin) count_idling(reservation);
  lay_spans(reservation, -1);
  reservation.terms.end = at <= reservation.terms.begin ? now_ : std::max(at, now_);
  std::erase_if(reservation.sites, [&](const ReservedSite& site) { return site.from >= reservation.terms.end; });
  lay_spans(reservation, 1);
  plan_.reservations.push_back(status_of(reservation));
  protect_until_end(reservation);
  review_reservations();
  follow_calendar();
}

// For one that is cancelled: the GPUs that idle for it while others wait, taken to have gathered evenly.
void Cluster::count_idling(const LiveReservation& reservation) {
  if (!reservation.settled) return;
  int idle = 0;
  for (const ReservedSite& site : reservation.sites)
    idle += std::clamp(nodes_[site.node].idle.gpus(), 0, reservation.gpus_each);
  const Duration gathering = now_ - reservation.settled_at;
  const AccountIndex account = ledger_.account_of(reservation.terms.budget);
  add_harm(account, wanted_by_others(account, idle) * kOneGpu * gathering.count() / 2);
}

// Its jobs are protected until its end, and so may need their grace after that.
void Cluster::lay_spans(const LiveReservation& reservation, int sign) {
  const ReservationId id = reservation.terms.id;
  for (const auto& [index, from] : reservation.sites) {
    nodes_.freshen(index);
    if (sign > 0) {
      add_dated_span(index, {.begin = from,
                             .end = reservation.terms.end + settings_.max_grace,
                             .reservation = id,
                             .amount = nodes_[index].portion(reservation.gpus_each)});
    } else {
      nodes_.change(index, [&](Node& node) {
        std::erase_if(node.spans, [&](const Span& span) { return span.reservation == id; });
      });
    }
  }
  if (sign > 0) open_due_spans(reservation);
  calendar_due_ = Time::min();
}

// The longest grace ahead, so that its jobs can have their room by the time that it begins.
void Cluster::open_due_spans(const LiveReservation& reservation) {
  bool opened = false;
  for (const auto& [index, from] : reservation.sites) {
    if (from - settings_.max_grace > now_ || is_open_for(nodes_[index], reservation.terms.id)) continue;
    nodes_.change(index, [&](Node& node) {
      std::ranges::find(node.spans, reservation.terms.id, &Span::reservation)->open = true;
    });
    nodes_.freshen(index);
    opened = true;
  }
  if (opened) queue_to_serve(QueueKind::funded).wake_all();
}

void Cluster::follow_calendar() {
  if (now_ < calendar_due_) return;
  Time due = kNever;
  for (auto entry = reservations_.begin(); entry != reservations_.end();) {
    LiveReservation& reservation = entry->second;
    while (next_change(reservation) < now_) count_unused(reservation, next_change(reservation));
    count_unused(reservation, now_);
    if (reservation.terms.end <= now_) {
      close_reservation(reservation);
      entry = reservations_.erase(entry);
      continue;
    }
    open_due_spans(reservation);
    due = std::min(due, next_change(reservation));
    for (const ReservedSite& site : reservation.sites) {
      if (site.from - settings_.max_grace > now_) due = std::min(due, site.from - settings_.max_grace);
    }
    ++entry;
  }
  calendar_due_ = due;
}

void Cluster::count_unused(LiveReservation& reservation, Time at) {
  const Reservation& terms = reservation.terms;
  reservation.counted_until = at;
  MilliGpus rate = -reservation.used_rate;
  MilliGpus size = -reservation.used_size;
  for (const ReservedSite& site : reservation.sites) {
    if (site.from > at || at >= terms.end) continue;
    rate += nodes_[site.node].rate * reservation.gpus_each;
    size += kOneGpu * reservation.gpus_each;
  }
  const UnusedStep step{.time = at,
                        .cluster = name_,
                        .reservation = terms.id,
                        .budget = terms.budget,
                        .person = terms.person,
                        .rate = std::max<MilliGpus>(0, rate),
                        .gpus = static_cast<int>(std::max<MilliGpus>(0, size) / kOneGpu)};
  UnusedStep& last = unused_[terms.id];
  if (step.rate == last.rate && step.gpus == last.gpus) return;
  ledger_.charge(ledger_.open_spender(terms.budget, terms.person), at, step.rate - last.rate);
  plan_.unused.push_back(last = step);
  ++changes_;
}

// An engine's report may be late, so the step is as far back as the reservation has been as it is now.
void Cluster::count_reserved_run(const LiveJob& job, int sign, std::optional<Time> at) {
  if (job.shape.reservation && at) follow_calendar();
  const auto found = job.shape.reservation ? reservations_.find(*job.shape.reservation) : reservations_.end();
  if (found == reservations_.end()) return;
  LiveReservation& reservation = found->second;
  reservation.used_rate += sign * job.rate;
  reservation.used_size += sign * job.size;
  if (!at) return;
  Time since = std::max(*at, unused_[found->first].time);
  for (const ReservedSite& site : reservation.sites) since = site.from <= now_ ? std::max(since, site.from) : since;
  count_unused(reservation, since);
}

void Cluster::protect_until_end(const LiveReservation& reservation) {
  for (JobIndex index = 0; index < jobs_.size(); ++index) {
    LiveJob& job = jobs_[index];
    if (job.phase < Phase::clearing || job.shape.reservation != reservation.terms.id) continue;
    job.reserved_until = reservation.terms.end;
    recommit(job);
    update_occupants(index);
    if (job.phase == Phase::running && job.is_protected) protections_.emplace(job.protected_until(), index);
  }
  expire_protections();
}

// Its jobs go on like any others.
void Cluster::close_reservation(const LiveReservation& reservation) {
  const ReservationId id = reservation.terms.id;
  lay_spans(reservation, -1);
  unused_.erase(id);
  for (JobIndex index = 0; index < jobs_.size(); ++index) {
    LiveJob& job = jobs_[index];
    if (job.shape.reservation == id && job.waits()) requeue(index);
    if (!job.runs()) continue;
    if (job.shape.reservation == id) job.shape.reservation.reset();
    if (job.phase != Phase::stopping && job.tenure->successors.empty() && job.tenure->pending_stop &&
        job.tenure->pending_stop->for_reservation == id) {
      job.tenure.edit().pending_stop.reset();
      update_occupants(index);
    }
  }
}

void Cluster::review_reservations() {
  for (auto& [id, reservation] : reservations_) reservation.review_at = Time::min();
}

void Cluster::add_dated_span(NodeIndex index, const Span& span) {
  nodes_.change(index, [&](Node& node) { node.add(span); });
  far_spans_.emplace(span.begin, index);
}

void Cluster::move_horizon() {
  const Time horizon = now_ + settings_.max_min_runtime + (3 * settings_.max_grace);
  nodes_.set_horizon(horizon);
  for (; !far_spans_.empty() && far_spans_.begin()->first <= horizon; far_spans_.erase(far_spans_.begin())) {
    nodes_.change(far_spans_.begin()->second, [](Node& /*node*/) {});
  }
}

}  // namespace bursar::core
