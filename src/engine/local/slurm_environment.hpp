#pragma once

#include <filesystem>

#include "engine/local/run/run_plan.hpp"

namespace bursar {

// Makes a folder in which Slurm's commands lead to bursar's client. Throws std::filesystem::filesystem_error.
void link_slurm_commands(const std::filesystem::path& folder, const std::filesystem::path& client);

// If the plan is for a script written for sbatch, has it run as it would there: once, with Slurm's variables, and with
// that folder on its PATH.
void run_as_under_slurm(RunPlan& plan, const LaunchOrder& order, const std::vector<int>& first_devices);

}  // namespace bursar
