// A run that is not over: resume its workload, place its pods, and see it start.

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "engine/kubernetes/objects/names.hpp"
#include "engine/kubernetes/protocol/tracked.hpp"
#include "formats/durations.hpp"
#include "formats/text.hpp"

namespace bursar::kube {
namespace {

struct Gang {
  std::vector<const Pod*> members;
  std::vector<const Pod*> unplaced;  // In the order of their ranks.
  std::size_t size = 0;              // How many pods make it whole.
  int pods_per_node = 1;
};

Gang gang_of(const Tracked& tracked) {
  const ActiveRun& run = *tracked.run;
  const Workload& workload = *tracked.workload;
  Gang gang{.pods_per_node = workload.pod.gpus == 0 ? 1 : std::max(1, run.order.each.gpus / workload.pod.gpus)};
  gang.size = std::min(static_cast<std::size_t>(workload.width),
                       run.order.nodes.size() * static_cast<std::size_t>(gang.pods_per_node));
  for (const Pod* pod : tracked.pods) {
    if (run.includes(*pod)) {
      gang.members.push_back(pod);
    } else if (pod->gated && !pod->deleting && pod->demand.gpus <= workload.pod.gpus) {
      gang.unplaced.push_back(pod);
    }
  }
  std::ranges::sort(gang.unplaced, {}, [](const Pod* pod) { return std::tie(pod->index, pod->identity.name); });
  return gang;
}

// The first pods wait for each other. Later ones, which follow a pod that finished or failed, take its place.
void choose_nodes(ActiveRun& run, Gang& gang, const Surroundings& around) {
  if (!run.started && run.begun.empty() && gang.members.empty() && gang.unplaced.size() < gang.size) return;
  std::map<std::string, int> taken;
  for (const Pod* pod : gang.members) {
    const auto placing = run.placing.find(pod->identity.uid);
    // After a restart, the node of a pod that is placed but not bound is unknown, and so is which places are free.
    if (pod->node.empty() && placing == run.placing.end()) return;
    ++taken[pod->node.empty() ? placing->second : pod->node];
  }
  auto pod = gang.unplaced.begin();
  for (const std::string& node : run.order.nodes) {
    if (around.service(node) != Service::up) continue;
    for (int place = taken[node]; place < gang.pods_per_node && pod != gang.unplaced.end(); ++place, ++pod) {
      run.placing[(*pod)->identity.uid] = node;
      gang.members.push_back(*pod);
    }
  }
}

bool place_pods(Tracked& tracked, const Gang& gang, const Surroundings& around, Effects& effects) {
  ActiveRun& run = *tracked.run;
  const Node* first = around.nodes.find(run.order.nodes.front());
  bool wrote = false;
  for (const Pod* pod : gang.members) {
    const Node* node = pod->gated ? around.nodes.find(run.placing.at(pod->identity.uid)) : nullptr;
    if (node == nullptr || !node->labels.contains(kHostnameLabel)) continue;
    if (!run.protected_until) run.protected_until = around.now.wall + run.order.min_runtime;
    effects.writes.push_back(place(pod->identity, {.handle = pod->handle,
                                                   .run = run.mark,
                                                   .run_number = run.order.run,
                                                   .protected_until = *run.protected_until,
                                                   .hostname = node->labels.find(kHostnameLabel)->second,
                                                   .first_node_address = first != nullptr ? first->address : ""}));
    wrote = true;
  }
  return wrote;
}

// The server ends a job of its own on time. This is for when it is down, and Kubernetes counts the wait for an image
// too.
void keep_deadline(const Tracked& tracked, const Surroundings& around, Effects& effects) {
  const std::optional<Duration> time_left = tracked.run->order.time_left;
  if (!time_left || tracked.workload->bare()) return;
  const Duration deadline = std::chrono::ceil<std::chrono::seconds>(*time_left + around.settings.start_timeout);
  if (tracked.workload->time_limit != deadline) effects.writes.push_back(set_deadline(tracked.identity, deadline));
}

void report_start(Tracked& tracked, const Surroundings& around, Effects& effects) {
  ActiveRun& run = *tracked.run;
  run.started = true;
  run.begun.clear();
  effects.events.emplace_back(
      RunStarted{.job = run.order.job.id, .run = run.order.run, .ago = around.now.since(run.last_began)});
  const std::string terms = run.order.min_runtime == Duration{}
                                ? "free, so it may be preempted at any time"
                                : "protected for " + format_duration(run.order.min_runtime);
  effects.remarks.push_back(
      {.about = tracked.identity,
       .reason = "Started",
       .message = fmt::format("Run {} of job {} started on {}, {}.", run.order.run,
                              std::to_underlying(run.order.job.id), fmt::join(run.order.nodes, ", "), terms)});
}

std::string complaint_of(const Pod& pod, std::string_view otherwise) {
  return fmt::format("pod {}: {}", pod.identity.name, pod.complaint.empty() ? otherwise : pod.complaint);
}

// Creating and binding pods is quick, unless a thousand runs were launched at once: taking those back would only add
// to the control plane's backlog. Pulling an image may take long too.
std::string why_start_failed(const ActiveRun& run, const Gang& gang, const Surroundings& around) {
  if (!around.waited(run.since, around.settings.placement_timeout)) return {};
  const bool in_backlog = !around.waited(around.last_late_binding, around.settings.placement_timeout) &&
                          !around.waited(run.since, around.settings.start_timeout);
  for (const Pod* pod : gang.members) {
    const bool unbound = pod->node.empty() && (!in_backlog || !pod->complaint.empty());
    if (unbound || pod->stalled) return complaint_of(*pod, "kube-scheduler did not bind it");
  }
  if (in_backlog) return {};
  const auto pending = std::ranges::find_if(gang.members, [](const Pod* pod) { return !pod->began; });
  const std::size_t present =
      run.begun.size() + std::ranges::count_if(gang.members, [](const Pod* pod) { return !pod->began; });
  if (present < gang.size) {
    return fmt::format("only {} of its {} could be placed", present, counted(gang.size, "pod"));
  }
  if (pending == gang.members.end() || !around.waited(run.since, around.settings.start_timeout)) return {};
  return complaint_of(**pending, "it did not start within " + format_duration(around.settings.start_timeout));
}

// Someone took the place of a later pod. The run is no longer whole, and is taken back once its protection is over.
std::string why_stranded(ActiveRun& run, const Gang& gang, const Surroundings& around) {
  const auto unbound = std::ranges::find_if(gang.members, [](const Pod* pod) { return pod->node.empty(); });
  if (unbound == gang.members.end()) {
    run.stranded_since.reset();
    return {};
  }
  if (!run.stranded_since) run.stranded_since = around.now.steady;
  const Duration protection = gang.members.size() == 1 ? Duration{} : run.order.min_runtime;
  const bool overdue = around.waited(*run.stranded_since, around.settings.placement_timeout) &&
                       around.now.steady - run.since >= protection;
  return overdue ? complaint_of(**unbound, "kube-scheduler did not bind it") : std::string{};
}

}  // namespace

bool step_run(Tracked& tracked, const Surroundings& around, Effects& effects) {
  ActiveRun& run = *tracked.run;
  const Workload& workload = *tracked.workload;
  if (around.settings.shadow || (!run.started && !run.launched)) return false;

  const bool admitted = workload.bare() || run.started || (workload.run == run.mark && !workload.suspended);
  if (!admitted) effects.writes.push_back(resume_for(tracked.identity, run.mark));
  keep_deadline(tracked, around, effects);
  Gang gang = gang_of(tracked);
  if (admitted) choose_nodes(run, gang, around);
  const bool placed = place_pods(tracked, gang, around, effects);

  if (!run.started && !run.begun.empty() && run.begun.size() >= gang.size &&
      std::ranges::all_of(gang.members, [](const Pod* pod) { return pod->began.has_value(); })) {
    report_start(tracked, around, effects);
    run.since = around.now.steady;
  }
  std::string fault = run.started ? why_stranded(run, gang, around) : why_start_failed(run, gang, around);
  if (!fault.empty()) {
    const RunEnding how = run.started ? RunEnding::node_failed : RunEnding::start_failed;
    run.ending = Ending{.how = how, .note = std::move(fault), .since = around.now};
    return step_ending(tracked, around, effects);
  }
  return placed || !run.started || run.stranded_since || !gang.unplaced.empty();
}

}  // namespace bursar::kube
