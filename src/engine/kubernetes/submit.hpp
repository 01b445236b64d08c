#pragma once

#include <string>

#include "engine/kubernetes/client/api.hpp"
#include "engine/orders.hpp"

namespace bursar::kube {

// Creates the order's Job if its owner could have, waiting out an API server that is away. Returns why it could not,
// or nothing: also when it was stopped first, since the server then repeats the order.
std::string create_job(Connection& connection, const EnqueueOrder& order, const std::string& ns,
                       const std::string& gpu_resource, const KubernetesSettings& settings);

}  // namespace bursar::kube
