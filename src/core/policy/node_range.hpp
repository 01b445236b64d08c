#pragma once

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// A job with a range of nodes waits, and is booked, at its least size. Given room for that, this resizes it to the most
// that it can have now, or by the time of a booking that is due, and returns the room for it.
Placement grow(Cluster& cluster, const LiveJob& job, const Placement& least, std::optional<Time> by);

}  // namespace bursar::core
