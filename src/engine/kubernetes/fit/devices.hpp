#pragma once

// GPUs that are asked for and offered through dynamic resource allocation.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/kubernetes/objects/catalog.hpp"
#include "engine/kubernetes/settings.hpp"

namespace bursar::kube {

struct ClaimedGpus {
  int count = 0;
  std::string missing;      // A claim or template that does not exist, so that the count is not known.
  bool whole_node = false;  // It asks for all that a node has.
};

ClaimedGpus gpus_claimed(const std::vector<DeviceClaim>& claims, std::string_view ns, const Catalog& catalog,
                         const KubernetesSettings& settings);

// Whole cards, by node.
std::map<std::string, int> gpus_in_slices(const Catalog& catalog, const KubernetesSettings& settings);

}  // namespace bursar::kube
