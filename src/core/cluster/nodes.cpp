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

MilliGpus rate_of_type(const NodeSpec& node, const Settings& settings) {
  for (const auto& [name, rate] : settings.rates) {
    if (lower_case(name) == lower_case(node.gpu_type)) return rate;
  }
  return node.gpu_size;
}

Readiness readiness_of(const Node& node) {
  if (node.service != Service::up || node.is_planned || node.held_by_others.gpus >= node.capacity.gpus) {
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

Room all_of(const Resources& capacity, bool in_slots) {
  return Room::in_slots(capacity, in_slots && capacity.gpus > 0 ? kAnySlot >> (kMostSlots - capacity.gpus) : 0);
}

// Takes its pods out of what is left of each node. False if some find no room.
bool pack_role(const std::vector<Node>& nodes, const JobRole& role, TypeIndex type,
               std::vector<std::pair<Resources, NodeIndex>>& left) {
  int pods = role.count;
  for (auto& [room, node] : left) {
    if (!Nodes::suits(nodes[node], role, type)) continue;
    while (pods > 0 && room.covers(role.each)) {
      room -= role.each;
      --pods;
    }
  }
  return pods == 0;
}

}  // namespace

Resources Node::portion(int gpus) const {
  const Resources all = available();
  const auto part = [&](std::int32_t of) {
    return static_cast<std::int32_t>(scaled(of, gpus, std::max(gpus, all.gpus)));
  };
  return {.gpus = gpus, .millicpus = part(all.millicpus), .memory_mib = part(all.memory_mib)};
}

std::int64_t gpu_part_on(const Node& node, int gpu_memory_mib, std::int64_t whole) {
  if (gpu_memory_mib == 0 || gpu_memory_mib >= node.shareable_mib || node.is_sliced) return whole;
  return std::max<std::int64_t>(1, scaled(whole, gpu_memory_mib, node.shareable_mib));
}

MilliGpus rate_on(const Node& node, const Resources& each, int gpu_memory_mib) {
  const Resources& has = node.spec.resources;
  const MilliGpus whole = node.worth;
  MilliGpus rate = gpu_part_on(node, gpu_memory_mib, node.rate) * each.gpus;
  if (has.millicpus > 0) rate = std::max(rate, whole * each.millicpus / has.millicpus);
  if (has.memory_mib > 0) rate = std::max(rate, whole * each.memory_mib / has.memory_mib);
  return rate;
}

NodeIndex Nodes::set(const NodeSpec& spec, const Settings& settings) {
  const auto [found, added] = by_name_.try_emplace(spec.name, static_cast<NodeIndex>(nodes_.size()));
  const NodeIndex index = found->second;
  if (added) {
    nodes_.push_back({.index = index, .removed = true});
    losses_.emplace_back();
    for (Fresh& fresh : fresh_) fresh.listed.push_back(false);
  }
  if (spec.resources.gpus > 0) count_in_gpus();
  if (!nodes_[index].removed) count_kind(index, -1);

  change(index, [&](Node& node) {
    Resources capacity = spec.resources;
    if (capacity.millicpus == 0) capacity.millicpus = kUnrationed;
    if (capacity.memory_mib == 0) capacity.memory_mib = kUnrationed;
    // Its runs hold slots, so once it has had them it keeps them.
    const bool had_slots = !node.idle.slots.empty();
    const bool has_slots = had_slots || (spec.gpu_memory_mib > 0 && capacity.gpus <= kMostSlots);
    if (has_slots) capacity.gpus = std::min(capacity.gpus, kMostSlots);
    node.idle += all_of(capacity, has_slots) - all_of(node.capacity, had_slots);
    node.shareable_mib = has_slots ? spec.gpu_memory_mib : 0;
    node.is_sliced = spec.gpu_size < kOneGpu;
    node.capacity = capacity;
    node.gpu_type = std::max(kUnnamedType, intern_type(spec.gpu_type));
    node.rack = racks_.try_emplace(spec.rack, static_cast<std::uint32_t>(racks_.size())).first->second;
    node.rate = rate_of_type(spec, settings);
    node.worth = counts_gpus_ ? node.rate * capacity.gpus : spec.resources.millicpus;
    node.spec = spec;
    if (std::exchange(node.removed, false)) node.service = Service::up;
  });
  count_kind(index, 1);
  freshen(index);
  return index;
}

void Nodes::give_slots(NodeIndex index) {
  if (!nodes_[index].idle.slots.empty() || nodes_[index].capacity.gpus > kMostSlots) return;
  change(index, [](Node& node) { node.idle += all_of(node.capacity, true) - all_of(node.capacity, false); });
}

void Nodes::count_in_gpus() {
  if (std::exchange(counts_gpus_, true)) return;
  for (Node& node : nodes_) node.worth = 0;
  for (Kind& kind : kinds_) kind.sample.worth = 0;
}

void Nodes::remove(NodeIndex index) {
  if (!std::exchange(nodes_[index].removed, true)) count_kind(index, -1);
}

std::optional<NodeIndex> Nodes::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional{found->second};
}

