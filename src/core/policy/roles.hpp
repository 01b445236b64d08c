#pragma once

#include "core/policy/offer.hpp"

namespace bursar::core {

// Adds the pods of the job's roles, each where it costs least or where it was booked. False if one finds no room.
bool place_roles(const Ask& ask, std::span<const NodeIndex> booked, Placement& room);

}  // namespace bursar::core
