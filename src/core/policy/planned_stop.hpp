#pragma once

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// The stop that a run can be warned of: for a drain, maintenance, a reservation or a booking.
std::optional<Stop> planned_stop(const Cluster& cluster, const LiveJob& run);

}  // namespace bursar::core
