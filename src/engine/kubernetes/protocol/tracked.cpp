#include "engine/kubernetes/protocol/tracked.hpp"

#include <fmt/core.h>

#include <chrono>
#include <utility>

namespace bursar::kube {

Duration Moment::since(Time timestamp) const {
  constexpr Duration kRecent = std::chrono::seconds{5};
  const Duration elapsed = wall - timestamp;
  return elapsed < kRecent ? Duration{} : elapsed - std::chrono::seconds{1};
}

bool ActiveRun::includes(const Pod& pod) const {
  return placing.contains(pod.identity.uid) || (!pod.gated && (pod.run.empty() || pod.run == mark));
}

void begin_run(Tracked& tracked, LaunchOrder order, Moment now) {
  if (tracked.run || order.run <= tracked.last_run_ended) return;
  order.program.reset();
  std::string mark = fmt::format("{}/{}", std::to_underlying(order.job.id), order.run);
  tracked.run = ActiveRun{.order = std::move(order), .mark = std::move(mark), .since = now.steady};
  tracked.known = true;
  tracked.notice.reset();
}

void stop_run(Tracked& tracked, StopOrder order, Moment now) {
  if (!tracked.run) {
    // The run ended first, and left the workload waiting for another that will never come.
    if (!order.requeue) tracked.discard = Discard::cancelled;
    return;
  }
  ActiveRun& run = *tracked.run;
  if (order.run <= tracked.last_run_ended) return;
  run.order.job.id = order.job.id;
  run.order.run = order.run;
  if (!run.ending) run.ending = Ending{.how = RunEnding::stopped, .since = now};
  run.ending->order = std::move(order);
}

LogSource log_source(const Tracked& tracked, const Pod& pod) {
  const LaunchOrder& order = tracked.run->order;
  const bool alone = order.nodes.size() == 1 && order.each.gpus <= pod.demand.gpus;
  const std::string name = pod.index >= 0 ? std::to_string(pod.index) : pod.identity.name;
  return {.pod = pod.identity, .container = pod.container, .prefix = alone ? "" : fmt::format("[{}] ", name)};
}

// Pods are dropped when they finish, so the run keeps here what it will need of them.
void observe_pod(Tracked& tracked, const Pod& pod, Effects& effects) {
  if (!tracked.run || !tracked.run->includes(pod)) return;
  ActiveRun& run = *tracked.run;
  const std::string& uid = pod.identity.uid;
  if (!pod.live() || !pod.node.empty()) run.placing.erase(uid);
  if (pod.began && !run.started) {
    run.begun.insert(uid);
    run.last_began = std::max(run.last_began, *pod.began);
  }
  if (pod.finished) {
    run.last_ended = std::max(run.last_ended.value_or(Time{}), pod.ended.value_or(kNever));
    if (pod.exit_code.value_or(0) != 0 && !(run.failed_with && pod.deleting)) run.failed_with = pod.exit_code;
  }
  if (pod.disrupted && pod.deleting) run.disrupted_pod = pod.identity.name;
  if (pod.gone) {
    run.logged.erase(uid);
  } else if (pod.began && (pod.finished || pod.deleting) && run.logged.insert(uid).second) {
    effects.final_logs.emplace_back(tracked.identity, log_source(tracked, pod));
  }
}

bool step(Tracked& tracked, const Surroundings& around, Effects& effects) {
  if (tracked.run && !tracked.run->ending) tracked.run->ending = natural_ending(tracked, around);
  bool waits = false;
  if (tracked.run) {
    waits = tracked.run->ending ? step_ending(tracked, around, effects) : step_run(tracked, around, effects);
  }
  return tracked.run ? waits : step_queued(tracked, around, effects);
}

}  // namespace bursar::kube
