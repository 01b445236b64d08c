#pragma once

#include <string>
#include <vector>

#include "core/units.hpp"
#include "engine/kubernetes/objects/demand.hpp"
#include "engine/kubernetes/objects/field.hpp"

namespace bursar::kube {

// One of a pod's `resourceClaims`. A pod from a template has only the second until its claim is made.
struct DeviceClaim {
  std::string claim;
  std::string claim_template;

  bool operator==(const DeviceClaim&) const = default;
};

// What a pod, or a template of one, says that bears on where it can run.
struct PodNeeds {
  Resources demand;
  Resources limits;
  int without_cpu = 0;  // Containers to which a LimitRange would give its default.
  int without_memory = 0;
  std::vector<std::string> extended_resources;  // Their names, GPUs included.
  std::vector<DeviceClaim> device_claims;

  std::string node_filter;      // JSON. Equal filters have equal text, so thousands of jobs share one search.
  std::string neighbour_rules;  // JSON: host ports, and required pod affinity and anti-affinity. Empty for none.
  bool apart = false;           // Such pods ask not to share a node.
  std::string runtime_class;
  std::vector<std::string> volume_claims;
  Duration grace{};

  bool operator==(const PodNeeds&) const = default;
};

PodNeeds read_needs(Field pod, GpuResources gpus);

std::vector<std::string> host_ports_of(Field spec);  // As "29500/TCP".
std::vector<DeviceClaim> device_claims_of(Field pod);

}  // namespace bursar::kube
