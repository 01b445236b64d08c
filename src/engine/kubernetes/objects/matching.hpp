#pragma once

#include <string>

#include "engine/kubernetes/objects/field.hpp"
#include "engine/kubernetes/objects/node.hpp"

namespace bursar::kube {

// The parts of a pod's spec that choose its nodes, as JSON. Equal filters have equal text, so thousands of jobs share
// one search of the nodes.
std::string node_filter_of(Field spec);

// Whether the node meets the filter's selector and required affinity, and has no taint that it does not tolerate.
bool admits(Field filter, const Node& node);

// Whether pods with this spec ask not to share a node.
bool keeps_apart(Field spec);

}  // namespace bursar::kube
