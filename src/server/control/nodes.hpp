#pragma once

// Nodes are stored as their engines last reported them, so that runs can be restored before the engines answer.

#include <vector>

#include "engine/events.hpp"

namespace bursar {

class Control;

// Gives the Scheduler those of the configured clusters.
std::vector<NodeSeen> restore_nodes(Control& control);

void record_node(Control& control, const NodeSeen& seen);
void forget_node(Control& control, NodeRef node);

}  // namespace bursar
