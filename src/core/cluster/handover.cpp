#include "core/cluster/handover.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/cluster/runs.hpp"
#include "core/cluster/waiting.hpp"

namespace bursar::core {
namespace {

auto occupant_of(Node& node, JobIndex job) { return std::ranges::find(node.occupants, job, &Occupant::job); }

Preemptibility preemptibility_of(const LiveJob& job) {
  if (job.stuck) return Preemptibility::stuck;
  if (job.pending_stop) return Preemptibility::leaving;
  if (!job.funded) return Preemptibility::free;
  return job.is_protected ? Preemptibility::guaranteed : Preemptibility::unprotected;
}

Time stoppable_from(const Cluster& cluster, const LiveJob& job) {
  if (job.phase == Phase::stopping) return job.signalled;
  if (!job.is_protected) return std::min(cluster.now, job.protected_until());
  // A booking begins to clear its nodes up to the longest grace ahead, and by then they must hold only real runs.
  if (job.phase == Phase::clearing) return std::max(job.protected_until(), job.start + cluster.settings.max_grace);
  return job.protected_until();
}

void await(Cluster& cluster, JobIndex successor, const Handover& handover) {
  cluster.jobs[successor].handovers.push_back(handover);
  std::vector<JobIndex>& successors = cluster.jobs[handover.from].successors;
  if (std::ranges::find(successors, successor) == successors.end()) successors.push_back(successor);
}

// Takes idle room first, then that of the runs that leave soonest.
void claim(Cluster& cluster, JobIndex index, NodeIndex place, Node& node) {
  LiveJob& job = cluster.jobs[index];
  Resources need = job.shape.each;
  const Resources from_idle = node.idle.toward(need);
  node.idle -= from_idle;
  need -= from_idle;
  while (need != Resources{}) {
    Occupant* soonest = nullptr;
    for (Occupant& other : node.occupants) {
      if (other.preemptibility != Preemptibility::leaving || other.held.toward(need) == Resources{}) continue;
      if (soonest == nullptr || other.gone_by(cluster.now) < soonest->gone_by(cluster.now)) soonest = &other;
    }
    if (soonest == nullptr) throw std::logic_error("a job was given a node that cannot hold it");
    const Resources part = soonest->held.toward(need);
    soonest->held -= part;
    need -= part;
    job.start = std::max(job.start, soonest->gone_by(cluster.now));
    await(cluster, index, {.from = soonest->job, .node = place, .amount = part});
  }
}

void move_in(Cluster& cluster, JobIndex index, std::vector<NodeIndex> nodes) {
  LiveJob& job = cluster.jobs[index];
  job.nodes = std::move(nodes);
  job.is_protected = job.funded;
  job.started = job.idle = job.stuck = job.refund = false;
  job.start = cluster.now;
  job.rate = 0;
  for (const NodeIndex place : job.nodes) job.rate += job.funded ? rate_on(cluster.nodes[place], job.shape.each) : 0;
}

Occupant new_occupant(const LiveJob& job, JobIndex index) {
  return {.job = index,
          .account = job.account,
          .preemptibility = preemptibility_of(job),
          .exceeds_debug = job.exceeds_debug,
          .is_gang = job.shape.nodes > 1,
          .held = job.shape.each,
          .stoppable = job.protected_until(),
          .grace = job.shape.grace};
}

}  // namespace

void take_room(Cluster& cluster, JobIndex index, Placement room) {
  dequeue(cluster, index);
  for (Victim& victim : room.victims) schedule_stop(cluster, victim.job, std::move(victim.reason));

  LiveJob& job = cluster.jobs[index];
  // The job is about to leave the other cluster, so this one must keep that promise or renew it.
  if (job.booked_elsewhere) job.booked_by = std::exchange(job.booked_elsewhere, std::nullopt);
  move_in(cluster, index, std::move(room.nodes));
  job.in_lane = room.through_lane;
  for (const NodeIndex place : job.nodes) {
    cluster.nodes.change(place, [&](Node& node) {
      claim(cluster, index, place, node);
      node.occupants.push_back(new_occupant(job, index));
    });
    // Jobs that gave way, so as not to extend the node's protection, may now fit within this one's.
    if (job.exceeds_debug && !cluster.overdue.empty()) cluster.nodes.freshen(place);
  }
  for (const JobIndex leaving : room.must_leave) {
    const LiveJob& run = cluster.jobs[leaving];
    job.start = std::max(job.start, run.signalled + run.shape.grace);
    await(cluster, index, {.from = leaving, .node = run.nodes.front()});
  }
  if (job.handovers.empty()) {
    launch(cluster, index);
    return;
  }
  job.booked_at = cluster.now;
  transition(cluster, index, Phase::clearing);
  update_occupants(cluster, index);
  cluster.plan.bookings.push_back(booking_of(cluster, job, BookingCause::clearing));
}

void place_running(Cluster& cluster, JobIndex index, std::vector<NodeIndex> nodes) {
  move_in(cluster, index, std::move(nodes));
  const LiveJob& job = cluster.jobs[index];
  for (const NodeIndex place : job.nodes) {
    cluster.nodes.change(place, [&](Node& node) {
      node.idle -= job.shape.each;
      node.occupants.push_back(new_occupant(job, index));
    });
    cluster.capacity_changed = cluster.capacity_changed || cluster.nodes[place].service != Service::up;
  }
}

void give_back_room(Cluster& cluster, JobIndex index) {
  LiveJob& job = cluster.jobs[index];
  for (const NodeIndex place : job.nodes) {
    cluster.nodes.change(place, [&](Node& node) {
      node.idle += job.shape.each;
      node.occupants.erase(occupant_of(node, index));
    });
    cluster.nodes.freshen(place);
  }
  const std::vector<Handover> handovers = std::exchange(job.handovers, {});
  for (const Handover& handover : handovers) {
    cluster.nodes.change(handover.node, [&](Node& node) {
      node.idle -= handover.amount;
      occupant_of(node, handover.from)->held += handover.amount;
    });
  }
  for (const Handover& handover : handovers) {
    LiveJob& run = cluster.jobs[handover.from];
    std::erase(run.successors, index);
    if (run.phase == Phase::stopping || !run.pending_stop) continue;
    if (run.successors.empty()) {  // Not signalled yet, and now needed by nobody.
      run.pending_stop.reset();
      update_occupants(cluster, handover.from);
    } else if (run.pending_stop->for_job == job.request.id) {
      run.pending_stop = {.cause = StopCause::booking, .for_job = cluster.jobs[run.successors.front()].request.id};
    }
  }
}

void vacate(Cluster& cluster, JobIndex index) {
  LiveJob& job = cluster.jobs[index];
  for (const NodeIndex place : job.nodes) {
    cluster.nodes.change(place, [&](Node& node) {
      const auto occupant = occupant_of(node, index);
      node.idle += occupant->held;
      node.occupants.erase(occupant);
    });
    cluster.nodes.freshen(place);
    cluster.capacity_changed = cluster.capacity_changed || cluster.nodes[place].service != Service::up;
  }
  for (const JobIndex successor : job.successors) {
    std::erase_if(cluster.jobs[successor].handovers, [&](const Handover& handover) { return handover.from == index; });
    if (cluster.jobs[successor].handovers.empty()) cluster.cleared.push_back(successor);
  }
  job.successors.clear();
}

void update_occupants(Cluster& cluster, JobIndex index) {
  const LiveJob& job = cluster.jobs[index];
  const Preemptibility preemptibility = preemptibility_of(job);
  for (const NodeIndex place : job.nodes) {
    cluster.nodes.change(place, [&](Node& node) {
      const auto occupant = occupant_of(node, index);
      if (preemptibility < occupant->preemptibility) cluster.nodes.freshen(place);
      occupant->preemptibility = preemptibility;
      occupant->stoppable = stoppable_from(cluster, job);
    });
  }
}

std::vector<std::string> names_of(const Cluster& cluster, const std::vector<NodeIndex>& nodes) {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const NodeIndex node : nodes) names.push_back(cluster.nodes[node].spec.name);
  return names;
}

}  // namespace bursar::core
