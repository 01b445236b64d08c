#pragma once

// From room that has been found to a start.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// Whether the room would be clear by the time promised to the job, and before its reservation ends.
bool is_in_time(const Cluster& cluster, const LiveJob& job, const Placement& room);

StopReason stop_reason(const Cluster& cluster, const LiveJob& job, const LiveJob& run, bool through_lane);
void take_room(Cluster& cluster, const LiveJob& job, Placement room);

// The same, at the largest size that a range of nodes can have now or `by` then. It also records the harm done.
void start(Cluster& cluster, const LiveJob& job, Placement room, std::optional<Time> by = {});

}  // namespace bursar::core
