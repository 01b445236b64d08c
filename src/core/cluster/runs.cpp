#include <algorithm>
#include <bit>
#include <tuple>

#include "core/cluster/cluster.hpp"

namespace bursar::core {
namespace {

// Otherwise a minimum runtime of a second would make thousands of long jobs debug jobs. A run that outlasts a very
// short one counts against the allowance as this part of the longest that the lane takes: 5 minutes of 15.
constexpr int kShortestLaneRunsInLongest = 3;

constexpr int kSlightReleases = 100;  // In an allotment. Like any drift, one of those is left to the next review.

}  // namespace

void Cluster::advance(Time now) {
  recount_capacity();
  follow_calendar();
  ++changes_;
  now_ = now;
  ledger_.advance(now);
  move_horizon();
  follow_calendar();
  expire_protections();
}

void Cluster::expire_protections() {
  while (!protections_.empty()) {
    const auto [until, index] = protections_.top();
    LiveJob& job = jobs_[index];
    const bool stale = job.phase != Phase::running || !job.is_protected || job.protected_until() != until;
    if (!stale && until > now_) return;
    protections_.pop();
    if (stale) continue;
    end_protection(job, until);
    recommit(job);
    update_occupants(index);
    to_check_.push_back(index);
  }
}

void Cluster::end_protection(LiveJob& job, Time at) {
  if (!std::exchange(job.is_protected, false) || !job.in_lane) return;
  if (job.started) draw_on_lane(run_of(job), at);
  queue_to_serve(QueueKind::debug).wake(job.account, [](const Line& line) {
    return line.rejection.cause == WaitCause::not_covered;
  });
}

void Cluster::draw_on_lane(const Run& run, Time unprotected) {
  Duration counted = std::max(Duration{}, unprotected - run.start);
  if (unprotected >= run.protected_until) {
    counted = std::max(counted, settings_.debug_min_runtime / kShortestLaneRunsInLongest);
  }
  const Charge amount = run.gpus * kOneGpu * counted.count();
  allowances_[allowances_.open(run.person)].used.add(unprotected, amount, now_ - kLanePeriod);
  ledger_.add_lane_time(ledger_.open_account(run.budget), unprotected, amount);
}

void Cluster::launch(JobIndex index) {
  LiveJob& job = jobs_[index];
  pass_on_delay(job, std::exchange(job.start, now_), now_);
  job.booked_by.reset();
  if (const Tie used = std::exchange(job.shape.tie, {}); used.node != kAnyNode) {
    hold_memory(suspended_.extract(job.request.id).mapped(), -1);
    hold_memory(used, 1);
  }
  if (job.in_lane) lane_used_at_ = now_;
  if (!job.funded) ledger_.note_free_start(job.account, now_);
  transition(index, Phase::launching);
  plan_.starts.push_back(run_of(job));
}

void Cluster::confirm_start(JobIndex index, Time at, bool is_restored) {
  LiveJob& job = jobs_[index];
  if (std::exchange(job.started, true)) return;
  pass_on_delay(job, job.start, at);
  const bool moved = std::exchange(job.start, at) != at;
  ledger_.charge(job.spender, at, job.rate);
  count_reserved_run(job, 1, is_restored ? std::nullopt : std::optional{at});
  if (job.phase == Phase::stopping) return;
  transition(index, Phase::running);
  if (!job.is_protected) return;
  if (moved) update_occupants(index);
  protections_.emplace(job.protected_until(), index);
  expire_protections();
}

void Cluster::schedule_stop(JobIndex index, StopReason reason) {
  LiveJob& job = jobs_[index];
  if (job.is_protected) {
    job.tenure.edit().pending_stop = std::move(reason);
    update_occupants(index);
  } else {
    signal_stop(index, std::move(reason));
  }
}

void Cluster::signal_stop(JobIndex index, StopReason reason, bool refund) {
  LiveJob& job = jobs_[index];
  job.refund = job.refund || refund;
  if (job.phase != Phase::stopping) {
    end_protection(job, now_);
    job.tenure.edit().signalled = now_;
    job.tenure.edit().pending_stop = std::move(reason);
    transition(index, Phase::stopping);
    update_occupants(index);
  } else if (!requeues(reason.cause)) {
    job.tenure.edit().pending_stop = std::move(reason);
  }
  plan_.stops.push_back(run_of(job));
}

void Cluster::carry_out_due() {
  follow_calendar();
  std::erase_if(cleared_, [&](JobIndex index) {
    const LiveJob& job = jobs_[index];
    if (job.phase != Phase::clearing || !job.tenure->handovers.empty()) return true;
    if (now_ < reserved_from(job)) return false;
    launch(index);
    update_occupants(index);
    return true;
  });

  close_due_nodes();
  for (const JobIndex index : to_check_) {
    const LiveJob& job = jobs_[index];
    if (!job.runs() || job.phase == Phase::stopping || job.is_protected) continue;
    const auto closed = std::ranges::find_if(job.nodes, [&](NodeIndex n) { return nodes_[n].service != Service::up; });
    if (job.tenure->pending_stop) {
      signal_stop(index, *job.tenure->pending_stop);
    } else if (closed != job.nodes.end()) {
      signal_stop(index, {.cause = StopCause::drain, .note = nodes_[*closed].spec.name});
    }
  }
  to_check_.clear();
}

void Cluster::mark_stuck(JobIndex index) {
  for (const JobIndex successor : std::vector{jobs_[index].tenure->successors}) break_promise(successor);
  jobs_[index].stuck = true;
  update_occupants(index);
  for (const NodeIndex node : jobs_[index].nodes) {
    break_promises_on(node, [](const LiveJob& job) { return job.phase == Phase::booked; });
  }
  review_reservations();
}

void Cluster::set_idle(JobIndex index, bool idle) {
  if (std::exchange(jobs_[index].idle, idle) == idle) return;
  ++changes_;
  for (const NodeIndex node : jobs_[index].nodes) nodes_.freshen_for(true, node);
}

void Cluster::set_in_use(JobIndex index, bool in_use) {
  jobs_[index].in_use = in_use;
  ++changes_;
}

// A run that has just saved is cheap to stop, and a job may be waiting for that.
void Cluster::set_saves(JobIndex index, const Saves& saves) {
  LiveJob& job = jobs_[index];
  if (saves.last_save > job.saves.last_save)
    job.between_saves = *saves.last_save - job.saves.last_save.value_or(job.start);
  if (job.between_saves > Duration{}) update_occupants(index);
  if (std::exchange(job.saves, saves) == saves || !job.funded || job.is_protected) return;
  ++changes_;
  for (const NodeIndex node : job.nodes) nodes_.freshen_for(true, node);
}

Run Cluster::end_run(JobIndex index, Time at, bool finished) {
  LiveJob& job = jobs_[index];
  const Time end = std::min(std::max(at, job.start), now_);
  if (job.started) ledger_.charge(job.spender, job.refund ? job.start : end, -job.rate);
  if (job.started) count_reserved_run(job, -1, end);
  Run run = run_of(job);
  run.end = end;

  const bool again = job.phase == Phase::stopping && job.tenure->pending_stop &&
                     requeues(job.tenure->pending_stop->cause) && !finished &&
                     (job.request.resume || !job.started || suspended_.contains(job.request.id));
  vacate(index);
  end_protection(job, end);
  job.tenure.edit().pending_stop.reset();
  transition(index, Phase::gone);
  wake_after_release(job);
  if (again) {
    ++job.request.past_runs;
    job.request.clusters = {name_};
    job.waiting_since = now_;
    job.booked_elsewhere.reset();
    enqueue(index);
  } else {
    discard(index);
  }
  return run;
}

// Less held may put the budget under a cap or in a better tier, and an early end lowers its standing at once. Either
// opens room to it that is not fresh. A job that is too large for the headroom is left to the next review.
void Cluster::wake_after_release(const LiveJob& job) {
  const auto is_capped = [&](AccountIndex above) { return ledger_[above].is_capped(); };
  const AccountPath& path = ledger_[job.account].path;
  const auto top = std::ranges::find_if(path, is_capped);
  const auto by_cap = [](const Line& line) {
    return line.rejection.cause == WaitCause::max_gpus || line.rejection.cause == WaitCause::max_gpus_per_person;
  };
  for (Queue& queue : queues_) {
    if (is_baseline()) queue.wake(job.account, by_cap);
    if (top == path.end()) continue;
    for (const AccountIndex account : queue.accounts()) {
      if (ledger_.is_under(account, *top)) queue.wake(account, by_cap);
    }
  }
  Queue& funded = queue_to_serve(QueueKind::funded);
  if (!job.funded || !funded.accounts().contains(job.account)) return;
  const Charge released = job.rate * (job.protected_until() - now_).count();
  const bool stands_lower = job.refund || released > ledger_.gauge(job.account).allotment / kSlightReleases;
  const MilliGpus headroom = ledger_.path_gauge(job.account).headroom().left();
  const bool wakes_all =
      stands_lower ||
      (is_baseline() && (headroom > 0 || ledger_.holding(job.account) < ledger_.share_now(job.account)));
  if (!wakes_all && headroom <= 0) return;
  funded.wake(job.account, [&](const Line& line) {
    return line.rejection.cause == WaitCause::outranked && (wakes_all || line.least_rate() / 2 <= headroom);
  });
}

void Cluster::resume_run(JobRequest request, const Run& run) {
  const JobIndex index = admit(std::move(request));
  LiveJob& job = jobs_[index];
  const int size = std::clamp(static_cast<int>(run.nodes.size()), job.request.nodes, job.request.most_nodes());
  fit_to_cluster(job, run.funded, size);
  job.funded = run.funded;
  job.shape.reservation = find_reservation(run.reservation) == nullptr ? std::nullopt : run.reservation;
  if (run.reservation) job.reserved_until = std::min(now_, run.protected_until);
  job.shape.tie = {};
  if (!run.funded) job.shape.min_runtime = {};
  job.exceeds_debug = job.shape.exceeds_debug(settings_);
  job.request.past_runs = run.number - 1;

  Placement room{.nodes = nodes_.find_all(run.nodes), .role_nodes = nodes_.find_all(run.role_nodes)};
  const bool whole = room.nodes.size() == run.nodes.size() && room.role_nodes.size() == run.role_nodes.size();
  assign_nodes(job, room);
  for (std::size_t nth = 0; whole && nth < std::min(run.slots.size(), job.nodes.size()); ++nth) {
    if (run.slots[nth].empty()) continue;
    nodes_.give_slots(job.nodes[nth]);
    name_slots_on(job.nodes[nth]);
  }
  choose_slots(job);
  for (std::size_t nth = 0; whole && nth < std::min(run.slots.size(), job.tenure->slots.size()); ++nth) {
    const SlotSet had = slot_set(run.slots[nth]);
    const bool has_slots = !nodes_[job.nodes[nth]].idle.slots.empty();
    if (has_slots && std::popcount(had) == job.asks_of(job.nodes[nth]).gpus) job.tenure.edit().slots[nth] = had;
  }
  move_in(index);
  for (const NodeIndex place : job.nodes) {
    nodes_.change(place, [&](Node& node) { node.idle -= node.occupants.back().held; });  // Whether or not it has room.
    capacity_changed_ = capacity_changed_ || nodes_[place].service != Service::up;
  }
  if (run.rate > 0) job.rate = run.rate;
  job.in_lane = run.debug_lane;
  if (job.in_lane) lane_used_at_ = std::max(lane_used_at_, run.start);
  if (!job.funded) ledger_.note_free_start(job.account, run.start);
  job.refund = run.refunded;
  job.start = run.start;
  transition(index, Phase::launching);
  update_occupants(index);
  if (run.started) confirm_start(index, run.start, true);
  if (job.shape.reservation) calendar_due_ = Time::min();
  if (run.stop) {
    signal_stop(index, run.stop->reason);
    plan_.stops.pop_back();  // It was sent before.
    job.tenure.edit().signalled = run.stop->at;
    update_occupants(index);
  } else if (!whole) {
    signal_stop(index, {.cause = StopCause::node_failed});
  }
  to_check_.push_back(index);
}

void Cluster::recall(const History& history) {
  for (const CapacityStep& step : history.capacity) {
    if (step.cluster != name_) continue;
    ledger_.record_in_service(step.time, step.in_service);
    capacity_ = step;
    if (step.gpus > 0) nodes_.count_in_gpus();
  }
  ledger_.recall_shares(history, name_);
  for (const Harm& harm : history.harms) {
    if (harm.cluster == name_) ledger_.add_harm(ledger_.open_account(harm.budget), harm.time, harm.amount);
  }
  recall_runs(history.runs);
  for (const UnusedStep& step : history.unused) {
    if (step.cluster != name_) continue;
    const MilliGpus before = std::exchange(unused_[step.reservation], step).rate;
    ledger_.charge(ledger_.open_spender(step.budget, step.person), step.time, step.rate - before);
  }
}

void Cluster::recall_runs(const std::vector<Run>& runs) {
  // In order of time, each change is appended to the ledger rather than inserted.
  std::vector<std::tuple<Time, int, const Run*>> changes;
  for (const Run& run : runs) {
    if (run.cluster != name_ || !run.end) continue;
    if (run.stop && requeues(run.stop->reason.cause)) requeued_at_[run.job] = *run.end;
    if (!run.funded) ledger_.note_free_start(ledger_.open_account(run.budget), run.start);
    if (!run.started) continue;
    if (!run.refunded) changes.insert(changes.end(), {{run.start, 1, &run}, {*run.end, -1, &run}});
    if (!run.debug_lane || *run.end < now_ - kLanePeriod) continue;
    lane_used_at_ = std::max(lane_used_at_, run.start);
    draw_on_lane(run, std::min(run.stop ? run.stop->at : *run.end, run.protected_until));
  }
  std::ranges::sort(changes);
  for (const auto& [time, sign, run] : changes) {
    ledger_.charge(ledger_.open_spender(run->budget, run->person), time, sign * run->rate);
  }
}

Run Cluster::run_of(const LiveJob& job) const {
  Run run{.job = job.request.id,
          .number = job.request.past_runs + 1,
          .cluster = name_,
          .budget = job.request.budget,
          .person = job.request.person,
          .nodes = names_of(job.main()),
          .role_nodes = names_of(job.role_nodes),
          .gpus = job.shape.gpus(),
          .gpu_part = job.gpu_part,
          .rate = job.rate,
          .funded = job.funded,
          .debug_lane = job.in_lane,
          .reservation = job.reserved_until ? job.request.reservation : std::nullopt,
          .start = job.start,
          .started = job.started,
          .protected_until = job.protected_until(),
          .refunded = job.refund};
  std::ranges::transform(job.tenure->slots, std::back_inserter(run.slots), slot_list);
  if (job.phase == Phase::stopping && job.tenure->pending_stop)
    run.stop = Stop{.at = job.tenure->signalled, .reason = *job.tenure->pending_stop};
  return run;
}

}  // namespace bursar::core
