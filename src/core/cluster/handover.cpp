#include <algorithm>
#include <stdexcept>

#include "core/cluster/cluster.hpp"

namespace bursar::core {
namespace {

auto occupant_of(Node& node, JobIndex job) { return std::ranges::find(node.occupants, job, &Occupant::job); }

Preemptibility preemptibility_of(const LiveJob& job) {
  if (job.stuck) return Preemptibility::stuck;
  if (job.pending_stop) return Preemptibility::leaving;
  if (!job.funded) return Preemptibility::free;
  return job.is_protected ? Preemptibility::guaranteed : Preemptibility::unprotected;
}

Time stoppable_from(const LiveJob& job, Time now, Duration max_grace) {
  if (job.phase == Phase::stopping) return job.signalled;
  if (!job.is_protected) return std::min(now, job.protected_until());
  // A booking begins to clear its nodes up to the longest grace ahead, and by then they must hold only real runs.
  if (job.phase == Phase::clearing) return std::max(job.protected_until(), job.start + max_grace);
  return job.protected_until();
}

void drop_run(std::vector<UnprotectedRun>& runs, JobIndex job) {
  std::erase_if(runs, [&](const UnprotectedRun& run) { return run.job == job; });
}

}  // namespace

void Cluster::take_room(JobIndex index, Placement placement) {
  dequeue(index);
  for (Victim& victim : placement.victims) schedule_stop(victim.job, std::move(victim.reason));

  LiveJob& job = jobs_[index];
  // The job is about to leave the other cluster, so this one must keep that promise or renew it.
  if (job.booked_elsewhere) job.booked_by = std::exchange(job.booked_elsewhere, std::nullopt);
  move_in(index, std::move(placement.nodes));
  job.in_lane = placement.through_lane;
  for (const NodeIndex place : job.nodes) nodes_.change(place, [&](Node& node) { take_from(index, place, node); });
  for (const JobIndex leaving : placement.must_leave) {
    const LiveJob& run = jobs_[leaving];
    job.start = std::max(job.start, run.signalled + run.shape.grace);
    await(index, {.from = leaving, .node = run.nodes.front()});
  }
  if (job.handovers.empty()) {
    launch(index);
    return;
  }
  job.booked_at = now_;
  transition(index, Phase::clearing);
  update_occupants(index);
  plan_.bookings.push_back(booking_of(job, BookingCause::clearing));
}

// Makes the job an occupant of its nodes. The caller takes its room from their idle resources, or from other runs.
void Cluster::move_in(JobIndex index, std::vector<NodeIndex> nodes) {
  LiveJob& job = jobs_[index];
  job.nodes = std::move(nodes);
  job.is_protected = job.funded;
  job.started = job.idle = job.stuck = job.refund = false;
  job.saves.last_save.reset();
  job.start = now_;
  job.rate = 0;
  const Occupant occupant{.job = index,
                          .account = job.account,
                          .preemptibility = preemptibility_of(job),
                          .exceeds_debug = job.exceeds_debug,
                          .is_gang = job.shape.nodes > 1,
                          .held = job.shape.each,
                          .stoppable = job.protected_until(),
                          .grace = job.shape.grace};
  for (const NodeIndex place : job.nodes) {
    if (job.exceeds_debug && is_kept_for_debug(nodes_[place])) nodes_.freshen_for(true, place);  // It is kept no more.
    job.rate += job.funded ? rate_on(nodes_[place], job.shape.each) : 0;
    nodes_.change(place, [&](Node& node) { node.occupants.push_back(occupant); });
  }
}

// Takes idle room first, then that of the runs that leave soonest.
void Cluster::take_from(JobIndex index, NodeIndex place, Node& node) {
  LiveJob& job = jobs_[index];
  Resources need = job.shape.each;
  const Resources from_idle = node.idle.toward(need);
  node.idle -= from_idle;
  need -= from_idle;
  while (need != Resources{}) {
    Occupant* soonest = nullptr;
    for (Occupant& other : node.occupants) {
      if (other.preemptibility != Preemptibility::leaving || other.held.toward(need) == Resources{}) continue;
      if (soonest == nullptr || other.gone_by(now_) < soonest->gone_by(now_)) soonest = &other;
    }
    if (soonest == nullptr) throw std::logic_error("a job was given a node that cannot hold it");
    const Resources part = soonest->held.toward(need);
    soonest->held -= part;
    need -= part;
    job.start = std::max(job.start, soonest->gone_by(now_));
    await(index, {.from = soonest->job, .node = place, .amount = part});
  }
}

void Cluster::await(JobIndex successor, const Handover& handover) {
  jobs_[successor].handovers.push_back(handover);
  std::vector<JobIndex>& successors = jobs_[handover.from].successors;
  if (std::ranges::find(successors, successor) == successors.end()) successors.push_back(successor);
}

// For a clearing job that will not start after all.
void Cluster::give_back_room(JobIndex index) {
  LiveJob& job = jobs_[index];
  for (const NodeIndex place : job.nodes) {
    nodes_.change(place, [&](Node& node) {
      node.idle += job.shape.each;
      node.occupants.erase(occupant_of(node, index));
    });
    nodes_.freshen(place);
  }
  const std::vector<Handover> handovers = std::exchange(job.handovers, {});
  for (const Handover& handover : handovers) {
    nodes_.change(handover.node, [&](Node& node) {
      node.idle -= handover.amount;
      occupant_of(node, handover.from)->held += handover.amount;
    });
  }
  for (const Handover& handover : handovers) {
    LiveJob& run = jobs_[handover.from];
    std::erase(run.successors, index);
    if (run.phase == Phase::stopping || !run.pending_stop) continue;
    if (run.successors.empty()) {  // Not signalled yet, and now needed by nobody.
      run.pending_stop.reset();
      update_occupants(handover.from);
    } else if (run.pending_stop->for_job == job.request.id) {
      run.pending_stop = {.cause = StopCause::booking, .for_job = jobs_[run.successors.front()].request.id};
    }
  }
}

// For a run that has ended: its successors get their parts.
void Cluster::vacate(JobIndex index) {
  LiveJob& job = jobs_[index];
  const Preemptibility was = preemptibility_of(job);
  if (was == Preemptibility::unprotected) drop_run(unprotected_[job.account], index);
  for (const NodeIndex place : job.nodes) {
    nodes_.change(place, [&](Node& node) {
      const auto occupant = occupant_of(node, index);
      node.idle += occupant->held;
      node.occupants.erase(occupant);
    });
    // Funded jobs could have had this room before, unless the wait for it would have delayed a span.
    if (was > Preemptibility::free || !nodes_[place].spans.empty()) nodes_.freshen_for(true, place);
    nodes_.freshen_for(false, place);
    capacity_changed_ = capacity_changed_ || nodes_[place].service != Service::up;
  }
  for (const JobIndex successor : job.successors) {
    std::erase_if(jobs_[successor].handovers, [&](const Handover& handover) { return handover.from == index; });
    if (jobs_[successor].handovers.empty()) cleared_.push_back(successor);
  }
  job.successors.clear();
}

void Cluster::update_occupants(JobIndex index) {
  const LiveJob& job = jobs_[index];
  const Preemptibility next = preemptibility_of(job);
  std::vector<UnprotectedRun>& unprotected = unprotected_[job.account];
  for (const NodeIndex place : job.nodes) {
    nodes_.change(place, [&](Node& node) {
      const auto occupant = occupant_of(node, index);
      const Preemptibility was = std::exchange(occupant->preemptibility, next);
      occupant->stoppable = stoppable_from(job, now_, settings_.max_grace);
      if (next == was) return;
      if (next < was && was != Preemptibility::free) nodes_.freshen_for(true, place);
      if (was == Preemptibility::unprotected && place == job.nodes.front()) drop_run(unprotected, index);
      if (next == Preemptibility::unprotected) unprotected.push_back({index, place, job.shape.each.gpus});
    });
  }
}

std::vector<std::string> Cluster::names_of(const std::vector<NodeIndex>& nodes) const {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const NodeIndex node : nodes) names.push_back(nodes_[node].spec.name);
  return names;
}

}  // namespace bursar::core
