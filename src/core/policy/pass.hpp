#pragma once

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// Serves, in order: booked jobs, the debug lane, budgets by their turns, and free jobs. Decisions go to cluster.plan.
void run_pass(Cluster& cluster);

// When a pass may have something to do without any event.
Time next_pass(const Cluster& cluster);

}  // namespace bursar::core
