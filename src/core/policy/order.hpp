#pragma once

// Whose turn it is. Nothing here knows about nodes.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// Budgets that are owed now, the emptiest first; then down the tree to the lowest standing at each level; last,
// budgets that are saving up.
bool budget_goes_first(const Cluster& cluster, AccountIndex left, AccountIndex right);

// Within a budget: a job put first, then the person who has used least, then that person's priority, then age.
bool job_goes_first(const Cluster& cluster, const LiveJob& left, const LiveJob& right);

// What a person has used of the budget; for a free job, the free GPUs that they hold.
Charge weight_of_owner(const Cluster& cluster, const LiveJob& job);

JobIndex head_of(const Cluster& cluster, const Line& line);

}  // namespace bursar::core
