#pragma once

#include <optional>
#include <vector>

#include "core/cluster/handover.hpp"
#include "core/policy/node_offer.hpp"

namespace bursar::core {

// Picks a job's nodes from their offers: the cheapest victims, none that is not needed, and the fewest racks.
std::optional<Placement> assemble_gang(const Cluster& cluster, const Ask& ask, std::vector<NodeOffer> offers);

Placement room_of(const Cluster& cluster, const Ask& ask, std::vector<NodeIndex> nodes,
                  const std::vector<JobIndex>& victims);

}  // namespace bursar::core
