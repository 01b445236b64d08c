#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "engine/orders.hpp"

namespace bursar {

// An HTTPS port that answers each request's body with another, until it is destroyed.
struct HttpsListener {
  std::uint16_t port = 0;
  std::shared_ptr<void> server;
};

struct HttpsListening {
  std::string host;
  std::uint16_t port = 0;  // Zero for any.
  std::filesystem::path certificate_and_key;
  std::function<std::string(const std::string&)> answer;  // JSON for JSON. It may throw InputError.
};

// docs/kubernetes.md says what each is for.
struct KubernetesSettings {
  std::filesystem::path kubeconfig;  // Empty for KUBECONFIG, the pod's service account, or ~/.kube/config.
  std::string context;

  std::vector<std::string> gpu_resources{"nvidia.com/gpu", "amd.com/gpu"};
  std::vector<std::string> gpu_device_classes{"gpu.nvidia.com", "gpu.amd.com"};
  std::vector<std::string> gpu_drivers{"gpu.nvidia.com", "gpu.amd.com"};

  std::string gpu_type_label;
  std::string rack_label;
  std::vector<std::string> ignore_conditions;
  std::vector<std::string> drain_conditions;
  Duration dead_after = std::chrono::minutes{2};

  Duration placement_timeout = std::chrono::minutes{1};
  Duration start_timeout = std::chrono::minutes{10};

  std::string user_prefix;
  std::filesystem::path log_folder;
  std::int64_t log_limit = std::int64_t{256} << 20;
  Duration log_retention = kUsualLogRetention;

  std::string webhook_host;        // Empty for this machine's address towards the API server.
  std::uint16_t webhook_port = 0;  // Zero for the Service's in a pod, and elsewhere for any.
  std::function<HttpsListener(const HttpsListening&)> listen;

  bool shadow = false;
  std::function<bool()> may_write = [] { return true; };  // Asked before each change, for a leader that may be deposed.
};

}  // namespace bursar
