#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "engine/orders.hpp"

namespace bursar {

// docs/kubernetes.md says what each is for.
struct KubernetesSettings {
  std::filesystem::path kubeconfig;  // Empty for KUBECONFIG, the pod's service account, or ~/.kube/config.
  std::string context;

  std::string gpu_type_label;
  std::string rack_label;
  std::vector<std::string> ignore_conditions{"EtcdIsVoter", "SysctlChanged", "Swap"};
  Duration dead_after = std::chrono::minutes{2};

  Duration placement_timeout = std::chrono::minutes{1};
  Duration start_timeout = std::chrono::minutes{10};

  std::string user_prefix;
  std::filesystem::path log_folder;
  std::int64_t log_limit = std::int64_t{256} << 20;
  Duration log_retention = kUsualLogRetention;

  bool shadow = false;
  std::function<bool()> may_write = [] { return true; };  // Asked before each change, for a leader that may be deposed.
};

}  // namespace bursar
