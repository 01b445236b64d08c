#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/cluster/live_job.hpp"
#include "core/cluster/room_index.hpp"
#include "core/node.hpp"
#include "core/settings.hpp"

namespace bursar::core {

// How readily a job's room can be taken from it, from the most.
enum class Preemptibility : std::uint8_t {
  leaving,  // Told to stop, or sure to be: its room is anyone's to take over.
  free,
  unprotected,  // Funded, and past its protection.
  guaranteed,   // Protected, or clearing.
  stuck,        // Would not die.
};

// A job's place on one node.
struct Occupant {
  JobIndex job = 0;
  AccountIndex account = 0;
  Preemptibility preemptibility = Preemptibility::guaranteed;
  bool exceeds_debug = false;
  bool is_gang = false;
  bool has_saved = false;  // So that a search of every node need not look up the jobs that have not.
  Room held;               // When leaving: the part that no successor has yet.
  Time stoppable;          // When it was signalled, or else may first be.
  Duration grace{};
  Charge least_loss = 0;  // Of the whole job.

  [[nodiscard]] Time gone_by(Time now) const {
    if (preemptibility == Preemptibility::stuck) return kNever;
    return preemptibility == Preemptibility::leaving ? std::max(now, stoppable + grace)
                                                     : std::max(now, stoppable) + grace;
  }
};

// How soon a debug job could have a whole node.
enum class Readiness : std::uint8_t {
  taken,       // It holds a long protection or a gang, has a span, or is held by others or out of service.
  stoppable,   // Its long or large runs are past their protection, and on this node alone.
  short_work,  // It holds nothing but free runs and those of a debug job's size and length.
};

// Room that is promised from `begin` until `end`: to a booked job, to a reservation, or with neither to maintenance.
struct Span {
  Time begin;
  Time end = kNever;
  std::optional<JobIndex> job;
  std::optional<ReservationId> reservation;
  Resources amount;
  bool exclusive = false;  // Nothing else may overlap it.
  bool open = false;       // Its reservation's jobs may take room now.

  [[nodiscard]] bool is_maintenance() const { return !job && !reservation; }
};

// idle + held_by_others + suspended_mib + Σ occupants' held = capacity
struct alignas(kCacheLine) Node {
  Room idle;
  NodeIndex index = 0;
  TypeIndex gpu_type = kUnnamedType;
  std::vector<Occupant> occupants;
  std::vector<Span> spans;   // In order of their beginnings.
  int shareable_mib = 0;     // Of each GPU; zero if it takes no parts.
  bool is_sliced = false;    // Its GPUs are MIG instances.
  bool is_planned = false;   // It has a span that a job which starts now could run into.
  bool is_reserved = false;  // It has an open span.
  Service service = Service::up;
  bool removed = false;
  Readiness readiness = Readiness::taken;
  std::uint32_t rack = 0;
  MilliGpus rate = kOneGpu;
  MilliGpus worth = 0;  // What all of it is charged at.
  Resources capacity;
  Resources held_by_others;
  Room others_room;  // The same, in slots.
  int suspended_mib = 0;
  std::vector<Maintenance> maintenance;
  NodeSpec spec;

  void add(const Span& span) { spans.insert(std::ranges::upper_bound(spans, span.begin, {}, &Span::begin), span); }

  // What is left for jobs.
  [[nodiscard]] Resources available() const {
    return capacity - held_by_others - Resources{.memory_mib = suspended_mib};
  }
  [[nodiscard]] Duration longest_grace() const {
    return occupants.empty() ? Duration{} : std::ranges::max_element(occupants, {}, &Occupant::grace)->grace;
  }
  // So many of its GPUs, with their proportion of the rest.
  [[nodiscard]] Resources portion(int gpus) const;
  // A reservation's part of the memory follows what suspended jobs leave.
  [[nodiscard]] Resources amount_of(const Span& span) const {
    return span.reservation ? portion(span.amount.gpus) : span.amount;
  }
};

// What a job must displace to get a node's room. Each includes the ones before it.
enum class Depth : std::uint8_t {
  idle,
  open,         // Leaving and free runs.
  unprotected,  // Runs past their protection.
};

struct GpuType {
  std::string name;  // In lower case.
  int nodes = 0;
  int gpus = 0;
  int asked = 0;  // By name, by waiting and running jobs.
  MilliGpus rate = kOneGpu;
};

// The nodes that could ever hold a shape.
struct Capability {
  int nodes = 0;             // That it could use together.
  MilliGpus least_rate = 0;  // For the whole job.
  MilliGpus largest_part = 0;
};

// A cluster's nodes, and the indexes that keep a pass from looking at all of them.
class Nodes {
 public:
  NodeIndex set(const NodeSpec& spec, const Settings& settings);
  void remove(NodeIndex index);
  void give_slots(NodeIndex index);  // What its runs hold becomes a debt, until they are given theirs.
  // Until it has had a GPU, a cluster counts CPUs in their place.
  void count_in_gpus();
  [[nodiscard]] bool counts_gpus() const { return counts_gpus_; }
  // Spans that begin after this are too far off to matter to a start. A node is refiled when it is next changed.
  void set_horizon(Time horizon) { horizon_ = horizon; }

