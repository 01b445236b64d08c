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
constexpr off_t kBytesPerNode = 1 << 20;
constexpr off_t kFirstGpuByte = 1;
constexpr off_t kFirstCpuByte = kBytesPerNode / 2;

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
  off_t lock = 0;  // Those of its GPUs and CPUs follow it.
};

std::optional<int> job_count(std::string_view variable) {
  const std::string text = own_variable(variable);
  const auto number = digits_in(text.substr(text.rfind(':') + 1));  // A type of GPU may come first.
  return number > 0 && number < kFirstCpuByte ? std::optional{static_cast<int>(*number)} : std::nullopt;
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

std::optional<int> gpus_wanted(const SrunOptions& options, const std::vector<int>& shape, int gpus_per_task) {
  if (options.gpus_per_node) return options.gpus_per_node;
  if (options.gpus) return divided_up(*options.gpus, static_cast<int>(shape.size()));
  return gpus_per_task > 0 ? std::optional{gpus_per_task * shape.front()} : std::nullopt;
}

// What a step must have to itself on each node.
struct StepNeeds {
  std::optional<int> gpus;  // Empty for all that a node has, shared with any other step.
  int cpus = 0;
  int cpus_on_node = 0;
  bool overlap = false;
};

// The first `wanted` of `count` bytes that no other step has locked; fewer if there are not so many.
std::vector<off_t> free_bytes(const Fd& locks, off_t first, off_t count, int wanted, bool overlap) {
  std::vector<off_t> free;
  for (off_t byte = first; byte < first + count && std::ssize(free) < wanted; ++byte) {
    if (overlap || !is_locked(locks, byte)) free.push_back(byte);
  }
  return free;
}

// False if other steps have what it needs.
bool take_nodes(Step& step, std::vector<JobNode> nodes, const std::vector<int>& shape, const StepNeeds& needs) {
  const auto gpus_of = [&](const JobNode& node) {
    return free_bytes(step.locks, node.lock + kFirstGpuByte, std::ssize(node.gpus), needs.gpus.value_or(0),
                      needs.overlap);
  };
  const auto cpus_of = [&](const JobNode& node) {
    return free_bytes(step.locks, node.lock + kFirstCpuByte, needs.cpus_on_node, needs.cpus, needs.overlap);
  };
  std::erase_if(nodes, [&](const JobNode& node) {
    return std::ssize(gpus_of(node)) < needs.gpus || std::ssize(cpus_of(node)) < needs.cpus;
  });
  if (nodes.size() < shape.size()) return false;
  std::ranges::stable_partition(
      nodes, [&](const JobNode& node) { return needs.overlap || !is_locked(step.locks, node.lock); });
  nodes.resize(shape.size());
  std::ranges::sort(nodes, {}, &JobNode::lock);
  for (const JobNode& node : nodes) {
    StepNode taken{.name = node.name, .tasks = shape[step.nodes.size()]};
    if (!needs.gpus) taken.gpus = node.gpus;
    for (const off_t byte : gpus_of(node)) taken.gpus.push_back(node.gpus.at(byte - node.lock - kFirstGpuByte));
    step.nodes.push_back(std::move(taken));
    if (needs.overlap) continue;
    lock_byte(step.locks, node.lock, F_RDLCK);
    for (const auto& bytes : {gpus_of(node), cpus_of(node)}) {
      for (const off_t byte : bytes) lock_byte(step.locks, byte, F_WRLCK);
    }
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
      .locks = open_file(file, O_RDWR | O_APPEND | O_CREAT)};
  const std::optional<int> gpus = gpus_wanted(options, shape, step.gpus_per_task);
  const int needed = std::max(gpus.value_or(0), step.gpus_per_task * shape.front());
  if (const auto has = std::min<std::ptrdiff_t>(std::ssize(nodes.front().gpus), gpus.value_or(needed)); needed > has) {
    throw InputError{fmt::format("the step needs {} on a node, and can have {}", counted(needed, "GPU"), has)};
  }

  StepNeeds needs{
      .gpus = gpus, .cpus_on_node = job_count("SLURM_CPUS_ON_NODE").value_or(1), .overlap = options.overlap};
  if (options.exclusive && job_count("SLURM_NTASKS")) {
    const std::int64_t each = options.cpus_per_task.value_or(job_count("SLURM_CPUS_PER_TASK").value_or(1));
    needs.cpus = static_cast<int>(std::min<std::int64_t>(needs.cpus_on_node, each * shape.front()));
  }
  for (bool taken = false; !taken;) {
    lock_byte(step.locks, 0, F_WRLCK, F_OFD_SETLKW);
    taken = take_nodes(step, nodes, shape, needs);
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
