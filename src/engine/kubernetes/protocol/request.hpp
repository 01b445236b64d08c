#pragma once

#include <string>

#include "engine/events.hpp"
#include "engine/kubernetes/objects/workload.hpp"
#include "engine/kubernetes/protocol/nodes.hpp"

namespace bursar::kube {

// The workload as a job for the server, but for its age and id. A bad annotation becomes its refusal.
JobSeen request_of(const Workload& workload, const std::string& namespace_budget, const Nodes& nodes);

// Whether the job could run on these nodes if they were idle and in service.
bool enough_nodes_for(const JobSeen& job, const Choice& choice);

}  // namespace bursar::kube
