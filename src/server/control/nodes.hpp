#pragma once

// Nodes are stored as their engines last reported them, so that runs can be restored before the engines answer.

#include <string>
#include <vector>

#include "engine/events.hpp"

namespace bursar {

class Control;

// Gives the Scheduler those of the configured clusters.
std::vector<NodeSeen> restore_nodes(Control& control);

void record_node(Control& control, const NodeSeen& seen);
void forget_node(Control& control, NodeRef node);

// A rate that is misspelt leaves its GPUs at the rate of 1.
void add_unused_rates(const Control& control, std::vector<std::string>& alerts);

}  // namespace bursar
