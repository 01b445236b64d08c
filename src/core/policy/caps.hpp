#pragma once

// The limits on what a budget, or a person in it, holds at once.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

bool has_cap(const Cluster& cluster, const LiveJob& job);
std::size_t runs_under_caps(const Cluster& cluster, const LiveJob& job);  // Those that it would exceed.

// A funded job need only fit beside the budget's other funded ones, since free runs give way to it.
std::optional<WaitCause> cap_in_the_way(const Cluster& cluster, const LiveJob& job);

// When enough runs can have been stopped for a booking, if they can: free ones, and funded ones too.
Time under_caps_by(const Cluster& cluster, const LiveJob& job);

// Adds the runs, on any node, that would keep the job over a cap.
void shed_runs(const Cluster& cluster, const LiveJob& job, Placement& room);

}  // namespace bursar::core
