#pragma once

// Where a job goes, and who must make way.

#include <expected>

#include "core/policy/feasibility.hpp"

namespace bursar::core {

// The types of GPU to try for a job, in order: first the one that others ask for least, for how much of it there is.
std::vector<TypeIndex> types_to_try(const Cluster& cluster, const Shape& shape);

// Idle GPUs if there are enough, else those of free runs, else the cheapest funded victims. A filter makes it quicker.
std::expected<Placement, Rejection> find_room(Ask ask, FeasibilityFilter* filter = nullptr);

// The cheapest room among the given nodes only. The pods of roles go anywhere, unless theirs are given too.
std::optional<Placement> find_room_among(const Ask& ask, std::span<const NodeIndex> nodes,
                                         std::span<const NodeIndex> role_nodes = {});

}  // namespace bursar::core
