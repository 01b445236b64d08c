#pragma once

#include <string>

#include "engine/kubernetes/settings.hpp"
#include "net/web_client.hpp"

namespace bursar::kube {

struct Credentials {
  std::string server;
  TlsTrust trust;
  std::string token;
};

// From the configured kubeconfig, KUBECONFIG, the pod's service account or ~/.kube/config, in that order. It reads
// every file anew, so calling it again picks up a rotated token. Throws InputError.
Credentials read_credentials(const KubernetesSettings& settings);

}  // namespace bursar::kube
