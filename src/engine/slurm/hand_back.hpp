#pragma once

#include <cstddef>

#include "engine/slurm/command.hpp"
#include "engine/slurm/slurm_engine.hpp"
#include "engine/slurm/snapshot.hpp"

namespace bursar {

// The next steps in undoing all that bursar has done to a cluster's jobs. None once it is all undone.
SlurmCommands undoing_commands(const SlurmSnapshot& snapshot, const SlurmSettings& settings);

// Lets Slurm schedule the partition again, and returns how many jobs wait in it. Throws std::runtime_error.
std::size_t hand_back(const SlurmSettings& settings);

}  // namespace bursar
