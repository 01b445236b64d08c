#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/kubernetes/objects/node.hpp"
#include "engine/kubernetes/objects/pod.hpp"

namespace bursar::kube {

// A pod, on the node that it has or is about to have.
struct Neighbour {
  const Pod* pod = nullptr;
  const Node* node = nullptr;
};

// Nodes that a job must keep off for now, by name, each with the reason.
using Exclusions = std::map<std::string, std::string, std::less<>>;

// The workload whose pods are to be placed.
struct Newcomer {
  std::string_view handle;
  std::string_view ns;
  int gpus = 0;  // On each node.
};

// Adds those of `nodes` on which other pods' host ports, or pod affinity, rule out a pod with these neighbour rules.
void exclude_for_neighbours(const std::string& rules, const Newcomer& newcomer, const std::vector<const Node*>& nodes,
                            const std::vector<Neighbour>& neighbours, Exclusions& excluded);

}  // namespace bursar::kube
