#include "core/cluster/runs.hpp"

#include <algorithm>
#include <tuple>

#include "core/cluster/handover.hpp"
#include "core/cluster/service.hpp"
#include "core/cluster/waiting.hpp"

namespace bursar::core {
namespace {

void end_protection(Cluster& cluster, LiveJob& job, Time at) {
  if (!std::exchange(job.is_protected, false) || !job.in_lane) return;
  if (job.started) cluster.allowances.draw(job.person, at, -job.shape.gpus(), cluster.now);
  cluster.lane.review_by(job.person, cluster.now);
}

// Otherwise a minimum runtime of a second would make thousands of long jobs debug jobs. A run that outlasts a very
// short one counts against the allowance as a third of the longest that the lane takes.
void round_up_lane_run(Cluster& cluster, PersonIndex person, int gpus, Time start, Time protected_until) {
  const Time earlier_start = protected_until - (cluster.settings.debug_min_runtime / 3);
  if (earlier_start >= start) return;
  cluster.allowances.draw(person, earlier_start, gpus, cluster.now);
  cluster.allowances.draw(person, start, -gpus, cluster.now);
}

void expire_protections(Cluster& cluster) {
  while (!cluster.protections.empty()) {
    const auto [until, index] = cluster.protections.top();
    LiveJob& job = cluster.jobs[index];
    const bool stale = job.phase != Phase::running || !job.is_protected || job.protected_until() != until;
    if (!stale && until > cluster.now) return;
    cluster.protections.pop();
    if (stale) continue;
    if (job.in_lane) round_up_lane_run(cluster, job.person, job.shape.gpus(), job.start, until);
    end_protection(cluster, job, until);
    recommit(cluster, job);
    update_occupants(cluster, index);
    cluster.to_check.push_back(index);
  }
}

// Less held may put the budget under its share or its max_gpus, and so open room to it that is not fresh.
void review_after_release(Cluster& cluster, const LiveJob& job) {
  const auto& path = cluster.ledger[job.account].path;
  if (std::ranges::any_of(path, [&](AccountIndex above) { return cluster.ledger[above].max_gpus.has_value(); })) {
    for (Queue* queue : {&cluster.funded, &cluster.free, &cluster.lane}) queue->review_all_by(cluster.now);
  } else if (cluster.settings.policy == Policy::priority || cluster.settings.policy == Policy::quota) {
    for (Queue* queue : {&cluster.funded, &cluster.free}) queue->review_by(job.account, cluster.now);
  } else if (job.funded && cluster.funded.has(job.account) && cluster.ledger.owed_now(job.account)) {
    cluster.funded.review_by(job.account, cluster.now);
  }
}

}  // namespace

void advance(Cluster& cluster, Time now) {
  recount_capacity(cluster);
  cluster.now = now;
  cluster.ledger.advance(now);
  expire_protections(cluster);
}

void launch(Cluster& cluster, JobIndex index) {
  LiveJob& job = cluster.jobs[index];
  job.start = cluster.now;
  job.booked_by.reset();
  if (job.in_lane) cluster.lane_used_at = cluster.now;
  transition(cluster, index, Phase::launching);
  cluster.plan.starts.push_back(run_of(cluster, job));
}

void confirm_start(Cluster& cluster, JobIndex index, Time at) {
  LiveJob& job = cluster.jobs[index];
  if (std::exchange(job.started, true)) return;
  const bool moved = std::exchange(job.start, at) != at;
  cluster.ledger.charge(job.spender, at, job.rate);
  if (job.phase == Phase::stopping) return;
  transition(cluster, index, Phase::running);
  if (!job.is_protected) return;
  if (job.in_lane) cluster.allowances.draw(job.person, at, job.shape.gpus(), cluster.now);
  if (moved) update_occupants(cluster, index);
  cluster.protections.emplace(job.protected_until(), index);
  expire_protections(cluster);
}

void schedule_stop(Cluster& cluster, JobIndex index, StopReason reason) {
  LiveJob& job = cluster.jobs[index];
  if (job.is_protected) {
    job.pending_stop = std::move(reason);
    update_occupants(cluster, index);
  } else {
    signal_stop(cluster, index, std::move(reason));
  }
}

void signal_stop(Cluster& cluster, JobIndex index, StopReason reason) {
  LiveJob& job = cluster.jobs[index];
  if (job.phase != Phase::stopping) {
    end_protection(cluster, job, cluster.now);
    job.signalled = cluster.now;
    job.pending_stop = std::move(reason);
    transition(cluster, index, Phase::stopping);
    update_occupants(cluster, index);
  } else if (!requeues(reason.cause)) {
    job.pending_stop = std::move(reason);
  }
  cluster.plan.stops.push_back(run_of(cluster, job));
}

void carry_out_due(Cluster& cluster) {
  for (const JobIndex index : cluster.cleared) {
    const LiveJob& job = cluster.jobs[index];
    if (job.phase != Phase::clearing || !job.handovers.empty()) continue;
    launch(cluster, index);
    update_occupants(cluster, index);
  }
  cluster.cleared.clear();

  close_due_nodes(cluster);
  for (const JobIndex index : cluster.to_check) {
    const LiveJob& job = cluster.jobs[index];
    if (!job.runs() || job.phase == Phase::stopping || job.is_protected) continue;
    const auto closed =
        std::ranges::find_if(job.nodes, [&](NodeIndex n) { return cluster.nodes[n].service != Service::up; });
    if (job.pending_stop) {
      signal_stop(cluster, index, *job.pending_stop);
    } else if (closed != job.nodes.end()) {
      signal_stop(cluster, index, {.cause = StopCause::drain, .note = cluster.nodes[*closed].spec.name});
    }
  }
  cluster.to_check.clear();
}

void mark_stuck(Cluster& cluster, JobIndex index) {
  for (const JobIndex successor : std::vector{cluster.jobs[index].successors}) break_promise(cluster, successor);
  LiveJob& job = cluster.jobs[index];
  job.stuck = true;
  update_occupants(cluster, index);
  for (const NodeIndex node : job.nodes) {
    if (const auto booked = cluster.nodes[node].booked_for) break_promise(cluster, *booked);
  }
}

Run end_run(Cluster& cluster, JobIndex index, Time at, bool finished) {
  LiveJob& job = cluster.jobs[index];
  const Time end = std::min(std::max(at, job.start), cluster.now);
  if (job.started) cluster.ledger.charge(job.spender, job.refund ? job.start : end, -job.rate);
  Run run = run_of(cluster, job);
  run.end = end;

  const bool again = job.phase == Phase::stopping && job.pending_stop && requeues(job.pending_stop->cause) &&
                     !finished && (job.request.resume || !job.started);
  end_protection(cluster, job, end);
  vacate(cluster, index);
  job.pending_stop.reset();
  transition(cluster, index, Phase::gone);
  review_after_release(cluster, job);
  if (again) {
    ++job.request.past_runs;
    job.request.clusters = {cluster.name};
    job.waiting_since = cluster.now;
    job.booked_elsewhere.reset();
    enqueue(cluster, index);
  } else {
    discard(cluster, index);
  }
  return run;
}

void resume_run(Cluster& cluster, JobIndex index, const Run& run) {
  dequeue(cluster, index);
  LiveJob& job = cluster.jobs[index];
  job.funded = run.funded;
  job.shape.min_runtime = run.funded ? job.request.min_runtime : Duration::zero();
  job.exceeds_debug = job.shape.exceeds_debug(cluster.settings);
  job.request.past_runs = run.number - 1;

  std::vector<NodeIndex> nodes;
  for (const std::string& name : run.nodes) {
    if (const auto node = cluster.nodes.find(name)) nodes.push_back(*node);
  }
  const bool whole = nodes.size() == run.nodes.size();
  place_running(cluster, index, std::move(nodes));
  if (run.rate > 0) job.rate = run.rate;
  job.in_lane = run.debug_lane;
  if (job.in_lane) cluster.lane_used_at = std::max(cluster.lane_used_at, run.start);
  job.refund = run.refunded;
  job.start = run.start;
  job.booked_by.reset();
  transition(cluster, index, Phase::launching);
  update_occupants(cluster, index);
  if (run.started) confirm_start(cluster, index, run.start);
  if (run.stop) {
    signal_stop(cluster, index, run.stop->reason);
    cluster.plan.stops.pop_back();  // It was sent before.
    job.signalled = run.stop->at;
    update_occupants(cluster, index);
  } else if (!whole) {
    signal_stop(cluster, index, {.cause = StopCause::node_failed});
  }
  cluster.to_check.push_back(index);
}

void recall_runs(Cluster& cluster, const std::vector<Run>& ended) {
  // In order of time, each change is appended to the ledger rather than inserted.
  std::vector<std::tuple<Time, int, const Run*>> changes;
  for (const Run& run : ended) {
    if (run.cluster != cluster.name || !run.end) continue;
    if (run.stop && requeues(run.stop->reason.cause)) {
      Time& requeued = cluster.requeued_at[run.job];
      requeued = std::max(requeued, *run.end);
    }
    if (!run.started) continue;
    changes.emplace_back(run.start, 1, &run);
    changes.emplace_back(*run.end, -1, &run);
    if (!run.debug_lane || *run.end < cluster.now - Allowances::kPeriod) continue;
    cluster.lane_used_at = std::max(cluster.lane_used_at, run.start);
    const PersonIndex person = cluster.allowances.open(run.person);
    const Time unprotected = std::min(run.stop ? run.stop->at : *run.end, run.protected_until);
    cluster.allowances.draw(person, run.start, run.gpus, cluster.now);
    cluster.allowances.draw(person, std::max(run.start, unprotected), -run.gpus, cluster.now);
    if (unprotected == run.protected_until) round_up_lane_run(cluster, person, run.gpus, run.start, unprotected);
  }
  std::ranges::sort(changes);
  for (const auto& [time, sign, run] : changes) {
    if (!run->refunded)
      cluster.ledger.charge(cluster.ledger.open_spender(run->budget, run->person), time, sign * run->rate);
  }
}

Run run_of(const Cluster& cluster, const LiveJob& job) {
  Run run{.job = job.request.id,
          .number = job.request.past_runs + 1,
          .cluster = cluster.name,
          .budget = job.request.budget,
          .person = job.request.person,
          .nodes = names_of(cluster, job.nodes),
          .gpus = job.shape.gpus(),
          .rate = job.rate,
          .funded = job.funded,
          .debug_lane = job.in_lane,
          .start = job.start,
          .started = job.started,
          .protected_until = job.protected_until(),
          .refunded = job.refund};
  if (job.phase == Phase::stopping && job.pending_stop)
    run.stop = Stop{.at = job.signalled, .reason = *job.pending_stop};
  return run;
}

}  // namespace bursar::core
