#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/units.hpp"
#include "engine/kubernetes/objects/workload.hpp"

namespace bursar::kube {

// A job takes the same on each of its nodes.
struct Shape {
  int nodes = 1;
  Resources each;

  bool operator==(const Shape&) const = default;
};

// The shape that holds all of these pods in the fewest GPUs, and then on the fewest nodes, of those that enough of
// `nodes` could hold. If there is none, it has as few pods on each node as can be.
Shape pack(const std::vector<Role>& roles, std::span<const Resources> nodes, std::optional<int> pods_per_node);

bool kept_apart(const std::vector<Role>& roles);

}  // namespace bursar::kube
