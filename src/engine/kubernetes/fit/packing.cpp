#include "engine/kubernetes/fit/packing.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <utility>

#include "engine/kubernetes/objects/demand.hpp"

namespace bursar::kube {
namespace {

constexpr std::int64_t kMostInt = std::numeric_limits<int>::max();

// So many pods, or nodes, that each take this much.
struct Batch {
  std::int64_t count = 0;
  Resources each;
};

// Most GPUs first. Pods are matched to their places by GPUs alone, so those with as many count as the largest.
using Sizes = std::map<int, Batch, std::greater<>>;

// Puts as many of the pods as fit on each of these nodes in turn, and appends what the nodes then hold.
void fill(Batch nodes, int gpus_per_node, Batch& pods, std::vector<Batch>& filled) {
  const int fit = (gpus_per_node - nodes.each.gpus) / pods.each.gpus;
  while (fit > 0 && nodes.count > 0 && pods.count > 0) {
    const auto on_each = static_cast<int>(std::min<std::int64_t>(fit, pods.count));
    const std::int64_t count = std::min(nodes.count, pods.count / on_each);
    filled.push_back({count, sum_of(nodes.each, times(pods.each, on_each))});
    nodes.count -= count;
    pods.count -= count * on_each;
  }
  if (nodes.count > 0 && nodes.each.gpus > 0) filled.push_back(nodes);
}

Shape shape_of(const std::vector<Batch>& nodes) {
  std::int64_t count = 0;
  Resources each;
  for (const Batch& batch : nodes) {
    count += batch.count;
    each = larger_of(each, batch.each);
  }
  return {.nodes = static_cast<int>(std::clamp<std::int64_t>(count, 1, kMostInt)), .each = each};
}

// First fit, largest first, as the pods are placed when the job runs.
Shape packed(const Sizes& sizes, int gpus_per_node) {
  std::vector<Batch> nodes;
  for (auto [gpus, pods] : sizes) {
    std::vector<Batch> filled;
    for (const Batch& batch : nodes) fill(batch, gpus_per_node, pods, filled);
    fill({.count = pods.count}, gpus_per_node, pods, filled);
    nodes = std::move(filled);
  }
  return shape_of(nodes);
}

// A tenth of a node's CPU and memory is left for DaemonSets.
bool has_room(const Resources& node, const Resources& each) {
  const auto within = [](std::int64_t has, std::int64_t needs) { return has == 0 || needs <= has * 9 / 10; };
  return node.gpus >= each.gpus && within(node.millicpus, each.millicpus) && within(node.memory_mib, each.memory_mib);
}

}  // namespace

bool kept_apart(const std::vector<Role>& roles) {
  return std::ranges::any_of(roles, [](const Role& role) { return role.needs.apart || role.needs.demand.gpus == 0; });
}

Shape pack(const std::vector<Role>& roles, std::span<const Resources> nodes, std::optional<int> pods_per_node) {
  Sizes sizes;
  std::vector<Batch> alone;
  std::int64_t pods = 0;
  for (const Role& role : roles) {
    if (role.count == 0) continue;
    Batch& size = sizes[role.needs.demand.gpus];
    size = {size.count + role.count, larger_of(size.each, role.needs.demand)};
    alone.push_back({role.count, role.needs.demand});
    pods += role.count;
  }
  if (pods == 0) return {.each = roles.empty() ? Resources{} : roles.front().needs.demand};
  const int largest = sizes.begin()->first;
  if (pods == 1 || largest == 0 || (kept_apart(roles) && !pods_per_node)) return shape_of(alone);
  if (pods_per_node) return packed(sizes, static_cast<int>(std::min(std::int64_t{*pods_per_node} * largest, kMostInt)));

  constexpr int kMostGpusTried = 1024;
  int most = 0;
  for (const Resources& node : nodes) most = std::max(most, std::min(node.gpus, kMostGpusTried));
  const auto gpus_of = [](const Shape& shape) { return std::int64_t{shape.nodes} * shape.each.gpus; };
  std::optional<Shape> best;
  for (int gpus = largest; gpus <= most; ++gpus) {
    const Shape shape = packed(sizes, gpus);
    const auto able = std::ranges::count_if(nodes, [&](const Resources& node) { return has_room(node, shape.each); });
    if (able >= shape.nodes && (!best || gpus_of(shape) <= gpus_of(*best))) best = shape;
  }
  return best.value_or(packed(sizes, largest));
}

}  // namespace bursar::kube