  [[nodiscard]] std::optional<NodeIndex> find(std::string_view name) const;
  [[nodiscard]] std::vector<NodeIndex> find_all(std::span<const std::string> names) const;  // Those that it has.
  [[nodiscard]] const std::vector<Node>& all() const { return nodes_; }
  [[nodiscard]] const Node& operator[](NodeIndex index) const { return nodes_[index]; }
  [[nodiscard]] const RoomIndex& index(Depth depth) const { return indexes_[static_cast<std::size_t>(depth)]; }
  [[nodiscard]] int in_service() const { return index(Depth::idle).counts().at_least(0); }
  [[nodiscard]] const RoomIndex& by_readiness() const { return by_readiness_; }  // Filed under that, not their GPUs.
  [[nodiscard]] int at_least(Readiness readiness) const {
    return by_readiness_.counts().at_least(std::to_underlying(readiness));
  }
  [[nodiscard]] int at_least(Readiness readiness, int open_gpus) const {
    return open_if_ready_[std::to_underlying(readiness) - 1].counts().at_least(open_gpus);
  }

  // A lower bound on what the funded runs would lose that must be stopped for the node to offer so many GPUs.
  [[nodiscard]] Charge least_loss(NodeIndex node, int gpus) const {
    const int lacking = gpus - index(Depth::open).gpus_on(node);
    return lacking > 0 ? std::max(losses_[node].of_a_run, lacking * losses_[node].per_gpu) : 0;
  }

  // The only way to change a node, so that the indexes follow.
  template <typename Change>
  void change(NodeIndex index, Change apply) {
    apply(nodes_[index]);
    refile(index);
    ++changes_;
  }
  [[nodiscard]] std::uint64_t changes() const { return changes_; }

  // A fresh node may have gained room since the last pass. A job that found none then need look only at these.
  void freshen(NodeIndex index) {
    freshen_for(false, index);
    freshen_for(true, index);
  }
  void freshen_for(bool funded, NodeIndex index);
  [[nodiscard]] bool any_fresh(bool funded) const { return !fresh_[funded ? 1 : 0].nodes.empty(); }
  std::vector<NodeIndex> take_fresh(bool funded);

  TypeIndex intern_type(std::string_view name);
  [[nodiscard]] std::optional<TypeIndex> find_type(std::string_view name) const;
  [[nodiscard]] const std::vector<GpuType>& types() const { return types_; }  // By TypeIndex.
  void count_asked(TypeIndex type, int gpus) { types_[type].asked += gpus; }

  [[nodiscard]] static bool suits(const Node& node, const Shape& shape, TypeIndex only = kAnyType) {
    return (only == kAnyType || only == node.gpu_type) &&
           (shape.gpu_type <= kMixedTypes || shape.gpu_type == node.gpu_type) &&
           shape.gpu_memory_mib <= node.shareable_mib &&
           (!node.is_sliced || shape.each.gpus == 0 || shape.gpu_memory_mib > 0 || shape.gpu_type == node.gpu_type) &&
           (shape.tie.node == kAnyNode || shape.tie.node == node.index) &&
           (shape.allowed_nodes == nullptr || std::ranges::binary_search(*shape.allowed_nodes, node.spec.name));
  }
  [[nodiscard]] static bool suits(const Node& node, const JobRole& role, TypeIndex type) {
    return (role.each.gpus == 0 || (type <= kMixedTypes ? !node.is_sliced : type == node.gpu_type)) &&
           (role.allowed_nodes.empty() || std::ranges::binary_search(role.allowed_nodes, node.spec.name));
  }
  [[nodiscard]] bool could_hold_roles(const Shape& shape, bool in_service) const;  // Beside the rest, were they empty.
  [[nodiscard]] bool has_in_service(const Shape& shape) const;  // Enough nodes that could hold it, were they empty.
  [[nodiscard]] Capability capability(const Shape& shape) const;

 private:
  void refile(NodeIndex index);
  void count_kind(NodeIndex index, int change);

  struct Fresh {
    std::vector<NodeIndex> nodes;
    std::vector<bool> listed;
  };
  // The least, among a node's runs that are past their protection.
  struct Losses {
    Charge of_a_run = 0;
    Charge per_gpu = 0;
  };
  struct Kind {
    Node sample;
    int nodes = 0;
  };

  std::vector<Node> nodes_;
  std::vector<Losses> losses_;
  std::array<RoomIndex, 3> indexes_;
  RoomIndex by_readiness_;
  std::array<RoomIndex, 2> open_if_ready_;  // The nodes that are at least stoppable, and those with short work.
  std::uint64_t changes_ = 0;
  bool counts_gpus_ = false;
  Time horizon_;
  std::array<Fresh, 2> fresh_;  // For free jobs, and for funded ones.
  std::vector<Kind> kinds_;
  std::map<std::string, NodeIndex, std::less<>> by_name_;
  std::vector<GpuType> types_{{}, {.name = std::string{kMixedGpuTypes}}, {}};
  std::map<std::string, std::uint32_t, std::less<>> racks_;
};

// What `each` costs on this node: its dominant resource, in GPUs, at the node's rate.
MilliGpus rate_on(const Node& node, const Resources& each, int gpu_memory_mib = 0);

// The part of one of its GPUs that so much of that GPU's memory is, out of `whole`. A MIG instance is never divided.
std::int64_t gpu_part_on(const Node& node, int gpu_memory_mib, std::int64_t whole);

}  // namespace bursar::core
