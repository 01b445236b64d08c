#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "engine/kubernetes/client/api.hpp"

namespace bursar::kube {

// Answers admission reviews once the cluster has the MutatingWebhookConfiguration `bursar`, and keeps that pointing at
// this server and its certificate. `troubled` is told of each change in what keeps it from doing so.
void serve_webhook(ApiIdentity& identity, const std::stop_token& stop,
                   const std::function<void(const std::string&)>& troubled);

}  // namespace bursar::kube
