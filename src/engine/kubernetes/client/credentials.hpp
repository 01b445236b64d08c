#pragma once

#include <string>
#include <string_view>

#include "engine/kubernetes/settings.hpp"
#include "net/web_client.hpp"

namespace bursar::kube {

struct Credentials {
  std::string server;
  TlsTrust trust;
  std::string token;
  std::string proxy;
  std::string server_name;  // The name in its certificate, if that is not the one in its URL.
  bool in_cluster = false;
};

// From the configured kubeconfig, KUBECONFIG, the pod's service account or ~/.kube/config, in that order. It reads
// every file anew, so calling it again picks up a rotated token. Throws InputError.
Credentials read_credentials(const KubernetesSettings& settings);

std::string to_base64(std::string_view bytes);

}  // namespace bursar::kube
