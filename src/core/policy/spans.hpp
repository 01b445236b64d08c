#pragma once

// The plan over time. A node's room is taken by runs until their protections end, by bookings and drains from their
// beginnings, and on the nodes kept for debug jobs by all but short, small work. A job may start if it delays none.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// By when a job that has its room from `start` must have given it back: `start` itself if it cannot have it at all,
// and kNever if no span needs it.
Time free_until(const Cluster& cluster, const Node& node, JobIndex job, Time start);

// Whether a job that takes its room now, at once or after stopping others, leaves every span undisturbed.
bool delays_no_span(const Cluster& cluster, const Node& node, JobIndex job, bool at_once);

// While the debug lane is in use, the last few nodes that a debug job could soon have take only short, small work.
Time lane_in_use_until(const Cluster& cluster);
int nodes_for_debug(const Cluster& cluster);
void keep_nodes_for_debug(Cluster& cluster);

}  // namespace bursar::core
