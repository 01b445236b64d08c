#pragma once

// A job that exits on its stop signal is COMPLETED until bursar requeues it, and that moment would be enough to
// release the jobs that depend on it. So they are held first, and get their dependency back afterwards.

#include <span>
#include <string>

#include "engine/slurm/command.hpp"
#include "engine/slurm/job_row.hpp"

namespace bursar {

// Holds, or frees again, one waiting job in any partition. `in_grace` are the jobs that are being signalled.
SlurmCommands guard_dependent(const JobRow& row, std::span<const JobRow* const> in_grace);

}  // namespace bursar
