#include "core/cluster/service.hpp"

#include <algorithm>
#include <tuple>

#include "core/cluster/runs.hpp"
#include "core/cluster/waiting.hpp"

namespace bursar::core {
namespace {

// Breaks the promises on a node that `is_broken` picks out.
template <typename Predicate>
void break_promises_on(Cluster& cluster, NodeIndex index, Predicate is_broken) {
  std::vector<JobIndex> promised;
  if (const auto booked = cluster.nodes[index].booked_for) promised.push_back(*booked);
  for (const Occupant& occupant : cluster.nodes[index].occupants) {
    if (cluster.jobs[occupant.job].phase == Phase::clearing) promised.push_back(occupant.job);
  }
  for (const JobIndex job : promised) {
    if (is_broken(cluster.jobs[job])) break_promise(cluster, job);
  }
}

void break_promises_without_room(Cluster& cluster, NodeIndex index) {
  const Node& node = cluster.nodes[index];
  break_promises_on(cluster, index, [&](const LiveJob& job) {
    return job.phase == Phase::clearing ? !node.idle.covers({})
                                        : !(node.capacity - node.held_by_others).covers(job.shape.each);
  });
}

}  // namespace

void set_node(Cluster& cluster, const NodeSpec& spec) {
  break_promises_without_room(cluster, cluster.nodes.set(spec, cluster.settings));
  cluster.capacity_changed = true;
}

void set_service(Cluster& cluster, NodeIndex index, Service service) {
  if (cluster.nodes[index].service == service) return;
  cluster.nodes.change(index, [&](Node& node) { node.service = service; });
  cluster.capacity_changed = true;
  if (service == Service::up) {
    cluster.nodes.freshen(index);
    return;
  }
  break_promises_on(cluster, index, [](const LiveJob& /*job*/) { return true; });
  const Node& node = cluster.nodes[index];
  for (const Occupant& occupant : node.occupants) {
    if (service == Service::draining) {
      cluster.to_check.push_back(occupant.job);
    } else if (cluster.jobs[occupant.job].phase != Phase::stopping) {
      signal_stop(cluster, occupant.job, {.cause = StopCause::node_failed, .note = node.spec.name});
    }
  }
}

void set_drain_by(Cluster& cluster, NodeIndex index, Time deadline) {
  cluster.nodes.change(index, [&](Node& node) { node.drain_by = deadline; });
  cluster.nodes.freshen(index);
  std::erase(cluster.closing, index);
  if (deadline == kNever) return;
  cluster.closing.push_back(index);
  break_promises_on(cluster, index, [&](const LiveJob& job) {
    const Time start = job.phase == Phase::clearing ? job.start : job.booked_by.value_or(cluster.now);
    return !can_stay_from(cluster, job.shape, start, cluster.nodes[index]);
  });
}

void set_held_by_others(Cluster& cluster, NodeIndex index, Resources held) {
  if (cluster.nodes[index].held_by_others == held) return;
  cluster.nodes.change(index, [&](Node& node) { node.idle += std::exchange(node.held_by_others, held) - held; });
  cluster.nodes.freshen(index);
  cluster.capacity_changed = true;
  break_promises_without_room(cluster, index);
}

bool can_stay_from(const Cluster& cluster, const Shape& shape, Time start, const Node& node) {
  return start + std::max(shape.stay(), cluster.settings.max_grace) <= node.drain_by;
}

Time closes_at(const Node& node) {
  if (node.service != Service::up) return kNever;
  Duration longest{};
  for (const Occupant& occupant : node.occupants) longest = std::max(longest, occupant.grace);
  return node.drain_by - longest;
}

void close_due_nodes(Cluster& cluster) {
  for (const NodeIndex index : cluster.closing) {
    if (closes_at(cluster.nodes[index]) <= cluster.now) set_service(cluster, index, Service::draining);
  }
}

void break_promise(Cluster& cluster, JobIndex index) {
  LiveJob& job = cluster.jobs[index];
  const bool was_booked = std::exchange(job.booked_by, std::nullopt).has_value();
  dequeue(cluster, index);
  enqueue(cluster, index);
  job.booked_at = cluster.now;
  if (was_booked) {
    cluster.broken_promises.push_back(index);
  } else {
    cluster.plan.bookings.push_back(booking_of(cluster, job, BookingCause::clearing));
  }
}

CapacityStep count_capacity(const Cluster& cluster) {
  CapacityStep step{.time = cluster.now, .cluster = cluster.name};
  for (const Node& node : cluster.nodes.all()) {
    const int gpus = node.capacity.gpus;
    const int others = node.removed ? 0 : std::min(gpus, node.held_by_others.gpus);
    int out = 0;
    if (node.service != Service::up) {
      int running = 0;
      for (const Occupant& occupant : node.occupants) running += cluster.jobs[occupant.job].shape.each.gpus;
      out = std::max(0, gpus - others - running);
    }
    step.gpus += node.removed ? gpus - out : gpus;
    step.out_of_service += node.removed ? 0 : out;
    step.held_by_others += others;
    step.in_service += (gpus - out) * node.rate;
  }
  return step;
}

void recount_capacity(Cluster& cluster) {
  if (!std::exchange(cluster.capacity_changed, false)) return;
  const auto amounts = [](const CapacityStep& step) {
    return std::tuple{step.gpus, step.out_of_service, step.held_by_others, step.in_service};
  };
  const CapacityStep step = count_capacity(cluster);
  if (amounts(step) == amounts(cluster.capacity)) return;
  cluster.capacity = step;
  cluster.ledger.record_in_service(cluster.now, step.in_service);
  cluster.plan.capacity.push_back(step);
}

}  // namespace bursar::core
