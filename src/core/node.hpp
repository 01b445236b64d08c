#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace bursar {

inline constexpr std::string_view kDefaultCluster = "main";

struct NodeSpec {
  std::string name;  // Unique across clusters.
  std::string cluster{kDefaultCluster};
  Resources resources;
  std::string gpu_type;
  std::string rack;

  bool operator==(const NodeSpec&) const = default;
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
