#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <span>

#include "cli/slurm/slurm_commands.hpp"
#include "cli/slurm/step.hpp"
#include "formats/file_patterns.hpp"
#include "formats/sbatch_script.hpp"
#include "formats/text.hpp"
#include "os/child.hpp"
#include "os/run_program.hpp"

namespace bursar {
namespace {

std::vector<std::string> exported_environment(std::string_view list) {
  const std::vector<std::string> items = split_list(list, ",");
  const auto is_all = [](std::string_view item) { return same_ignoring_case(item, "all"); };
  const bool all = std::ranges::any_of(items, is_all);
  std::vector<std::string> environment = own_environment();
  std::erase_if(environment, [&](const std::string& variable) {
    const bool named = std::ranges::count(items, variable.substr(0, variable.find('='))) > 0;
    return !all && !named && !variable.starts_with("SLURM") && !variable.starts_with("BURSAR_") &&
           !variable.starts_with("CUDA_DEVICE_ORDER=");
  });
  for (const std::string& item : items) {
    if (item.contains('=')) set_variable(environment, item);
  }
  return environment;
}

}  // namespace

std::vector<std::string> task_environment(const SrunOptions& options, const Step& step, const StepTask& task) {
  std::vector<std::string> environment = exported_environment(options.exported);
  const auto set = [&](std::initializer_list<std::string_view> names, const auto& value) {
    for (const std::string_view name : names)
      set_variable(environment, fmt::format("{}={}", name, fmt::to_string(value)));
  };
  std::vector<std::string> names;
  std::vector<int> counts;
  for (const StepNode& node : step.nodes) {
    names.push_back(node.name);
    counts.push_back(node.tasks);
  }
  std::vector<int> ranks_here;
  for (const StepTask& other : step.tasks) {
    if (other.node == task.node) ranks_here.push_back(other.rank);
  }
  const StepNode& node = step.nodes.at(static_cast<std::size_t>(task.node));
  std::span<const std::string> gpus = node.gpus;
  if (const auto each = static_cast<std::size_t>(step.gpus_per_task); each > 0) {
    gpus = gpus.subspan(each * static_cast<std::size_t>(task.local_rank), each);
  }

  set({"SLURM_STEP_ID", "SLURM_STEPID"}, step.id);
  set({"SLURM_STEP_NODELIST"}, fmt::join(names, ","));
  set({"SLURM_STEP_NUM_NODES", "SLURM_NNODES"}, names.size());
  set({"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS"}, step.tasks.size());
  set({"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"}, counts_text(counts));
  if (options.tasks_per_node) set({"SLURM_NTASKS_PER_NODE"}, *options.tasks_per_node);
  if (options.cpus_per_task) set({"SLURM_CPUS_PER_TASK"}, *options.cpus_per_task);
  set({"SLURM_DISTRIBUTION"}, options.cyclic ? "cyclic" : "block");
  set({"SLURM_LAUNCH_NODE_IPADDR", "SLURM_SRUN_COMM_HOST"}, "127.0.0.1");
  set({"SLURM_PROCID"}, task.rank);
  set({"SLURM_LOCALID"}, task.local_rank);
  set({"SLURM_NODEID"}, task.node);
  set({"SLURM_GTIDS"}, fmt::join(ranks_here, ","));
  set({"SLURM_TASK_PID"}, ::getpid());
  set({"SLURMD_NODENAME", "SLURM_TOPOLOGY_ADDR"}, node.name);
  set({"CUDA_VISIBLE_DEVICES"}, fmt::join(gpus, ","));
  if (!node.gpus.empty()) {
    set({"SLURM_STEP_GPUS"}, fmt::join(node.gpus, ","));
    set({"SLURM_GPUS_ON_NODE"}, node.gpus.size());
  }
  if (!own_variable("NNODES").empty()) set({"NODE_RANK"}, task.node);
  return environment;
}

std::string task_file(std::string_view pattern, const Step& step, const StepTask& task) {
  const std::string job = own_variable("SLURM_JOB_ID");
  const std::string array = own_variable("SLURM_ARRAY_JOB_ID");
  return expand_file_pattern(pattern, {{'j', job},
                                       {'J', fmt::format("{}.{}", job, step.id)},
                                       {'A', array.empty() ? job : array},
                                       {'a', array.empty() ? "0" : own_variable("SLURM_ARRAY_TASK_ID")},
                                       {'x', own_variable("SLURM_JOB_NAME")},
                                       {'u', own_variable("SLURM_JOB_USER")},
                                       {'s', std::to_string(step.id)},
                                       {'t', std::to_string(task.rank)},
                                       {'n', std::to_string(task.node)},
                                       {'N', step.nodes.at(static_cast<std::size_t>(task.node)).name}});
}

}  // namespace bursar
