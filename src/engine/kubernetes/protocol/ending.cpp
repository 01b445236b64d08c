// A run that is over: make its pods go, and report its end only when they have.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <string_view>
#include <utility>

#include "engine/kubernetes/protocol/tracked.hpp"
#include "formats/durations.hpp"

namespace bursar::kube {
namespace {

// A pod that bursar deletes under a live Job spends its backoffLimit, so the controller always gets to go first.
constexpr Duration kControllersTurn = std::chrono::seconds{10};
constexpr Duration kStuckAfterGrace = std::chrono::seconds{45};

// The endings that suspend a workload, which records them so that a restarted server knows how its run ended.
constexpr std::array<std::pair<RunEnding, std::string_view>, 3> kSuspensions{
    {{RunEnding::stopped, "stopped"},
     {RunEnding::node_failed, "node_failed"},
     {RunEnding::start_failed, "start_failed"}}};

std::string record_of(const ActiveRun& run, RunEnding how) {
  const auto* named = std::ranges::find(kSuspensions, how, &std::pair<RunEnding, std::string_view>::first);
  return fmt::format("{} {}", run.mark.empty() ? "outside" : run.mark,
                     named != kSuspensions.end() ? named->second : "");
}

std::optional<RunEnding> recorded_ending(const ActiveRun& run, const Workload& workload) {
  for (const auto& [how, name] : kSuspensions) {
    if (workload.suspended && workload.last_run == record_of(run, how)) return how;
  }
  return std::nullopt;
}

RunEnding ending_by(Outcome outcome) {
  if (outcome == Outcome::timed_out) return RunEnding::time_limit;
  return outcome == Outcome::halted ? RunEnding::stopped : RunEnding::exited;
}

// Returns whether the workload will make no more pods for this run.
bool halt_workload(const Tracked& tracked, Effects& effects) {
  const Ending& ending = *tracked.run->ending;
  if (!tracked.alive()) return true;
  const Workload& workload = *tracked.workload;
  if (workload.bare()) {
    effects.writes.push_back(delete_pod(tracked.identity, ending.order ? ending.order->grace : workload.grace));
  } else if (ending.order && !ending.order->requeue) {
    const bool keep = ending.order->cause != StopCause::cancelled && tracked.identity.kind->can_be_failed;
    effects.writes.push_back(keep ? fail(tracked.identity, ending.order->reason, ending.since.wall)
                                  : delete_workload(tracked.identity));
  } else if (recorded_ending(*tracked.run, workload)) {
    return workload.at_rest;
  } else {
    effects.writes.push_back(suspend_after(tracked.identity, record_of(*tracked.run, ending.how), ending.hold));
  }
  return false;
}

// Deletes what the controller left behind, such as an orphan, and cuts a grace that is longer than the job's.
void hurry(const Pod& pod, const Ending& ending, bool controller_is_done, Effects& effects) {
  const Duration grace = ending.order ? std::min(pod.grace, ending.order->grace) : pod.grace;
  if (pod.deleting ? pod.grace > std::max<Duration>(grace, std::chrono::seconds{1}) : controller_is_done) {
    effects.writes.push_back(delete_pod(pod.identity, grace));
  }
}

void report_stuck(ActiveRun& run, const std::vector<const Pod*>& left, const Surroundings& around, Effects& effects) {
  RunStuck stuck{.job = run.order.job.id, .run = run.order.run};
  for (const Pod* pod : left) {
    const bool overdue = pod->deleting && around.waited(run.ending->since.steady, pod->grace + kStuckAfterGrace);
    if (overdue && std::ranges::count(stuck.nodes, pod->node) == 0) stuck.nodes.push_back(pod->node);
  }
  if (stuck.nodes.empty() || std::exchange(run.ending->reported_stuck, true)) return;
  effects.events.emplace_back(std::move(stuck));
}

RunEnded end_of(const Tracked& tracked, const Surroundings& around) {
  const ActiveRun& run = *tracked.run;
  RunEnded ended{.job = run.order.job.id,
                 .run = run.order.run,
                 .handle = run.order.job.id == JobId{} ? tracked.identity.handle() : std::string{},
                 .ending = run.ending->how,
                 .note = run.ending->note};
  const Outcome outcome = tracked.workload ? tracked.workload->outcome : Outcome::none;
  // A Job that finished before the stop reached it cannot run again. A bare pod may exit 0 because of the stop.
  if (outcome != Outcome::none && !tracked.workload->bare()) ended.ending = ending_by(outcome);
  const bool exited = ended.ending == RunEnding::exited;
  if (exited) ended.ago = around.now.since(run.last_ended.value_or(kNever));
  if (exited && outcome == Outcome::failed) ended.note = tracked.workload->failure;
  if (exited) {
    ended.exit_code = outcome == Outcome::succeeded ? 0 : run.failed_with.value_or(1);
  } else if (run.last_ended) {
    ended.exit_code = run.failed_with.value_or(0);
  }
  return ended;
}

void report_end(Tracked& tracked, const Surroundings& around, Effects& effects) {
  const ActiveRun& run = *tracked.run;
  RunEnded ended = end_of(tracked, around);
  const bool taken_back = ended.ending == RunEnding::start_failed || ended.ending == RunEnding::node_failed;
  if (!run.started && !run.begun.empty() && ended.ending != RunEnding::start_failed) {
    effects.events.emplace_back(
        RunStarted{.job = ended.job, .run = ended.run, .ago = around.now.since(run.last_began)});
  }
  if (taken_back) {
    effects.remarks.push_back({.about = tracked.identity,
                               .reason = "TakenBack",
                               .message = fmt::format("Run {} was taken back: {}", ended.run, ended.note),
                               .warning = true});
  }
  effects.events.emplace_back(std::move(ended));
  if (run.order.job.id != JobId{}) tracked.last_run_ended = run.order.run;
  tracked.run.reset();
  tracked.reported.reset();
}

}  // namespace

std::optional<Ending> natural_ending(const Tracked& tracked, const Surroundings& around) {
  const ActiveRun& run = *tracked.run;
  const auto ending = [&](RunEnding how, std::string note = {}) {
    return Ending{.how = how, .note = std::move(note), .since = around.now};
  };
  if (tracked.workload && tracked.workload->outcome != Outcome::none)
    return ending(ending_by(tracked.workload->outcome));
  if (!run.disrupted_pod.empty() && !around.settings.shadow) {
    return ending(RunEnding::node_failed, fmt::format("Kubernetes evicted pod {}", run.disrupted_pod));
  }
  if (!tracked.alive()) return ending(RunEnding::cancelled, "it was deleted in Kubernetes");
  const Workload& workload = *tracked.workload;
  if (const std::optional<RunEnding> how = recorded_ending(run, workload)) return ending(*how);
  if (!workload.suspended || (!run.started && workload.run != run.mark)) return std::nullopt;
  Ending suspended = ending(RunEnding::stopped, "it was suspended in Kubernetes");
  suspended.hold = true;
  return suspended;
}

bool step_ending(Tracked& tracked, const Surroundings& around, Effects& effects) {
  ActiveRun& run = *tracked.run;
  const bool shadow = around.settings.shadow;
  const bool halted = shadow || halt_workload(tracked, effects);
  std::vector<const Pod*> left;
  for (const Pod* pod : tracked.pods) {
    if (!run.includes(*pod)) continue;
    if (!shadow) hurry(*pod, *run.ending, halted && around.waited(run.ending->since.steady, kControllersTurn), effects);
    if (pod->began && run.logged.insert(pod->identity.uid).second) {
      effects.final_logs.emplace_back(tracked.identity, log_source(tracked, *pod));
    }
    // Nobody will ever confirm that a pod on a dead node has gone. From now on it counts as held by others.
    if (!pod->deleting || around.service(pod->node) != Service::down) left.push_back(pod);
  }
  if (halted && left.empty()) {
    report_end(tracked, around, effects);
    return false;
  }
  if (!shadow) report_stuck(run, left, around, effects);
  return true;
}

}  // namespace bursar::kube
