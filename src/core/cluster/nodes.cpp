#include "core/cluster/nodes.hpp"

#include <algorithm>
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
  if (node.service != Service::up || node.booked_for || node.held_by_others.gpus >= node.capacity.gpus) {
    return Readiness::taken;
  }
  Readiness readiness = Readiness::short_work;
  for (const Occupant& occupant : node.occupants) {
    if (!occupant.exceeds_debug || occupant.preemptibility == Preemptibility::leaving) continue;
    if (occupant.preemptibility != Preemptibility::unprotected || occupant.is_gang) return Readiness::taken;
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
    ++by_readiness_[static_cast<std::size_t>(Readiness::taken)];
  }
  if (!nodes_[index].removed) count_kind(index, -1);

  change(index, [&](Node& node) {
    Resources capacity = spec.resources;
    if (capacity.millicpus == 0) capacity.millicpus = kUnrationed;
    if (capacity.memory_mib == 0) capacity.memory_mib = kUnrationed;
    node.idle += capacity - node.capacity;
    node.capacity = capacity;
    node.gpu_type = intern_type(spec.gpu_type);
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

void Nodes::freshen(NodeIndex index) {
  if (!std::exchange(nodes_[index].fresh, true)) fresh_.push_back(index);
}

void Nodes::take_fresh(std::vector<NodeIndex>& into) {
  for (const NodeIndex index : fresh_) {
    nodes_[index].fresh = false;
    if (nodes_[index].service == Service::up) into.push_back(index);
  }
  fresh_.clear();
}

TypeIndex Nodes::intern_type(std::string_view name) {
  if (name.empty()) return kAnyType;
  return types_.try_emplace(lower_case(name), static_cast<TypeIndex>(types_.size() + 1)).first->second;
}

std::optional<TypeIndex> Nodes::find_type(std::string_view name) const {
  if (name.empty()) return kAnyType;
  const auto found = types_.find(lower_case(name));
  return found == types_.end() ? std::nullopt : std::optional{found->second};
}

Capability Nodes::capability(const Shape& shape) const {
  Capability capability;
  const auto count = [&](const Node& node, int nodes) {
    if (nodes == 0 || !suits(node, shape) || !node.capacity.covers(shape.each)) return;
    const MilliGpus rate = rate_on(node, shape.each) * shape.nodes;
    capability.least_rate = capability.nodes == 0 ? rate : std::min(capability.least_rate, rate);
    capability.nodes += nodes;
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

void Nodes::refile(NodeIndex index) {
  Node& node = nodes_[index];
  int open = node.idle.gpus;
  int exposed = 0;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.preemptibility <= Preemptibility::free) open += occupant.held.gpus;
    if (occupant.preemptibility == Preemptibility::unprotected) exposed += occupant.held.gpus;
  }
  --by_readiness_[static_cast<std::size_t>(node.readiness)];
  node.readiness = readiness_of(node);
  ++by_readiness_[static_cast<std::size_t>(node.readiness)];
  const std::array offers{node.idle.gpus, open, open + exposed};
  for (std::size_t depth = 0; depth < offers.size(); ++depth) {
    indexes_[depth].file(index, node.service == Service::up ? std::max(0, offers[depth]) : RoomIndex::kAbsent);
  }
}

void Nodes::count_kind(NodeIndex index, int change) {
  const Node& node = nodes_[index];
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
