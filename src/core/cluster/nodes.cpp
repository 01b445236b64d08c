#include "core/cluster/nodes.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <utility>

namespace bursar::core {
namespace {

constexpr std::int32_t kUnrationed = 1 << 30;

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

MilliGpus rate_of_type(std::string_view type, const Settings& settings) {
  for (const auto& [name, rate] : settings.rates) {
    if (lower_case(name) == lower_case(type)) return rate;
  }
  return kOneGpu;
}

Readiness readiness_of(const Node& node) {
  if (node.service != Service::up || !node.spans.empty() || node.held_by_others.gpus >= node.capacity.gpus) {
    return Readiness::taken;
  }
  Readiness readiness = Readiness::short_work;
  for (const Occupant& run : node.occupants) {
    if (!run.exceeds_debug || run.preemptibility == Preemptibility::leaving) continue;
    if (run.preemptibility != Preemptibility::unprotected || run.is_gang) return Readiness::taken;
    readiness = Readiness::stoppable;
  }
  return readiness;
}

}  // namespace

MilliGpus rate_on(const Node& node, const Resources& each) {
  const Resources& has = node.spec.resources;
  const MilliGpus whole = node.rate * has.gpus;
  MilliGpus rate = node.rate * each.gpus;
  if (has.millicpus > 0) rate = std::max(rate, whole * each.millicpus / has.millicpus);
  if (has.memory_mib > 0) rate = std::max(rate, whole * each.memory_mib / has.memory_mib);
  return rate;
}

NodeIndex Nodes::set(const NodeSpec& spec, const Settings& settings) {
  const auto [found, added] = by_name_.try_emplace(spec.name, static_cast<NodeIndex>(nodes_.size()));
  const NodeIndex index = found->second;
  if (added) {
    nodes_.push_back({.removed = true});
    for (Fresh& fresh : fresh_) fresh.listed.push_back(false);
  }
  if (!nodes_[index].removed) count_kind(index, -1);

  change(index, [&](Node& node) {
    Resources capacity = spec.resources;
    if (capacity.millicpus == 0) capacity.millicpus = kUnrationed;
    if (capacity.memory_mib == 0) capacity.memory_mib = kUnrationed;
    node.idle += capacity - node.capacity;
    node.capacity = capacity;
    node.gpu_type = std::max(kUnnamedType, intern_type(spec.gpu_type));
    node.rack = racks_.try_emplace(spec.rack, static_cast<std::uint32_t>(racks_.size())).first->second;
    node.rate = rate_of_type(spec.gpu_type, settings);
    node.spec = spec;
    if (std::exchange(node.removed, false)) node.service = Service::up;
  });
  count_kind(index, 1);
  freshen(index);
  return index;
}

void Nodes::remove(NodeIndex index) {
  if (!std::exchange(nodes_[index].removed, true)) count_kind(index, -1);
}

std::optional<NodeIndex> Nodes::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional{found->second};
}

void Nodes::freshen_for(bool funded, NodeIndex index) {
  Fresh& fresh = fresh_[funded ? 1 : 0];
  if (fresh.listed[index]) return;
  fresh.listed[index] = true;
  fresh.nodes.push_back(index);
}

std::vector<NodeIndex> Nodes::take_fresh(bool funded) {
  Fresh& fresh = fresh_[funded ? 1 : 0];
  for (const NodeIndex index : fresh.nodes) fresh.listed[index] = false;
  std::erase_if(fresh.nodes, [&](NodeIndex index) { return nodes_[index].service != Service::up; });
  return std::exchange(fresh.nodes, {});
}

TypeIndex Nodes::intern_type(std::string_view name) {
  if (const auto known = find_type(name)) return *known;
  types_.push_back({.name = lower_case(name)});
  return static_cast<TypeIndex>(types_.size() - 1);
}

std::optional<TypeIndex> Nodes::find_type(std::string_view name) const {
  const auto found = std::ranges::find(types_, lower_case(name), &GpuType::name);
  if (found == types_.end()) return std::nullopt;
  return static_cast<TypeIndex>(found - types_.begin());
}

Capability Nodes::capability(const Shape& shape) const {
  Capability capability;
  boost::container::small_vector<int, 8> of_type(types_.size());
  const auto count = [&](const Node& node, int nodes) {
    if (nodes == 0 || !suits(node, shape) || !node.capacity.covers(shape.each)) return;
    const MilliGpus rate = rate_on(node, shape.each) * shape.nodes;
    capability.least_rate = capability.nodes == 0 ? rate : std::min(capability.least_rate, rate);
    int& together = of_type[shape.needs_one_type() ? node.gpu_type : kAnyType];
    together += nodes;
    capability.nodes = std::max(capability.nodes, together);
  };
  if (shape.allowed_nodes == nullptr) {
    for (const Kind& kind : kinds_) count(kind.sample, kind.nodes);
  } else {
    for (const std::string& name : *shape.allowed_nodes) {
      if (const auto index = find(name)) count(nodes_[*index], nodes_[*index].removed ? 0 : 1);
    }
  }
  return capability;
}

bool Nodes::has_in_service(const Shape& shape) const {
  std::vector<int> of_type(types_.size());
  return std::ranges::any_of(nodes_, [&](const Node& node) {
    return node.service == Service::up && suits(node, shape) && node.capacity.covers(shape.each) &&
           ++of_type[shape.needs_one_type() ? node.gpu_type : kAnyType] == shape.nodes;
  });
}

void Nodes::refile(NodeIndex index) {
  Node& node = nodes_[index];
  int open = node.idle.gpus;
  int unprotected = 0;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.preemptibility <= Preemptibility::free) open += occupant.held.gpus;
    if (occupant.preemptibility == Preemptibility::unprotected) unprotected += occupant.held.gpus;
  }
  node.readiness = readiness_of(node);
  by_readiness_.file(index, std::to_underlying(node.readiness));
  const std::array offers{node.idle.gpus, open, open + unprotected};
  for (std::size_t depth = 0; depth < offers.size(); ++depth) {
    indexes_[depth].file(index, node.service == Service::up ? std::max(0, offers[depth]) : RoomIndex::kAbsent);
  }
}

void Nodes::count_kind(NodeIndex index, int change) {
  const Node& node = nodes_[index];
  GpuType& type = types_[node.gpu_type];
  type.nodes += change;
  type.gpus += change * node.capacity.gpus;
  type.rate = node.rate;
  const auto kind = std::ranges::find_if(kinds_, [&](const Kind& other) {
    return other.sample.capacity == node.capacity && other.sample.gpu_type == node.gpu_type &&
           other.sample.rate == node.rate;
  });
  if (kind == kinds_.end()) {
    kinds_.push_back({.sample = node, .nodes = change});
  } else {
    kind->nodes += change;
  }
}

}  // namespace bursar::core
