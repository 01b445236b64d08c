#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/processes.hpp"

namespace bursar {

// What /proc says of a live process, as far as it bears on how to stop it.
struct JobProcess {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;  // The kernel's.
  std::vector<std::string> arguments;
  std::optional<std::string> local_rank;  // As a launcher of distributed training gave it.
  std::uint64_t caught = 0;               // Signal N is bit N - 1.
  std::uint64_t blocked = 0;
  std::uint64_t ignored = 0;
  bool suspended = false;
  bool only_waits = false;  // Its one thread is waiting for a child to exit.

  [[nodiscard]] bool catches(int signal) const;
  [[nodiscard]] bool handles(int signal) const;  // With code of the job's own.
  [[nodiscard]] bool is_shell() const;
  [[nodiscard]] bool is_interactive() const;
  [[nodiscard]] bool in_background() const;
  [[nodiscard]] bool is_srun() const { return name == "srun"; }
  [[nodiscard]] bool is_container_runtime() const;
  [[nodiscard]] std::vector<std::string> files_being_written(bool printed) const;  // Its output, or all the rest.
  [[nodiscard]] std::string label() const;                                         // For people: "python train.py".
};

// A run's live processes on one machine.
class ProcessTree {
 public:
  using Members = std::vector<const JobProcess*>;

  explicit ProcessTree(const std::vector<ProcessEntry>& entries);
  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;
  ~ProcessTree() = default;

  [[nodiscard]] const std::map<pid_t, JobProcess>& all() const { return processes_; }
  [[nodiscard]] const JobProcess* find(pid_t pid) const;
  [[nodiscard]] const Members& roots() const { return roots_; }
  [[nodiscard]] Members children(const JobProcess& process) const;
  [[nodiscard]] Members descendants(const JobProcess& process) const;
  [[nodiscard]] Members ancestors(const JobProcess& process) const;

  // It runs other programs on the job's behalf, as torchrun, mpirun, srun and `timeout` do. Its handler would pass a
  // signal on to whole groups of processes, or kill them too soon.
  [[nodiscard]] bool is_launcher(const JobProcess& process) const;

 private:
  std::map<pid_t, JobProcess> processes_;
  std::multimap<pid_t, const JobProcess*> by_parent_;
  Members roots_;
};

}  // namespace bursar
