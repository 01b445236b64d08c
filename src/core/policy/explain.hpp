#pragma once

// Answers about a cluster, from the same functions that decide.

#include "core/cluster/cluster.hpp"
#include "core/views.hpp"

namespace bursar::core {

WaitReason wait_reason(const Cluster& cluster, const LiveJob& job);
WaitExplanation explain_wait(const Cluster& cluster, const LiveJob& job);
Exposure exposure(const Cluster& cluster, const LiveJob& run);

// The waiting jobs, in the order that a pass would try them if none could start.
std::vector<JobIndex> queue_order(const Cluster& cluster);

BudgetStatus budget_status(const Cluster& cluster, BudgetId budget);

}  // namespace bursar::core
