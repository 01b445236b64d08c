#pragma once

#include "core/policy/placement.hpp"

namespace bursar::core {

// Serves, in order: reservations, booked jobs, the debug lane, funded jobs and free ones. It decides into the plan.
void run_pass(Cluster& cluster);
Time next_pass(const Cluster& cluster);  // When there may be something to do without any event.

// What a pass does with a job on its turn in a queue, if it asks for `each`: where it starts, or why it does not.
std::expected<Placement, Rejection> try_job(const Cluster& cluster, QueueKind queue, const LiveJob& job, Resources each,
                                            FeasibilityFilter* filter = nullptr);

}  // namespace bursar::core
