#pragma once

// Where a job goes, and who must make way.

#include <optional>
#include <span>

#include "core/cluster/handover.hpp"
#include "core/policy/node_offer.hpp"

namespace bursar::core {

// Idle GPUs if there are enough, else those of free runs, else the cheapest funded victims.
std::optional<Placement> find_room(const Cluster& cluster, Ask ask);

// The same, among the given nodes only.
std::optional<Placement> find_room_among(const Cluster& cluster, const Ask& ask, std::span<const NodeIndex> nodes);

}  // namespace bursar::core
