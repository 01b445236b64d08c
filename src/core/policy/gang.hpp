#pragma once

// Placing a job of several pods.

#include "core/policy/offer.hpp"

namespace bursar::core {

// Adds from `pool`, which is in order of preference, until there are `count` nodes or no more to add.
void add_in_fewest_racks(const Cluster& cluster, std::span<const NodeIndex> pool, int count,
                         std::vector<NodeIndex>& nodes);

// From enough offers: the cheapest victims, none that is not needed, and the fewest racks.
Placement place_gang(const Ask& ask, const std::vector<Offer>& offers);

// Adds the pods of the job's roles, each where it costs least or where it was booked. False if one finds no room.
bool place_roles(const Ask& ask, std::span<const NodeIndex> booked, Placement& room);

}  // namespace bursar::core
