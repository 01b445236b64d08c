#include "engine/kubernetes/protocol/placing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "engine/kubernetes/fit/packing.hpp"
#include "engine/kubernetes/objects/names.hpp"

namespace bursar::kube {
namespace {

// The GPUs of a node's share that a pod takes: all of them if it must be alone there.
int share_of(int gpus, const Tracked& tracked, const Gang& gang) {
  const bool alone = gpus == 0 || (kept_apart(gang.required.roles) && tracked.workload->terms.pods_per_node.empty());
  return alone ? std::max({1, gpus, tracked.run->order.each.gpus}) : gpus;
}

// Its parallelism may have been raised since it was given its nodes.
std::size_t size_of(const Tracked& tracked, const Gang& gang) {
  const LaunchOrder& order = tracked.run->order;
  std::int64_t first_pods = -tracked.retired;
  int most_on_a_node = 1;
  for (const Role& role : gang.required.roles) {
    if (!role.late) first_pods += role.count;
    most_on_a_node = std::max(most_on_a_node, order.each.gpus / share_of(role.needs.demand.gpus, tracked, gang));
  }
  return static_cast<std::size_t>(std::clamp<std::int64_t>(first_pods, 0, std::ssize(order.nodes) * most_on_a_node));
}

// By node. Empty after a restart if a pod is placed but not bound, since its node is then unknown.
std::optional<std::map<std::string, int>> shares_taken(const Tracked& tracked, const Gang& gang) {
  std::map<std::string, int> taken;
  for (const Pod* pod : gang.members) {
    const auto placing = tracked.run->placing.find(pod->identity.uid);
    if (pod->node.empty() && placing == tracked.run->placing.end()) return std::nullopt;
    taken[pod->node.empty() ? placing->second : pod->node] += share_of(pod->demand.gpus, tracked, gang);
  }
  return taken;
}

// A pod cannot be moved once it is pinned, so it is judged first as it really is, among the pods that are there now.
std::string objection_to(const Node& node, const Pod& pod, const Requirements& real, const Surroundings& around) {
  if (!real.obstacle.empty()) return real.obstacle;
  if (std::ranges::count(around.nodes.admitted_by(real.filters).nodes, &node) == 0)
    return "its node selector, affinity, tolerations or volumes rule that out";
  Exclusions excluded;
  for (const Role& role : real.roles) {
    if (role.needs.neighbour_rules.empty()) continue;
    exclude_for_neighbours(role.needs.neighbour_rules, {pod.handle, pod.identity.ns}, {&node},
                           around.pods.neighbours(around.nodes), excluded);
  }
  const auto found = excluded.find(node.spec.name);
  return found != excluded.end() ? found->second : std::string{};
}

// The first of the run's nodes with room that will take the pod. With neither, the run has no room for it.
struct Verdict {
  const Node* node = nullptr;
  std::string objection;
};

Verdict node_for(const Pod& pod, const Tracked& tracked, const Gang& gang, std::map<std::string, int>& taken,
                 const Surroundings& around) {
  const LaunchOrder& order = tracked.run->order;
  const Requirements real = requirements_of(*pod.itself, around.catalog, around.settings);
  FailedStarts& failed = *tracked.failed_starts;
  failed.note_real_pod(real, gang.required);
  const int share = share_of(pod.demand.gpus, tracked, gang);
  Verdict verdict;
  for (const std::string& name : order.nodes) {
    if (taken[name] + share > std::max(1, order.each.gpus) || around.service(name) != Service::up) continue;
    const Node& node = *around.nodes.find(name);
    const std::string objection = objection_to(node, pod, real, around);
    if (objection.empty()) {
      taken[name] += share;
      return {.node = &node};
    }
    verdict.objection = fmt::format("pod {} cannot run on {}: {}", pod.identity.name, name, objection);
  }
  if (verdict.objection.empty() || tracked.workload->bare() || real.roles.empty()) return verdict;
  const std::string& filter = real.roles.front().needs.node_filter;
  if (std::ranges::count(failed.filters, filter) == 0) failed.filters.push_back(filter);
  return verdict;
}

bool is_protected(const ActiveRun& run, Moment now) {
  return run.order.min_runtime > Duration{} && (!run.started || now.wall < run.protected_until.value_or(Time{}));
}

}  // namespace

Gang gang_of(const Tracked& tracked, const Surroundings& around) {
  const ActiveRun& run = *tracked.run;
  Gang gang{.required = requirements_of(*tracked.workload, around.catalog, around.settings)};
  gang.size = size_of(tracked, gang);
  for (const Pod* pod : tracked.pods) {
    if (pod->gated && pod->claims_unknown) continue;
    if (run.is_helper(*pod)) {
      if (!pod->deleting) gang.helpers.push_back(pod);
    } else if (run.includes(*pod)) {
      gang.members.push_back(pod);
    } else if (pod->gated && !pod->deleting) {
      gang.unplaced.push_back(pod);
    }
  }
  std::ranges::sort(gang.unplaced, {}, [](const Pod* pod) {
    return std::tuple<int, int, std::string_view>{-pod->demand.gpus, pod->index, pod->identity.name};
  });
  return gang;
}

std::string choose_nodes(Tracked& tracked, Gang& gang, const Surroundings& around) {
  ActiveRun& run = *tracked.run;
  const bool first = !run.started && run.begun.empty() && gang.members.empty();
  if (gang.unplaced.empty() || (first && gang.unplaced.size() < gang.size)) return {};
  auto taken = shares_taken(tracked, gang);
  if (!taken) return {};
  std::vector<std::pair<const Pod*, const Node*>> chosen;
  for (const Pod* pod : gang.unplaced) {
    const Verdict verdict = node_for(*pod, tracked, gang, *taken, around);
    if (first && !verdict.objection.empty()) return verdict.objection;
    if (verdict.node != nullptr) chosen.emplace_back(pod, verdict.node);
  }
  if (first && chosen.size() < gang.size) return {};
  for (const auto& [pod, node] : chosen) {
    run.placing[pod->identity.uid] = node->spec.name;
    around.pods.promise(pod->identity.uid, node->spec.name);
    gang.members.push_back(pod);
  }
  std::erase_if(gang.unplaced, [&](const Pod* pod) { return run.placing.contains(pod->identity.uid); });
  return {};
}

bool place_pods(Tracked& tracked, const Gang& gang, const Surroundings& around, Effects& effects) {
  ActiveRun& run = *tracked.run;
  const Node* first = around.nodes.find(run.order.nodes.front());
  bool wrote = false;
  const auto place_on = [&](const Pod& pod, const std::string& hostname) {
    if (!run.protected_until) run.protected_until = around.now.wall + run.order.min_runtime;
    effects.writes.push_back(place(pod, {.handle = pod.handle,
                                         .run = run.mark,
                                         .run_number = run.order.run,
                                         .protected_until = *run.protected_until,
                                         .is_protected = is_protected(run, around.now),
                                         .hostname = hostname,
                                         .first_node_address = first != nullptr ? first->address : ""}));
    wrote = true;
  };
  for (const Pod* pod : gang.members) {
    const Node* node = pod->gated ? around.nodes.find(run.placing.at(pod->identity.uid)) : nullptr;
    if (node != nullptr && node->labels.contains(kHostnameLabel))
      place_on(*pod, node->labels.find(kHostnameLabel)->second);
  }
  for (const Pod* pod : gang.helpers) {
    if (pod->gated && (!gang.members.empty() || gang.size == 0 || run.started)) place_on(*pod, {});
  }
  return wrote;
}

bool keep_autoscaler_marks(const ActiveRun& run, const Gang& gang, const Surroundings& around, Effects& effects) {
  const bool wanted = is_protected(run, around.now);
  const std::size_t writes = effects.writes.size();
  for (const auto* pods : {&gang.members, &gang.helpers}) {
    for (const Pod* pod : *pods) {
      if (pod->gated || pod->deleting) continue;
      const bool marked = !pod->marks_by_bursar.empty();
      if (wanted && !marked && pod->autoscaler_marks.size() < kAutoscalerMarks.size())
        effects.writes.push_back(mark_against_autoscalers(*pod));
      if (!wanted && marked) effects.writes.push_back(unmark_for_autoscalers(*pod));
    }
  }
  return effects.writes.size() > writes || (wanted && run.protected_until < around.now.wall + 2 * kSweep);
}

}  // namespace bursar::kube
