#pragma once

// How a running job is stopped: for an order, because it was changed after it was placed, or at sbatch's --time.

#include <string>
#include <vector>

#include "engine/slurm/run_protocol.hpp"

namespace bursar {

// The next step towards a running job's stop, if one is due or near.
void advance_stop(SlurmRun& run, const JobRow& row, const StepContext& context, RunStep& step);

bool stop_is_marked(const SlurmRun& run, const JobRow& row);
bool is_timing_out(const SlurmRun& run, const JobRow& row);
bool is_to_wait_again(const SlurmRun& run, const JobRow& row);  // After its stop.
bool is_requeued(const SlurmRun& run, const JobRow& row);

// Whether its stop signal may have reached it, so that its exit code says nothing of its work.
bool was_signalled(const SlurmRun& run, const JobRow& row);

// Whether a batch job is about to be, or has been, signalled and is not yet requeued.
bool in_grace(const SlurmRun& run, const JobRow& row);

// Those of the run's nodes that answer Slurm.
std::vector<std::string> live_nodes(const SlurmRun& run, const SlurmSnapshot& snapshot);

// Gives the job its own time limit and `overtime_minutes` more, and notes that in `marks`.
std::string overtime_change(const JobRow& row, Marks& marks, int overtime_minutes);

}  // namespace bursar