std::vector<NodeIndex> Nodes::find_all(std::span<const std::string> names) const {
  std::vector<NodeIndex> found;
  for (const std::string& name : names) {
    if (const auto node = find(name)) found.push_back(*node);
  }
  return found;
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
    const MilliGpus rate =
        (rate_on(node, shape.each, shape.gpu_memory_mib) * shape.nodes) + (node.rate * shape.role_gpus);
    capability.largest_part =
        std::max(capability.largest_part, gpu_part_on(node, shape.gpu_memory_mib, node.spec.gpu_size));
    capability.least_rate = capability.nodes == 0 ? rate : std::min(capability.least_rate, rate);
    int& together = of_type[shape.needs_one_type() ? node.gpu_type : kAnyType];
    together += nodes;
    capability.nodes = std::max(capability.nodes, together);
  };
  if (shape.tie.node != kAnyNode) {
    count(nodes_[shape.tie.node], 1);
  } else if (shape.allowed_nodes == nullptr) {
    for (const Kind& kind : kinds_) count(kind.sample, kind.nodes);
  } else {
    for (const std::string& name : *shape.allowed_nodes) {
      if (const auto index = find(name)) count(nodes_[*index], nodes_[*index].removed ? 0 : 1);
    }
  }
  return capability;
}

bool Nodes::could_hold_roles(const Shape& shape, bool in_service) const {
  if (shape.roles == nullptr) return true;
  if (shape.gpu_type == kAnyType && shape.each.gpus > 0) {  // Its roles then have the type of the rest.
    Shape typed = shape;
    for (typed.gpu_type = kUnnamedType; typed.gpu_type < types_.size(); ++typed.gpu_type) {
      if (could_hold_roles(typed, in_service)) return true;
    }
    return false;
  }
  std::vector<std::pair<Resources, NodeIndex>> left;
  for (const Node& node : nodes_) {
    if (in_service ? node.service == Service::up : !node.removed) left.emplace_back(node.capacity, node.index);
  }
  std::ranges::sort(left);
  int missing = shape.nodes;
  for (auto& [room, node] : left) {
    if (missing == 0 || !suits(nodes_[node], shape) || !room.covers(shape.each)) continue;
    room -= shape.each;
    --missing;
  }
  if (missing > 0) return false;
  return std::ranges::all_of(*shape.roles,
                             [&](const JobRole& role) { return pack_role(nodes_, role, shape.gpu_type, left); });
}

bool Nodes::has_in_service(const Shape& shape) const {
  if (!could_hold_roles(shape, true)) return false;
  std::vector<int> of_type(types_.size());
  return std::ranges::any_of(nodes_, [&](const Node& node) {
    return node.service == Service::up && suits(node, shape) && node.capacity.covers(shape.each) &&
           ++of_type[shape.needs_one_type() ? node.gpu_type : kAnyType] == shape.nodes;
  });
}

void Nodes::refile(NodeIndex index) {
  Node& node = nodes_[index];
  Room open = node.idle;
  Room unprotected;
  std::optional<Losses> least;
  for (const Occupant& occupant : node.occupants) {
    if (occupant.preemptibility <= Preemptibility::free) open += occupant.held;
    if (occupant.preemptibility != Preemptibility::unprotected) continue;
    unprotected += occupant.held;
    const Losses own{occupant.least_loss, occupant.least_loss / std::max(1, occupant.held.gpus())};
    least = least ? Losses{std::min(least->of_a_run, own.of_a_run), std::min(least->per_gpu, own.per_gpu)} : own;
  }
  losses_[index] = least.value_or(Losses{});
  node.is_planned =
      std::ranges::any_of(node.spans, [&](const Span& span) { return span.job || span.begin <= horizon_; });
  node.is_reserved = std::ranges::any_of(node.spans, &Span::open);
  node.readiness = readiness_of(node);
  by_readiness_.file(index, std::to_underlying(node.readiness));
  for (std::size_t nth = 0; nth < open_if_ready_.size(); ++nth)
    open_if_ready_[nth].file(index,
                             std::to_underlying(node.readiness) > nth ? std::max(0, open.gpus()) : RoomIndex::kAbsent);
  const std::array offers{node.idle.gpus(), open.gpus(), (unprotected += open).gpus()};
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
           other.sample.rate == node.rate && other.sample.shareable_mib == node.shareable_mib &&
           other.sample.spec.gpu_size == node.spec.gpu_size;
  });
  if (kind == kinds_.end()) {
    kinds_.push_back({.sample = node, .nodes = change});
  } else {
    kind->nodes += change;
  }
}

}  // namespace bursar::core
