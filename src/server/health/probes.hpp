#pragma once

// Checking and repairing one node. Both block.

#include <memory>
#include <stop_token>
#include <string>

#include "engine/local/gpu_access.hpp"
#include "server/health/health_settings.hpp"

namespace bursar {

struct Probe {
  std::string node;
  std::string cluster;
  std::shared_ptr<const HealthSettings> settings;
  std::shared_ptr<GpuAccess> gpus;  // If the node is this machine, with real GPUs.
  std::stop_token cancel;
};

// Neither sets the result's time.
CheckResult check_node(const Probe& probe);
CheckResult repair_node(const Probe& probe, const std::string& reason);

}  // namespace bursar
