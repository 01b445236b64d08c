#include <algorithm>
#include <bit>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "core/cluster/cluster.hpp"

namespace bursar::core {
namespace {

auto occupant_of(Node& node, JobIndex job) { return std::ranges::find(node.occupants, job, &Occupant::job); }

Preemptibility preemptibility_of(const LiveJob& job) {
  if (job.stuck) return Preemptibility::stuck;
  if (job.tenure->pending_stop) return Preemptibility::leaving;
  if (!job.funded) return Preemptibility::free;
  return job.is_protected ? Preemptibility::guaranteed : Preemptibility::unprotected;
}

Time stoppable_from(const LiveJob& job, Time now, Duration max_grace) {
  if (job.phase == Phase::stopping) return job.tenure->signalled;
  if (!job.is_protected) return std::min(now, job.protected_until());
  // A booking begins to clear its nodes up to the longest grace ahead, and by then they must hold only real runs.
  if (job.phase == Phase::clearing) return std::max(job.protected_until(), job.start + max_grace);
  return job.protected_until();
}

// The soonest first.
std::vector<const Occupant*> leaving_from(const Node& node, Time now) {
  std::vector<const Occupant*> leaving;
  for (const Occupant& run : node.occupants) {
    if (run.preemptibility == Preemptibility::leaving) leaving.push_back(&run);
  }
  std::ranges::stable_sort(leaving, {}, [&](const Occupant* run) { return run->gone_by(now); });
  return leaving;
}

void drop_run(UnprotectedRuns& all, const LiveJob& job) {
  if (!all.has_place_for(job.account)) return;  // An adopted run may have no node that is known.
  std::erase_if(all[job.account], [&](const UnprotectedRun& run) { return run.job == job.index; });
  if (all[job.account].empty()) all.erase(job.account);
}

}  // namespace

std::vector<JobIndex> Cluster::holders_under(AccountIndex level) const {
  if (!Ledger::is_subtree(level)) return holders_[level];
  std::vector<JobIndex> all;
  for (AccountIndex account = 0; account < holders_.size(); ++account) {
    if (!holders_[account].empty() && ledger_.is_under(account, level))
      all.insert(all.end(), holders_[account].begin(), holders_[account].end());
  }
  return all;
}

Time Cluster::gone_by(const LiveJob& holder) const {
  if (holder.nodes.empty()) return kNever;  // An adopted run may have no node that is known.
  return std::ranges::find(nodes_[holder.nodes.front()].occupants, holder.index, &Occupant::job)->gone_by(now_);
}

Time Cluster::clear_by(const Placement& placement) const {
  if (!std::ranges::all_of(placement.victims, [&](JobIndex run) { return jobs_[run].runs(); })) return kNever;
  Time by = now_;
  const auto include = [&](NodeIndex node) {
    for (const Occupant& run : nodes_[node].occupants) {
      if (run.preemptibility == Preemptibility::leaving || placement.victims.contains(run.job))
        by = std::max(by, run.gone_by(now_));
    }
  };
  std::ranges::for_each(placement.nodes, include);
  std::ranges::for_each(placement.role_nodes, include);
  for (const JobIndex job : placement.must_leave) by = std::max(by, gone_by(jobs_[job]));
  return by;
}

void Cluster::take_room(JobIndex index, Placement placement, std::vector<StopReason> reasons) {
  LiveJob& job = jobs_[index];
  const bool keeps_slots = job.has_booked_slots() && std::ranges::is_permutation(placement.nodes, job.main()) &&
                           placement.role_nodes == job.role_nodes;
  dequeue(index);
  auto reason = reasons.begin();
  for (const JobIndex victim : placement.victims) schedule_stop(victim, std::move(*reason++));

  // The job is about to leave the other cluster, so this one must keep that promise or renew it.
  if (job.booked_elsewhere) job.booked_by = std::exchange(job.booked_elsewhere, std::nullopt);
  if (!keeps_slots) {
    assign_nodes(job, placement);
    choose_slots(job, placement.by.value_or(now_));
  }
  hold_memory(job.shape.tie, -1);
  move_in(index);
  job.in_lane = placement.through_lane;
  job.start = reserved_from(job);
  for (const NodeIndex place : job.nodes) nodes_.change(place, [&](Node& node) { take_from(index, place, node); });
  for (const JobIndex leaving : placement.must_leave) {
    const LiveJob& run = jobs_[leaving];
    const Time signalled = run.is_protected ? run.protected_until() : run.tenure->signalled;
    job.start = std::max(job.start, signalled + run.shape.grace);
    await(index, {.from = leaving, .node = run.nodes.front()});
  }
  await_own_side(job, std::move(placement.victims), placement.by);
  if (job.booked_by) pass_on_delay(job, *job.booked_by, job.start);
  if (job.tenure->handovers.empty() && job.start <= now_) {
    launch(index);
    return;
  }
  if (job.tenure->handovers.empty()) cleared_.push_back(index);
  job.booked_at = now_;
  transition(index, Phase::clearing);
  update_occupants(index);
  plan_.bookings.push_back(booking_of(job, BookingCause::clearing));
}

// Beside a reservation there may be idle room that the job must not have until protected runs have gone: its victims,
// and those that were to leave `by` its time anyway.
void Cluster::await_own_side(LiveJob& job, JobSet leaving, std::optional<Time> by) {
  for (const NodeIndex place : job.nodes) {
    const Node& node = nodes_[place];
    if (!by || !keeps_to_side(node, job)) continue;
    for (const Occupant* run : leaving_from(node, now_)) {
      if (run->gone_by(now_) <= *by && side_of(node, job.shape.reservation, leaving, now_).left.gpus < 0)
        leaving.insert(run->job);
    }
  }
  for (const JobIndex index : leaving) {
    const LiveJob& run = jobs_[index];
    if (!run.is_protected || std::ranges::count(run.tenure->successors, job.index) > 0) continue;
    job.start = std::max(job.start, run.protected_until() + run.shape.grace);
    await(job.index, {.from = index, .node = run.nodes.front()});
  }
}

void Cluster::assign_nodes(LiveJob& job, Placement& room) {
  job.nodes = std::move(room.nodes);
  job.main_nodes = job.nodes.size();
  job.role_nodes = std::move(room.role_nodes);
  job.tenure.edit().slots.clear();
  for (const NodeIndex node : job.role_nodes) {
    if (std::ranges::find(job.nodes, node) == job.nodes.end()) job.nodes.push_back(node);
  }
}

Need Cluster::need_of_slots(const Node& node, const Shape& shape, const Resources& each) {
  return {.each = each - Resources{.memory_mib = shape.tie.memory_mib},
          .of_slot = static_cast<std::int32_t>(gpu_part_on(node, shape.gpu_memory_mib, kWholeSlot)),
          .slots = shape.tie.slots == 0 ? kAnySlot : shape.tie.slots};
}

// Those that are clear soonest.
SlotSet Cluster::slots_for(const LiveJob& job, const Node& node, Time by) const {
  if (node.idle.slots.empty()) return 0;
  const Need need = need_on_side(node, job, job.asks_of(node.index), {}, by);
  Room room = node.idle;
  for (const Occupant* run : leaving_from(node, now_)) {
    if (!room.covers(need)) room += run->held;
  }
  return room.choose_slots(need, node.idle);
}

void Cluster::choose_slots(LiveJob& job, Time by) const {
  if (std::ranges::all_of(job.nodes, [&](NodeIndex node) { return nodes_[node].idle.slots.empty(); })) return;
  for (const NodeIndex node : job.nodes) job.tenure.edit().slots.push_back(slots_for(job, nodes_[node], by));
}

// Others were placed and booked around these, so any other choice could break their promises.
void Cluster::restore_slots(LiveJob& job, const std::vector<std::vector<int>>& slots) const {
  if (slots.size() != job.nodes.size()) return;
  std::vector<SlotSet> had;
  for (const NodeIndex node : job.nodes) {
    had.push_back(slot_set(slots[had.size()]));
    if (std::popcount(had.back()) != (nodes_[node].idle.slots.empty() ? 0 : job.asks_of(node).gpus)) return;
  }
  job.tenure.edit().slots = std::move(had);
}

// For the runs that were on a node before it had slots.
void Cluster::name_slots_on(NodeIndex index) {
  const auto lacks_slots = [](const Occupant& run) { return run.held.counted.gpus > 0; };
  if (nodes_[index].idle.slots.empty() || nodes_[index].idle.counted.gpus == 0) return;
  break_promises_on(index, [](const LiveJob& job) { return job.phase == Phase::clearing; });
  nodes_.change(index, [&](Node& node) {
    for (Occupant& run : node.occupants | std::views::filter(lacks_slots)) {
      LiveJob& job = jobs_[run.job];
      node.idle += run.held;
      const SlotSet slots = Room{.slots = node.idle.slots}.choose_slots({run.held.counted}, node.idle);
      job.tenure.edit().slots.resize(job.nodes.size());
      job.tenure.edit().slots[std::ranges::find(job.nodes, index) - job.nodes.begin()] = slots;
      run.held = Room::in_slots(run.held.counted, slots);
      node.idle -= run.held;
    }
  });
}

Room Cluster::room_of(const LiveJob& job, std::size_t place) const {
  const Resources each = job.asks_of(job.nodes[place]);
  if (job.tenure->slots.empty()) return {each};
  const auto of_slot = gpu_part_on(nodes_[job.nodes[place]], job.shape.gpu_memory_mib, kWholeSlot);
  return Room::in_slots(each, job.tenure->slots[place], static_cast<std::int32_t>(of_slot));
}

// Makes the job an occupant of its nodes. The caller takes its room from their idle resources, or from other runs.
void Cluster::move_in(JobIndex index) {
  LiveJob& job = jobs_[index];
  const LiveReservation* reservation = find_reservation(job.shape.reservation);
  if (reservation != nullptr) job.reserved_until = reservation->terms.end;
  const bool in_slot = !job.tenure->slots.empty() && job.tenure->slots.front() != 0;
  job.gpu_part = in_slot ? gpu_part_on(nodes_[job.nodes.front()], job.shape.gpu_memory_mib, kOneGpu) : kOneGpu;
  job.is_protected = job.funded;
  job.started = job.idle = job.in_use = job.stuck = job.refund = false;
  job.saves.last_save.reset();
  job.start = now_;
  job.rate = 0;
  Occupant occupant{.job = index,
                    .account = job.account,
                    .preemptibility = preemptibility_of(job),
                    .exceeds_debug = job.exceeds_debug,
                    .is_gang = job.nodes.size() > 1,
                    .has_saved = job.between_saves > Duration{},
                    .stoppable = job.protected_until(),
                    .grace = job.shape.grace,
                    .least_loss = job.least_loss()};
  for (std::size_t nth = 0; nth < job.nodes.size(); ++nth) {
    const NodeIndex place = job.nodes[nth];
    occupant.held = room_of(job, nth);
    if (job.exceeds_debug && is_kept_for_debug(place)) nodes_.freshen_for(true, place);  // It is kept no more.
    job.rate += job.funded ? rate_on(nodes_[place], job.asks_of(place), job.shape.gpu_memory_mib) : 0;
    nodes_.change(place, [&](Node& node) { node.occupants.push_back(occupant); });
  }
}

// Takes idle room first, then that of the runs that leave soonest.
void Cluster::take_from(JobIndex index, NodeIndex place, Node& node) {
  LiveJob& job = jobs_[index];
  Room need = occupant_of(node, index)->held;
  const Room from_idle = node.idle.toward(need);
  node.idle -= from_idle;
  need -= from_idle;
  while (!need.is_empty()) {
    Occupant* soonest = nullptr;
    for (Occupant& other : node.occupants) {
      if (other.preemptibility != Preemptibility::leaving || other.held.toward(need).is_empty()) continue;
      if (soonest == nullptr || other.gone_by(now_) < soonest->gone_by(now_)) soonest = &other;
    }
    if (soonest == nullptr) throw std::logic_error("a job was given a node that cannot hold it");
    const Room part = soonest->held.toward(need);
    soonest->held -= part;
    need -= part;
    job.start = std::max(job.start, soonest->gone_by(now_));
    await(index, {.from = soonest->job, .node = place, .amount = part});
  }
}

void Cluster::await(JobIndex successor, const Handover& handover) {
  jobs_[successor].tenure.edit().handovers.push_back(handover);
  std::vector<JobIndex>& successors = jobs_[handover.from].tenure.edit().successors;
  if (std::ranges::find(successors, successor) == successors.end()) successors.push_back(successor);
}

// For a clearing job that will not start after all.
void Cluster::give_back_room(JobIndex index) {
  LiveJob& job = jobs_[index];
  for (const NodeIndex place : job.nodes) {
    nodes_.change(place, [&](Node& node) {
      const auto occupant = occupant_of(node, index);
      node.idle += occupant->held;
      node.occupants.erase(occupant);
    });
    nodes_.freshen(place);
  }
  hold_memory(job.shape.tie, 1);
  const std::vector<Handover> handovers = std::exchange(job.tenure.edit().handovers, {});
  for (const Handover& handover : handovers) {
    nodes_.change(handover.node, [&](Node& node) {
      node.idle -= handover.amount;
      occupant_of(node, handover.from)->held += handover.amount;
    });
  }
  for (const Handover& handover : handovers) {
    LiveJob& run = jobs_[handover.from];
    std::erase(run.tenure.edit().successors, index);
    if (run.phase == Phase::stopping || !run.tenure->pending_stop) continue;
    if (run.tenure->successors.empty()) {  // Not signalled yet, and now needed by nobody.
      run.tenure.edit().pending_stop.reset();
      update_occupants(handover.from);
    } else if (run.tenure->pending_stop->for_job == job.request.id) {
      run.tenure.edit().pending_stop = {.cause = StopCause::booking,
                                        .for_job = jobs_[run.tenure->successors.front()].request.id};
    }
  }
}

// For a run that has ended: its successors get their parts.
void Cluster::vacate(JobIndex index) {
  LiveJob& job = jobs_[index];
  const Preemptibility was = preemptibility_of(job);
  if (was == Preemptibility::unprotected) drop_run(unprotected_, job);
  for (const NodeIndex place : job.nodes) {
    nodes_.change(place, [&](Node& node) {
      const auto occupant = occupant_of(node, index);
      node.idle += occupant->held;
      node.occupants.erase(occupant);
    });
    // Funded jobs could have had this room before, unless the wait for it would have delayed a span, or they
    // may stop nobody.
    if (was > Preemptibility::free || nodes_[place].is_planned || idle_only_jobs_ > 0) nodes_.freshen_for(true, place);
    nodes_.freshen_for(false, place);
    capacity_changed_ = capacity_changed_ || nodes_[place].service != Service::up;
  }
  for (const JobIndex successor : job.tenure->successors) {
    std::erase_if(jobs_[successor].tenure.edit().handovers,
                  [&](const Handover& handover) { return handover.from == index; });
    if (jobs_[successor].tenure->handovers.empty()) cleared_.push_back(successor);
  }
  job.tenure.edit().successors.clear();
}

void Cluster::update_occupants(JobIndex index) {
  const LiveJob& job = jobs_[index];
  const Preemptibility next = preemptibility_of(job);
  for (const NodeIndex place : job.nodes) {
    nodes_.change(place, [&](Node& node) {
      const auto occupant = occupant_of(node, index);
      const Preemptibility was = std::exchange(occupant->preemptibility, next);
      occupant->stoppable = stoppable_from(job, now_, settings_.max_grace);
      occupant->has_saved = job.between_saves > Duration{};
      if (next == was) return;
      if (next < was && was != Preemptibility::free) nodes_.freshen_for(true, place);
      if (next < was && node.is_planned) nodes_.freshen_for(false, place);  // A span may now do without idle room.
      if (was == Preemptibility::unprotected && place == job.nodes.front()) drop_run(unprotected_, job);
      if (next != Preemptibility::unprotected) return;
      unprotected_.insert(ledger_, job.account);
      unprotected_[job.account].push_back({index, place, occupant->held.gpus()});
    });
  }
}

std::vector<std::string> Cluster::names_of(std::span<const NodeIndex> nodes) const {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const NodeIndex node : nodes) names.push_back(nodes_[node].spec.name);
  return names;
}

}  // namespace bursar::core
