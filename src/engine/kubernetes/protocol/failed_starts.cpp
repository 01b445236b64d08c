#include "engine/kubernetes/protocol/failed_starts.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace bursar::kube {
namespace {

constexpr Duration kRefusalStands = std::chrono::hours{1};  // Its cause may be one that bursar does not watch.
constexpr Duration kFirstPause = std::chrono::seconds{10};  // These two are as for any job that fails to start.
constexpr int kMostDoublings = 5;

}  // namespace

void FailedStarts::note_refusal(const Pod& pod, const Node& node, const Pods& pods, Time now) {
  Refusal& refusal = refusals[node.spec.name] = {.reason = pod.complaint, .node = node, .at = now};
  for (const Pod* other : pods.on(node.spec.name)) {
    if (other->handle != pod.handle) refusal.others.push_back(other->identity.uid);
  }
}

void FailedStarts::note_real_pod(const Requirements& real, const Requirements& foreseen) {
  if (real.roles.empty()) return;
  const Resources& demand = real.roles.front().needs.demand;
  Resources expected;
  for (const Role& role : foreseen.roles) {
    if (role.needs.demand.gpus == demand.gpus) expected = larger_of(expected, role.needs.demand);
  }
  if (expected.gpus == demand.gpus) added = larger_of(added, demand - expected);
}

// The pods of one controller fail together, which is one failure.
void FailedStarts::note_failure(std::string reason, Time now) {
  if (now >= pause_until) ++in_a_row;
  pause_until = now + kFirstPause * (1 << std::clamp(in_a_row - 1, 0, kMostDoublings));
  last_reason = std::move(reason);
}

void FailedStarts::note_start() {
  in_a_row = 0;
  creation_refused.clear();
}

void FailedStarts::apply_to(Requirements& required) const {
  required.filters.insert(required.filters.end(), filters.begin(), filters.end());
  for (Role& role : required.roles) role.needs.demand = sum_of(role.needs.demand, added);
}

Exclusions FailedStarts::standing_refusals(const Nodes& nodes, const Pods& pods, Time now) {
  std::erase_if(refusals, [&](const auto& entry) {
    const Refusal& refusal = entry.second;
    const Node* node = nodes.find(entry.first);
    return node == nullptr || *node != refusal.node || now - refusal.at >= kRefusalStands ||
           std::ranges::any_of(refusal.others, [&](const std::string& uid) { return pods.find(uid) == nullptr; });
  });
  Exclusions excluded;
  for (const auto& [name, refusal] : refusals) excluded[name] = "kube-scheduler refused it: " + refusal.reason;
  return excluded;
}

}  // namespace bursar::kube
