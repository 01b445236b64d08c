#pragma once

// Turns a job from `bursar submit` into a batch job, submitted by its owner.

#include <string>
#include <vector>

#include "engine/orders.hpp"
#include "engine/slurm/slurm_client.hpp"

namespace bursar {

struct Submitted {
  bool unanswered = false;  // slurmctld may or may not have it.
  std::string refusal;
};

// sbatch's command, script and environment. `folder` is for the job's log, script and checkpoints.
Invocation sbatch_invocation(const EnqueueOrder& order, const std::string& partition, const std::string& folder);

// The BURSAR_CHECKPOINT_DIR that was made for the job, if any. It waits on its owner's file system.
std::string checkpoint_folder(JobId job, const Program& program);

Submitted submit_to_slurm(const EnqueueOrder& order, const std::string& partition, const SlurmClient& client);

}  // namespace bursar
