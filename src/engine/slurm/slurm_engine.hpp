#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine/engine.hpp"

namespace bursar {

struct SlurmSettings {
  std::string conf;                       // A slurm.conf. Empty to find Slurm as its own commands do.
  std::string partition = "gpu";          // Where people submit. It is kept down, so that jobs wait there.
  std::string run_partition = "gpu-run";  // A job starts when bursar moves it here.
  bool shadow = false;                    // Only reads, and watches every partition that has GPUs.
  std::function<bool()> may_write;        // Asked before each change to Slurm, for a leader that may be deposed.
};

// Throws InputError if Slurm's commands are missing.
std::unique_ptr<Engine> make_slurm_engine(SlurmSettings settings);

}  // namespace bursar
