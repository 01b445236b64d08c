#pragma once

#include <string>
#include <vector>

#include "engine/local/run/run_plan.hpp"

namespace bursar {

// Names for the run's nodes at which its processes can reach each other, since scripts take MASTER_ADDR from them.
// For logical nodes, this process and its children get an /etc/hosts of their own, or else loopback addresses.
std::vector<std::string> reachable_node_names(const RunPlan& plan);

}  // namespace bursar
