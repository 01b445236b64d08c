#pragma once

// What one srun starts inside a job: its tasks, and where each runs.

#include <string>
#include <vector>

#include "cli/slurm/srun_options.hpp"
#include "os/fd.hpp"

namespace bursar {

struct StepNode {
  std::string name;
  std::vector<std::string> gpus;  // As CUDA_VISIBLE_DEVICES names them.
  int tasks = 0;
};

struct StepTask {
  int rank = 0;
  int node = 0;  // Its place among the step's nodes.
  int local_rank = 0;
};

struct Step {
  int id = 0;
  std::vector<StepNode> nodes;
  std::vector<StepTask> tasks;
  int gpus_per_task = 0;  // Zero if each task sees all of its node's.
  Fd locks;               // On its nodes and GPUs, against the job's other steps.
};

// Waits while other steps have the GPUs or CPUs that it asks for. Throws InputError if the job could never hold it.
Step allocate_step(const SrunOptions& options);

// With all that srun adds.
std::vector<std::string> task_environment(const SrunOptions& options, const Step& step, const StepTask& task);

// An --output, --error or --input, as this task has it.
std::string task_file(std::string_view pattern, const Step& step, const StepTask& task);

}  // namespace bursar
