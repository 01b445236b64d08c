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
  Resources held;  // When leaving: the part that no successor has yet.
  Time stoppable;  // When it was signalled, or else may first be.
  Duration grace{};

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

// Room that is promised from `begin` until `end`: to a booked job, or with no job the whole node, as for a drain.
struct Span {
  Time begin;
  Time end = kNever;
  std::optional<JobIndex> job;
  Resources amount;
};

// idle + held_by_others + Σ occupants' held = capacity
struct Node {
  Resources idle;
  TypeIndex gpu_type = kUnnamedType;
  std::vector<Occupant> occupants;
  std::vector<Span> spans;  // In order of their beginnings.
  Time drain_by = kNever;
  Service service = Service::up;
  bool removed = false;
  Readiness readiness = Readiness::taken;
  std::uint32_t rack = 0;
  MilliGpus rate = kOneGpu;
  Resources capacity;
  Resources held_by_others;
  NodeSpec spec;

  void add(const Span& span) { spans.insert(std::ranges::upper_bound(spans, span.begin, {}, &Span::begin), span); }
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
};

// A cluster's nodes, and the indexes that keep a pass from looking at all of them.
class Nodes {
 public:
  NodeIndex set(const NodeSpec& spec, const Settings& settings);
  void remove(NodeIndex index);

  [[nodiscard]] std::optional<NodeIndex> find(std::string_view name) const;
  [[nodiscard]] const std::vector<Node>& all() const { return nodes_; }
  [[nodiscard]] const Node& operator[](NodeIndex index) const { return nodes_[index]; }
  [[nodiscard]] const RoomIndex& index(Depth depth) const { return indexes_[static_cast<std::size_t>(depth)]; }
  [[nodiscard]] int in_service() const { return index(Depth::idle).counts().at_least(0); }
  [[nodiscard]] const RoomIndex& by_readiness() const { return by_readiness_; }  // Filed under that, not their GPUs.
  [[nodiscard]] int at_least(Readiness readiness) const {
    return by_readiness_.counts().at_least(std::to_underlying(readiness));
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
           (shape.allowed_nodes == nullptr || std::ranges::binary_search(*shape.allowed_nodes, node.spec.name));
  }
  [[nodiscard]] bool has_in_service(const Shape& shape) const;  // Enough nodes that could hold it, were they empty.
  [[nodiscard]] Capability capability(const Shape& shape) const;

 private:
  void refile(NodeIndex index);
  void count_kind(NodeIndex index, int change);

  struct Fresh {
    std::vector<NodeIndex> nodes;
    std::vector<bool> listed;
  };
  struct Kind {
    Node sample;
    int nodes = 0;
  };

  std::vector<Node> nodes_;
  std::array<RoomIndex, 3> indexes_;
  RoomIndex by_readiness_;
  std::uint64_t changes_ = 0;
  std::array<Fresh, 2> fresh_;  // For free jobs, and for funded ones.
  std::vector<Kind> kinds_;
  std::map<std::string, NodeIndex, std::less<>> by_name_;
  std::vector<GpuType> types_{{}, {.name = std::string{kMixedGpuTypes}}, {}};
  std::map<std::string, std::uint32_t, std::less<>> racks_;
};

// What `each` costs on this node: its dominant resource, in GPUs, at the node's rate.
MilliGpus rate_on(const Node& node, const Resources& each);

}  // namespace bursar::core
