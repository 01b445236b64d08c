#pragma once

// The client also answers to the names of Slurm's commands, so that scripts written for sbatch run without Slurm.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// Empty if the program was started under any other name.
std::optional<int> run_as_slurm_command(std::span<char*> argv);

// Each takes the words after its name, and returns its exit code or throws InputError.
int run_srun(const std::vector<std::string>& words);
int run_scontrol(const std::vector<std::string>& words);
int run_sbatch(const std::vector<std::string>& words);

// A variable of this process; empty if it is not set.
std::string own_variable(std::string_view name);

}  // namespace bursar
