#pragma once

// Promises of GPUs at a stated time. One has nodes from when it is made, which shows that it can be kept. They are
// chosen again once no run that is protected could outlast the wait, since by then any node will do.

#include <expected>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// For one that the cluster already has, this only checks that its nodes are free until the new end.
std::expected<LiveReservation, ReservationRefusal> plan_reservation(const Cluster& cluster, const Reservation& wanted);

// Settles and replaces their nodes, and stops the funded runs that are in the way of those that are about to begin.
void serve_reservations(Cluster& cluster);

}  // namespace bursar::core
