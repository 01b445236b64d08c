#pragma once

// Room that a long job is not given, although it would fit, because protecting it there for hours would
// shut out others. Like a booked node, that room keeps working: it takes free jobs and short ones.

#include <optional>

#include "core/cluster/cluster.hpp"

namespace bursar::core {

int nodes_kept_for_lane(const Cluster& cluster);

// How many of the nodes without a long run the job may take. The rest are kept for the debug lane.
int short_only_nodes_open_to(const Cluster& cluster, const LiveJob& job);
bool is_kept_from(const Cluster& cluster, const LiveJob& job, const Node& node);

// Why the job may not have room on this node on its turn, if there is a reason.
std::optional<WaitReason> holdback(const Cluster& cluster, const LiveJob& job, const Node& node);

// Notes the budget's largest one-node job that has waited long, for overdrawn budgets to give way to.
void review_overdue(Cluster& cluster, AccountIndex account);

}  // namespace bursar::core
