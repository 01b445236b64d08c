#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace bursar {

inline constexpr std::string_view kDefaultCluster = "main";

struct NodeSpec {
  std::string name;  // Unique in its cluster.
  std::string cluster{kDefaultCluster};
  Resources resources;
  std::string gpu_type;
  std::string rack;

  bool operator==(const NodeSpec&) const = default;
};

// Names a node in a call. The cluster may be left out where no two have a node of one name, as in a scenario.
struct NodeRef {
  std::string_view cluster;
  std::string_view name;

  NodeRef(std::string_view in_cluster, std::string_view node) : cluster{in_cluster}, name{node} {}
  // NOLINTBEGIN(google-explicit-constructor)
  NodeRef(const NodeSpec& node) : NodeRef{node.cluster, node.name} {}
  NodeRef(const std::convertible_to<std::string_view> auto& node) : name{node} {}
  // NOLINTEND(google-explicit-constructor)
};

enum class Service : std::uint8_t {
  up,
  draining,  // Takes no new work; each run is stopped when its protection ends.
  down,      // Dead: its runs are stopped at once, on all their nodes.
};

std::string_view name_of(Service service);

struct NodeStatus {
  NodeSpec spec;
  Service service = Service::up;
  std::optional<Time> drain_by;
  Resources idle;
  Resources held_by_others;
  std::vector<JobId> jobs;  // Running or stopping here.
  std::vector<JobId> booked_for;
};

}  // namespace bursar
