#pragma once

#include "core/policy/offer.hpp"

namespace bursar::core {

// Adds from a pool of nodes and their costs, in order of preference, until there are `count` or no more to add.
using Pool = std::vector<std::pair<NodeIndex, Charge>>;
void add_in_fewest_racks(const Cluster& cluster, const Pool& pool, int count, std::vector<NodeIndex>& nodes);

// From enough offers: the cheapest victims, none that is not needed, and the fewest racks.
Placement place_gang(const Ask& ask, const Offers& offers);

// A large victim chosen last may clear enough nodes by itself. So this spares whoever it can, costliest first, while
// `count` of the nodes still hold their pods, and drops those that do not.
using Pods = std::map<NodeIndex, Resources>;  // What a job takes of each node.
void spare_needless(Ask ask, Pods& pods, std::size_t count, JobSet& victims);

}  // namespace bursar::core
