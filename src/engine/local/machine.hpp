#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/node.hpp"
#include "engine/local/local_engine.hpp"
#include "engine/local/nvml.hpp"

namespace bursar {

// This machine, as the engine found it.
struct Machine {
  std::string boot_id;
  std::vector<NodeSpec> nodes;
  std::vector<GpuIdentity> gpus;  // Empty when they are logical.
  std::shared_ptr<GpuAccess> gpu_access;
  std::filesystem::path cgroup;  // Where runs are confined; empty if they are not.
  std::vector<std::string> notes;

  [[nodiscard]] std::string visible_devices(const std::vector<int>& devices) const;
  [[nodiscard]] std::vector<int> minors_other_than(const std::vector<int>& devices) const;
};

Machine inspect_machine(const LocalSettings& settings);

// "NVIDIA H100 80GB HBM3" is an h100.
std::string gpu_type_from_name(std::string_view name);

}  // namespace bursar
