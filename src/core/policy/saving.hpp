#pragma once

// A busy budget's small jobs keep it from ever covering a large one, unless it saves up.

#include "core/cluster/cluster.hpp"

namespace bursar::core {

// Decides whether the budget saves up for the job at its head.
void review_saving(Cluster& cluster, AccountIndex account);

}  // namespace bursar::core
