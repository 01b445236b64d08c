#pragma once

// What reservations leave to a job: to one that runs in them, and to one that shares a node with them.

#include "core/policy/offer.hpp"

namespace bursar::core {

// Why a job could never run in the reservation that it names, if it could not.
std::optional<std::string> misfit_in_reservation(const Cluster& cluster, const JobRequest& job);

bool is_open_in(const LiveReservation& own, const Ask& ask, const Node& node);

// On a node that open reservations divide, once the victims have gone.
bool fits_its_side(const Ask& ask, const Node& node, Need need, const JobSet& victims);

}  // namespace bursar::core
