#include <algorithm>
#include <bit>
#include <tuple>

#include "core/cluster/cluster.hpp"

namespace bursar::core {
namespace {

// When a node must begin to drain for its next maintenance, for its runs to have their grace in time.
Time closes_at(const Node& node, Time now) {
  const auto next = std::ranges::find_if(node.maintenance, [&](const Maintenance& window) { return window.end > now; });
  if (node.service != Service::up || next == node.maintenance.end()) return kNever;
  return next->begin - node.longest_grace();
}

}  // namespace

void Cluster::set_settings(const Settings& settings) {
  settings_ = settings;
  ledger_.set_limits(settings);
  move_horizon();
  for (const Node& node : nodes_.all()) {
    if (!node.removed) set_node(NodeSpec{node.spec});
  }
  for (Queue& queue : queues_) queue.wake_all();
}

void Cluster::set_node(const NodeSpec& spec) {
  const NodeIndex index = nodes_.set(spec, settings_);
  name_slots_on(index);
  if (!reservations_.empty()) calendar_due_ = Time::min();  // Its rate may have changed.
  break_promises_without_room(index);
  capacity_changed_ = true;
}

void Cluster::remove_node(NodeIndex index) {
  set_service(index, Service::down);
  set_maintenance(index, {});
  nodes_.remove(index);
  capacity_changed_ = true;
}

void Cluster::set_service(NodeIndex index, Service service) {
  if (nodes_[index].service == service) return;
  nodes_.change(index, [&](Node& node) { node.service = service; });
  capacity_changed_ = true;
  review_reservations();
  if (service == Service::up) {
    if (!nodes_[index].maintenance.empty()) set_maintenance(index, nodes_[index].maintenance);  // Some may be over.
    nodes_.freshen(index);
    return;
  }
  const Node& node = nodes_[index];
  break_promises_on(index, [&](const LiveJob& job) { return job.phase == Phase::clearing || !is_dependable(node); });
  for (const Occupant& occupant : node.occupants) {
    if (service == Service::draining) {
      to_check_.push_back(occupant.job);
    } else if (jobs_[occupant.job].phase != Phase::stopping) {
      signal_stop(occupant.job, {.cause = StopCause::node_failed, .note = node.spec.name});
    }
  }
}

bool Cluster::is_dependable(const Node& node) const {
  return node.service == Service::up || std::ranges::any_of(node.maintenance, [&](const Maintenance& window) {
           return window.begin - settings_.max_grace <= now_ && now_ <= window.end && window.end != kNever;
         });
}

// What is promised after a window begins to take its room up to the longest grace ahead, so the span is that much
// longer.
void Cluster::set_maintenance(NodeIndex index, std::vector<Maintenance> windows) {
  nodes_.change(index, [&](Node& node) {
    std::erase_if(node.spans, std::mem_fn(&Span::is_maintenance));
    node.maintenance = std::move(windows);
    std::ranges::sort(node.maintenance, {}, &Maintenance::begin);
  });
  nodes_.freshen(index);
  review_reservations();
  closing_.erase(index);
  for (const Maintenance& window : nodes_[index].maintenance) {
    if (window.end <= now_) continue;
    const Time end = std::min(kNever, window.end + settings_.max_grace);
    add_dated_span(index, {.begin = window.begin, .end = end, .exclusive = true});
    closing_.insert(index);
    break_promises_on(index, [&](const LiveJob& job) {
      const Time start = job.phase == Phase::clearing ? job.start : job.booked_by.value_or(now_);
      return start < end && job.reserved_until.value_or(span_end(job.shape, start)) > window.begin;
    });
  }
}

void Cluster::set_held_by_others(NodeIndex index, Resources held, SlotSet slots) {
  const Node& node = nodes_[index];
  if (node.idle.slots.empty()) slots = 0;
  // Those that are not named are taken to be the ones that bursar does not use.
  const Room without = node.idle + node.others_room;
  slots |= without.choose_slots({.each = {.gpus = held.gpus - std::popcount(slots)}, .slots = ~slots}, without);
  held.gpus = std::max(held.gpus, std::popcount(slots));
  const Room room = Room::in_slots(held, slots);
  if (node.held_by_others == held && node.others_room.slots == room.slots) return;
  nodes_.change(index, [&](Node& changed) {
    changed.idle = without - room;
    changed.held_by_others = held;
    changed.others_room = room;
  });
  nodes_.freshen(index);
  capacity_changed_ = true;
  break_promises_without_room(index);
}

void Cluster::keep_for_debug(std::optional<Readiness> from) {
  const std::optional<Readiness> before = std::exchange(kept_from_, from);
  if (before == from) return;
  ++changes_;
  if (!before) return;
  nodes_.by_readiness().scan(std::to_underlying(*before), [&](NodeIndex node) {
    if (!is_kept_for_debug(node)) nodes_.freshen_for(true, node);
    return true;
  });
}

void Cluster::close_due_nodes() {
  for (const NodeIndex index : closing_) {
    if (closes_at(nodes_[index], now_) <= now_) set_service(index, Service::draining);
  }
}

Time Cluster::next_deadline() const {
  Time next = protections_.empty() ? kNever : protections_.top().first;
  for (const NodeIndex node : closing_) next = std::min(next, closes_at(nodes_[node], now_));
  return std::min(next, calendar_due_);
}

void Cluster::break_promises_on(NodeIndex index, const std::function<bool(const LiveJob&)>& is_broken) {
  std::vector<JobIndex> promised;
  for (const Span& span : nodes_[index].spans) {
    if (span.job) promised.push_back(*span.job);
  }
  for (const Occupant& occupant : nodes_[index].occupants) {
    if (jobs_[occupant.job].phase == Phase::clearing) promised.push_back(occupant.job);
  }
  for (const JobIndex job : promised) {
    if (is_broken(jobs_[job])) break_promise(job);
  }
}

void Cluster::break_promises_without_room(NodeIndex index) {
  const Node& node = nodes_[index];
  break_promises_on(index, [&](const LiveJob& job) {
    return job.phase == Phase::clearing ? node.idle.is_overdrawn()
                                        : !(node.capacity - node.held_by_others).covers(job.asks_of(index));
  });
  review_reservations();
}

void Cluster::break_promise(JobIndex index) {
  LiveJob& job = jobs_[index];
  const bool was_booked = std::exchange(job.booked_by, std::nullopt).has_value();
  dequeue(index);
  enqueue(index);
  job.booked_at = now_;
  if (was_booked) {
    broken_promises_.push_back(index);
  } else {
    plan_.bookings.push_back(booking_of(job, BookingCause::clearing));
  }
}

void Cluster::report_lost_booking(JobIndex index) {
  plan_.bookings.push_back(
      {.job = jobs_[index].request.id, .made = now_, .start_by = kNever, .cause = BookingCause::node_failed});
}

Room Cluster::in_use_on(const Node& node) const {
  Room used;
  for (const Occupant& occupant : node.occupants) {
    const LiveJob& job = jobs_[occupant.job];
    if (job.runs()) used += room_of(job, std::ranges::find(job.nodes, node.index) - job.nodes.begin());
  }
  return used;
}

CapacityStep Cluster::count_capacity() const {
  CapacityStep step{.time = now_, .cluster = name_};
  for (const Node& node : nodes_.all()) {
    const int gpus = node.capacity.gpus;
    const int others = node.removed ? 0 : std::min(gpus, node.held_by_others.gpus);
    const bool is_up = node.service == Service::up;
    const Room used = is_up ? Room{} : in_use_on(node);
    const int out = is_up ? 0 : std::max(0, gpus - others - used.gpus());
    step.gpus += node.removed ? gpus - out : gpus;
    step.out_of_service += node.removed ? 0 : out;
    step.held_by_others += others;
    step.in_service += (gpus - out) * node.rate;
    if (!nodes_.counts_gpus()) step.in_service += is_up ? node.worth : rate_on(node, used.counted);
  }
  return step;
}

void Cluster::recount_capacity() {
  if (!std::exchange(capacity_changed_, false)) return;
  const auto amounts = [](const CapacityStep& step) {
    return std::tuple{step.gpus, step.out_of_service, step.held_by_others, step.in_service};
  };
  const CapacityStep step = count_capacity();
  if (amounts(step) == amounts(capacity_)) return;
  capacity_ = step;
  ledger_.record_in_service(now_, step.in_service);
  plan_.capacity.push_back(step);
}

NodeStatus Cluster::status_of(const Node& node) const {
  NodeStatus status{.spec = node.spec,
                    .service = node.service,
                    .maintenance = node.maintenance,
                    .held_by_others = node.held_by_others,
                    .suspended_memory_mib = node.suspended_mib};
  for (const Span& span : node.spans) {
    if (span.job) status.booked_for.push_back(jobs_[*span.job].request.id);
    if (span.reservation) status.reserved_for.push_back(*span.reservation);
  }
  for (const Occupant& occupant : node.occupants) {
    const LiveJob& job = jobs_[occupant.job];
    (job.runs() ? status.jobs : status.booked_for).push_back(job.request.id);
  }
  Room used = in_use_on(node);
  used.counted.gpus = used.gpus();
  const Resources idle = node.available() - used.counted;
  status.idle = idle.toward(node.spec.resources);
  return status;
}

GpuCounts Cluster::gpu_counts() const {
  const CapacityStep capacity = capacity_changed_ ? count_capacity() : capacity_;
  return {.capacity = capacity.gpus,
          .funded = funded_gpus_,
          .free = free_gpus_,
          .held_by_others = capacity.held_by_others,
          .idle = capacity.gpus - funded_gpus_ - free_gpus_ - capacity.held_by_others - capacity.out_of_service,
          .out_of_service = capacity.out_of_service,
          .queued = queued_gpus_};
}

}  // namespace bursar::core
