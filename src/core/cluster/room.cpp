#include "core/cluster/room.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/cluster/runs.hpp"
#include "core/cluster/waiting.hpp"

namespace bursar::core {
namespace {

auto occupant_of(Node& node, JobIndex job) { return std::ranges::find(node.occupants, job, &Occupant::job); }

Grip grip_of(const LiveJob& job) {
  if (job.stuck) return Grip::stuck;
  if (job.doom) return Grip::leaving;
  if (!job.funded) return Grip::free;
  return job.is_protected ? Grip::firm : Grip::exposed;
}

Time stoppable_from(const Cluster& cluster, const LiveJob& job) {
  if (job.phase == Phase::stopping) return job.signalled;
  if (!job.is_protected) return std::min(cluster.now, job.protected_until());
  // A booking begins to clear its nodes up to the longest grace ahead, and by then they must hold only real runs.
  if (job.phase == Phase::clearing) return std::max(job.protected_until(), job.start + cluster.settings.max_grace);
  return job.protected_until();
}

void await(Cluster& cluster, JobIndex heir, const Bequest& bequest) {
  cluster.jobs[heir].bequests.push_back(bequest);
  std::vector<JobIndex>& heirs = cluster.jobs[bequest.from].heirs;
  if (std::ranges::find(heirs, heir) == heirs.end()) heirs.push_back(heir);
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
      if (other.grip != Grip::leaving || other.held.toward(need) == Resources{}) continue;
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
          .grip = grip_of(job),
          .exceeds_debug = job.exceeds_debug,
          .is_gang = job.shape.nodes > 1,
          .held = job.shape.each,
          .stoppable = job.protected_until(),
          .grace = job.shape.grace};
}

}  // namespace

void take_room(Cluster& cluster, JobIndex index, Room room) {
  dequeue(cluster, index);
  for (Victim& victim : room.victims) condemn(cluster, victim.job, std::move(victim.reason));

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
  if (job.bequests.empty()) {
    launch(cluster, index);
    return;
  }
  job.phase = Phase::clearing;
  job.booked_at = cluster.now;
  cluster.queued_gpus += job.shape.gpus();
  recommit(cluster, job);
  regrip(cluster, index);
  cluster.plan.bookings.push_back(booking_of(cluster, job, BookingCause::clearing));
}

void seat(Cluster& cluster, JobIndex index, std::vector<NodeIndex> nodes) {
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
  const std::vector<Bequest> bequests = std::exchange(job.bequests, {});
  for (const Bequest& bequest : bequests) {
    cluster.nodes.change(bequest.node, [&](Node& node) {
      node.idle -= bequest.amount;
      occupant_of(node, bequest.from)->held += bequest.amount;
    });
  }
  for (const Bequest& bequest : bequests) {
    LiveJob& run = cluster.jobs[bequest.from];
    std::erase(run.heirs, index);
    if (run.phase == Phase::stopping || !run.doom) continue;
    if (run.heirs.empty()) {  // Not signalled yet, and now needed by nobody.
      run.doom.reset();
      regrip(cluster, bequest.from);
    } else if (run.doom->for_job == job.request.id) {
      run.doom = {.cause = StopCause::booking, .for_job = cluster.jobs[run.heirs.front()].request.id};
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
  for (const JobIndex heir : job.heirs) {
    std::erase_if(cluster.jobs[heir].bequests, [&](const Bequest& bequest) { return bequest.from == index; });
    if (cluster.jobs[heir].bequests.empty()) cluster.cleared.push_back(heir);
  }
  job.heirs.clear();
}

void regrip(Cluster& cluster, JobIndex index) {
  const LiveJob& job = cluster.jobs[index];
  const Grip grip = grip_of(job);
  for (const NodeIndex place : job.nodes) {
    cluster.nodes.change(place, [&](Node& node) {
      const auto occupant = occupant_of(node, index);
      if (grip < occupant->grip) cluster.nodes.freshen(place);
      occupant->grip = grip;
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
