#include "engine/kubernetes/protocol/request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/kubernetes/objects/demand.hpp"
#include "engine/kubernetes/objects/names.hpp"
#include "formats/durations.hpp"
#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar::kube {
namespace {

template <typename Parse>
auto term(std::string_view name, const std::string& written, const Parse& parse) {
  using Result = std::optional<decltype(parse(written))>;
  if (written.empty()) return Result{};
  return about(fmt::format("annotation {}", name), [&] { return Result{parse(written)}; });
}

std::optional<int> whole_term(std::string_view name, const std::string& written, int least) {
  return term(name, written, [&](std::string_view text) {
    return static_cast<int>(parse_integer(text, least, std::numeric_limits<int>::max()));
  });
}

// How many such pods the node has room for. A tenth of its CPU and memory is left for DaemonSets.
int room_on(const Node& node, const Resources& pod) {
  const auto within = [](std::int64_t has, std::int64_t needs) {
    return has == 0 || needs == 0 ? std::numeric_limits<std::int64_t>::max() : has * 9 / 10 / needs;
  };
  const Resources& has = node.spec.resources;
  const std::int64_t by_gpus = has.gpus / pod.gpus;
  return static_cast<int>(
      std::min({by_gpus, within(has.millicpus, pod.millicpus), within(has.memory_mib, pod.memory_mib)}));
}

bool has_type(const Node& node, std::string_view asked) {
  return asked.empty() || same_ignoring_case(asked, kMixedGpuTypes) || same_ignoring_case(node.spec.gpu_type, asked);
}

int nodes_for(int pods, int pods_per_node) { return pods == 0 ? 1 : (pods - 1) / pods_per_node + 1; }

// A job takes the same on each of its nodes, so its pods share nodes in equal groups: the largest that divides them
// evenly and that enough nodes can hold. Failing that, the group that leaves the fewest places empty.
int pods_per_node(const Workload& workload, const Choice& choice) {
  if (workload.width <= 1 || workload.apart || workload.pod.gpus == 0) return 1;
  std::vector<int> room;
  for (const Node* node : choice.nodes) {
    if (has_type(*node, workload.terms.gpu_type)) {
      room.push_back(room_on(*node, workload.pod));
    }
  }
  int best = 1;
  std::int64_t fewest_places = std::numeric_limits<std::int64_t>::max();
  const int largest = room.empty() ? 0 : std::min(workload.width, std::ranges::max(room));
  for (int group = 1; group <= largest; ++group) {
    const std::int64_t nodes = nodes_for(workload.width, group);
    const bool fits = std::ranges::count_if(room, [&](int pods) { return pods >= group; }) >= nodes;
    if (!fits || nodes * group > fewest_places) continue;
    fewest_places = nodes * group;
    best = group;
  }
  return best;
}

std::string hold_on(const Workload& workload, const Choice& choice) {
  if (term(kHoldAnnotation, workload.terms.hold, parse_flag).value_or(false)) {
    return fmt::format("it is held; remove the annotation {} to let it run", kHoldAnnotation);
  }
  if (workload.width == 0) return "it wants no pods now; raise its parallelism";
  if (choice.nodes.empty())
    return "no GPU node meets its node selector and affinity without a taint that it does not tolerate";
  return {};
}

void read_request_terms(const Workload& workload, const Choice& choice, JobSeen& job) {
  const Terms& terms = workload.terms;
  job.min_runtime =
      term(kMinRuntimeAnnotation, terms.min_runtime, [](std::string_view text) { return parse_duration(text); });
  job.priority = whole_term(kPriorityAnnotation, terms.priority, -std::numeric_limits<int>::max()).value_or(0);
  job.resume = term(kResumeAnnotation, terms.resume, parse_flag).value_or(true) && !workload.bare();
  job.held = hold_on(workload, choice);

  const std::optional<int> asked = whole_term(kPodsPerNodeAnnotation, terms.pods_per_node, 1);
  const int group = asked ? std::min(*asked, std::max(1, workload.width)) : pods_per_node(workload, choice);
  job.nodes = nodes_for(workload.width, group);
  job.each = times(workload.pod, group);
}

}  // namespace

JobSeen request_of(const Workload& workload, const std::string& namespace_budget, const Nodes& nodes) {
  const Identity& identity = workload.identity;
  const Choice& choice = nodes.admitted_by(workload.node_filter);
  JobSeen job{.handle = identity.handle(),
              .name = identity.name,
              // No Unix account has a colon in its name, so nobody is taken for the owner.
              .person = workload.submitter.empty() ? "namespace:" + identity.ns : workload.submitter,
              .budget = workload.terms.budget,
              .budget_within = namespace_budget,
              .each = workload.pod,
              .gpu_type = workload.terms.gpu_type,
              .allowed_nodes = choice.nodes.empty() ? nullptr : choice.names,
              .grace = workload.grace,
              .time_limit = workload.time_limit};
  try {
    read_request_terms(workload, choice, job);
  } catch (const InputError& error) {
    job.refusal = error.what();
  }
  // No pod would come, and nobody would confirm a suspension, so its run could never end.
  if (!workload.other_controller.empty()) {
    job.refusal = fmt::format("it is managed by {}, and bursar can drive only the Job controller; leave out managedBy",
                              in_quotes(workload.other_controller));
  }
  return job;
}

bool enough_nodes_for(const JobSeen& job, const Choice& choice) {
  const auto can_hold = [&](const Node* node) {
    return node->spec.resources.covers(job.each) && has_type(*node, job.gpu_type);
  };
  return std::ranges::count_if(choice.nodes, can_hold) >= job.nodes;
}

}  // namespace bursar::kube
