#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "engine/engine.hpp"
#include "engine/local/gpu_access.hpp"
#include "os/fd.hpp"

namespace bursar {

struct LocalSettings {
  std::filesystem::path state_folder;
  std::filesystem::path supervisor;  // By default, the bursar-supervisor beside this program.

  std::optional<int> logical_gpus;  // On each logical node. Without it, NVML is asked.
  int logical_nodes = 1;
  std::string gpu_type;  // By default from the GPUs' name.
  bool confine_devices = true;

  std::uint64_t log_limit = std::uint64_t{1} << 30U;  // Bytes, for each job.
  Duration log_retention = std::chrono::days{30};     // From a job's last run.
  Duration kill_timeout = std::chrono::seconds{30};   // A run that outlives its kill by this long is stuck.
};

// Runs jobs as processes of this machine. What it has beyond other engines may be called from any thread.
class LocalEngine : public Engine {
 public:
  [[nodiscard]] virtual std::shared_ptr<GpuAccess> gpus() const = 0;  // Null unless it has real GPUs.

  // A socket that speaks as in run/terminal_frames.hpp; empty if that run has no terminal now.
  [[nodiscard]] virtual Fd connect_terminal(JobId job, int run) const = 0;
};

// Null for another engine too.
inline std::shared_ptr<GpuAccess> gpus_of(const Engine& engine) {
  const auto* local = dynamic_cast<const LocalEngine*>(&engine);
  return local != nullptr ? local->gpus() : nullptr;
}

// Throws InputError if it cannot work with these settings.
std::unique_ptr<LocalEngine> make_local_engine(LocalSettings settings);

}  // namespace bursar
