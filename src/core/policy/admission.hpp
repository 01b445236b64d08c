#pragma once

#include <expected>
#include <span>

#include "core/cluster/cluster.hpp"
#include "core/scheduler.hpp"

namespace bursar::core {

bool may_use(const Cluster& cluster, const JobRequest& job);
// The cluster of its reservation or of its suspended processes, if it has either.
const Cluster* home_of(std::span<const Cluster> clusters, const JobRequest& job);
std::optional<std::string> breach_of_limits(const Settings& settings, const JobRequest& job);  // On runtime and grace.

// Whether the job may use this cluster, and its nodes could hold it if they were empty.
bool could_run(const Cluster& cluster, const JobRequest& job);

// Refuses a job that could never run as it asks, so that it never waits in vain or holds others up.
std::expected<Admission, Refusal> check_job(std::span<const Cluster> clusters, const Settings& settings,
                                            const BudgetTree& budgets, const JobRequest& job);

}  // namespace bursar::core
