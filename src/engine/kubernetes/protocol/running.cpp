// A run that is not over: resume its workload, see it start, and follow it as its pods come and go.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "engine/kubernetes/protocol/placing.hpp"
#include "engine/kubernetes/protocol/tracked.hpp"
#include "formats/durations.hpp"
#include "formats/text.hpp"

namespace bursar::kube {
namespace {

// A gang's pods end some seconds apart, and a pod is replaced some seconds after it ends. Neither is a change of size.
constexpr Duration kSizeSettles = std::chrono::seconds{15};

// An init container does not show that the pod can start, but one that works for long holds the GPUs all the same.
bool is_whole(ActiveRun& run, const Gang& gang, const Surroundings& around) {
  const bool long_init = around.waited(run.since, around.settings.start_timeout);
  const auto under_way = [&](const Pod* pod) {
    return pod->began && !pod->stalled && (!pod->initialising || long_init);
  };
  for (const Pod* pod : gang.members) {
    if (under_way(pod)) run.begun.insert(pod->identity.uid);
  }
  return run.last_began != Time{} && run.begun.size() >= gang.size && std::ranges::all_of(gang.members, under_way) &&
         std::ranges::all_of(gang.helpers, under_way);
}

void report_start(Tracked& tracked, const Surroundings& around, Effects& effects) {
  ActiveRun& run = *tracked.run;
  const Duration ago = around.now.since(run.last_began);
  run.started = true;
  run.since = around.now.steady;
  run.protected_until = std::max(run.protected_until.value_or(Time{}), around.now.wall - ago + run.order.min_runtime);
  run.begun.clear();
  tracked.failed_starts->note_start();
  effects.events.emplace_back(RunStarted{.job = run.order.job.id, .run = run.order.run, .ago = ago});
  const std::string terms = run.order.min_runtime == Duration{}
                                ? "free, so it may be preempted at any time"
                                : "protected for " + format_duration(run.order.min_runtime);
  effects.remarks.push_back(
      {.about = tracked.subject(),
       .reason = "Started",
       .message = fmt::format("Run {} of job {} started on {}, {}.", run.order.run,
                              std::to_underlying(run.order.job.id), fmt::join(run.order.nodes, ", "), terms)});
}

std::string complaint_of(const Pod& pod, std::string_view otherwise) {
  return fmt::format("pod {}: {}", pod.identity.name, pod.complaint.empty() ? otherwise : pod.complaint);
}

std::string why_pods_are_missing(Tracked& tracked, std::size_t present, std::size_t size) {
  FailedStarts& failed = *tracked.failed_starts;
  std::string count = fmt::format("only {} of its {} could be placed", present, counted(size, "pod"));
  if (failed.creation_refused.empty()) return count;
  // Other kinds would start their launchers, and a deadline would run out in the queue.
  failed.probing = tracked.identity.kind == &job_kind() && !tracked.workload->time_limit;
  return fmt::format("{}: {}", count, failed.creation_refused);
}

// Creating and binding pods is quick, unless a thousand runs were launched at once: taking those back would only add
// to the control plane's backlog. Pulling an image may take long too.
std::string why_start_failed(Tracked& tracked, const Gang& gang, const Surroundings& around) {
  const ActiveRun& run = *tracked.run;
  if (!around.waited(run.since, around.settings.placement_timeout)) return {};
  const bool overdue = around.waited(run.since, around.settings.start_timeout);
  const bool in_backlog = !around.waited(around.last_late_binding, around.settings.placement_timeout) && !overdue;
  std::size_t present = run.begun.size();
  for (const Pod* pod : gang.members) {
    const bool unbound = pod->node.empty() && (!in_backlog || !pod->complaint.empty());
    if (unbound || pod->stalled) return complaint_of(*pod, "kube-scheduler did not bind it");
    if (!run.begun.contains(pod->identity.uid)) ++present;
  }
  if (in_backlog) return {};
  if (present < gang.size) return why_pods_are_missing(tracked, present, gang.size);
  const std::string late = "it did not start within " + format_duration(around.settings.start_timeout);
  for (const auto* pods : {&gang.members, &gang.helpers}) {
    for (const Pod* pod : *pods) {
      if (pod->stalled || (overdue && !pod->began)) return complaint_of(*pod, late);
    }
  }
  return overdue ? late : std::string{};
}

// A later pod cannot start, or someone took its place. The run is no longer whole, and is taken back once its
// protection is over, or at once if none of it runs.
std::string why_stranded(ActiveRun& run, const Gang& gang, const Surroundings& around) {
  const auto is_stranded = [](const Pod* pod) { return pod->node.empty() || pod->stalled; };
  const auto stranded = std::ranges::find_if(gang.members, is_stranded);
  if (stranded == gang.members.end()) {
    run.stranded_since.reset();
    return {};
  }
  if (!run.stranded_since) run.stranded_since = around.now.steady;
  const Duration protection = std::ranges::all_of(gang.members, is_stranded) ? Duration{} : run.order.min_runtime;
  const bool overdue = around.waited(*run.stranded_since, around.settings.placement_timeout) &&
                       around.now.steady - run.since >= protection;
  return overdue ? complaint_of(**stranded, "kube-scheduler did not bind it") : std::string{};
}

void note_refusals(Tracked& tracked, const Gang& gang, const Surroundings& around) {
  for (const Pod* pod : gang.members) {
    const auto placing = tracked.run->placing.find(pod->identity.uid);
    if (placing == tracked.run->placing.end() || pod->complaint.empty()) continue;
    if (const Node* node = around.nodes.find(placing->second))
      tracked.failed_starts->note_refusal(*pod, *node, around.pods, around.now.steady);
  }
}

// Keeps `since` for as long as the condition holds, and says whether that has been long enough.
bool has_settled(bool condition, std::optional<Time>& since, const Surroundings& around) {
  if (!condition) since.reset();
  if (condition && !since) since = around.now.steady;
  return condition && around.waited(*since, kSizeSettles);
}

// Gives back the nodes and GPUs that no pod will use again. The ranks of `bursar submit` are one program.
void shrink_to_fit(Tracked& tracked, const Gang& gang, const Surroundings& around, Effects& effects) {
  ActiveRun& run = *tracked.run;
  std::map<std::string, Resources> taken;
  for (const Pod* pod : gang.members) taken[pod->node] = sum_of(taken[pod->node], pod->demand);
  RunShrunk shrunk{.handle = tracked.identity.handle(), .nodes = run.order.nodes};
  std::erase_if(shrunk.nodes, [&](const std::string& node) { return !taken.contains(node); });
  for (const auto& [node, resources] : taken) shrunk.each = larger_of(shrunk.each, run.order.each.toward(resources));

  const bool all_here = !tracked.workload->id && !taken.empty() && taken.size() == shrunk.nodes.size() &&
                        gang.unplaced.empty() && std::ssize(gang.members) >= gang.required.pods() - tracked.retired;
  const bool smaller = shrunk.nodes.size() < run.order.nodes.size() || shrunk.each.gpus < run.order.each.gpus;
  if (!has_settled(all_here && smaller, run.oversized_since, around)) return;
  run.oversized_since.reset();
  run.shrunk = true;
  run.order.nodes = shrunk.nodes;
  run.order.each = shrunk.each;
  effects.remarks.push_back({.about = tracked.subject(),
                             .reason = "Shrunk",
                             .message = fmt::format("It wants fewer pods now, and keeps {} on each of {}.",
                                                    counted(shrunk.each.gpus, "GPU"), fmt::join(shrunk.nodes, ", "))});
  effects.events.emplace_back(std::move(shrunk));
}

// A run never grows: more GPUs have to wait their turn like anyone's.
void explain_pods_without_places(Tracked& tracked, const Gang& gang, Effects& effects) {
  const int wanted = gang.required.pods() - tracked.retired;
  const bool more = !gang.unplaced.empty() && std::cmp_greater(wanted, gang.members.size()) &&
                    std::cmp_greater_equal(gang.members.size(), gang.size);
  if (!more || std::exchange(tracked.run->told_of_pods, wanted) == wanted) return;
  effects.remarks.push_back(
      {.about = tracked.subject(),
       .reason = "Note",
       .message = fmt::format("It now wants {} at once, and this run has places for {}. The others take those places "
                              "as they come free. To queue it again at its new size, hold it and release it.",
                              counted(wanted, "pod"), gang.members.size())});
}

// A Node object with no address has no kubelet to ask.
void follow_logs(Tracked& tracked, const Surroundings& around, Effects& effects) {
  for (const Pod* pod : tracked.pods) {
    const Node* node = around.nodes.find_any(pod->node);
    if (!pod->began || pod->initialising || node == nullptr || node->address.empty()) continue;
    if (!pod->deleting && tracked.run->includes(*pod) && tracked.run->followed.insert(pod->identity.uid).second)
      effects.new_logs.emplace_back(tracked.identity, log_source(tracked, *pod));
  }
}

// The server ends a job of its own on time. This is for when it is down, and Kubernetes counts the wait for an image
// too.
void keep_deadline(const Tracked& tracked, const Surroundings& around, Effects& effects) {
  const std::optional<Duration> time_left = tracked.run->order.time_left;
  if (!time_left || tracked.workload->bare()) return;
  const Duration deadline = std::chrono::ceil<std::chrono::seconds>(*time_left + around.settings.start_timeout);
  if (tracked.workload->time_limit != deadline) effects.writes.push_back(set_deadline(tracked.identity, deadline));
}

}  // namespace

bool step_run(Tracked& tracked, const Surroundings& around, Effects& effects) {
  ActiveRun& run = *tracked.run;
  const Workload& workload = *tracked.workload;
  if (around.settings.shadow || (!run.started && !run.launched)) return false;

  const bool admitted = workload.bare() || run.started || (workload.run == run.mark && !workload.suspended);
  if (!admitted) effects.writes.push_back(resume_for(tracked.identity, run.mark));
  keep_deadline(tracked, around, effects);
  Gang gang = gang_of(tracked, around);
  std::string fault = admitted ? choose_nodes(tracked, gang, around) : std::string{};
  if (!fault.empty()) return take_back(tracked, std::move(fault), around, effects);
  const bool placed = admitted && place_pods(tracked, gang, around, effects);
  follow_logs(tracked, around, effects);

  if (!run.started && is_whole(run, gang, around)) report_start(tracked, around, effects);
  fault = run.started ? why_stranded(run, gang, around) : why_start_failed(tracked, gang, around);
  if (!fault.empty()) {
    note_refusals(tracked, gang, around);
    return take_back(tracked, std::move(fault), around, effects);
  }
  if (run.started) {
    shrink_to_fit(tracked, gang, around, effects);
    explain_pods_without_places(tracked, gang, effects);
  }
  const bool marking = keep_autoscaler_marks(run, gang, around, effects);
  return placed || marking || !run.started || run.stranded_since || run.oversized_since || !gang.unplaced.empty();
}

}  // namespace bursar::kube
