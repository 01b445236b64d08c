#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/cluster/live_job.hpp"
#include "core/cluster/room_index.hpp"
#include "core/node.hpp"
#include "core/settings.hpp"

namespace bursar::core {

// How firmly a job holds its room, from the loosest.
enum class Preemptibility : std::uint8_t {
  leaving,  // Told to stop, or sure to be: its room is anyone's to inherit.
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

// How soon a debug job could have a whole node, and at what cost.
enum class Readiness : std::uint8_t {
  short_work,  // It holds nothing but free runs and those of a debug job's size and length.
  stoppable,   // And others that are past their protection, and on this node alone.
  taken,       // Any other: it holds a long protection or a gang, or is booked, held by others or out of service.
};

// idle + held_by_others + Σ occupants' held = capacity
struct Node {
  Resources idle;
  TypeIndex gpu_type = kAnyType;
  std::vector<Occupant> occupants;
  std::optional<JobIndex> booked_for;
  Time drain_by = kNever;
  Service service = Service::up;
  bool removed = false;
  bool fresh = false;
  Readiness readiness = Readiness::taken;
  std::uint32_t rack = 0;
  MilliGpus rate = kOneGpu;
  Resources capacity;
  Resources held_by_others;
  NodeSpec spec;
};

// What a job must displace to get a node's room. Each includes the ones before it.
enum class Depth : std::uint8_t {
  idle,
  open,         // Leaving and free runs.
  unprotected,  // Runs past their protection.
};

// The nodes that could ever hold a shape.
struct Capability {
  int nodes = 0;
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
  [[nodiscard]] int count(Readiness readiness) const { return by_readiness_[static_cast<std::size_t>(readiness)]; }

  // The only way to change a node, so that the indexes follow.
  template <typename Change>
  void change(NodeIndex index, Change apply) {
    apply(nodes_[index]);
    refile(index);
  }

  // A fresh node may have gained room since the last pass. A job that found none then need look only at these.
  void freshen(NodeIndex index);
  [[nodiscard]] bool any_fresh() const { return !fresh_.empty(); }
  void take_fresh(std::vector<NodeIndex>& into);

  TypeIndex intern_type(std::string_view name);
  [[nodiscard]] std::optional<TypeIndex> find_type(std::string_view name) const;

  [[nodiscard]] static bool suits(const Node& node, const Shape& shape) {
    return (shape.gpu_type == kAnyType || shape.gpu_type == node.gpu_type) &&
           (shape.allowed_nodes == nullptr || std::ranges::binary_search(*shape.allowed_nodes, node.spec.name));
  }
  [[nodiscard]] Capability capability(const Shape& shape) const;

 private:
  void refile(NodeIndex index);
  void count_kind(NodeIndex index, int change);

  struct Kind {
    Node sample;
    int nodes = 0;
  };

  std::vector<Node> nodes_;
  std::array<RoomIndex, 3> indexes_;
  std::array<int, 3> by_readiness_{};
  std::vector<NodeIndex> fresh_;
  std::vector<Kind> kinds_;
  std::map<std::string, NodeIndex, std::less<>> by_name_;
  std::map<std::string, TypeIndex, std::less<>> types_;
  std::map<std::string, std::uint32_t, std::less<>> racks_;
};

// What `each` costs on this node: its dominant resource, in GPUs, at the node's rate.
MilliGpus rate_on(const Node& node, const Resources& each);

}  // namespace bursar::core
