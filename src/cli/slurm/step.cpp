#include "cli/slurm/step.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/slurm/slurm_commands.hpp"
#include "formats/host_lists.hpp"
#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/sbatch_script.hpp"
#include "formats/text.hpp"
#include "os/error.hpp"

namespace bursar {
namespace {

// Steps share the job by locking bytes of one file: the first while one chooses, then a range for each node.
constexpr off_t kBytesPerNode = 1 << 16;

bool lock_byte(const Fd& file, off_t byte, short type, int command = F_OFD_SETLK) {
  struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return uninterrupted([&] { return ::fcntl(file.get(), command, &range); }) == 0;
}

bool is_locked(const Fd& file, off_t byte) {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return ::fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

struct JobNode {
  std::string name;
  std::vector<std::string> gpus;
  off_t lock = 0;  // Its GPUs' follow it.
};

std::optional<int> job_count(std::string_view variable) {
  const std::string text = own_variable(variable);
  const auto number = digits_in(text.substr(text.rfind(':') + 1));  // A type of GPU may come first.
  return number > 0 && number <= kBytesPerNode ? std::optional{static_cast<int>(*number)} : std::nullopt;
}

std::vector<JobNode> job_nodes() {
  const std::string gpus = own_variable(kNodeGpusVariable);
  const std::vector<std::string_view> gpus_by_node = split(gpus, ';');
  std::vector<JobNode> nodes;
  for (std::string& name : hosts_in(own_variable("SLURM_JOB_NODELIST"))) {
    const std::size_t place = nodes.size();
    nodes.push_back({.name = std::move(name),
                     .gpus = split_list(place < gpus_by_node.size() ? gpus_by_node[place] : "", ","),
                     .lock = static_cast<off_t>(place + 1) * kBytesPerNode});
  }
  // A script may have narrowed or reordered its own, and on one node that is plainly meant for its tasks.
  const std::vector<std::string> visible = split_list(own_variable("CUDA_VISIBLE_DEVICES"), ",");
  if (nodes.size() == 1 && !visible.empty() && visible.size() <= nodes.front().gpus.size()) {
    const auto is_own = [&](const std::string& gpu) { return std::ranges::count(nodes.front().gpus, gpu) > 0; };
    if (std::ranges::all_of(visible, is_own)) nodes.front().gpus = visible;
  }
  return nodes;
}

std::vector<JobNode> allowed_nodes(const SrunOptions& options) {
  std::vector<JobNode> nodes = job_nodes();
  for (const std::string& name : options.only_nodes) {
    if (std::ranges::count(nodes, name, &JobNode::name) == 0) {
      throw InputError{fmt::format("node {} is not one of this job's", in_quotes(name))};
    }
  }
  nodes.erase(nodes.begin(), nodes.begin() + std::min<std::ptrdiff_t>(options.first_node, std::ssize(nodes)));
  std::erase_if(nodes, [&](const JobNode& node) {
    return std::ranges::count(options.excluded_nodes, node.name) > 0 ||
           (!options.only_nodes.empty() && std::ranges::count(options.only_nodes, node.name) == 0);
  });
  return nodes;
}

int divided_up(int amount, int parts) { return (amount + parts - 1) / parts; }

// The tasks on each of its nodes. What it does not say, it takes from the job.
std::vector<int> step_shape(const SrunOptions& options, int allowed) {
  const int in_job = job_count("SLURM_JOB_NUM_NODES").value_or(1);
  int nodes = options.nodes.value_or(allowed);
  if (nodes > allowed || nodes == 0) {
    throw InputError{fmt::format("the step asks for {}, and may use {}", counted(std::max(nodes, 1), "node"), allowed)};
  }
  const std::optional<int> per_node =
      options.tasks_per_node ? options.tasks_per_node : job_count("SLURM_NTASKS_PER_NODE");
  std::optional<int> tasks = options.tasks;
  if (!tasks && !options.tasks_per_node && (nodes == in_job || !per_node)) tasks = job_count("SLURM_NTASKS");
  if (!tasks) tasks = per_node.value_or(1) * nodes;
  if (options.tasks && options.tasks_per_node) {
    const int needed = divided_up(*tasks, *per_node);
    if (needed > nodes)
      throw InputError{fmt::format("{} tasks at {} on a node need {} nodes", *tasks, *per_node, needed)};
    if (!options.nodes) nodes = needed;
  }
  return tasks_on_nodes(*tasks, std::min(nodes, *tasks));
}

// Empty for all that a node has, shared with any other step.
std::optional<int> gpus_wanted(const SrunOptions& options, const std::vector<int>& shape, int gpus_per_task) {
  if (options.gpus_per_node) return options.gpus_per_node;
  if (options.gpus) return divided_up(*options.gpus, static_cast<int>(shape.size()));
  return gpus_per_task > 0 ? std::optional{gpus_per_task * shape.front()} : std::nullopt;
}

std::vector<std::size_t> free_gpus(const Fd& locks, const JobNode& node, bool overlap) {
  std::vector<std::size_t> free;
  for (std::size_t gpu = 0; gpu < node.gpus.size(); ++gpu) {
    if (overlap || !is_locked(locks, node.lock + 1 + static_cast<off_t>(gpu))) free.push_back(gpu);
  }
  return free;
}

// False if other steps have the GPUs.
bool take_nodes(Step& step, std::vector<JobNode> nodes, const std::vector<int>& shape, std::optional<int> gpus,
                bool overlap) {
  std::erase_if(nodes, [&](const JobNode& node) { return std::ssize(free_gpus(step.locks, node, overlap)) < gpus; });
  if (nodes.size() < shape.size()) return false;
  std::ranges::stable_partition(nodes,
                                [&](const JobNode& node) { return overlap || !is_locked(step.locks, node.lock); });
  nodes.resize(shape.size());
  std::ranges::sort(nodes, {}, &JobNode::lock);
  for (const JobNode& node : nodes) {
    StepNode taken{.name = node.name, .tasks = shape[step.nodes.size()]};
    if (!overlap) lock_byte(step.locks, node.lock, F_RDLCK);
    for (const std::size_t gpu : free_gpus(step.locks, node, overlap || !gpus)) {
      if (std::ssize(taken.gpus) == gpus) break;
      if (gpus && !overlap) lock_byte(step.locks, node.lock + 1 + static_cast<off_t>(gpu), F_WRLCK);
      taken.gpus.push_back(node.gpus[gpu]);
    }
    step.nodes.push_back(std::move(taken));
  }
  return true;
}

void number_tasks(Step& step, bool cyclic) {
  for (int node = 0; const StepNode& each : step.nodes) {
    for (int local = 0; local < each.tasks; ++local) step.tasks.push_back({.node = node, .local_rank = local});
    ++node;
  }
  if (cyclic) std::ranges::stable_sort(step.tasks, {}, &StepTask::local_rank);
  for (int rank = 0; StepTask & task : step.tasks) task.rank = rank++;
}

}  // namespace

Step allocate_step(const SrunOptions& options) {
  const std::string file = own_variable(kStepsFileVariable);
  if (file.empty()) throw InputError{"there is no Slurm here, so srun works only inside a job: use `bursar run`"};
  const std::vector<JobNode> nodes = allowed_nodes(options);
  const std::vector<int> shape = step_shape(options, static_cast<int>(nodes.size()));
  const bool names_gpus = options.gpus || options.gpus_per_node;
  Step step{
      .gpus_per_task = options.gpus_per_task.value_or(names_gpus ? 0 : job_count("SLURM_GPUS_PER_TASK").value_or(0)),
      .locks = open_file(file, O_RDWR | O_APPEND)};
  const std::optional<int> gpus = gpus_wanted(options, shape, step.gpus_per_task);
  const int needed = std::max(gpus.value_or(0), step.gpus_per_task * shape.front());
  if (const auto has = std::min<std::ptrdiff_t>(std::ssize(nodes.front().gpus), gpus.value_or(needed)); needed > has) {
    throw InputError{fmt::format("the step needs {} on a node, and can have {}", counted(needed, "GPU"), has)};
  }

  for (bool taken = false; !taken;) {
    lock_byte(step.locks, 0, F_WRLCK, F_OFD_SETLKW);
    taken = take_nodes(step, nodes, shape, gpus, options.overlap);
    if (taken) {
      write_all(step.locks.get(), "s");  // Its size counts the steps.
      step.id = static_cast<int>(::lseek(step.locks.get(), 0, SEEK_END)) - 1;
    }
    lock_byte(step.locks, 0, F_UNLCK);
    if (!taken) std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
  number_tasks(step, options.cyclic);
  return step;
}

}  // namespace bursar
